// Package workspace gives an agent tools for the files of one folder.
//
// The tools cannot leave that folder, by ".." or by a link. A result holds
// about 32 KiB at most, and ends with a remark in square brackets if anything
// was left out.
package workspace

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Options say where the tools work.
type Options struct {
	// Dir is the workspace; the current folder if empty. A session's own
	// workspace, absolute or relative to Dir, takes its place.
	Dir string
	// Protect names files and folders that file tools never reach, under any
	// name or through any link. They need not exist yet. Together they may hold
	// 10,000 entries; with more, or with one that cannot be examined, every
	// call is refused.
	Protect []string
}

// Tools returns list_files, read_file and search_files. It fails if Dir is not
// a folder. Relative paths in opts are taken from the current folder, now.
func Tools(opts Options) ([]steerway.Tool, error) {
	opts, err := opts.absolute()
	if err != nil {
		return nil, fmt.Errorf("find the workspace: %w", err)
	}
	if _, err := realFolder(opts.Dir); err != nil {
		return nil, err
	}
	return []steerway.Tool{
		fileTool(opts, "list_files", listDescription, event.Read, listFiles),
		fileTool(opts, "read_file", readDescription, event.Read, readFile),
		fileTool(opts, "search_files", searchDescription, event.Read, searchFiles),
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
	return Options{Dir: abs[0], Protect: abs[1:]}, nil
}

// fileTool makes a tool that runs in the folder of the calling session.
func fileTool[In any](opts Options, name, description string, effect event.Effect, run func(context.Context, *folder, In) (string, error)) steerway.Tool {
	return steerway.NewTool(name, description, effect, func(ctx context.Context, call *steerway.Call, in In) (string, error) {
		dir := call.Workspace
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(opts.Dir, dir)
		}
		f, err := openFolder(dir, opts.Protect)
		if err != nil {
			return "", err
		}
		defer f.root.Close()
		return run(ctx, f, in)
	})
}
