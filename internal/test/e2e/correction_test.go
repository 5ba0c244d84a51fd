//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// piece streams part of the call at index. Only its first piece names the tool.
func (r *request) piece(index int, tool, input string) {
	call := object{"index": index, "function": object{"arguments": input}}
	if tool != "" {
		call["id"], call["function"] = fmt.Sprint("c", index), object{"name": tool, "arguments": input}
	}
	r.frames <- object{"delta": object{"tool_calls": []object{call}}}
}

// writing is the input of a call that writes the nth file.
func writing(n int) string { return fmt.Sprintf(`{"path":"%d.txt","content":"new"}`, n) }

// workspace returns the names of the files in the user's folder.
func (u user) workspace() (names []string) {
	for _, entry := range must(os.ReadDir(u.dir)) {
		names = append(names, entry.Name())
	}
	return names
}

// startEditing returns the first request of a session on a server with default settings.
func startEditing(t *testing.T, args ...string) (user, *model, *request) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags(args...)...)
	u.ok("send", "s", "Edit ten files.")
	return u, m, m.next()
}

func TestASteerDuringABatchOfEditsChangesNoFile(t *testing.T) {
	u, m, r := startEditing(t)
	u.ok("send", "s", "--mode", "steer", "Leave them.")
	for n := range 10 {
		r.piece(n, "write_file", writing(n))
	}
	r.end("tool_calls")
	equal(t, m.next().last(), "Leave them.")
	equal(t, u.workspace(), nil)
}

// editTwo has the model edit a file in each of two steps, and returns the third request.
func editTwo(m *model, r *request) *request {
	for n := 1; n <= 2; n++ {
		r.call("write_file", writing(n))
		r = m.next()
	}
	return r
}

func TestASteerDuringTheThirdEditLeavesTwoFilesChanged(t *testing.T) {
	u, m, r := startEditing(t)
	r = editTwo(m, r)
	u.ok("send", "s", "--mode", "steer", "Leave the rest.")
	r.call("write_file", writing(3))
	equal(t, m.next().last(), "Leave the rest.")
	equal(t, u.workspace(), []string{"1.txt", "2.txt"})
}

func TestASteerToTheLeadStopsItsSubagentsEdits(t *testing.T) {
	u, m, r := startEditing(t)
	r.call("delegate", `{"task":"Do the edits."}`)
	r = editTwo(m, m.next())
	u.ok("send", "s", "--mode", "steer", "Leave the rest.")
	r.call("write_file", writing(3))
	r = m.next()
	equal(t, r.said(), []string{"Do the edits.", "Leave the rest."})
	r.answer("I stopped at two.")
	r = m.next()
	equal(t, r.said(), []string{"Edit ten files.", "Leave the rest."})
	contains(t, r.result(), "I stopped at two.")
	equal(t, u.workspace(), []string{"1.txt", "2.txt"})
}

func TestAnUrgentSteerToTheLeadStopsItsSubagentsEdits(t *testing.T) {
	u, m, r := startEditing(t)
	r.call("delegate", `{"task":"Do the edits."}`)
	editTwo(m, m.next()).piece(0, "write_file", writing(3))
	u.ok("send", "s", "--mode", "steer", "--urgent", "Leave the rest.")
	heard := map[string]string{}
	for range 2 {
		r := m.next()
		heard[r.said()[0]] = r.last()
	}
	equal(t, heard, map[string]string{"Edit ten files.": "Leave the rest.", "Do the edits.": "Leave the rest."})
	equal(t, u.workspace(), []string{"1.txt", "2.txt"})
}

// The reply never ends, so the model is asked again only if the steer cuts it.
func TestASteerCutsALongBatchWhoseProgressIsVisible(t *testing.T) {
	u, m, r := startEditing(t)
	u.write("notes", "Keep the third.")
	watch := u.start("watch", "s", "--json")
	r.piece(0, "read_file", `{"path":"notes"}`)
	r.piece(1, "write_file", writing(1))
	r.piece(2, "write_file", writing(2))
	r.piece(3, "write_file", "")
	r.piece(3, "", `{"path":"3.txt","content":"ne`)
	watch.prints(`"call\.delta".*"write_file".*3\.txt`)
	u.ok("send", "s", "--mode", "steer", "Leave them.")
	r = m.next()
	equal(t, r.last(), "Leave them.")
	equal(t, len(r.texts("tool")), 1)
	contains(t, r.result(), "Keep the third.")
	contains(t, strings.Join(r.texts("user"), "\n"), "write_file")
	equal(t, u.workspace(), []string{"notes"})
}

func TestTheConfigFileCanLetEditsThroughAndRepliesFinish(t *testing.T) {
	for settings, written := range map[string][]string{"gate: irreversible": {"1.txt"}, "cut_on_steer: false": nil} {
		t.Run(settings, func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "c.yaml")
			equal(t, os.WriteFile(config, []byte("agents: {a: {"+settings+"}}"), 0o600), nil)
			u, m, r := startEditing(t, "--config", config)
			watch := u.start("watch", "s", "--json")
			r.piece(0, "write_file", writing(1))
			watch.prints(`"call\.delta"`)
			u.ok("send", "s", "--mode", "steer", "Leave them.")
			r.end("tool_calls")
			equal(t, len(m.next().texts("tool")), 1)
			equal(t, u.workspace(), written)
			// Only a reply that is marked as gated can be cut.
			if watch.prints(`"step\.replied"`); strings.Contains(watch.stdout.String(), "step.gated") {
				t.Errorf("the reply could have been cut:\n%s", watch.stdout.String())
			}
		})
	}
}

func (u user) changedScratchFiles() (names []string) {
	for _, file := range must(filepath.Glob(filepath.Join(u.data, "demo", "*", "*"))) {
		// A file is empty for a moment while it is written.
		if text := string(must(os.ReadFile(file))); text != "" && text != "Draft.\n" {
			names = append(names, filepath.Base(file))
		}
	}
	return names
}

func TestTheDemoPlaysTheStoryInTheChat(t *testing.T) {
	for _, order := range []string{"edits", "edits with a subagent"} {
		t.Run(order, func(t *testing.T) {
			u := newUser(t)
			term := u.chat("--addr", "127.0.0.1:0")
			term.write(order, "Enter")
			term.until("got to the third file", func(string) bool { return len(u.changedScratchFiles()) >= 2 })
			term.write("stop", "Enter")
			// The demo does not wait, so a slow machine may steer at a later file.
			term.shows(`See for yourself`)
			changed := u.changedScratchFiles()
			if len(changed) < 2 || len(changed) == 10 {
				t.Errorf("these files changed: %q\n%s", changed, term.text())
			}
			contains(t, term.text(), fmt.Sprintf("%d of 10 files changed: %s.", len(changed), strings.Join(changed, ", ")))
			equal(t, u.workspace(), nil)
		})
	}
}
