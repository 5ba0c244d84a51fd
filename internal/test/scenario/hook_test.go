package scenario

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// censor rejects what begins with "bad", and puts the rest in capitals.
func censor(_ context.Context, batch []*steerway.Candidate) error {
	for _, c := range batch {
		if strings.HasPrefix(c.Text, "bad") {
			c.Reject("not allowed")
		} else {
			c.Text = strings.ToUpper(c.Text)
		}
	}
	return nil
}

// startJudging leaves "task" in a hook that has given its verdict and waits.
func (h *harness) startJudging() *steerwaytest.Hold {
	h.Helper()
	hold := newHold()
	h.agent.Hooks = []steerway.Hook{censor, func(ctx context.Context, _ []*steerway.Candidate) error { return hold.Wait(ctx) }}
	h.start()
	h.send(event.Followup, "task")
	h.reach(hold)
	return hold
}

func TestHookRejectingTheWholeBatchBlocksTheTurn(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.Hooks = []steerway.Hook{censor}
		h.start()
		h.send(event.Inject, "bad-context")
		h.send(event.Followup, "bad-task")
		equal(h, "reason", h.wait("bad-task", event.MessageRejected).Reason, "not allowed")
		h.firstTurnEnded(event.Blocked)
		h.asked(0)
		h.restart()
		h.must(h.s.Resume(h.ctx))
		h.ask("task")
		h.saw("TASK")
	})
}

func TestChangesDuringAHookAreJudged(t *testing.T) {
	runCase(t, "arrivals", func(h *harness) {
		hook := h.startJudging()
		h.send(event.Steer, "bad", "good")
		hook.Release()
		h.completedAt("good", 1, 1)
		h.wait("bad", event.MessageRejected)
		h.saw("TASK", "GOOD")
		equal(h, "the words first sent are a repeat", h.send(event.Steer, "good").Repeat, true)
	})
	runCase(t, "a reword", func(h *harness) {
		hook := h.startJudging()
		h.must(h.s.Edit(h.ctx, "task", event.Edit{Text: new("bad after all")}))
		hook.Release()
		h.wait("task", event.MessageRejected)
		h.asked(0)
	})
	runCase(t, "a cancel", func(h *harness) {
		hook := h.startJudging()
		h.must(h.s.Cancel(h.ctx, "task"))
		hook.Release()
		h.firstTurnEnded(event.Completed)
		h.asked(0)
	})
}

func TestVerdictsOfAnUnfinishedHookAreDropped(t *testing.T) {
	runCase(t, "stop", func(h *harness) {
		h.startJudging()
		equal(h, "held", h.stop(event.Stop{}).Held, []string{"task"})
		h.holds("task")
		equal(h, "text", h.wait("task", event.MessagePending).Text, "task")
		h.asked(0)
	})
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			hook := h.startJudging()
			end(h)
			settle()
			inbox := h.info().Inbox
			equal(h, "pending", len(inbox), 1)
			equal(h, "text", inbox[0].Text, "task")
			hook.Release()
			h.completedAt("task", 1, 1)
			h.saw("TASK")
		})
	}
}

func TestFailingHookHoldsItsBatch(t *testing.T) {
	for reason, hook := range map[string]steerway.Hook{
		"filter is down": func(context.Context, []*steerway.Candidate) error { return errors.New("filter is down") },
		"panic":          func(context.Context, []*steerway.Candidate) error { panic("oops") },
		"rewrite": func(_ context.Context, batch []*steerway.Candidate) error {
			batch[0].Text = " "
			return nil
		},
	} {
		runCase(t, reason, func(h *harness) {
			h.agent.Hooks, h.agent.ContinueOnFailure = []steerway.Hook{hook}, true
			h.start()
			h.send(event.Followup, "task")
			h.contains(h.firstTurnEnded(event.Failed).Reason, reason)
			h.holds("task")
			h.asked(0)
		})
	}
}
