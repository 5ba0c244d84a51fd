package scenario

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

func TestSendersAreRefusedAtOnceBehindALoopThatWaitsOutAnOutage(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.start(busy.Before(say("ok")))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.store.goDown()
		busy.Release()
		settle()

		soon, cancel := context.WithTimeout(h.ctx, time.Second)
		defer cancel()
		errs := make([]error, 100)
		var senders sync.WaitGroup
		for i := range errs {
			senders.Go(func() { _, errs[i] = h.s.Steer(soon, "refused") })
		}
		senders.Wait()
		for _, err := range errs {
			h.refused(err, event.ErrUnavailable)
		}
		_, err := h.s.Pause(soon)
		h.refused(err, event.ErrUnavailable)

		h.store.heal()
		h.completedAt("task", 1, 1)
		h.asked(1)
	})
}

func TestRunHeedsItsContextDuringAnOutageAndItsCallsStillRunOnce(t *testing.T) {
	for name, tools := range map[string][]string{"one call": {"pay"}, "two": {"pay", "pay"}} {
		runCase(t, name, func(h *harness) {
			h.tool("pay", event.Irreversible, nil)
			gaveUp := make(chan error, 1)
			h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
				for {
					step, err := turn.Next(ctx)
					if step == nil {
						return err
					}
					if step.Number() > 1 {
						_ = step.Reply(ctx, event.Reply{Text: "ok"})
						continue
					}
					_ = step.Reply(ctx, event.Reply{Calls: []event.Call{call("pay"), call("pay")}[:len(tools)]})
					h.store.goDown()
					soon, cancel := context.WithTimeout(ctx, time.Second)
					gaveUp <- step.Run(soon)
					cancel()
					if err := step.Run(ctx); err != nil {
						return err
					}
				}
			}
			h.start()
			h.send(event.Followup, "task")
			settle()
			equal(h, "whether Run has returned", len(gaveUp), 1)
			h.refused(<-gaveUp, context.DeadlineExceeded)
			h.store.heal()
			h.completedAt("task", 1, 1)
			h.ran(tools...)
		})
	}
}

func TestAWakeThatLandsAfterItsLoopFoundNoLeaseFailsNoTurn(t *testing.T) {
	for name, exists := range map[string]bool{"a new session": false, "an old one": true} {
		runCase(t, name, func(h *harness) {
			h.tool("pay", event.Irreversible, nil)
			var givenUp [][]store.Write
			h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
				err := h.ownCalls(ctx, turn)
				if err != nil {
					h.store.heal()
					_, _ = h.store.Commit(ctx, givenUp)
					_, _ = h.s.Info(ctx) // so that the node has heard of it
				}
				return err
			}
			h.start()
			if exists {
				h.send(event.Inject, "context")
			}
			h.store.disturb(func(txs [][]store.Write, _ func() error) error {
				givenUp = txs
				return errDisk
			})
			_, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "task"})
			h.refused(err, event.ErrUnavailable)
			settle()
			equal(h, "whether it had the lease", carries(givenUp, "lease.taken"), true)
			h.firstTurnEnded(event.Completed)
		})
	}
}
