package scenario

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// runningOnDisk counts the running sessions that a closed runtime has left.
func (h *harness) runningOnDisk() int {
	h.Helper()
	db := h.openStore()
	running, err := db.Heads(h.ctx, store.Query{Status: string(event.Running)})
	h.ok(err)
	h.ok(db.Close())
	return len(running)
}

// Contexts end in no fixed order, so it takes many turns to meet every one.
func TestCloseLeavesEveryTurnOpen(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		const turns = 500
		var inCall sync.WaitGroup
		h.agent.Model = say("", call("look"))
		h.agent.Tools = []steerway.Tool{{Name: "look", Effect: event.Read, Run: func(ctx context.Context, _ *steerway.Call) (string, error) {
			inCall.Done()
			<-ctx.Done()
			return "", ctx.Err()
		}}}
		inCall.Add(turns)
		h.open()
		for i := range turns {
			h.must(h.rt.Session(fmt.Sprint(i)).Followup(h.ctx, "task"))
		}
		for range 3 {
			inCall.Wait()
			h.ok(h.rt.Close())
			equal(h, "the open turns", h.runningOnDisk(), turns)
			inCall.Add(turns)
			h.open()
		}
		inCall.Wait()
	})
}

// ownCalls is a loop that runs its calls itself.
func (h *harness) ownCalls(ctx context.Context, turn *steerway.Turn) error {
	for {
		step, err := turn.Next(ctx)
		if step == nil {
			return err
		}
		if !step.Replied() {
			reply := event.Reply{Text: "ok"}
			if step.Number() == 1 {
				reply = event.Reply{Calls: []event.Call{call("pay")}}
			}
			if err := step.Reply(ctx, reply); err != nil {
				return err
			}
		}
		for _, asked := range step.Recorded().Calls {
			c, err := step.Start(ctx, asked.ID)
			if c != nil {
				output, failure := h.agent.Tools[0].Run(c.Context(), c)
				err = step.Finish(ctx, c, output, failure)
			}
			if err != nil {
				return err
			}
		}
	}
}

func TestCloseDuringTheCommitOfAStartMakesNoCallUnknown(t *testing.T) {
	for _, loop := range []string{"built in", "custom"} {
		// Behind another's commit, a start waits for its answer instead of committing it itself.
		for _, behind := range []bool{false, true} {
			runCase(t, fmt.Sprint(loop, ", behind a send: ", behind), func(h *harness) {
				h.tool("pay", event.Irreversible, nil)
				asking, sending, starting := newHold(), newHold(), newHold()
				if loop == "custom" {
					h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
						if _, err := turn.Next(ctx); err != nil {
							return err
						}
						_ = asking.Wait(ctx)
						return h.ownCalls(ctx, turn)
					}
				}
				h.start(asking.Before(say("", call("pay"))))
				h.send(event.Followup, "task")
				h.reach(asking)
				h.store.disturb(func(txs [][]store.Write, apply func() error) error {
					if carries(txs, (&event.CallStarted{}).Type()) {
						_ = starting.Wait(h.ctx)
					} else {
						_ = sending.Wait(h.ctx)
					}
					return apply()
				})
				if behind {
					background(h, func() (event.Receipt, error) { return h.s.Inject(h.ctx, "note") })
				}
				asking.Release()
				synctest.Wait()
				sending.Release()
				h.reach(starting)
				closed := background(h, func() (any, error) { return nil, h.rt.Close() })
				starting.Release()
				h.must(closed())
				h.open()
				calls := h.firstTurnEnded(event.Completed).Calls
				h.ran()
				equal(h, "the calls", statuses(calls), []string{"not_started"})
			})
		}
	}
}

func TestCloseKeepsTheResultOfACallThatRanToItsEnd(t *testing.T) {
	for _, loop := range []string{"built in", "custom"} {
		runCase(t, loop, func(h *harness) {
			paying := newHold()
			h.tool("pay", event.Irreversible, h.deaf(paying))
			if loop == "custom" {
				h.agent.Loop = h.ownCalls
			}
			h.start(say("", call("pay")))
			h.send(event.Followup, "task")
			h.reach(paying)
			closed := background(h, func() (any, error) { return nil, h.rt.Close() })
			paying.Release()
			h.must(closed())
			h.open()
			equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"completed"})
		})
	}
}

func TestShutdownDuringACompactionLeavesEveryTurnOpen(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		const turns = 500
		var compacting sync.WaitGroup
		h.agent.ContextWindow = 100_000
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			switch {
			case req.Compaction:
				compacting.Done()
				<-ctx.Done()
				return event.Reply{}, ctx.Err()
			case len(req.History) == 1:
				return event.Reply{Text: fmt.Sprintf("%4000s", "done")}, nil
			}
			return event.Reply{}, steerway.ErrOverflow
		})
		compacting.Add(turns)
		h.open()
		for i := range turns {
			h.must(h.rt.Session(fmt.Sprint(i)).Followup(h.ctx, "one"))
			h.must(h.rt.Session(fmt.Sprint(i)).Followup(h.ctx, "two"))
		}
		for range 3 {
			compacting.Wait()
			h.ok(h.rt.Shutdown(h.ctx))
			equal(h, "the open turns", h.runningOnDisk(), turns)
			compacting.Add(turns)
			h.open()
		}
		compacting.Wait()
	})
}
