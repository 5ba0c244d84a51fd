package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/steerway/steerway/event"
)

const instructionsFile = "AGENTS.md"

// Instructions makes a [steerway.Agent.MoreInstructions] that gives the text of
// AGENTS.md in the session's workspace, or nothing if there is no such file.
// Beyond 32 KiB the text is cut, and says so. A file that read_file would
// refuse is an error. Relative paths in opts are taken from the current folder,
// now.
func Instructions(opts Options) func(context.Context, string, event.Settings) (string, error) {
	opts, optsErr := opts.absolute()
	return func(_ context.Context, _ string, settings event.Settings) (string, error) {
		if optsErr != nil {
			return "", fmt.Errorf("find the workspace: %w", optsErr)
		}
		return readInstructions(opts.dirOf(settings.Workspace), opts.Protect)
	}
}

func readInstructions(dir string, protect []string) (string, error) {
	if _, err := os.Stat(filepath.Join(dir, instructionsFile)); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	f, err := openFolder(dir, protect)
	if err != nil {
		return "", err
	}
	defer f.root.Close()
	t, file, err := f.findText(instructionsFile, "make it a text file or rename it")
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file.reader, maxResult+1))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", t, cause(err))
	}
	var out result
	out.text.WriteString(strings.TrimSpace(withLF(strings.ToValidUTF8(string(data[:min(len(data), maxResult)]), "\uFFFD"))))
	if len(data) > maxResult {
		out.remark("%s was cut here; the file has %d bytes.", t, t.info.Size())
	}
	return out.String(), nil
}
