//go:build unix

package workspace_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/workspace"
)

func TestLinksStayInside(t *testing.T) {
	s := newSession(t, map[string]string{"secret": "hidden", "in/a": "open"})
	must(t, os.Symlink("../secret", s.path("in/up")))
	must(t, os.Symlink(s.opts.Dir, s.path("in/out")))
	must(t, os.Symlink("a", s.path("in/near")))
	s.workspace = "in"
	s.gives("read_file", args{"path": "near"}, "open")
	s.refuses("read_file", args{"path": "up"}, "inside the workspace")
	s.refuses("read_file", args{"path": "out/secret"}, "inside the workspace")
	s.refuses("list_files", args{"path": "out"}, "inside the workspace")
	s.gives("search_files", args{"pattern": "hidden"}, "[No matches.]")
}

func TestProtectedFilesHaveNoOtherName(t *testing.T) {
	s := newSession(t, map[string]string{"data/deep/token": "hidden", "config": "hidden", "a": "open"})
	s.opts.Protect = []string{s.path("data"), s.path("config"), s.path("not-yet"), ""}
	must(t, os.Symlink("data/deep", s.path("soft")))
	must(t, os.Link(s.path("data/deep/token"), s.path("hard")))
	must(t, os.Link(s.path("config"), s.path("twin")))
	for _, path := range []string{"data", "data/deep/token", "config", "soft", "soft/token", "hard", "twin", s.path("config")} {
		s.refuses("read_file", args{"path": path}, "protected")
		s.refuses("list_files", args{"path": path}, "protected")
		s.refuses("search_files", args{"path": path, "pattern": "."}, "protected")
	}
	s.gives("list_files", args{}, "a\nsoft\t(link)\n")
	s.gives("search_files", args{"pattern": "."}, "a:1:open\n")
	s.workspace = "data/deep"
	s.refuses("list_files", args{}, "protected")
}

func TestAPipeDoesNotHang(t *testing.T) {
	s := newSession(t, map[string]string{"two\nlines": ""})
	must(t, syscall.Mkfifo(s.path("pipe"), 0o600))
	s.gives("list_files", args{}, "pipe\t(special file)\n\"two\\nlines\"\n")
	s.gives("search_files", args{"pattern": "."}, "[No matches.]")
	s.refuses("read_file", args{"path": "pipe"}, "only regular files")
	s.refuses("search_files", args{"path": "pipe", "pattern": "."}, "only regular files")
	s.refuses("list_files", args{"path": "pipe"}, "not a folder")
}

func TestWritesFollowLinksInsideAndKeepTheMode(t *testing.T) {
	s := newSession(t, map[string]string{"secret": "hidden", "in/a": "open"})
	for link, to := range map[string]string{
		"near": "a", "dangling": "new/b", "up": "../secret", "AGENTS.md": "../secret", "void": "../made", "loop": "loop", "absolute": s.path("in/a"),
	} {
		must(t, os.Symlink(to, s.path("in/"+link)))
	}
	must(t, os.Chmod(s.path("in/a"), 0o775))
	must(t, syscall.Mkfifo(s.path("in/pipe"), 0o600))
	s.workspace = "in"
	s.run("read_file", args{"path": "a"})
	s.run("write_file", args{"path": "near", "content": "one"})
	s.run("edit_file", args{"path": "near", "old": "one", "new": "two"})
	s.run("write_file", args{"path": "dangling", "content": "three"})
	for path, why := range map[string]string{
		"up": "inside the workspace", "void": "inside the workspace", "loop": "symbolic links",
		"absolute": `so use "a"`, "pipe": "only regular files", "a/b": "not a directory",
	} {
		s.refuses("write_file", args{"path": path, "content": "x"}, why)
		s.refuses("read_file", args{"path": path}, why)
	}
	s.holds("in/a", "two")
	s.holds("in/new/b", "three")
	s.holds("secret", "hidden")
	s.lacks("made")
	if info, err := os.Stat(s.path("in/a")); err != nil || info.Mode() != 0o775 {
		t.Errorf("the file is now %v, %v", info, err)
	}
	if text, err := workspace.Instructions(s.opts)(t.Context(), "s", event.Settings{Workspace: "in"}); text != "" || err == nil {
		t.Errorf("instructions from outside the workspace gave %q, %v", text, err)
	}
}

func TestNothingIsWrittenAtAProtectedPath(t *testing.T) {
	s := newSession(t, map[string]string{"data/token": "hidden", "config": "hidden"})
	s.opts.Protect = []string{s.path("data"), s.path("config"), s.path("later/state"), s.path("pointer")}
	for link, to := range map[string]string{"soft": "data", "into": "data/new", "ahead": "later/state", "pointer": "pointee"} {
		must(t, os.Symlink(to, s.path(link)))
	}
	must(t, os.Link(s.path("config"), s.path("twin")))
	for _, path := range []string{
		"data/token", "data/new", "data/new/deep", "config", "twin", "soft/new", "into",
		"later", "later/state", "later/STATE/x", "ahead/x", "pointer", "pointee",
	} {
		s.refuses("write_file", args{"path": path, "content": "x"}, "protected")
		s.refuses("edit_file", args{"path": path, "old": "hidden", "new": "x"}, "protected")
	}
	s.holds("data/token", "hidden")
	s.holds("config", "hidden")
	s.lacks("data/new")
	s.lacks("later")
	s.run("write_file", args{"path": "later/statement", "content": "x"})
	s.workspace = "data"
	s.refuses("write_file", args{"path": "new", "content": "x"}, "protected")
}

func TestAFileThatOnlyOthersMayWriteIsLeftAlone(t *testing.T) {
	s := newSession(t, map[string]string{"theirs": "one"})
	must(t, os.Chmod(s.path("theirs"), 0o464)) // only its group may write
	s.run("read_file", args{"path": "theirs"})
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, os.Chmod(filepath.Dir(s.opts.Dir), 0o755))
		must(t, os.Chmod(s.opts.Dir, 0o777))
		must(t, os.Chmod(s.path("theirs"), 0o644))
		// This changes the whole process, so the test must not be parallel.
		if err := syscall.Seteuid(nobody); err != nil {
			t.Skipf("root may write anything, and cannot become another user: %v", err)
		}
		defer func() { must(t, syscall.Seteuid(0)) }()
		if _, err := os.Stat(s.opts.Dir); err != nil {
			t.Skipf("only root can reach the temporary folder: %v", err)
		}
	}
	s.refuses("write_file", args{"path": "theirs", "content": "two"}, "read-only")
	s.refuses("edit_file", args{"path": "theirs", "old": "one", "new": "two"}, "read-only")
	s.holds("theirs", "one")
}
