package workspace_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/tool/workspace"
)

func TestMain(m *testing.M) {
	// File tools read git's settings, and must not find this machine's.
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"} {
		if err := os.Setenv(name, os.DevNull); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

type args = map[string]any

// session calls the tools as a session with that workspace would.
type session struct {
	t         *testing.T
	opts      workspace.Options
	workspace string
	output    io.Writer
	// id is "s" if empty, and approves says that every approval is given.
	id       string
	approves bool
	caller   *caller
}

func newSession(t *testing.T, files map[string]string) session {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return session{t: t, opts: workspace.Options{Dir: dir}, caller: &caller{}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s session) path(name string) string { return filepath.Join(s.opts.Dir, name) }

func (s session) call(ctx context.Context, name string, in args) (string, error) {
	tools, err := workspace.Tools(s.opts)
	must(s.t, err)
	input, err := json.Marshal(in)
	must(s.t, err)
	for _, tool := range tools {
		if tool.Name == name && strings.Contains(name, "_file") {
			return s.runFileTool(ctx, tool, input)
		}
		if tool.Name == name {
			return tool.Run(ctx, &steerway.Call{Input: input, Workspace: s.workspace, Output: s.output})
		}
	}
	return "", fmt.Errorf("no tool %s", name)
}

func (s session) run(name string, in args) string {
	s.t.Helper()
	out, err := s.call(s.t.Context(), name, in)
	must(s.t, err)
	if len(out) > 33<<10 {
		s.t.Fatalf("%s %v gave %d bytes", name, in, len(out))
	}
	return out
}

func (s session) gives(name string, in args, want string) {
	s.t.Helper()
	if got := s.run(name, in); got != want {
		s.t.Errorf("%s %v = %q, want %q", name, in, got, want)
	}
}

func (s session) refuses(name string, in args, why string) {
	s.t.Helper()
	if out, err := s.call(s.t.Context(), name, in); out != "" || err == nil || !strings.Contains(err.Error(), why) {
		s.t.Errorf("%s %v = %q, %v; want a refusal that says %q", name, in, out, err, why)
	}
}

func TestListReadAndSearch(t *testing.T) {
	s := newSession(t, map[string]string{
		"a.txt": "one\ntwo\nthree", "empty": "", "bin": "two\x00", "sub/dos.txt": "\uFEFFtwo\r\n",
		".git/x": "two", "sub/node_modules/x": "two",
	})
	s.gives("list_files", args{}, ".git/\na.txt\nbin\nempty\nsub/\n")
	s.gives("list_files", args{"path": "sub/"}, "dos.txt\nnode_modules/\n")
	s.gives("read_file", args{"path": s.path("a.txt")}, "one\ntwo\nthree")
	s.gives("read_file", args{"path": "a.txt", "offset": 2, "limit": 1}, "two\n\n[Cut after line 2; the file has 13 bytes. For more, call again with offset=3.]")
	s.gives("read_file", args{"path": "a.txt", "offset": 3, "limit": 1}, "three")
	s.gives("read_file", args{"path": "empty"}, "[The file is empty.]")
	s.gives("search_files", args{"pattern": "^two$"}, "a.txt:2:two\nsub/dos.txt:1:two\n")
	s.gives("search_files", args{"pattern": "two", "path": ".git"}, ".git/x:1:two\n")
	s.gives("search_files", args{"pattern": "four"}, "[No matches.]")

	s.refuses("read_file", args{"path": "bin"}, "binary")
	s.refuses("read_file", args{"path": "sub"}, "use list_files")
	s.refuses("read_file", args{"path": "nope"}, "does not exist")
	s.refuses("read_file", args{"path": "a.txt", "offset": 4}, "ends at line 3")
	s.refuses("read_file", args{"path": "a.txt", "limit": -1}, "negative")
	s.refuses("list_files", args{"path": "a.txt"}, "use read_file")
	s.refuses("search_files", args{"pattern": "("}, "RE2")
}

func TestSearchPassesOverGeneratedFoldersUnlessTheyAreNamed(t *testing.T) {
	s := newSession(t, map[string]string{
		"env/pyvenv.cfg": "", "env/lib/x.py": "load", "sub/target/CACHEDIR.TAG": "", "sub/target/x": "load", "target/x": "load",
	})
	s.gives("search_files", args{"pattern": "load"}, "target/x:1:load\n")
	s.gives("search_files", args{"pattern": "load", "path": "env"}, "env/lib/x.py:1:load\n")
}

func TestASearchThatCannotSpanLinesSaysSo(t *testing.T) {
	s := newSession(t, map[string]string{"a.py": "except:\r\n    pass\r\n"})
	for pattern, want := range map[string]bool{
		`except:\n\s+pass`: true, "except:\n    pass": true, `(?s)except.*pass`: true, `except[\s\S]*pass`: true,
		`:[\r\n]+ +pass`: true, `\r$`: true, `pass|except:\n`: true,
		`except.*pass`: false, `except[^\n]*`: false, `\s+pass$`: false, `\\n`: false,
	} {
		if out := s.run("search_files", args{"pattern": pattern}); strings.Contains(out, "spans lines") != want {
			t.Errorf("%q gave %q", pattern, out)
		}
	}
}

func TestASessionSelectsItsFolder(t *testing.T) {
	s := newSession(t, map[string]string{"top": "x", "sub/inner": "x"})
	for _, s.workspace = range []string{"sub", s.path("sub")} {
		s.gives("list_files", args{}, "inner\n")
		s.refuses("read_file", args{"path": "../top"}, "outside the workspace")
		s.refuses("read_file", args{"path": s.path("top")}, "outside the workspace")
	}
	s.workspace = "gone"
	s.refuses("list_files", args{}, "name a folder that exists")
	if _, err := workspace.Tools(workspace.Options{Dir: s.path("top")}); err == nil {
		t.Error("a file was taken as the workspace")
	}
}

func TestFollowingTheRemarksGivesEverything(t *testing.T) {
	var text, names strings.Builder
	files := map[string]string{}
	for i := range 400 {
		name := fmt.Sprintf("%0200d", i)
		files["many/"+name] = ""
		names.WriteString(name + "\n")
		text.WriteString("é" + name + "\n")
	}
	files["long"] = text.String()
	s := newSession(t, files)
	remark := regexp.MustCompile(`\n\[.* with (\w+)=(.*)\.\]$`)
	follow := func(tool string, in args, want string) {
		got, parts := "", 1
		for ; parts < 10; parts++ {
			out := s.run(tool, in)
			got += remark.ReplaceAllString(out, "")
			more := remark.FindStringSubmatch(out)
			if more == nil {
				break
			}
			in[more[1]] = json.RawMessage(more[2])
		}
		if got != want || parts != 3 {
			t.Errorf("%s gave %d bytes in %d parts, want %d in 3", tool, len(got), parts, len(want))
		}
	}
	follow("read_file", args{"path": "long"}, text.String())
	follow("list_files", args{"path": "many"}, names.String())
	if out := s.run("search_files", args{"pattern": "é"}); !strings.Contains(out, "[The matches were cut.") {
		t.Error("a cut search does not say so")
	}
}

// The file is sparse. Its first line is several times the memory allowed, and
// the matches after it fill the result, so that no tool has to read it all.
func TestAGibibyteFileTakesLittleMemory(t *testing.T) {
	s := newSession(t, map[string]string{"huge": strings.Repeat("€", 9000) + "needle"})
	file, err := os.OpenFile(s.path("huge"), os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("\n"+strings.Repeat(strings.Repeat("next ", 40)+"needle\n", 200)), 64<<20)
	must(t, errors.Join(err, file.Truncate(1<<30), file.Close()))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if out := s.run("read_file", args{"path": "huge"}); !strings.HasSuffix(out, "offset=2.]") {
		t.Error("a cut line does not say how to go on")
	}
	out := s.run("search_files", args{"pattern": "needle"})
	for _, want := range []string{"huge:1:…€", "€needle", "huge:2:next next", "matches were cut", "[column 27001]"} {
		if !strings.Contains(out, want) {
			t.Errorf("the search lacks %q: %q", want, out)
		}
	}
	s.refuses("edit_file", args{"path": "huge", "old": "needle", "new": "pin"}, "the limit is")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestToolsEndWithTheirContext(t *testing.T) {
	s := newSession(t, map[string]string{"a": "x"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for tool, in := range map[string]args{
		"list_files": {}, "read_file": {"path": "a"}, "search_files": {"pattern": "x"},
		"write_file": {"path": "a", "content": "y"}, "edit_file": {"path": "a", "old": "x", "new": "y"}, "run_command": {"command": "echo y >a"},
	} {
		if _, err := s.call(ctx, tool, in); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", tool, err)
		}
	}
	s.holds("a", "x")
}

func TestReplacedBytesAreOwnedUpTo(t *testing.T) {
	s := newSession(t, map[string]string{
		"latin": "caf\xe9\nmore\n", "long latin": strings.Repeat("caf\xe9", 1e5),
		"marks": "caf\uFFFD", "long": "caf" + strings.Repeat("€", 1e5),
	})
	for path, want := range map[string]bool{"latin": true, "long latin": true, "marks": false, "long": false} {
		for _, out := range []string{
			s.run("read_file", args{"path": path}),
			s.run("read_file", args{"path": path, "limit": 1}),
			s.run("search_files", args{"path": path, "pattern": "caf"}),
		} {
			if strings.Contains(out, path+" is not UTF-8") != want {
				t.Errorf("%s gave %q", path, out[max(0, len(out)-400):])
			}
		}
	}
}

func TestAPathMeantForAShellOrBrowserIsRefused(t *testing.T) {
	s := newSession(t, nil)
	for path, why := range map[string]string{
		"~": "home folder", "~/notes.txt": "home folder", "~ann/x": "home folder", "$HOME/x": "home folder",
		"file:///x": "URL", "FILE:/x": "URL", "https://example.com/x": "URL",
	} {
		s.refuses("list_files", args{"path": path}, why)
		s.refuses("read_file", args{"path": path}, why)
		s.refuses("search_files", args{"path": path, "pattern": "x"}, why)
		s.refuses("write_file", args{"path": path, "content": "x"}, why)
		s.refuses("edit_file", args{"path": path, "old": "x", "new": "y"}, why)
	}
	s.gives("list_files", args{}, "[The folder is empty.]")
	for _, path := range []string{"~draft.txt", "./~/x", "a/~/x", "$id/x"} {
		s.run("write_file", args{"path": path, "content": "x"})
		s.holds(path, "x")
	}
}
