package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/internal/process"
)

const commandDescription = "Run a command with " + process.Shell + " in the workspace, and get its output. " +
	"It has no input and no terminal, and may take %v. Whatever it leaves running in the background is ended. " +
	"Of long output you get the first and last 16 KiB."

const maxCommand = 64 << 10 // bytes

type commandInput struct {
	Command string `json:"command" jsonschema:"The command line."`
}

func commandTool(opts Options) (steerway.Tool, error) {
	allowed, err := parseAllowList(opts.Allow)
	if err != nil {
		return steerway.Tool{}, err
	}
	tool := steerway.NewTool("run_command", fmt.Sprintf(commandDescription, opts.CommandTimeout), event.Irreversible, opts.runCommand)
	tool.Detachable, tool.OffersAlways = true, true
	tool.Approval = steerway.When(func(in commandInput) bool { return !process.POSIX || !allowed.waives(in.Command) })
	return tool, nil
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
	var kept headAndTail
	command := process.Command{Line: in.Command, Dir: dir, Env: append(process.WithoutSecrets(os.Environ(), o.HideEnv), "PWD="+dir), Output: &kept}
	if call.Output != nil {
		command.Output = io.MultiWriter(&kept, call.Output)
	}
	limited, cancel := context.WithTimeout(ctx, o.CommandTimeout)
	defer cancel()
	ending, err := command.Run(limited)
	if err != nil {
		return kept.String(), fmt.Errorf("run the command: %w", err)
	}

	var out result
	out.text.WriteString(kept.String())
	if out.String() == "" {
		out.remark("No output.")
	}
	if ending.Leftovers {
		out.remark("The command left processes in the background, and they were ended.")
	}
	if ending.Escaped {
		out.remark("A process that the command started could not be ended with it, and may still be running. Its further output is lost.")
	}
	switch {
	case ending.Stopped && ctx.Err() != nil:
		err = ctx.Err()
	case ending.Stopped:
		err = fmt.Errorf("the command was ended at its time limit of %v, and may have had effects; do the work in smaller parts", o.CommandTimeout)
	case !ending.State.Success():
		err = fmt.Errorf("the command failed with %v", ending.State)
	}
	return out.String(), err
}
