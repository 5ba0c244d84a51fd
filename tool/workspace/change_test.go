package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/workspace"
)

// save writes a file as the user would.
func (s session) save(name, content string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func TestOnlyAFileThatWasReadAsItIsIsReplaced(t *testing.T) {
	s := newSession(t, map[string]string{"f": "one\ntwo\n"})
	write := args{"path": "f", "content": "mine\n"}
	s.refuses("write_file", write, "Read it again")
	s.run("search_files", args{"pattern": "."})
	s.run("read_file", args{"path": "f", "limit": 1})
	s.refuses("write_file", write, "Read it again")
	s.run("edit_file", args{"path": "f", "old": "one", "new": "1"})
	s.refuses("write_file", write, "Read it again")

	s.run("read_file", args{"path": "f"})
	other := s
	other.id = "other"
	other.refuses("write_file", write, "Read it again")
	other.run("edit_file", args{"path": "f", "old": "1", "new": "2"})
	s.refuses("write_file", write, "Read it again")
	s.run("edit_file", args{"path": "f", "old": "two", "new": "3"})
	s.refuses("write_file", write, "Read it again")
	s.holds("f", "2\n3\n")

	s.run("read_file", args{"path": "f", "offset": 2})
	s.run("read_file", args{"path": "./f", "limit": 1})
	s.run("edit_file", args{"path": "f", "old": "3", "new": "4"})
	s.run("write_file", write)
	s.holds("f", "mine\n")
}

func TestARewriteKeepsTheConventionsOfTheFile(t *testing.T) {
	s := newSession(t, nil)
	var mixed, plain strings.Builder
	for i := range 600 {
		fmt.Fprintf(&mixed, "old %d\r\nsame %d\n", i, i)
		fmt.Fprintf(&plain, "new %d\nsame %d\n", i, i)
	}
	for _, c := range []struct{ file, content, want string }{
		{"a\r\nb\r\n", "x\na\nb\ny\n", "x\r\na\r\nb\r\ny\r\n"},
		{"a\nb\n", "a\r\nc\r\n", "a\nc\n"},
		{"a\r\nb\nc\r\nd\n", "a\nb\nx\nd\ne\n", "a\r\nb\nx\r\nd\ne\n"},
		{"a\rb\r", "a\nc\n", "a\rc\r"},
		{"a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc"},
		{"a\r\n", "b", "b\r\n"},
		{"a\n", "", ""},
		{"", "a\r\n", "a\r\n"},
		{"caf\xe9\r\nb\r\n", "caf\uFFFD\nc\n", "caf\xe9\r\nc\r\n"},
		{"1\u00a0kg cafe\u0301\nb\n", "1 kg café\nc\n", "1\u00a0kg cafe\u0301\nc\n"},
		{"\xfe\xff\x00a\x00\r\x00\n", "é\n", "\xfe\xff\x00\xe9\x00\r\x00\n"},
	} {
		s.save("f", c.file)
		s.run("read_file", args{"path": "f"})
		s.run("write_file", args{"path": "f", "content": c.content})
		s.holds("f", c.want)
	}

	s.save("f", mixed.String())
	s.run("read_file", args{"path": "f"})
	s.run("write_file", args{"path": "f", "content": plain.String()})
	if got, _ := os.ReadFile(s.path("f")); len(regexp.MustCompile(`same \d+\n`).FindAll(got, -1)) != 600 {
		t.Error("among many changes, lines that stayed lost their endings")
	}

	s.save("f", "caf\xe9\r\n")
	s.run("read_file", args{"path": "f"})
	s.refuses("write_file", args{"path": "f", "content": "caf\uFFFD!\n"}, "not UTF-8")
	if out := s.run("write_file", args{"path": "f", "content": "caf\uFFFD\n"}); !strings.Contains(out, "is unchanged") {
		t.Errorf("a write without effect says %q", out)
	}
	s.run("write_file", args{"path": "f", "content": "café", "exact": true})
	s.holds("f", "café")
}

func TestUTF16IsReadAndSearched(t *testing.T) {
	s := newSession(t, map[string]string{"f": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00", "odd": "\xff\xfe\x00\xd8a"})
	s.gives("read_file", args{"path": "f"}, "é\r\nb")
	s.gives("search_files", args{"pattern": "^é$"}, "f:1:é\n")
	s.refuses("read_file", args{"path": "odd"}, "binary")
}

func TestAllOfALongLineCanBeReadAndSearched(t *testing.T) {
	line := "x" + strings.Repeat("€", 24_000) + "needle\r\n"
	s := newSession(t, map[string]string{"f": "first\n" + line + "last\n"})
	s.gives("search_files", args{"pattern": "needle$"}, "f:2:…"+strings.Repeat("€", 20)+"needle [column 72002]\n")
	s.gives("search_files", args{"pattern": "^€"}, "[No matches.]")
	s.gives("read_file", args{"path": "f", "offset": 2, "column": 72001}, "€needle\r\nlast\n")
	s.refuses("read_file", args{"path": "f", "column": 7}, "has 6 bytes")

	remark := regexp.MustCompile(`\n\n\[.*column=(\d+).*\]$`)
	got := ""
	for column := 1; column > 0; {
		out := s.run("read_file", args{"path": "f", "offset": 2, "column": column})
		got, column = got+remark.ReplaceAllString(out, ""), 0
		if more := remark.FindStringSubmatch(out); more != nil {
			column, _ = strconv.Atoi(more[1])
		}
	}
	if got != line+"last\n" {
		t.Errorf("the parts make %d bytes", len(got))
	}
	s.run("read_file", args{"path": "f"})
	s.run("write_file", args{"path": "f", "content": "short\n"})
}

func TestANearMatchIsOffered(t *testing.T) {
	s := newSession(t, map[string]string{"Shots/9.41\u202fAM.txt": "x", "cafe\u0301.md": "x", "Ann’s": "x", "token": "x"})
	s.opts.Protect = []string{s.path("token")}
	s.refuses("read_file", args{"path": "Shots/9.41 AM.txt"}, `did you mean "Shots/9.41\u202fAM.txt"?`)
	s.refuses("search_files", args{"path": `Shots/9.41\u202fAM.txt`, "pattern": "x"}, "did you mean")
	s.refuses("edit_file", args{"path": "ann's", "old": "x", "new": "y"}, `did you mean "Ann\u2019s"?`)
	s.refuses("write_file", args{"path": "Shots/9.41 AM.txt", "content": "y"}, "looks the same")
	if _, err := os.Stat(s.path("shots")); err == nil {
		return // this file system finds the rest by itself
	}
	s.refuses("list_files", args{"path": "shots"}, `did you mean "Shots"?`)
	s.refuses("read_file", args{"path": "café.md"}, `did you mean "cafe\u0301.md"?`)
	s.refuses("read_file", args{"path": "TOKEN"}, "list_files shows")
}

func TestThePromptChangesItsDateOnlyWhenTheCacheIsCold(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		prompt := workspace.Prompt(workspace.Options{Dir: dir})
		dated := func(session, date string) {
			t.Helper()
			text, err := prompt(t.Context(), session, event.Settings{Workspace: "sub"})
			if err != nil || !strings.Contains(text, date) || !strings.Contains(text, filepath.Join(dir, "sub")) {
				t.Errorf("at %v, %s was told %q, %v; want %s", time.Now(), session, text, err, date)
			}
		}
		time.Sleep(time.Until(time.Date(2000, 1, 5, 23, 50, 0, 0, time.Local)))
		dated("resting", "2000-01-05")
		for range 13 {
			dated("busy", "2000-01-05")
			time.Sleep(30 * time.Minute)
			if time.Now().Hour() == 1 {
				dated("resting", "2000-01-06")
				dated("new", "2000-01-06")
			}
		}
		dated("busy", "2000-01-06")
	})
}
