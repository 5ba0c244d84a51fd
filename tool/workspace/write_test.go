package workspace_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/workspace"
)

func (s session) holds(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.path(name)); err != nil || string(got) != want {
		s.t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func (s session) lacks(name string) {
	s.t.Helper()
	if _, err := os.Lstat(s.path(name)); !errors.Is(err, fs.ErrNotExist) {
		s.t.Errorf("%s should not exist: %v", name, err)
	}
}

func TestTheToolsAndTheirEffects(t *testing.T) {
	tools, err := workspace.Tools(workspace.Options{})
	must(t, err)
	var got []string
	for _, tool := range tools {
		got = append(got, fmt.Sprint(tool.Name, " ", tool.Effect, " ", tool.Detachable))
	}
	const want = "list_files read false, read_file read false, search_files read false, " +
		"write_file write false, edit_file write false, run_command irreversible true, command_output read false"
	if strings.Join(got, ", ") != want {
		t.Errorf("the tools are %q", got)
	}
	if _, err := workspace.Tools(workspace.Options{CommandTimeout: -1}); err == nil {
		t.Error("a negative time limit was taken")
	}
}

func TestWrite(t *testing.T) {
	s := newSession(t, nil)
	s.gives("write_file", args{"path": "a/b/c", "content": "one"}, "Created a/b/c (3 bytes).")
	s.holds("a/b/c", "one")
	s.gives("write_file", args{"path": s.path("a/b/c"), "content": ""}, "Replaced a/b/c (0 bytes).")
	s.holds("a/b/c", "")
	s.gives("list_files", args{"path": "a/b"}, "c\n")
	for path, why := range map[string]string{"": "folder", "a": "folder", "new/": "folder", "../x": "outside"} {
		s.refuses("write_file", args{"path": path, "content": "x"}, why)
	}
	s.refuses("write_file", args{"path": "new/x"}, "content")
	s.refuses("write_file", args{"path": "new/x", "content": strings.Repeat("x", 8<<20+1)}, "the limit is")
	s.lacks("new")
}

func TestAReadOnlyFileIsLeftAlone(t *testing.T) {
	s := newSession(t, map[string]string{"locked": "one"})
	must(t, os.Chmod(s.path("locked"), 0o444))
	s.refuses("write_file", args{"path": "locked", "content": "two"}, "read-only")
	s.refuses("edit_file", args{"path": "locked", "old": "one", "new": "two"}, "read-only")
	s.holds("locked", "one")
}

func TestEditChangesOnlyTheMatch(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{"a\nb\n", "b\n", "", "a\n"},
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"\uFEFFa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\uFEFFx\r\ny\r\nz\r\nc\r\n"},
		{"a\r\nb\r\n", "\nb\n", "\nc\n", "a\r\nc\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"},
		{"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nx\nd", "a\r\nb\nx\r\nd\n"},
		{"a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"},
		{"a\r\nb\r\n", "b\n", "c", "a\r\nc\r\n"},
		{"a\nb", "b", "c\n", "a\nc"},
		{"a\nb", "b", "b\n", "a\nb\n"},
		{"\xff\xfea\x00\r\x00\n\x00", "a", "é\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
		{"caf\xe9 a", " a", " b", "caf\xe9 b"},
	} {
		s := newSession(t, map[string]string{"f": c.file})
		s.run("edit_file", args{"path": "f", "old": c.old, "new": c.new})
		s.holds("f", c.want)
	}
}

func TestEditSaysHowToMendARefusal(t *testing.T) {
	s := newSession(t, map[string]string{"f": "x\naaa\nx\n", "bin": "x\x00"})
	for old, why := range map[string]string{"x": "lines 1 and 3", "aa": "more than once", "q": "read the file again", "": "write_file", "y": "the same"} {
		s.refuses("edit_file", args{"path": "f", "old": old, "new": "y"}, why)
	}
	s.holds("f", "x\naaa\nx\n")
	s.refuses("edit_file", args{"path": "bin", "old": "x", "new": "y"}, "binary")
	s.refuses("edit_file", args{"path": "no/f", "old": "x", "new": "y"}, "does not exist")
	s.lacks("no")
}

