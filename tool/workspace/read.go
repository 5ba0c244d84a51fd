package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"unicode/utf8"

	"github.com/steerway/steerway"
)

const readDescription = "Read a text file of the workspace. A long file or line comes in parts of 32 KiB, each of which says how to get the next."

type readInput struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace."`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to read, counted from 1."`
	Column int    `json:"column,omitempty" jsonschema:"Only for a very long line: the byte of the first line at which to begin, counted from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines to read. The default is as many as fit."`
}

func (in readInput) whyAsk(f *folder) string { return f.whyAskToRead(in.Path) }

// reading is the result of a read, and the part of the file's text that it shows.
type reading struct {
	result
	from, to int64
}

func readFile(ctx context.Context, f *folder, in readInput) (string, error) {
	if in.Offset < 0 || in.Limit < 0 || in.Column < 0 {
		return "", errors.New("offset, column and limit cannot be negative; lines and columns are counted from 1")
	}
	t, file, err := f.findText(in.Path, "use list_files")
	if err != nil {
		return "", err
	}
	defer file.Close()
	var out reading
	if err := out.readLines(ctx, t, file, in); err != nil {
		return out.String(), err
	}
	if path, err := filepath.EvalSymlinks(filepath.Join(f.real, t.path)); err == nil && file.digest != "" {
		f.call.NoteFile(steerway.FileExcerpt{Path: path, Digest: file.digest, Size: file.text.Size(), From: out.from, To: out.to})
	}
	return out.finish(), nil
}

func (r *reading) readLines(ctx context.Context, t target, file *textFile, in readInput) error {
	first := max(in.Offset, 1)
	for {
		line, err := file.next(ctx)
		switch {
		case errors.Is(err, io.EOF) && file.number == 0:
			r.remark("The file is empty.")
			return nil
		case errors.Is(err, io.EOF) && file.number < first:
			return fmt.Errorf("%s ends at line %d; give an offset no larger than that", t, file.number)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read %s: %w", t, cause(err))
		case file.number < first:
		case file.number == first:
			if err := r.readFirstLine(t, file, max(in.Column, 1)); err != nil || r.to < file.end {
				return err
			}
		case line == nil || file.number-first == in.Limit || r.add(string(line)) != nil:
			r.remark("Cut after line %d; the file has %d bytes. For more, call again with offset=%d.", file.number-1, t.info.Size(), file.number)
			return nil
		default:
			r.to = file.end
			r.noteEncoding(t, line)
		}
	}
}

// readFirstLine shows as much of a line as fits, from a column on.
func (r *reading) readFirstLine(t target, file *textFile, column int) error {
	length := file.end - file.start
	if int64(column) > length {
		return fmt.Errorf("line %d of %s has %d bytes; give a column no larger than that", file.number, t, length)
	}
	// The mark that replaces a stray byte is longer than it, so less may fit.
	for size := maxResult - utf8.UTFMax; ; size /= 2 {
		part, from, err := file.part(file.start+int64(column-1), size)
		if err != nil {
			return fmt.Errorf("read %s: %w", t, cause(err))
		}
		if r.add(string(part)) == nil {
			r.from, r.to = from, from+int64(len(part))
			r.noteEncoding(t, part)
			break
		}
	}
	if r.to < file.end {
		r.remark("Line %d has %d bytes, and was cut. For more of it, call again with offset=%[1]d and column=%[3]d. For any lines after it, call again with offset=%d.",
			file.number, length, r.to-file.start+1, file.number+1)
	}
	return nil
}
