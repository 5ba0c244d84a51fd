package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

const listDescription = `List one folder of the workspace, by name. The names of folders end in "/". What git ignores is left out, unless the path names it.`

type listInput struct {
	Path    string `json:"path,omitempty" jsonschema:"The folder, relative to the workspace. The default is the workspace itself."`
	After   string `json:"after,omitempty" jsonschema:"Only to continue a list that was cut: the last name that it showed."`
	Ignored bool   `json:"ignored,omitempty" jsonschema:"Also list what git ignores."`
}

func (listInput) whyAsk(*folder) string { return "" }

func listFiles(ctx context.Context, f *folder, in listInput) (string, error) {
	dir, err := f.find(in.Path)
	if err != nil {
		return "", err
	}
	if !dir.info.IsDir() {
		return "", fmt.Errorf("%s is not a folder; use read_file for a file", dir)
	}
	var out result
	var last string
	rules, ignored := f.ignoreRulesFor(dir, in.Ignored), 0
	err = f.walk(ctx, dir, strings.TrimSuffix(in.After, "/"), func(entry target) error {
		if rules.ignores(entry) {
			ignored++
			return nil
		}
		if err := out.add(printable(entry.info.Name()) + mark(entry.info.Mode()) + "\n"); err != nil {
			return err
		}
		last = entry.info.Name()
		return nil
	})
	switch {
	case errors.Is(err, errFull):
		out.remark("The list was cut. For more, call again with after=%q.", last)
	case err != nil:
		return out.String(), err
	case ignored > 0:
		out.remark("Entries that git ignores: %d. To see them, set ignored.", ignored)
	case last == "" && in.After != "":
		out.remark("There are no more entries.")
	case last == "":
		out.remark("The folder is empty.")
	}
	return out.String(), nil
}

func mark(mode fs.FileMode) string {
	switch {
	case mode.IsRegular():
		return ""
	case mode.IsDir():
		return "/"
	case mode&fs.ModeSymlink != 0:
		return "\t(link)"
	}
	return "\t(special file)"
}
