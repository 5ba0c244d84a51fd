package scenario

import (
	"testing"

	"github.com/steerway/steerway/event"
)

// These tests are about the notices that a fork's model reads, also after the fork is rewound.

func TestAForkIsToldOfEveryResultThatItWillNotGet(t *testing.T) {
	for name, fork := range map[string]func(*harness) event.Fork{
		"a summarised call": func(h *harness) event.Fork {
			h.startDeferred(0)
			h.ask("two")
			h.ask("three")
			h.compact()
			return event.Fork{ID: "copy"}
		},
		"a subagent's call": func(h *harness) event.Fork {
			h.startRefunds(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("refund"))}})
			return event.Fork{ID: "copy"}
		},
		"background work that ended later": func(h *harness) event.Fork {
			serving := newHold()
			h.serveInBackground(serving.Wait)
			h.ask("two")
			serving.Release()
			settle()
			h.ask("three")
			return event.Fork{ID: "copy", Before: "two"}
		},
	} {
		runCase(t, name, func(h *harness) {
			h.fork(fork(h))
			h.in("copy", func() {
				h.ask("next")
				equal(h, "told", h.told("stayed with the original"), 1)
			})
		})
	}
}

func TestARewindOfAForkKeepsTheNoticesThatStayTrue(t *testing.T) {
	for want, before := range map[string]func(*harness){
		"stayed with the original": func(h *harness) {
			h.startDeferred(0)
			h.ask("two")
		},
		"pay (id pay)": func(h *harness) {
			h.tool("pay", event.Irreversible, nil)
			h.start(say("ok"), say("", named("pay")))
			h.ask("two")
			h.ask("three")
			h.resend("three", "four")
		},
		"have ended:\n- serve (id serve): completed": func(h *harness) {
			serving := newHold()
			h.serveInBackground(serving.Wait)
			h.ask("two")
			serving.Release()
			settle()
			h.ask("three")
		},
	} {
		runCase(t, want[:8], func(h *harness) {
			before(h)
			h.fork(event.Fork{ID: "copy"})
			h.in("copy", func() {
				h.resend("two", "anew")
				equal(h, "told", h.told(want), 1)
			})
		})
	}
}

func TestAMessageKeepsItsOwnNoticesInForks(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		for _, sender := range []string{"ana", "ben"} {
			h.must(h.s.Send(h.ctx, event.Message{ID: sender, Text: "hello", Sender: sender}))
			h.wait(sender, event.MessageCompleted)
		}
		labels := func() []int { return []int{h.told(`from "ana"`), h.told(`from "ben"`)} }
		h.fork(event.Fork{ID: "copy"})
		h.in("copy", func() { h.fork(event.Fork{ID: "second"}) })
		for _, id := range []string{"copy", "second"} {
			h.in(id, func() {
				h.ask("next")
				equal(h, "the labels", labels(), []int{0, 1})
				h.rewind(event.Rewind{Before: "ben", Message: &event.Message{ID: "again", Text: "hello", Sender: "ana"}})
				h.wait("again", event.MessageCompleted)
				equal(h, "the labels after a rewind", labels(), []int{1, 0})
			})
		}
	})
}
