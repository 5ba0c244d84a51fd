//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

func (u user) git(args ...string) string {
	u.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ann", "-c", "user.email=ann@example.com"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = u.dir, u.env, strings.NewReader(u.stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// turn sends a message to the session s under an id, and waits until work and the turn are done.
func (m *model) turn(u user, id string, work func(*request) *request) {
	u.t.Helper()
	sent := u.start("send", "s", "--id", id, "--wait", "task "+id)
	work(m.next()).answer("Done.")
	sent.exits(0)
}

func (m *model) edit(r *request, path, from, to string) *request {
	m.t.Helper()
	r = m.useTool(r, "edit_file", object{"path": path, "old": from, "new": to})
	contains(m.t, r.result(), "Edited")
	return r
}

func TestARewindLeavesOnlyThePersonsChangeAndTheCommands(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	var edited []string
	for i := range 9 {
		edited = append(edited, fmt.Sprintf("src/f%d.txt", i))
		u.saveFiles(map[string]string{edited[i]: "old\n"})
	}
	equal(t, os.Chmod(filepath.Join(u.dir, edited[0]), 0o700), nil)
	u.git("init", "-q")
	u.git("add", ".")
	u.git("commit", "-qm", "Begin")
	u.serve(m.flags("--auto-approve")...)
	m.turn(u, "m1", func(r *request) *request { return r })
	m.turn(u, "m2", func(r *request) *request {
		for _, name := range edited {
			r = m.edit(r, name, "old", "new")
		}
		r = m.useTool(r, "write_file", object{"path": "docs/new.md", "content": "new\n"})
		return m.useTool(r, "run_command", object{"command": "echo built > built.txt"})
	})
	diff := u.ok("diff", "s")
	equal(t, strings.Count(diff, "\n+new\n"), 10)
	u.piping(diff).git("apply", "--reverse", "--check")
	equal(t, u.ok("diff", "s", "--turn", "1"), "")

	u.write(edited[4], "new\nmine\n")
	before, index := u.git("status", "--porcelain"), u.read(".git/index")
	dry := u.ok("rewind", "s", "m2", "--files", "--dry-run", "--message", "Only the docs.")
	equal(t, u.git("--no-optional-locks", "status", "--porcelain"), before)
	report := u.ok("rewind", "s", "m2", "--files", "--id", "w1", "--message", "Only the docs.")
	equal(t, u.read(".git/index"), index)
	equal(t, u.git("status", "--porcelain", "--ignored"), " M src/f4.txt\n?? built.txt\n")
	equal(t, u.read(edited[4]), "new\nmine\n")

	stands := asJSON[event.RewindReport](u, "rewind", "s", "m2", "--files", "--id", "w1").Stands
	if len(stands) != 2 {
		t.Fatalf("what stands is %+v", stands)
	}
	const want = "Restored: src/f0.txt src/f1.txt src/f2.txt src/f3.txt src/f5.txt src/f6.txt src/f7.txt src/f8.txt docs/new.md " +
		"Left alone, as somebody else has changed them or they cannot be written: src/f4.txt Not undone: edit_file %s completed run_command %s completed"
	effects := func(report string) string {
		_, rest, _ := strings.Cut(report, "\n")
		rest, _, _ = strings.Cut(rest, "Instead: follow-up")
		return strings.Join(strings.Fields(rest), " ")
	}
	equal(t, effects(report), fmt.Sprintf(want, stands[0].ID, stands[1].ID))
	equal(t, effects(dry), effects(report))

	r := m.next()
	equal(t, r.said(), []string{"task m1", "Only the docs."})
	contains(t, strings.Join(r.texts("user"), "\n"), "built.txt", `or they cannot be written: ["src/f4.txt"]`)
	r.answer("Docs only.")
	u.start("watch", "s").prints(`(?s)↶ rewound to just before m2.*Restored:\n +src/f0.txt\n.*run_command.*Docs only`)
	contains(t, u.ok("history", "s"), "Done.\n── rewound from here: the model no longer sees this\n→ follow-up m2 lands in turn 2",
		"modified src/f0.txt", "── end of what was rewound\n· The conversation was rewound.", "  > Only the docs.")
	contains(t, u.fails(1, "rewind", "s", "m2"), "already been rewound")
	contains(t, u.fails(1, "rewind", "s", "m9"), "m9")
}

func TestTwoRewindsInARowPutBackWhatSubagentsChanged(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("a.txt", "0\n")
	u.serve(m.flags()...)
	m.turn(u, "m1", func(r *request) *request { return m.edit(r, "a.txt", "0", "1") })
	m.turn(u, "m2", func(r *request) *request {
		r = m.edit(m.useTool(m.edit(r, "a.txt", "1", "2"), "delegate", object{"task": "help"}), "a.txt", "2", "3")
		m.useTool(r, "write_file", object{"path": "b.txt", "content": "b\n"}).answer("Helped.")
		return m.edit(m.next(), "a.txt", "3", "4")
	})
	equal(t, u.ok("diff", "s"), "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-1\n+4\n--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+b\n")

	first := asJSON[event.RewindReport](u, "rewind", "s", "m2", "--files")
	equal(t, [][]string{first.Restored, first.Conflicts}, [][]string{{"a.txt", "b.txt"}, {}})
	equal(t, first.Stands, []event.CallReport{})
	equal(t, u.read("a.txt"), "1\n")
	m.turn(u, "m3", func(r *request) *request { return m.edit(r, "a.txt", "1", "5") })
	// The first rewind removed b.txt, so the second has no business with this one.
	u.write("b.txt", "b\n")
	equal(t, u.ok("rewind", "s", "m1", "--files"), "Rewound to just before m1.\nRestored:\n  a.txt\n")
	equal(t, u.read("a.txt")+u.read("b.txt"), "0\nb\n")
	equal(t, len(must(os.ReadDir(u.dir))), 2)

	u.write("wide.txt", "\xff\xfe0\x00")
	m.turn(u, "m4", func(r *request) *request { return m.edit(r, "wide.txt", "0", "1") })
	contains(t, u.start("diff", "s").exits(0).stderr.String(), "modified wide.txt")
}

func TestACommandThatLacksASessionNeitherRewindsItNorAnswersAside(t *testing.T) {
	u, m, other := newUser(t), newModel(t, nil), newModel(t, nil)
	u.write("a.txt", "0\n")
	elsewhere := u
	elsewhere.dir = t.TempDir()
	elsewhere.start(other.flags("run", "--session", "other", "wait")...)
	other.next()

	run := u.start(m.flags("run", "--session", "s", "edit")...)
	m.edit(m.next(), "a.txt", "0", "1").answer("Done.")
	run.exits(0)
	id := asJSON[event.Transcript](u, "history", "s").Entries[0].Message
	contains(t, elsewhere.ok("rewind", "s", id, "--files", "--dry-run"), "a.txt")
	contains(t, u.fails(1, "send", "s", "--mode", "aside", "Well?"), "not asked", "steerway chat --session s")
	session := must(client.New(strings.Split(asJSON[struct{ URL string }](u, "console").URL, "/#")[0], u.token())).Session("s")
	must(session.Send(t.Context(), event.Message{ID: "a", Mode: event.Aside, Text: "Well?"}))
	contains(t, must(session.Wait(t.Context(), "a", event.UntilDone)).Reason, "does not run the session")
	equal(t, len(other.requests), 0)
	equal(t, u.read("a.txt"), "1\n")

	u.start(m.flags("run", "--session", "s", "go on")...)
	m.next()
	contains(t, elsewhere.ok("rewind", "s", id, "--files"), "Restored:\n  a.txt")
	equal(t, u.read("a.txt"), "0\n")
}

func TestASideQuestionPrintsItsAnswerBehindAnApproval(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	u.ok("send", "s", "deploy")
	m.next().call("run_command", `{"command": "make deploy"}`)
	watch := u.start("watch", "s")
	watch.prints("--approve")

	asked := u.start("send", "s", "--mode", "Aside", "--id", "a1", "Why?")
	m.next().answer("You asked for it.")
	equal(t, asked.exits(0).stdout.String(), "You asked for it.\n")
	equal(t, asJSON[event.Receipt](u, "send", "s", "--mode", "aside", "--id", "a1", "Why?").Answer, "You asked for it.")
	asked = u.start("send", "s", "--mode", "aside", "--id", "a2", "And now?")
	m.next().refuse("no credit")
	contains(t, asked.exits(3).stderr.String(), "not answered", "no credit")
	watch.prints(`(?s)\+ aside a1 asked: Why\?\n· aside a1 answered[^\n]*\n  ┊ You asked for it.\n.*! aside a2: `)
	if history := u.ok("history", "s"); strings.Contains(history, "Why?") {
		t.Errorf("the side question is in the history:\n%s", history)
	}
}

func TestImportForkAndFiles(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	for content, why := range map[string]string{
		``: "no entries", `[{"role": "user", "content": "Hi"}]`: `"content"`, `[{"role": "user", "text": "Hi"}] []`: "goes on", "[\"caf\xe9\"]": "UTF-8",
		`[{"role": "user", "text": "Hi"}, {"role": "assistant", "calls": [{"id": "c", "tool": "t", "input": {}}]}]`: "history[1]",
	} {
		contains(t, u.piping(content).fails(1, "import", "s", "-"), why)
	}
	u.write("old.json", "\ufeff"+`{"instructions": "Be brief.", "history": [{"role": "user", "text": "Which port?"},
		{"role": "assistant", "calls": [{"id": "c", "tool": "lookup", "input": {}}]}, {"role": "tool", "call": "c", "text": "7420"},
		{"role": "assistant", "text": "It is 7420."}]}`+"\r\n")
	contains(t, u.ok("import", "s", "old.json"), "Made s")
	const imported = "→ follow-up import~0 came with an import or a fork\n  > Which port?\n  • lookup {}  [c]\n  │ It is 7420.\n"
	equal(t, u.ok("history", "s"), imported)
	watch := u.start("watch", "s")
	watch.prints("It is 7420.\n")
	equal(t, watch.stdout.String(), imported)

	u.saveFiles(map[string]string{"notes.ts": "let port = 1", "fake.PDF": "no PDF", "a.bin": "\x00\xff", "empty": ""})
	for name, why := range map[string]string{"fake.PDF": "not a PDF", "a.bin": "not UTF-8", "empty": "is empty", "missing": "no such file"} {
		contains(t, u.fails(1, "send", "s", "--file", name, "Look."), why)
	}
	sent := u.start("send", "s", "--id", "m1", "--wait", "--file", "notes.ts", "Look.")
	r := m.next()
	contains(t, strings.Join(r.texts("system"), ""), "Be brief.")
	equal(t, r.said()[0], "Which port?")
	r.answer("Seen.")
	sent.exits(0)
	session := u.client(s).Session("s")
	file := must(session.Image(t.Context(), must(session.Receipt(t.Context(), "m1")).Parts[1].Digest))
	equal(t, string(file.Data), "let port = 1")
	watch.prints(`> \[notes.ts\] Look.`)

	contains(t, u.ok("fork", "s", "whole"), "Made whole, a fork of s")
	contains(t, u.ok("history", "whole"), "[notes.ts] Look.", "Seen.")
	equal(t, asJSON[event.Session](u, "fork", "s", "early", "--before", "m1").Model, "openai-compatible/org/scripted")
	equal(t, u.ok("history", "early"), imported)
	contains(t, u.fails(1, "fork", "whole", "s"), "already a session")
}

func TestAServerKilledAtEachFileOfARestoreFinishesIt(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	names := []string{"a/file", "b/linked", "c/file"}
	for _, name := range names {
		u.saveFiles(map[string]string{name: "old\n"})
	}
	equal(t, os.Link(filepath.Join(u.dir, "b/linked"), filepath.Join(u.dir, "link")), nil)
	u.git("init", "-q")
	u.git("add", ".")
	u.git("commit", "-qm", "Begin")
	s := u.serve(m.flags()...)
	m.turn(u, "m1", func(r *request) *request {
		for _, name := range names {
			r = m.edit(r, name, "old", "new")
		}
		return r
	})

	// A restore makes a temporary file and then waits for its folder's lock, which holds it there.
	var locks []*os.File
	for _, name := range names {
		folder := must(os.Open(filepath.Join(u.dir, filepath.Dir(name))))
		equal(t, syscall.Flock(int(folder.Fd()), syscall.LOCK_EX), nil)
		locks = append(locks, folder)
	}
	rewind := []string{"rewind", "s", "m1", "--files", "--id", "w"}
	first := u.start(rewind...)
	for i, folder := range locks {
		for deadline := time.Now().Add(patience); len(must(os.ReadDir(folder.Name()))) == 1; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the restore never reached %s: %v", names[i], s)
			}
		}
		s.kill()
		contains(t, first.exits(1).stderr.String(), "--id w")
		equal(t, u.read(names[i]), "new\n")
		equal(t, folder.Close(), nil)
		s = u.serve(m.flags()...)
	}
	u.start("watch", "s").prints("rewound to just before m1")
	equal(t, u.git("status", "--porcelain", "--ignored"), "")
	equal(t, u.ok(rewind...), "Rewound to just before m1.\nRestored:\n  a/file\n  b/linked\n  c/file\n")
}
