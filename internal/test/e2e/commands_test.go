//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	u := newUser(t)
	overview := u.ok()
	for _, command := range []string{"serve", "run", "send", "stop", "pause", "resume", "sessions", "inbox", "watch", "answer", "approvals", "history", "diff", "rewind", "fork", "import"} {
		contains(t, overview, "\n  "+command)
		contains(t, u.ok(command, "--help"), "Example", "--data")
	}
	contains(t, u.fails(2, "send", "s", "--mod", "steer"), `"--mode"`, "steerway send --help")
}

func TestSend(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.serve(m.flags()...)
	u.write("a,b.gif", "GIF89a\x01\x00\x01\x00")
	u.write("notes.txt", "no image")
	contains(t, u.fails(1, "send", "s", "--mode", "stear", "hi"), "stear")
	contains(t, u.fails(1, "send", "s", " "), "blank")
	contains(t, u.fails(2, "send", "hello"), "there is no message")
	contains(t, u.fails(1, "send", "s", "--image", "notes.txt", "hi"), "not an image")
	contains(t, u.piping("caf\xe9").fails(1, "send", "s", "-"), "not UTF-8")
	contains(t, u.ok("sessions"), "No sessions")

	receipt := asJSON[event.Receipt](u.piping("two\nlines\n"), "send", "s", "-", "--id", "m1", "--sender", "ana", "--image", "a,b.gif")
	equal(t, []string{receipt.ID, receipt.Sender}, []string{"m1", "ana"})
	r := m.next()
	equal(t, r.said(), []string{"two\nlines\n", "image_url"})
	contains(t, u.fails(1, "send", "s", "--id", "m1", "other"), "use a new id")
	contains(t, u.fails(1, "send", "s", "--turn", "7", "late"), "7")

	waiting := u.start("send", "s", "--urgent", "--turn", "1", "--id", "m2", "--wait", "now")
	r = m.next()
	equal(t, r.last(), "now")
	r.answer("Right away.")
	equal(t, waiting.exits(0).stdout.String(), "Right away.\n")
	contains(t, u.ok("send", "s", "--urgent", "--id", "m2", "now"), "Already accepted", "answered in turn 1")
	contains(t, u.fails(7, "send", "s", "--mode", "INJECT", "--wait", "fyi"), "another message to start a turn")
}

func TestStopReportsAndResumeReleases(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.serve(m.flags()...)
	contains(t, u.fails(1, "stop", "s"), `no session "s"`)
	u.ok("send", "s", "work")
	m.next().call("list_files", `{"path":"."}`)
	m.next()
	u.ok("send", "s", "--id", "later", "later")
	u.fails(1, "stop", "s", "--turn", "2")
	contains(t, u.ok("stop", "s", "--id", "x"), "Turn 1 was stopped.", "list_files  c1  completed", "Held: later", "steerway resume s")
	contains(t, u.ok("inbox", "s"), "held follow-up", "a resume")

	u.ok("resume", "s")
	equal(t, m.next().last(), "later")
	equal(t, *asJSON[event.Report](u, "stop", "s", "--id", "x").Turn, 1)
	u.ok("send", "s", "--id", "junk", "junk")
	contains(t, u.ok("stop", "s", "--clear", "--message", "this instead"), "Turn 2 was stopped.", "Cancelled: junk", "Instead: follow-up")
	equal(t, m.next().said(), []string{"work", "later", "this instead"})
}

func TestInboxEditsWhileASessionIsPaused(t *testing.T) {
	u := newUser(t)
	u.serve(newModel(t, echo).flags()...)
	u.ok("send", "s", "--id", "m0", "--wait", "zero")
	contains(t, u.ok("pause", "s"), "s is paused")
	for _, id := range []string{"m1", "m2", "m3", "m4"} {
		u.ok("send", "s", "--id", id, id)
	}
	contains(t, u.ok("inbox", "s", "--cancel", "m1"), "m1 is cancelled")
	contains(t, u.ok("inbox", "s", "--edit", "m2", "--hold"), "held follow-up m2")
	u.ok("inbox", "s", "--edit", "m3", "--before", "m2", "--text", "three")
	contains(t, u.ok("inbox", "s", "--edit", "m4", "--mode", "steer", "--urgent"), "urgent steer m4")
	contains(t, u.fails(1, "inbox", "s", "--cancel", "m0"), "too late", "answered in turn 1")
	contains(t, u.fails(2, "inbox", "s", "--text", "whose?"), "--edit ID")
	var followups []string
	for _, r := range asJSON[[]event.Receipt](u, "inbox", "s") {
		if r.Mode == event.Followup {
			followups = append(followups, r.Text)
		}
	}
	equal(t, followups, []string{"three", "m2"})
	u.ok("resume", "s")
	u.start("watch", "s").prints(`You said: m2\n── turn 3 completed`)
}

func TestSessionsListsEveryPage(t *testing.T) {
	u := newUser(t)
	api := u.client(u.serve())
	for i := range 105 {
		must(api.Session(fmt.Sprintf("s%03d", i)).Configure(t.Context(), event.SettingsEdit{Title: new("a title")}))
	}
	u.ok("pause", "s104")
	equal(t, len(asJSON[[]event.Overview](u, "sessions")), 105)
	equal(t, len(asJSON[[]event.Overview](u, "sessions", "--prefix", "s10")), 5)
	paused := u.ok("sessions", "--status", "Paused")
	contains(t, paused, "s104", "a title")
	equal(t, strings.Count(paused, "\n"), 2)
	contains(t, u.fails(1, "sessions", "--status", "asleep"), "use idle, running")
}

func TestWatchPrintsOneEventPerLineAfterASeq(t *testing.T) {
	u := newUser(t)
	u.serve(newModel(t, echo).flags()...)
	contains(t, u.fails(1, "watch", "s"), `no session "s"`)
	u.ok("send", "s", "--wait", "two\nlines")
	seq := int64(2)
	for line := range strings.Lines(u.start("watch", "s", "--json", "--after", "2").prints(`(?s).*turn.ended[^\n]*\n`)[0]) {
		seq++
		equal(t, decode[event.Event](t, line).Seq, seq)
	}
}

func TestTextCannotActOnATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x1b]0;title\x07\u009b1m\r\u202eb"
	u := newUser(t)
	u.serve(newModel(t, echo).flags()...)
	printed := []string{u.ok("send", "s", "--wait", hostile), u.start("watch", "s").prints(`(?s).*completed`)[0], u.ok("sessions")}
	u.ok("pause", "s")
	u.ok("send", "s", hostile)
	for _, text := range append(printed, u.ok("inbox", "s"), u.fails(2, hostile)) {
		contains(t, text, `\x1b[2J`)
		if strings.ContainsAny(text, "\x1b\x07\u009b\r\u202e") {
			t.Errorf("control characters in %q", text)
		}
	}
	equal(t, asJSON[[]event.Receipt](u, "inbox", "s")[0].Text, hostile)
	equal(t, u.ok("run", hostile), "You said: "+hostile+"\n")
}
