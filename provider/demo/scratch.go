package demo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	resetTool = "reset_scratch"
	editTool  = "edit_scratch"
	checkTool = "check_scratch"

	fileCount = 10
	// maxFolders is how many sessions keep their scratch folders.
	maxFolders = 20
	draft      = "Draft.\n"

	changedMark, unchangedMark = "changed ", "unchanged "
)

// scratchFile names one of the files, counting from 1.
func scratchFile(n int) string { return fmt.Sprintf("page-%02d.txt", n) }

// scratchNumber is the inverse of scratchFile. It is 0 for any other name.
func scratchNumber(name string) int {
	for n := 1; n <= fileCount; n++ {
		if name == scratchFile(n) {
			return n
		}
	}
	return 0
}

// Tools returns the tools with which the demo model shows the gate: reset_scratch,
// edit_scratch and check_scratch. They reach only ten files in a folder under dir,
// which a session shares with its subagents. Nothing is created before the first
// call, and only the 20 folders that were reset last are kept.
func Tools(dir string) []steerway.Tool {
	s := scratch(dir)
	edit := steerway.NewTool(editTool, "Replace the text of one of the scratch files.", event.Write, s.edit)
	edit.Restore = restore
	return []steerway.Tool{
		steerway.NewTool(resetTool, "Make ten draft files in the demo's scratch folder, and get its path.", event.Write, s.reset),
		edit,
		steerway.NewTool(checkTool, "Read the scratch files, and say of each whether it has changed.", event.Read, s.check),
	}
}

// scratch is the folder that holds every session's scratch folder.
type scratch string

const folderPrefix = "scratch-"

// folderName is exact, since the folder around them may also hold a person's own files.
var folderName = regexp.MustCompile(`^` + folderPrefix + `[0-9a-f]{8}$`)

// folder goes by a digest of the root session's ID, which need not suit a file system.
func (s scratch) folder(call *steerway.Call) string {
	root, _, _ := strings.Cut(call.Session, "~")
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(string(s), folderPrefix+hex.EncodeToString(sum[:4]))
}

func (s scratch) reset(_ context.Context, call *steerway.Call, _ struct{}) (string, error) {
	folder := s.folder(call)
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, 0o700)); err != nil {
		return "", err
	}
	for n := 1; n <= fileCount; n++ {
		if err := os.WriteFile(filepath.Join(folder, scratchFile(n)), []byte(draft), 0o600); err != nil {
			return "", err
		}
	}
	return folder, s.removeOldest()
}

func (s scratch) removeOldest() error {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return err
	}
	var folders []fs.FileInfo
	for _, entry := range entries {
		// One without info was removed by another session just now.
		if info, err := entry.Info(); err == nil && folderName.MatchString(entry.Name()) {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range folders[min(len(folders), maxFolders):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(string(s), old.Name())))
	}
	return err
}

type editInput struct {
	Path    string `json:"path" jsonschema:"The file's name."`
	Content string `json:"content" jsonschema:"All of its new text."`
}

func (s scratch) edit(_ context.Context, call *steerway.Call, in editInput) (string, error) {
	if scratchNumber(in.Path) == 0 {
		return "", fmt.Errorf("%q is no scratch file; name one from %s to %s", in.Path, scratchFile(1), scratchFile(fileCount))
	}
	path, err := filepath.Abs(filepath.Join(s.folder(call), in.Path))
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	edit := steerway.FileEdit{
		Path: path, Name: in.Path, Before: before, After: []byte(in.Content), Mode: 0o600,
		Diff: udiff.Unified("a/"+in.Path, "b/"+in.Path, string(before), in.Content),
	}
	if err := call.SaveFile(edit); err != nil {
		return "", err
	}
	if err := os.WriteFile(path, edit.After, edit.Mode); err != nil {
		return "", err
	}
	return "Edited " + in.Path + ".", nil
}

// restore puts an edited scratch file back for a rewind.
func restore(_ context.Context, file steerway.FileRestore) error {
	now, err := os.ReadFile(file.Path)
	if err != nil {
		return err
	}
	if sum := sha256.Sum256(now); !slices.Contains(file.Expected, hex.EncodeToString(sum[:])) {
		return errors.New("somebody else has changed it")
	}
	if file.DryRun {
		return nil
	}
	return os.WriteFile(file.Path, file.Content, file.Mode)
}

// check returns the folder's path, and then a line for each file.
func (s scratch) check(_ context.Context, call *steerway.Call, _ struct{}) (string, error) {
	folder := s.folder(call)
	lines := []string{folder}
	for n := 1; n <= fileCount; n++ {
		text, err := os.ReadFile(filepath.Join(folder, scratchFile(n)))
		if err != nil {
			return "", err
		}
		mark := changedMark
		if string(text) == draft {
			mark = unchangedMark
		}
		lines = append(lines, mark+scratchFile(n))
	}
	return strings.Join(lines, "\n"), nil
}
