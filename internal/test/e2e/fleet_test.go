//go:build unix

package e2e

import (
	"errors"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
)

func TestASupervisorFindsWhatNeedsAttentionFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	m := newModel(t, func(r *request) {
		switch r.last() {
		case "Ship the \x1b[31mrelease":
			r.call("run_command", `{"command":"make release"}`)
		case "Refund order 7":
			r.refuse("no such model")
		default:
			echo(r)
		}
	})
	u.write("config.yaml", "agents:\n  default:\n    retry_for: 1ms\n")
	s := u.serve(m.flags("--config", "config.yaml")...)
	contains(t, u.ok("questions"), "No open questions.")
	changes := u.start("changes", "--after", "start", "--types", "turn.ended,question.opened")
	u.ok("send", "ship", "Ship the \x1b[31mrelease")
	changes.prints(`ship  question.opened  q\S+  approval  run_command`)

	s.kill()
	u.serve(m.flags("--config", "config.yaml")...)
	u.ok("send", "refund", "Refund order 7")
	changes.prints(`refund  turn.ended  turn 1  failed`)
	u.ok("send", "hello", "Hello")
	changes.prints(`hello  turn.ended  turn 1  completed`)
	changes.signal(syscall.SIGINT).exits(0)
	equal(t, len(regexp.MustCompile("question.opened").FindAllString(changes.stdout.String(), -1)), 1)
	cursor := changes.says(&changes.stderr, `--after (\S+)`)[1]
	u.ok("send", "later", "Hello")
	u.start("changes", "--json", "--after", cursor).prints(`^\{"cursor":"\w+","session":"later",.*"type":"session.created"`)

	contains(t, u.ok("questions"), "ship", "approval", "make release")
	equal(t, len(asJSON[[]event.Question](u, "questions", "--kinds", "form,question")), 0)
	contains(t, u.ok("sessions", "--attention"), "idle (last turn: failed)", "waiting")
	equal(t, len(asJSON[[]event.Overview](u, "sessions", "--attention")), 2)
	equal(t, asJSON[[]event.Overview](u, "sessions", "ORDER", "7")[0].ID, "refund")

	first := u.start("sessions", "--order", "recent", "--attention", "--limit", "1").exits(0)
	first.prints("refund")
	rest := asJSON[[]event.Overview](u, "sessions", "--order", "recent", "--attention", first.says(&first.stderr, `--after=\S+`)[0])
	equal(t, []any{len(rest), rest[0].ID}, []any{1, "ship"})
	contains(t, u.fails(2, "sessions", "--limit", "0"), "at least 1")
}

func TestChangesExpireAndTakeADeletedSessionsIDWithThem(t *testing.T) {
	u := newUser(t)
	u.write("config.yaml", "keep_changes: 0s\n")
	contains(t, u.fails(1, "serve", "--config", "config.yaml"), "at least 1s")
	u.write("config.yaml", "keep_changes: 1 S\n")
	c := u.client(u.serve("--config", "config.yaml"))
	first := func(after string) (event.FleetChange, error) {
		for change, err := range c.Changes(t.Context(), event.ChangeQuery{After: after}) {
			return change, err
		}
		panic("the stream yielded nothing")
	}
	before := must(first("")).Cursor
	must(c.Session("named-secret").Send(t.Context(), event.Message{Mode: event.Inject, Text: "Hello."}))
	equal(t, c.Session("named-secret").Delete(t.Context()), nil)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if _, err := first(before); errors.Is(err, event.ErrCursorExpired) {
			break
		} else if err != nil || time.Now().After(deadline) {
			t.Fatalf("the cursor has not expired: %v", err)
		}
	}
	u.waitUntilErased("named-secret")
}