func TestEditsAtOnceAllLand(t *testing.T) {
	var before strings.Builder
	for i := range 16 {
		fmt.Fprintf(&before, "<%d>\n", i)
	}
	s := newSession(t, map[string]string{"sub/f": before.String()})
	var edits sync.WaitGroup
	for i := range 16 {
		s, path := s, "sub/f"
		if s.id = fmt.Sprint("s", i); i%2 == 0 {
			s.workspace, path = "sub", "f"
		}
		edits.Go(func() {
			if _, err := s.call(t.Context(), "edit_file", args{"path": path, "old": fmt.Sprintf("<%d>", i), "new": "done"}); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	s.holds("sub/f", strings.Repeat("done\n", 16))
}

func TestInstructions(t *testing.T) {
	s := newSession(t, map[string]string{
		"AGENTS.md": "\uFEFFBe brief.\r\nTest.\r\n", "none/x": "", "long/AGENTS.md": strings.Repeat("€", 20_000),
		"data/AGENTS.md": "hidden", "binary/AGENTS.md": "a\x00",
	})
	s.opts.Protect = []string{s.path("data")}
	for dir, want := range map[string]string{
		"": "Be brief.\nTest.", "none": "", "data": "error", "binary": "error",
		s.path("long"): strings.Repeat("€", 32<<10/3) + "\uFFFD\n\n[AGENTS.md was cut here; the file has 60000 bytes.]",
	} {
		got, err := workspace.Instructions(s.opts)(t.Context(), "s", event.Settings{Workspace: dir})
		if err != nil {
			got += "error"
		}
		if got != want {
			t.Errorf("in %q: %.80q, %v; want %.80q", dir, got, err, want)
		}
	}
}

func TestAnEditNeverMixesEncodings(t *testing.T) {
	s := newSession(t, map[string]string{"f": "name=caf\xe9"})
	s.refuses("edit_file", args{"path": "f", "old": "caf\uFFFD", "new": "bar"}, "not UTF-8")
	s.refuses("edit_file", args{"path": "f", "old": "name", "new": "größer"}, "not UTF-8")
	s.holds("f", "name=caf\xe9")
}

func TestWriteKeepsAByteOrderMark(t *testing.T) {
	s := newSession(t, map[string]string{"f": "\uFEFFone"})
	s.gives("read_file", args{"path": "f"}, "one")
	s.gives("write_file", args{"path": "f", "content": "two"}, "Replaced f (6 bytes), keeping its byte order mark.")
	s.holds("f", "\uFEFFtwo")
	s.run("write_file", args{"path": "f", "content": "\uFEFFthree"})
	s.holds("f", "\uFEFFthree")
}

func TestWriteDoesNotConfuseLinesThatLookAlike(t *testing.T) {
	const yes, no = "# \xc4\xe0\n", "# \xcd\xe5\xf2\n" // in Windows-1251
	for _, c := range []struct{ file, content, want string }{
		{file: yes + "a\n" + no + "b\n", content: "# \uFFFD\nb\n# \uFFFD\na\n"},
		{file: "a\n" + yes + "b\n" + no + "c\n", content: "a\n# \uFFFD\nc\n"},
		{file: yes + no + "a\n", content: "# \uFFFD\na\n"},
		{yes + "a\n" + yes, "# \uFFFD\nb\n", yes + "b\n"},
		{yes + no + "a\n", "a\n", "a\n"},
		{yes + "a\n" + no, "# \uFFFD\nb\nc\n# \uFFFD\n", yes + "b\nc\n" + no},
		{"a b\r\n", "a\u00a0b\na b\n", "a\u00a0b\r\na b\r\n"},
		{"a b\na\u00a0b\n", "a b\n", "a b\n"},
		{"a b\na\u00a0b\n", "a\u00a0b\n", "a\u00a0b\n"},
		{"a b\na\u00a0b\n", "a\u00a0b\na b\n", "a\u00a0b\na b\n"},
		{"a b\na\u00a0b\nc\n", "a b\na b\nd\n", "a b\na\u00a0b\nd\n"},
	} {
		s := newSession(t, map[string]string{"f": c.file})
		s.run("read_file", args{"path": "f"})
		_, err := s.call(t.Context(), "write_file", args{"path": "f", "content": c.content})
		if refused := err != nil && strings.Contains(err.Error(), "look the same"); refused != (c.want == "") {
			t.Errorf("%q over %q: the error is %v", c.content, c.file, err)
		}
		s.holds("f", cmp.Or(c.want, c.file))
	}
}
