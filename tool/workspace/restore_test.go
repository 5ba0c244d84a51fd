//go:build linux || darwin

package workspace_test

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/tool/workspace"
)

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// tempOf names a temporary file as a crash leaves it beside the file with that base name.
func tempOf(base string) string {
	return fmt.Sprintf(".steerway-%08x-LEFT.tmp", crc32.ChecksumIEEE([]byte(base)))
}

// snapshot describes every file and link under a folder by its mode and content.
func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		must(t, err)
		content, _ := os.ReadFile(path) // a link may lead nowhere
		files[path[len(dir)+1:]] = fmt.Sprintf("%v %s", info.Mode(), content)
		return nil
	}))
	return files
}

func TestRestore(t *testing.T) {
	const before, after, name = "the first\n", "an edit, and longer\n", "work/sub/a"
	restored := map[string]string{name: "-rw------- " + before}
	// Paths are relative to the folder above the workspace.
	write := func(name, content string) error { return os.WriteFile(name, []byte(content), 0o600) }
	for _, c := range []struct {
		name string
		// created says that there was no file before the change, and since is what happened after it.
		created bool
		since   func() []error
		protect string
		// changes has the files that differ afterwards, with "" for one that is gone.
		changes  map[string]string
		conflict bool
	}{
		{name: "an edited file", changes: restored},
		{name: "a created file", created: true, changes: map[string]string{name: ""}},
		{name: "a created file whose folder is gone", created: true, since: func() []error { return []error{os.RemoveAll("work/sub")} }},
		{
			name: "new permissions stay", changes: map[string]string{name: "-rwxr-x--- " + before},
			since: func() []error { return []error{os.Chmod(name, 0o750)} },
		},
		{
			name: "a hard link stays", changes: map[string]string{name: restored[name], "work/b": restored[name]},
			since: func() []error { return []error{os.Link(name, "work/b")} },
		},
		{
			name: "a crash left a temporary file", changes: map[string]string{name: restored[name], "work/sub/" + tempOf("a"): ""},
			since: func() []error {
				return []error{write("work/sub/"+tempOf("a"), "the"), write("work/sub/"+tempOf("b"), "another's")}
			},
		},
		{
			name: "a crash left it half written", changes: map[string]string{name: restored[name], "work/sub/" + tempOf("a"): ""},
			since: func() []error {
				return []error{write("work/sub/"+tempOf("a"), after), write(name, before+after[len(before):])}
			},
		},
		{
			name: "changed by hand after a crash", conflict: true, changes: map[string]string{"work/sub/" + tempOf("a"): ""},
			since: func() []error {
				return []error{write("work/sub/"+tempOf("a"), after), write(name, before+"and a line of my own\n")}
			},
		},
		{name: "changed by hand", conflict: true, since: func() []error { return []error{write(name, "mine\n")} }},
		{name: "created, and changed by hand", created: true, conflict: true, since: func() []error { return []error{write(name, "")} }},
		{name: "deleted by hand", conflict: true, since: func() []error { return []error{os.Remove(name)} }},
		{name: "made read-only", conflict: true, since: func() []error { return []error{os.Chmod(name, 0o400)} }},
		{name: "protected since", conflict: true, protect: "work/sub"},
		{name: "a hard link outside", conflict: true, since: func() []error { return []error{os.Link(name, "backup")} }},
		{name: "now a link", conflict: true, since: func() []error { return []error{os.Rename(name, "work/sub/b"), os.Symlink("b", name)} }},
		{name: "created, and now a link", created: true, conflict: true, since: func() []error {
			return []error{os.Rename(name, "work/sub/b"), os.Symlink("b", name)}
		}},
		{name: "its folder is now a link", conflict: true, since: func() []error {
			return []error{os.Rename("work/sub", "work/moved"), os.Symlink("moved", "work/sub")}
		}},
		{name: "the workspace is now a link", conflict: true, since: func() []error {
			return []error{os.Rename("work", "moved"), os.Symlink("moved", "work")}
		}},
		{name: "its folder is now a repository", conflict: true, since: func() []error {
			return []error{write("work/sub/HEAD", "ref: refs/heads/main\n"), os.Mkdir("work/sub/objects", 0o700), os.Mkdir("work/sub/refs", 0o700)}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			top, err := filepath.EvalSymlinks(newSession(t, map[string]string{name: after}).opts.Dir)
			must(t, err)
			t.Chdir(top)
			if c.since != nil {
				for _, err := range c.since() {
					must(t, err)
				}
			}
			restore := restoreOf(t, workspace.Options{Dir: "work", Protect: []string{c.protect}})
			file := steerway.FileRestore{Path: filepath.Join(top, name), Content: []byte(before), Expected: []string{digest(after), digest(before)}}
			if c.created {
				file.Content, file.Expected[1] = nil, ""
			}
			want := snapshot(t, top)
			for i, pass := range []string{"the dry run", "the restore", "its repeat"} {
				if file.DryRun = i == 0; !file.DryRun {
					maps.Copy(want, c.changes)
					maps.DeleteFunc(want, func(_, now string) bool { return now == "" })
				}
				if err := restore.Restore(t.Context(), file); (err != nil) != c.conflict {
					t.Errorf("%s gave the error %v", pass, err)
				}
				if got := snapshot(t, top); !maps.Equal(got, want) {
					t.Fatalf("%s left %q, want %q", pass, got, want)
				}
			}
		})
	}
}

func restoreOf(t *testing.T, opts workspace.Options) steerway.Tool {
	tools, err := workspace.Tools(opts)
	must(t, err)
	tools = slices.DeleteFunc(tools, func(tool steerway.Tool) bool { return tool.Restore == nil })
	if len(tools) != 2 || tools[0].Name != "write_file" || tools[1].Name != "edit_file" {
		t.Fatalf("the tools that restore are %v", tools)
	}
	return tools[0]
}

func TestRestoreMakesAMissingFileOnlyInsideTheWorkspace(t *testing.T) {
	top, err := filepath.EvalSymlinks(newSession(t, map[string]string{"work/keep": ""}).opts.Dir)
	must(t, err)
	tool := restoreOf(t, workspace.Options{Dir: top})
	for name, inside := range map[string]bool{"work/new/run.sh": true, "run.sh": false, "work/.git/config": false} {
		file := steerway.FileRestore{Path: filepath.Join(top, name), Workspace: "work", Content: []byte{}, Mode: 0o775, Expected: []string{""}}
		if err := tool.Restore(t.Context(), file); (err == nil) != inside {
			t.Errorf("restoring %s gave the error %v", name, err)
		}
	}
	if got, want := snapshot(t, top), map[string]string{"work/keep": "-rw------- ", "work/new/run.sh": "-rwxrwxr-x "}; !maps.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}
