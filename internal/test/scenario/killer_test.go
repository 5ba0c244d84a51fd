package scenario

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestATurnWhoseToolKeepsKillingItsNodeFails(t *testing.T) {
	steps := map[string][]steerwaytest.ModelFunc{
		"called again at once":      {say("", call("kill"))},
		"called again after a look": {say("", call("look")), say("", call("kill"))},
	}
	for name, round := range steps {
		runCase(t, name, func(h *harness) {
			h.tool("kill", event.Irreversible, newHold().Wait)
			h.tool("look", event.Read, nil)
			h.start(slices.Repeat(round, 6)...)
			h.send(event.Followup, "task")
			h.crashTimes(5)
			h.asked(5 * len(round))
			h.contains(h.firstTurnEnded(event.Failed).Reason, "crashes")
		})
	}
	runCase(t, "a change that gets through starts the count again", func(h *harness) {
		h.tool("slow", event.Irreversible, newHold().Wait)
		h.tool("quick", event.Write, nil)
		h.start(slices.Repeat([]steerwaytest.ModelFunc{say("", call("quick"), call("slow"))}, 6)...)
		h.send(event.Followup, "task")
		h.crashTimes(6)
		h.firstTurnEnded(event.Completed)
	})
}

func TestAnIdleCompactionThatKeepsKillingItsNodeIsGivenUp(t *testing.T) {
	run(t, func(h *harness) {
		var summaries atomic.Int32
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			if !req.Compaction {
				return event.Reply{Text: "ok"}, nil
			}
			summaries.Add(1)
			return event.Reply{}, newHold().Wait(ctx)
		})
		h.open()
		h.send(event.Followup, "one", "two", "three", "four")
		settle()
		h.must(h.s.Compact(h.ctx))
		h.crashTimes(6)
		equal(h, "requests for a summary", summaries.Load(), 5)
	})
}

func TestNewKillersFailNoBystander(t *testing.T) {
	run(t, func(h *harness) {
		var killing atomic.Bool
		reply := newHold()
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			if req.Session == "s" {
				return event.Reply{Text: "ok"}, reply.Wait(ctx)
			}
			killing.Store(true)
			return event.Reply{}, newHold().Wait(ctx)
		})
		h.open()
		h.send(event.Followup, "task")
		for i := range 5 {
			killer := fmt.Sprint("killer", i)
			h.must(h.rt.Session(killer).Send(h.ctx, event.Message{Text: "kill", Creator: "k"}))
			settle()
			if !killing.Swap(false) {
				break
			}
			// The tenant removes the evidence, so that none of its turns is ever suspected.
			h.ok(h.rt.Session(killer).Delete(h.ctx))
			h.crash()
			settle()
		}
		reply.Release()
		h.firstTurnEnded(event.Completed)
		settle()
		equal(h, "the turn that was held back has started", killing.Load(), true)
	})
}

func TestALastTryHoldsOtherTurnsBackOnlyForAWhile(t *testing.T) {
	run(t, func(h *harness) {
		held := h.holdTurns()
		h.open()
		h.wakeSessions(h.rt, "a", 1)
		h.crashTimes(4)
		h.wakeSessions(h.rt, "b", 1)
		held.are(map[string]int{"a": 1})
		time.Sleep(time.Minute)
		held.are(map[string]int{"a": 1, "b": 1})
	})
}

func TestALastTryWaitsForRunningTurnsOnlyForAWhile(t *testing.T) {
	run(t, func(h *harness) {
		held := h.holdTurns()
		h.open()
		h.wakeSessions(h.rt, "a", 1)
		h.crashTimes(3)
		h.store.disturb(failing)
		h.ok(h.rt.Close())

		var mayRunA atomic.Bool
		h.mayRun = func(o event.Overview) bool { return o.ID != "a:0" || mayRunA.Load() }
		h.open()
		h.wakeSessions(h.rt, "b", 1)
		mayRunA.Store(true)
		settle()
		h.wakeSessions(h.rt, "c", 1)
		held.are(map[string]int{"b": 1})
		time.Sleep(10 * time.Second)
		held.are(map[string]int{"a": 1, "b": 1})
		held.end("a")
		held.are(map[string]int{"b": 1, "c": 1})
	})
}

// crashTimes crashes the runtime so often, each time once it has done all that it can.
func (h *harness) crashTimes(n int) {
	h.Helper()
	for range n {
		settle()
		h.crash()
	}
	settle()
}
