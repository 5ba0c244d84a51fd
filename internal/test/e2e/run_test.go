//go:build unix

package e2e

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

type result struct {
	Receipt   event.Receipt
	Turn      *event.Turn
	Report    *event.Report
	Questions []event.Question
}

func (m *model) run(args ...string) []string {
	return m.flags(append([]string{"run", "--addr", "127.0.0.1:0"}, args...)...)
}

func TestRunPrintsOnlyTheAnswerAndContinuesASession(t *testing.T) {
	u := newUser(t)
	m := newModel(t, echo)
	p := u.start(m.run("--session", "s", "hello", "there")...).exits(0)
	equal(t, []string{p.stdout.String(), p.stderr.String()}, []string{"You said: hello there\n", ""})
	equal(t, u.piping("piped\n").ok(m.run()...), "You said: piped\n")
	equal(t, u.piping("piped\n").ok(m.run("Review", "this", "-")...), "You said: Review this\n\npiped\n")
	got := asJSON[result](u.piping("again"), m.run("--session", "s", "-")...)
	equal(t, []any{got.Turn.Turn, got.Turn.Text, got.Receipt.State}, []any{2, "You said: again", event.MessageCompleted})
	contains(t, u.fails(2, m.run()...), "there is no prompt")
	contains(t, u.fails(1, "agents"), "no server is running")
}

func TestALateMessageDoesNotReplaceTheAnswer(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	output := func(args ...string) string {
		p := u.start(args...)
		r := m.next()
		u.ok("send", "s", "--mode", "inject", "CI is green")
		r.answer("The review.")
		m.next().answer("Noted.")
		return p.exits(0).stdout.String()
	}
	for _, args := range [][]string{{"run", "--session", "s", "go"}, {"send", "s", "--wait", "go"}} {
		equal(t, output(args...), "The review.\n\nNoted.\n")
		turn := decode[result](t, output(append(args, "--json")...)).Turn
		equal(t, []string{turn.Text, turn.Last}, []string{"The review.\n\nNoted.", "Noted."})
	}
}

func TestAReplyThatStartsOverIsPrintedOnceAsTheAnswer(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.serve(m.flags()...)
	p := u.start("run", "--session", "s", "go")
	broken := m.next()
	watch, term := u.start("watch", "s"), u.chat("--session", "s")
	broken.say("The total is 4")
	broken.breakOff()
	m.next().answer("The total is 42.")
	equal(t, p.exits(0).stdout.String(), "The total is 42.\n")
	// What a terminal has printed stays, so the broken reply is marked and the next has its own line.
	watch.prints(`│ The total is 4\n +\(cut short\)\n.*trying again.*\n +│ The total is 42\.\n── turn 1 completed`)
	term.shows(`The total is 4\s+\(cut short\)`, `(?m)^\s*The total is 42\.`)
}

func TestRunRefusesASessionWhoseAgentItLacks(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	u.write("c.yaml", "agents: {reviewer: {}}")
	u.ok(m.run("--config", "c.yaml", "--session", "s", "one")...)
	contains(t, u.fails(1, m.run("--session", "s", "two")...), `the agent "reviewer"`, "--config")
	equal(t, asJSON[result](u, m.run("--config", "c.yaml", "--session", "s", "three")...).Turn.Turn, 2)
}

func TestRunKeepsABaseURLsSecretOutOfItsHints(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	for _, address := range []string{strings.Replace(m.url, "://", "://ana:open-sesame@", 1), m.url + "?key=open-sesame"} {
		p := u.start("run", "--addr", "127.0.0.1:0", "--model", "openai-compatible/m", "--base-url", address, "go")
		m.next()
		p.signal(syscall.SIGTERM)
		said := p.exits(130).stderr.String()
		contains(t, said, "--base-url URL --session")
		equal(t, strings.Contains(said, "open-sesame"), false)
	}
}

func TestRunPutsTheOutcomeInItsExitStatus(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	p := u.start(m.run("go")...)
	m.next().refuse("no such model")
	contains(t, p.exits(3).stderr.String(), "The turn failed", "no such model")

	p = u.start(m.run("go")...)
	r := m.next()
	r.say("Once upon")
	r.end("length")
	equal(t, p.exits(5).stdout.String(), "Once upon\n")

	u.serve(m.flags()...)
	p = u.start("run", "--session", "s", "go")
	m.next()
	u.ok("stop", "s")
	p.exits(6)
	u.ok("pause", "s")
	contains(t, u.fails(7, "run", "--session", "s", "go"), "waits for a resume")
}

func TestCtrlCStopsARunAndReports(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	p := u.start(m.run("--session", "s", "go")...)
	m.next().call("list_files", `{"path":"."}`)
	m.next()
	u.ok("send", "s", "--id", "later", "later")
	contains(t, p.signal(syscall.SIGINT).exits(130).stderr.String(), "Turn 1 was stopped.", "list_files", "Held: later")
	u.serve(m.flags()...)
	contains(t, u.ok("inbox", "s"), "s is idle, with 1 message pending")
}

func TestTheHintAfterCtrlCKeepsTheModelAndTheWorkspace(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	elsewhere := t.TempDir()
	p := u.start(m.run("--session", "s", "--workspace", elsewhere, "go")...)
	m.next()
	contains(t, p.signal(syscall.SIGINT).exits(130).stderr.String(),
		"to go on: steerway run "+strings.Join(m.flags(), " ")+" --workspace "+elsewhere+" --session s PROMPT")
}

