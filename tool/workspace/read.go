package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

const readDescription = "Read a text file of the workspace. A long file comes in parts of 32 KiB, each of which says how to get the next."

type readInput struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace."`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to read, counted from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"How many lines to read. The default is as many as fit."`
}

func readFile(ctx context.Context, f *folder, in readInput) (string, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return "", errors.New("offset and limit cannot be negative; lines are counted from 1")
	}
	t, file, err := f.findText(in.Path, "use list_files")
	if err != nil {
		return "", err
	}
	defer file.Close()

	var out result
	first := max(in.Offset, 1)
	for {
		line, err := file.next(ctx)
		switch {
		case errors.Is(err, io.EOF) && file.number == 0:
			out.remark("The file is empty.")
			return out.finish(), nil
		case errors.Is(err, io.EOF) && file.number < first:
			return "", fmt.Errorf("%s ends at line %d; give an offset no larger than that", t, file.number)
		case errors.Is(err, io.EOF):
			return out.finish(), nil
		case err != nil:
			return out.String(), fmt.Errorf("read %s: %w", t, cause(err))
		case file.number < first:
			continue
		}
		added := (in.Limit == 0 || file.number-first < in.Limit) && !file.long && out.add(string(line)) == nil
		if (added || file.number == first) && !file.isUTF8(line) {
			out.garbled = &t
		}
		if added {
			continue
		}
		if file.number > first {
			out.remark("Cut after line %d; the file has %d bytes. For more, call again with offset=%d.", file.number-1, t.info.Size(), file.number)
			return out.finish(), nil
		}
		start := strings.ToValidUTF8(string(line), "\uFFFD")
		out.text.WriteString(strings.ToValidUTF8(start[:min(len(start), maxResult)], ""))
		out.remark("Line %d was cut: it is too long to show. For any lines after it, call again with offset=%d.", first, first+1)
		return out.finish(), nil
	}
}
