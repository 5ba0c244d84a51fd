package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
)

const pageSize = 10_000 // entries of a folder that are sorted at a time

// walk visits the entries of dir whose names sort later than after, in order,
// until visit returns an error. It follows no link and hides what is protected.
func (f *folder) walk(ctx context.Context, dir target, after string, visit func(target) error) error {
	for {
		names, err := f.page(ctx, dir, after)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			path := filepath.Join(dir.path, name)
			info, err := f.root.Lstat(path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return fmt.Errorf("%s cannot be listed: %w", dir, cause(err))
			}
			if f.protected.has(info) {
				continue
			}
			if err := visit(target{path, info}); err != nil {
				return err
			}
		}
		if len(names) < pageSize {
			return nil
		}
		after = names[len(names)-1]
	}
}

// page returns the first pageSize names that follow after, in memory that does
// not grow with the folder.
func (f *folder) page(ctx context.Context, dir target, after string) ([]string, error) {
	file, err := f.open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var names []string
	for ctx.Err() == nil {
		batch, err := file.Readdirnames(pageSize)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s cannot be listed: %w", dir, cause(err))
		}
		names = append(names, slices.DeleteFunc(batch, func(name string) bool { return name <= after })...)
		slices.Sort(names)
		names = names[:min(len(names), pageSize)]
	}
	return nil, ctx.Err()
}
