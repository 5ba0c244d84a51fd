// Package workspace gives an agent tools for the files of one folder, and for
// commands that start there.
//
// The file tools cannot leave that folder, by ".." or by a link. They write and
// edit files of up to 8 MiB, and first store the earlier content with the
// session, so they need a call of a real runtime, and a rewind can put it back.
// They never write git's own files, and ask before they touch a file that
// usually holds secrets or write one that runs by itself. A result holds about
// 32 KiB at most, and has a remark in square brackets if anything was left out.
//
// Commands run in /bin/sh, without the variables that look like secrets. They
// cannot reach protected paths or this process's environment, as far as
// [CommandExposure] says, and can otherwise do whatever this process can. All that
// a command starts ends with its shell, with the call, or with this process. To see
// to that, the running executable is started again as a supervisor, which takes
// over during package initialization and never reaches main. On Windows commands
// run in cmd.exe, always need approval, and are ended only while their shell runs.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Options say where the tools work.
type Options struct {
	// Dir is the workspace; the current folder if empty. A session's own
	// workspace, absolute or relative to Dir, takes its place.
	Dir string
	// Protect names files and folders that commands cannot reach, nor file tools
	// under any name or through any link. They need not exist yet. Together they may hold
	// 10,000 entries; with more, or with one that cannot be examined, every
	// call is refused.
	Protect []string
	// Allow waives the approval of a command that begins with the words of an
	// entry, such as "go test", if it is one simple command with no expansion,
	// redirection, assignment or comment. Every further argument is trusted.
	Allow []string
	// CommandTimeout is how long a command may run: 10 minutes if zero.
	CommandTimeout time.Duration
	// HideEnv names variables to keep out of a command's environment, besides
	// STEERWAY_* and those that look like secrets.
	HideEnv []string
	// PassEnv names variables that commands get as they are, even if they look
	// like secrets or are in HideEnv. STEERWAY_* cannot be passed.
	PassEnv []string
}

// Tools returns list_files, read_file, search_files, write_file, edit_file,
// run_command and command_output. It fails if Dir is not a folder, or an entry of Allow is not
// plain words. Relative paths in opts are taken from the current folder, now.
func Tools(opts Options) ([]steerway.Tool, error) {
	opts, err := opts.absolute()
	if err != nil {
		return nil, fmt.Errorf("find the workspace: %w", err)
	}
	if _, err := realFolder(opts.Dir); err != nil {
		return nil, err
	}
	if opts.CommandTimeout < 0 {
		return nil, fmt.Errorf("the time limit for commands is %v; give a positive one", opts.CommandTimeout)
	}
	opts.CommandTimeout = cmp.Or(opts.CommandTimeout, 10*time.Minute)
	opts.HideEnv, opts.PassEnv = slices.Clone(opts.HideEnv), slices.Clone(opts.PassEnv)
	command, err := commandTool(opts)
	if err != nil {
		return nil, err
	}
	return []steerway.Tool{
		fileTool(opts, "list_files", listDescription, event.Read, listFiles),
		fileTool(opts, "read_file", readDescription, event.Read, readFile),
		fileTool(opts, "search_files", searchDescription, event.Read, searchFiles),
		fileTool(opts, "write_file", writeDescription, event.Write, writeFile),
		fileTool(opts, "edit_file", editDescription, event.Write, editFile),
		command,
		commandOutputTool(),
	}, nil
}

func (o Options) absolute() (Options, error) {
	paths := append([]string{o.Dir}, o.Protect...)
	abs := make([]string, 0, len(paths))
	for i, path := range paths {
		// An empty path to protect names nothing, not the current folder.
		if i > 0 && path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return Options{}, err
		}
		abs = append(abs, path)
	}
	o.Dir, o.Protect = abs[0], abs[1:]
	return o, nil
}

// dirOf returns the folder of a session with that workspace setting.
func (o Options) dirOf(workspace string) string {
	if filepath.IsAbs(workspace) {
		return workspace
	}
	return filepath.Join(o.Dir, workspace)
}

// fileTool makes a tool that runs in the folder of the calling session.
func fileTool[In fileInput](opts Options, name, description string, effect event.Effect, run func(context.Context, *folder, In) (string, error)) steerway.Tool {
	tool := steerway.NewTool(name, description, effect, func(ctx context.Context, call *steerway.Call, in In) (string, error) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		f, err := openFolder(opts.dirOf(call.Workspace), opts.Protect)
		if err != nil {
			return "", err
		}
		defer f.root.Close()
		f.call = call
		return run(ctx, f, in)
	})
	tool.Approval = fileApproval[In](opts)
	if effect == event.Write {
		tool.Restore = opts.restore
	}
	return tool
}
