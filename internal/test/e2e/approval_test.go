//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestAnswerOverridesOnlyTheSteersThatItsListShowed(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	approval := func() []string {
		return strings.Fields(regexp.MustCompile(`answer s \S+ --approve.*`).FindString(u.ok("answer", "s")))
	}
	u.ok("send", "s", "--id", "first", "go")
	m.next().command("echo ran >> log")
	u.question()
	u.ok("send", "s", "--mode", "steer", "--sender", "ana", "be quick\n\x1b[2J")
	contains(t, u.ok("answer", "s"), "An unread steer from ana waits", "  > be quick\n  > \\x1b[2J\n")
	stale := approval()
	u.ok("send", "s", "--mode", "steer", "no, stop")
	contains(t, u.ok(stale...), "approved, but the call was skipped")
	equal(t, asJSON[event.QuestionClosed](u, stale...).Skipped, true)
	r := m.next()
	contains(t, r.result(), "[skipped]")
	equal(t, u.read("log"), "")

	r.command("echo ran >> log")
	id := u.question()
	u.ok("send", "s", "--mode", "steer", "then the notes")
	contains(t, u.fails(2, "answer", "s", id, "--deny", "--always"), "with --approve")
	equal(t, asJSON[event.QuestionClosed](u, append(approval(), "--reason", "never push")...).Skipped, false)
	r = m.next()
	contains(t, r.result(), "never push")
	equal(t, u.read("log"), "ran\n")

	// Whoever last changed a steer has seen it.
	r.command("echo ran >> log")
	id = u.question()
	u.ok("send", "s", "--mode", "steer", "--id", "m", "one")
	u.ok("inbox", "s", "--edit", "m", "--text", "two", "--sender", "bo")
	u.ok("answer", "s", id, "--approve", "--sender", "bo")
	m.next()
	equal(t, u.read("log"), "ran\nran\n")
}

func TestWatchsHintCoversTheSteersThatItShows(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	u.ok("send", "s", "go")
	watch := u.start("watch", "s")
	m.next().command("echo ran >> log")
	watch.prints(`answer s \S+ --approve\n`)
	u.ok("send", "s", "--mode", "steer", "then the notes")
	u.ok(strings.Fields(watch.prints(`An unread steer waits.*\n  > then the notes\n.*(answer s \S+ --approve --seen \d+)\n`)[1])...)
	m.next()
	equal(t, u.read("log"), "ran\n")
}

func TestAStandingApprovalIsGivenListedAndCleared(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	u.ok("send", "s", "--id", "first", "go")
	for _, flag := range []string{"--clear", "--clear-all"} {
		m.next().command("echo ran >> log")
		id := u.question()
		contains(t, u.ok("answer", "s"), id+" --approve --always", "trusts whatever it comes to run")
		contains(t, u.ok("answer", "s", id, "--approve", "--always"), "approved always")
		m.next().command("echo ran >> log")
		u.start("watch", "s").prints("under the standing approval " + id)
		r := m.next()
		contains(t, u.ok("approvals", "s"), id+": run_command", "$ echo ran >> log")
		u.fails(1, "approvals", "s", "--clear", "")
		equal(t, len(asJSON[[]event.Approval](u, "approvals", "s")), 1)
		args := []string{"approvals", "s", "--json", flag}
		if flag == "--clear" {
			args = append(args, id)
		}
		equal(t, u.ok(args...), "[]\n")
		m.requests <- r
	}
	equal(t, u.read("log"), strings.Repeat("ran\n", 4))
}

func TestChatApprovalCoversTheSteersShownBeforeTyping(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	r.command("echo ran >> log")
	term.shows(`allow this run_command call`)
	term.press("C-o", "y")
	term.shows(`trusts whatever it comes to run`, `❯ y`)
	term.u.ok("send", "s", "--mode", "steer", "--sender", "ana", "hold on")
	term.shows(`An unread steer from ana waits.*\n  > hold on`, `approving skips the call`)
	term.press("Enter")
	term.shows(`approved, but the call\s+was\s+skipped`)
	r = m.next()
	equal(t, term.u.read("log"), "")

	r.command("echo ran >> log")
	term.shows(`┃ ana: hold on`, `allow this run_command call`)
	term.write("then the notes", "Enter")
	term.shows(`  > then the notes`)
	term.press("C-o")
	term.paste("always: but never push")
	term.press("Enter")
	contains(t, m.next().result(), "but never push")
	equal(t, term.u.read("log"), "ran\n")
	term.drops("waiting for you")
	term.write("/approvals", "Enter")
	term.shows(`approved always`, `run_command by agent.*\n +┆ \$ echo ran`)
	term.write("/approvals clear", "Enter")
	term.shows(`1 standing approval cleared`)
}

func TestPromptApprovalCoversOnlyTheSteersThatItPrinted(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	term := u.onTerminal("run", m.run("--session", "s", "begin")[1:]...)
	m.next().command("echo ran >> log")
	term.shows(`trusts whatever it comes to run`, `Allow it\?`)
	u.ok("send", "s", "--mode", "steer", "hold on")
	term.write("y", "Enter")
	term.shows(`approved, but the call\s+was\s+skipped`)
	r := m.next()
	equal(t, u.read("log"), "")

	// A second run finds the question with a steer already behind it.
	r.command("echo ran >> log")
	term.shows(`was\s+skipped`, `Allow it\?`)
	u.ok("send", "s", "--mode", "steer", "then the notes")
	term.press("C-d")
	term.shows(`exit status 7`)
	second := u.onTerminal("run", m.run("--session", "s", "later")[1:]...)
	second.shows(`An unread steer waits.*\n  > then the notes`, `Allow it\?`)
	second.write("y: but never push", "Enter")
	contains(t, m.next().result(), "but never push")
	equal(t, u.read("log"), "ran\n")
}
