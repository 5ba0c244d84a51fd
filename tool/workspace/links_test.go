//go:build unix

package workspace_test

import (
	"os"
	"syscall"
	"testing"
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
