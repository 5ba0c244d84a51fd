package scenario

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// ownLoop asks for two calls in its first step, and runs them itself.
func ownLoop(h *harness, work func(context.Context) error) func(context.Context, *steerway.Turn) error {
	return func(ctx context.Context, turn *steerway.Turn) error {
		for {
			step, err := turn.Next(ctx)
			if step == nil {
				return err
			}
			h.mu.Lock()
			h.record(steerway.Request{Session: turn.Session().ID(), History: step.History()})
			h.mu.Unlock()
			answer := event.Reply{Text: "done"}
			if step.Number() == 1 {
				answer = event.Reply{Calls: []event.Call{call("first"), call("second")}}
			}
			if err := step.Reply(ctx, answer); err != nil {
				return err
			}
			for _, asked := range step.Recorded().Calls {
				c, err := step.Start(ctx, asked.ID)
				if c != nil {
					err = step.Finish(ctx, c, asked.Tool, work(c.Context()))
				}
				if err != nil {
					return err
				}
			}
		}
	}
}

func TestOwnLoopKeepsTheRules(t *testing.T) {
	prepare := func(h *harness) (release func()) {
		busy := newHold()
		h.agent.Loop = ownLoop(h, busy.Wait)
		h.start()
		h.send(event.Followup, "task")
		h.reach(busy)
		return busy.Release
	}
	runCase(t, "undisturbed", func(h *harness) {
		prepare(h)()
		h.completedAt("task", 1, 1)
		h.saw("task", ">", "= first", "= second")
	})
	runCase(t, "a steer closes the gate", func(h *harness) {
		release := prepare(h)
		h.send(event.Steer, "steer")
		release()
		h.completedAt("steer", 1, 2)
		h.saw("task", ">", "= first", "= skipped", "!", "steer")
	})
	runCase(t, "a stop reaches its call", func(h *harness) {
		prepare(h)
		equal(h, "calls", statuses(h.stop(event.Stop{}).Calls), []string{"interrupted, check", "not_started"})
	})
}

func TestLoopThatReturnsEarlyFailsItsTurn(t *testing.T) {
	for name, c := range map[string]struct {
		loop   func(context.Context, *steerway.Turn) error
		reason string
		held   []string
		calls  []string
	}{
		"at once":       {loop: func(context.Context, *steerway.Turn) error { return nil }, reason: "still open", held: []string{"task"}},
		"with an error": {loop: func(context.Context, *steerway.Turn) error { return errors.New("no key") }, reason: "no key", held: []string{"task"}},
		"in a step": {reason: "still open", loop: func(ctx context.Context, turn *steerway.Turn) error {
			_, err := turn.Next(ctx)
			return err
		}},
		"in a call": {reason: "still open", calls: []string{"unknown, check"}, loop: func(ctx context.Context, turn *steerway.Turn) error {
			step, err := turn.Next(ctx)
			if err == nil {
				err = step.Reply(ctx, event.Reply{Calls: []event.Call{call("work")}})
			}
			if err == nil {
				_, err = step.Start(ctx, step.Recorded().Calls[0].ID)
			}
			return err
		}},
	} {
		runCase(t, name, func(h *harness) {
			h.agent.Loop = c.loop
			h.start()
			h.send(event.Followup, "task")
			h.must(h.s.Wait(h.ctx, "task", event.UntilDone))
			turn := h.firstTurnEnded(event.Failed)
			h.contains(turn.Reason, c.reason)
			equal(h, "calls", statuses(turn.Calls), c.calls)
			h.holds(c.held...)
			equal(h, "turns", h.info().Turn, 1)
		})
	}
}

func TestLoopThatFailsAsAStepOpensDoesNotRepeatTheStepBefore(t *testing.T) {
	runCase(t, "its deadline passes in the commit", func(h *harness) {
		spent := event.Usage{Input: 900, Output: 5, Model: "tiny"}
		h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
			step, err := turn.Next(ctx)
			h.ok(err)
			step.Emit(steerway.Chunk{Text: "Looking.", Usage: &spent})
			h.ok(step.Reply(ctx, event.Reply{Text: "Looking.", Calls: []event.Call{call("work")}, Usage: spent}))
			c, err := step.Start(ctx, step.Recorded().Calls[0].ID)
			h.ok(err)
			h.ok(step.Finish(ctx, c, "found", nil))

			limited, expire := context.WithCancel(ctx)
			defer expire()
			gaveUp := make(chan struct{})
			defer close(gaveUp)
			h.store.disturb(func(txs [][]store.Write, apply func() error) error {
				if carries(txs, "step.started") {
					expire()
					<-gaveUp
				}
				return apply()
			})
			_, err = turn.Next(limited)
			return err
		}
		h.start()
		h.send(event.Followup, "task")
		turn := h.firstTurnEnded(event.Failed)
		equal(h, "input tokens", turn.Usage.Input, spent.Input)
		equal(h, "replies", strings.Count(strings.Join(types(h.log()), " "), "step.replied"), 1)
	})
}
