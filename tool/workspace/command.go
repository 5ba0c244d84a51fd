package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/internal/process"
)

const commandDescription = "Run a command with " + process.Shell + " in the workspace, and get its output. " +
	"It has no input, terminal or editor, and may take %v. Whatever it leaves running is ended, even under nohup: " +
	"for a server or a watcher, set background. Of long output you get the first and last 16 KiB. " +
	"Steerway's own data and configuration are closed to it."

const (
	maxCommand       = 64 << 10 // bytes
	maxWithheldNames = 100      // that the model is told
)

type commandInput struct {
	Command    string `json:"command" jsonschema:"The command line."`
	Background bool   `json:"background,omitempty" jsonschema:"Return at once and let the command run on, with no time limit. Do not add & or nohup."`
}

var variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func commandTool(opts Options) (steerway.Tool, error) {
	allowed, err := parseAllowList(opts.Allow)
	if err != nil {
		return steerway.Tool{}, err
	}
	for _, name := range opts.PassEnv {
		if !variableName.MatchString(name) {
			// The text is not shown, since it may hold a value.
			return steerway.Tool{}, errors.New("a variable to pass to commands must be given by its name alone, such as GITHUB_TOKEN")
		}
		if process.IsOwn(name) {
			return steerway.Tool{}, fmt.Errorf("%s cannot be passed to commands, which could approve themselves with Steerway's own variables; remove it", name)
		}
	}
	description := fmt.Sprintf(commandDescription, opts.CommandTimeout)
	if names := process.Withheld(os.Environ(), opts.HideEnv, opts.PassEnv); len(names) > 0 {
		if len(names) > maxWithheldNames {
			names = append(names[:maxWithheldNames], "and more")
		}
		description += " These variables are withheld from it as secrets: " + strings.Join(names, ", ") +
			". If a command needs one, ask the user to list it under pass_env in the configuration."
	}
	tool := steerway.NewTool("run_command", description, event.Irreversible, opts.runCommand)
	tool.Detachable, tool.OffersAlways = true, true
	tool.Approval = steerway.When(func(in commandInput) bool { return !process.POSIX || !allowed.waives(in.Command) })
	return tool, nil
}

// CommandExposure says what commands can reach on this system although they should
// not, and why: paths of opts.Protect, or this process's environment. It is empty
// if they can reach neither. Show it to the user at the start.
func CommandExposure(opts Options) (string, error) {
	opts, err := opts.absolute()
	if err != nil {
		return "", fmt.Errorf("find the workspace: %w", err)
	}
	return process.Exposure(opts.Dir, opts.Protect), nil
}

// checkExposure refuses a session's folder from which a command could reach a protected path
// that [CommandExposure] has not named.
func (o Options) checkExposure(dir string) error {
	for _, path := range o.Protect {
		one := []string{path}
		if exposure := process.Exposure(dir, one); exposure != "" && process.Exposure(o.Dir, one) == "" {
			return fmt.Errorf("no command runs in this session's workspace, because %s; ask the user for a narrower workspace", exposure)
		}
	}
	return nil
}

func (o Options) runCommand(ctx context.Context, call *steerway.Call, in commandInput) (string, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return "", errors.New("the command is blank; give a command line")
	case len(in.Command) > maxCommand:
		return "", fmt.Errorf("the command has %d bytes and the limit is %d; put it in a script with write_file, and run that", len(in.Command), maxCommand)
	case strings.ContainsRune(in.Command, 0):
		return "", errors.New("the command holds a zero byte, which no shell takes; leave it out")
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	dir := o.dirOf(call.Workspace)
	if _, err := realFolder(dir); err != nil {
		return "", err
	}
	if err := o.checkExposure(dir); err != nil {
		return "", err
	}
	env := process.Unattended(process.WithoutSecrets(os.Environ(), o.HideEnv, o.PassEnv), o.PassEnv)
	program := process.Program{Args: process.ShellArgs(in.Command), Dir: dir, Env: append(env, "PWD="+dir), Confine: true, Protect: o.Protect}
	if in.Background {
		return runInBackground(ctx, call, program)
	}

	var kept headAndTail
	output := io.Writer(&kept)
	if call.Output != nil {
		output = io.MultiWriter(&kept, call.Output)
	}
	limited, cancel := context.WithTimeout(ctx, o.CommandTimeout)
	defer cancel()
	ending, err := program.Run(limited, output)
	if err != nil {
		return "", fmt.Errorf("run the command: %w", err)
	}
	out := outputResult(kept.String())
	if ending.Leftovers {
		out.remark("The command left processes in the background, and they were ended. To keep one running, call run_command with background: true, and without & or nohup.")
	}
	if ending.OutputCut {
		out.remark("A process that still holds the command's output may still be running. Its further output is lost.")
	}
	stopped := ctx.Err()
	if stopped == nil {
		stopped = fmt.Errorf("the command was ended at its time limit of %v, and may have had effects; do the work in smaller parts, or set background", o.CommandTimeout)
	}
	return out.String(), errorOf(ending, stopped)
}

func outputResult(output string) *result {
	var out result
	out.text.WriteString(output)
	if output == "" {
		out.remark("No output.")
	}
	return &out
}

// errorOf returns the error of a command that ended so. For one that was stopped, that is stopped.
func errorOf(ending process.Ending, stopped error) (err error) {
	switch {
	case ending.Stopped:
		err = stopped
	case !ending.Success:
		err = fmt.Errorf("the command failed with %s", ending.Status)
	}
	if len(ending.Survivors) > 0 {
		err = errors.Join(err, &steerway.SurvivorError{Processes: ending.Survivors})
	}
	return err
}