func TestCtrlCOnAQueuedRunLeavesTheOpenTurnAlone(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.serve(m.flags()...)
	u.ok("send", "s", "someone else's")
	m.next()
	p := u.start("run", "--session", "s", "mine")
	u.start("watch", "s").prints("accepted: mine")
	p.signal(syscall.SIGINT).exits(130)
	contains(t, u.ok("inbox", "s"), "running turn 1, with nothing pending")
}

func TestRunUsesTheRunningServerInItsOwnFolder(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.serve(m.flags()...)
	u.dir = t.TempDir()
	u.write("only-here.txt", "")
	p := u.start("run", "look")
	m.next().call("list_files", `{"path":"."}`)
	r := m.next()
	contains(t, r.texts("tool")[0], "only-here.txt")
	r.answer("Seen.")
	contains(t, p.exits(0).stderr.String(), "`steerway serve`", "openai-compatible/org/scripted")
}

func TestRunDoesNotMoveUnfinishedWorkToItsOwnFolder(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("only-here.txt", "")
	u.serve(m.flags()...)
	elsewhere := u
	elsewhere.dir = t.TempDir()
	// A session that send creates names no workspace, and has the server's.
	for session, args := range map[string][]string{"ran": {"run", "--session", "ran", "look"}, "sent": {"send", "sent", "--wait", "look"}} {
		first := u.start(args...)
		r := m.next()
		contains(t, elsewhere.fails(1, "run", "--session", session, "next"), "unfinished work", "nothing was sent", "--workspace")
		r.call("list_files", `{"path":"."}`)
		r = m.next()
		contains(t, r.texts("tool")[0], "only-here.txt")
		r.answer("Seen.")
		first.exits(0)

		moved := elsewhere.start("run", "--session", session, "next")
		echo(m.next())
		moved.exits(0)
	}
}

func TestAnOpenTurnOfAServerThatEndedStaysInItsFolder(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("only-here.txt", "")
	elsewhere := u
	elsewhere.dir = t.TempDir()
	server := u.serve(m.flags()...)
	u.ok("send", "s", "look")
	m.next()
	server.kill()

	next := append([]string{"run", "--session", "s", "next"}, m.flags()...)
	contains(t, elsewhere.fails(1, next...), "unfinished work", "where `steerway serve` ran it")
	resumed := u.start(next...)
	m.next().call("list_files", `{"path":"."}`)
	r := m.next()
	contains(t, r.texts("tool")[0], "only-here.txt")
	r.answer("Seen.")
	echo(m.next())
	resumed.exits(0)

	moved := elsewhere.serve(m.flags()...)
	moved.kill()
	contains(t, moved.stderr.String(), "now work in another folder")
}

func TestRunTakesAFreePortIfTheUsualOneIsTaken(t *testing.T) {
	u := newUser(t)
	// If this fails, the port is taken already.
	if usual, err := net.Listen("tcp", "127.0.0.1:7420"); err == nil {
		defer usual.Close()
	}
	m := newModel(t, nil)
	p := u.start(m.flags("run", "--session", "s", "go")...)
	r := m.next()
	u.ok("send", "s", "--mode", "steer", "left")
	r.answer("Going.")
	echo(m.next())
	equal(t, p.exits(0).stdout.String(), "Going.\n\nYou said: left\n")
}

func TestRunLeavesOtherSessionsUnfinishedWorkAlone(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	first := u.serve(m.flags()...)
	for _, session := range []string{"other", "other-resumed"} {
		u.ok("send", session, "for "+session)
		m.next()
	}
	first.kill()

	p := u.start(m.run("--auto-approve", "mine")...)
	mine := m.next()
	equal(t, mine.last(), "mine")
	before := asJSON[[]event.Overview](u, "sessions", "--prefix", "other")[0]
	contains(t, u.ok("inbox", "other"), "running turn 1")
	contains(t, u.start("resume", "other-resumed").exits(0).stderr.String(), "no running chat, run or acp has session other-resumed")
	contains(t, u.fails(7, "send", "other-new", "--wait", "for nobody"), "the message is stored, but no running chat")
	u.ok("stop", "other-resumed")
	u.ok("stop", "other-new")
	equal(t, asJSON[[]event.Overview](u, "sessions", "--prefix", "other")[0].Seq, before.Seq)
	echo(mine)
	p.exits(0)
	equal(t, len(m.requests), 0)

	u.serve(m.flags()...)
	equal(t, m.next().last(), "for other")
}

func TestAFlagWithNoValueIsNamed(t *testing.T) {
	u := newUser(t)
	for _, flag := range []string{"--session", "--data", "--lease"} {
		contains(t, u.fails(2, "run", flag), flag+" needs a value")
	}
}

func TestAValueThatCouldBeMisreadIsRefused(t *testing.T) {
	u := newUser(t)
	for _, flag := range []string{"--data", "--config", "--workspace"} {
		contains(t, u.fails(2, "run", "hi", flag, ""), flag+": the path is empty")
	}
	contains(t, u.fails(2, "serve", "--addr", "127.0.0.1:0", "--erase-idle-after", "6M"), "months or minutes")
	contains(t, u.fails(2, "run", "caf\xe9"), "not UTF-8")
}

func TestValuesAreReadInAnyLetterCase(t *testing.T) {
	s := newUser(t).serve("--log-format", "JSON", "--log-level", "Warning", "--lease", "10S", "--grace", "1 M", "--erase-idle-after", "30D")
	s.signal(syscall.SIGTERM).exits(0)
}
