//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

// useTool answers r with a call, and returns the request that has its result.
func (m *model) useTool(r *request, tool string, input object) *request {
	r.call(tool, string(must(json.Marshal(input))))
	return m.next()
}

// ownInstructions returns what the request's system prompt has ahead of the default one.
func (r *request) ownInstructions() string {
	own, _, _ := strings.Cut(strings.Join(r.texts("system"), ""), "\n\nYou work on the files of a workspace")
	return own
}

// saveFiles writes files, with their folders.
func (u user) saveFiles(files map[string]string) {
	u.t.Helper()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Join(u.dir, filepath.Dir(name)), 0o700); err != nil {
			u.t.Fatal(err)
		}
		u.write(name, content)
	}
}

func TestAWriteLosesNothingAcrossARestartAndACompaction(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.saveFiles(map[string]string{"NOTES.md": "one\r\n", "same.md": "one\n", "unread.md": "one\n"})
	s := u.serve(m.flags()...)
	u.ok("send", "s", "--id", "first", "go")
	r := m.useTool(m.next(), "read_file", object{"path": "NOTES.md"})
	m.useTool(r, "read_file", object{"path": "same.md"}).answer("Read.")
	u.ok("send", "s", "--id", "first", "--wait", "go")
	u.ok("compact", "s")
	m.next().answer("A summary.")
	u.start("watch", "s", "--json").prints(`"compaction.finished"`)
	s.kill()

	u.write("NOTES.md", "\uFEFFone\r\nmine\r\n")
	session := u.client(u.serve(m.flags()...)).Session("s")
	u.ok("send", "s", "--id", "second", "write")
	r = m.next()
	for name, want := range map[string]string{"NOTES.md": "Read it again", "unread.md": "Read it again", "same.md": "Replaced"} {
		r = m.useTool(r, "write_file", object{"path": name, "content": "two\n"})
		contains(t, r.result(), want)
	}
	equal(t, u.read("NOTES.md")+u.read("unread.md"), "\uFEFFone\r\nmine\r\none\n")
	r = m.useTool(r, "read_file", object{"path": "NOTES.md"})
	m.useTool(r, "write_file", object{"path": "NOTES.md", "content": "two\nmine"})
	equal(t, u.read("NOTES.md"), "\uFEFFtwo\r\nmine\r\n")

	var earlier string
	for e, err := range session.Events(t.Context(), 0) {
		switch body := must(e, err).Body.(type) {
		case *event.FileSaved:
			earlier = string(must(session.SavedFile(t.Context(), body.Before)))
		case *event.CallFinished:
			if len(body.Files) == 1 && body.Files[0].Path == "NOTES.md" {
				equal(t, earlier, "\uFEFFone\r\nmine\r\n")
				equal(t, body.Files[0], event.FileChange{Path: "NOTES.md", Change: event.FileModified, Diff: "--- a/NOTES.md\n+++ b/NOTES.md\n@@ -1,2 +1,2 @@\n-one\n+two\n mine\n"})
				return
			}
		}
	}
}

func TestCodeIsNotPlantedAndSecretsAreNotReadUnasked(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.saveFiles(map[string]string{
		".git/config": "[core]\n\thooksPath = checks\n", ".gitignore": "dist/\n.env\n", ".env": "KEY=hush\n",
		"dist/all.js": strings.Repeat("KEY\n", 10_000), "src/a.js": "KEY\n", "src/tls.key": "KEY=hush\n",
	})
	if err := os.Symlink(".envrc", filepath.Join(u.dir, "notes")); err != nil {
		t.Fatal(err)
	}
	session := u.client(u.serve(m.flags()...)).Session("s")
	u.ok("send", "s", "--id", "first", "go")
	r := m.useTool(m.next(), "edit_file", object{"path": ".git/config", "old": "[core]", "new": "[core]\nfsmonitor = true"})
	contains(t, r.result(), "git's own files")
	r = m.useTool(r, "search_files", object{"pattern": "KEY"})
	equal(t, r.result(), "src/a.js:1:KEY\n\n[Files not searched because they usually hold secrets: 1.]")
	r = m.useTool(r, "list_files", object{"path": "dist"})
	equal(t, r.result(), "all.js\n")

	asks := func(tool, input, why string, approve bool) {
		t.Helper()
		r.call(tool, input)
		id := u.question()
		contains(t, must(session.Info(t.Context())).Questions[0].Text, why)
		if err := session.Answer(t.Context(), id, event.Answer{Approve: &approve}); err != nil {
			t.Fatal(err)
		}
		r = m.next()
	}
	for path, why := range map[string]string{"notes": "notes is also .envrc", "Agents.MD": "instruct an agent", "checks/pre-commit": "hook"} {
		asks("write_file", `{"path":"`+path+`","content":"x"}`, why, false)
		equal(t, u.read(path), "")
	}
	asks("read_file", `{"path":".env"}`, "secrets", false)
	equal(t, strings.Contains(strings.Join(r.texts("tool"), ""), "hush"), false)
	asks("read_file", `{"path":".env"}`, "secrets", true)
	contains(t, r.result(), "KEY=hush")
	asks("write_file", `{"path":".envrc","content":"x"}`, "run commands", true)
	equal(t, u.read(".envrc"), "x")
}

func TestLongLinesNearNamesAndTheDefaultPrompt(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.saveFiles(map[string]string{"min.js": strings.Repeat("x", 70_000) + "end", "9.41\u202fAM.txt": "shot"})
	u.start(m.run("go")...)
	r := m.next()
	prompt := r.texts("system")
	contains(t, prompt[0], u.dir, runtime.GOOS, "Date: ")
	r = m.useTool(r, "search_files", object{"pattern": "end$"})
	contains(t, r.result(), "xend [column 70001]")
	r = m.useTool(r, "read_file", object{"path": "min.js", "column": 70_001})
	equal(t, r.result(), "end")
	r = m.useTool(r, "read_file", object{"path": "9.41 AM.txt"})
	contains(t, r.result(), `did you mean "9.41\u202fAM.txt"?`)
	r = m.useTool(r, "read_file", object{"path": "9.41\u202fAM.txt"})
	equal(t, r.result(), "shot")
	equal(t, r.texts("system"), prompt)
}
