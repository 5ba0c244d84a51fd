package scenario

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// moveToSecondNode starts another runtime on the same store, through which the
// harness acts from then on. It returns the session as the first one has it.
func (h *harness) moveToSecondNode() (first *steerway.Session) {
	first, h.s = h.s, h.runtime(borrowedStore{h.store}).Session("s")
	return first
}

func TestSecondNodeReachesARunningTurn(t *testing.T) {
	prepare := func(h *harness) (*steerwaytest.Hold, *steerway.Session) {
		busy := newHold()
		h.tool("work", event.Read, nil)
		h.start(busy.After(say("So far.", call("work"))))
		h.send(event.Followup, "task")
		h.reach(busy)
		return busy, h.moveToSecondNode()
	}
	// The first node has not heard of the steer when it records the reply.
	runCase(t, "a steer", func(h *harness) {
		busy, _ := prepare(h)
		h.send(event.Steer, "steer")
		busy.Release()
		h.completedAt("steer", 1, 2)
		h.saw("task", "> So far.", "= work done", "!", "steer")
		h.ran("work")
	})
	runCase(t, "a stop", func(h *harness) {
		_, first := prepare(h)
		here, there := h.watch(h.s, 0), h.watch(first, 0)
		equal(h, "outcome", h.stop(event.Stop{}).Outcome, event.Interrupted)
		h.ask("next")
		h.saw("task", "> So far.", "!", "next")
		equal(h, "events on the second node", stored(here()), h.log())
		equal(h, "events on the first", stored(there()), h.log())
	})
	runCase(t, "a stop that the reply overtakes", func(h *harness) {
		busy, _ := prepare(h)
		stopped := background(h, func() (event.Report, error) { return h.s.Interrupt(h.ctx, event.Stop{}) })
		busy.Release()
		report, err := stopped()
		h.ok(err)
		equal(h, "calls", statuses(report.Calls), []string{"not_started"})
		h.ran()
	})
	runCase(t, "a delete, and a new session of that id", func(h *harness) {
		_, first := prepare(h)
		h.ok(h.s.Delete(h.ctx))
		clear(h.requests)
		h.ask("anew")
		h.s = first
		h.ask("task")
		h.saw("anew", "> ok", "task")
	})
}

// The first node still has the session in memory, as idle, when its poll finds it due.
func TestTurnStartedByANodeWithoutTheAgentRunsOnOneWithIt(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("first")
		h.agent.Name = "other"
		h.moveToSecondNode()
		h.ask("second")
		h.saw("first", "> ok", "second")
	})
}

// bystander returns the session on a further node, which runs no turn.
func (h *harness) bystander() *steerway.Session {
	own := h.agent
	defer func() { h.agent = own }()
	h.agent = steerway.Agent{External: true}
	return h.runtime(borrowedStore{h.store.Store}).Session("s")
}

// The first node's lease meets a conflict: the turn that it was for is gone.
func TestLeaseOnATurnThatWasReplacedMeanwhile(t *testing.T) {
	for name, replace := range map[string]func(*harness){
		"stopped": func(h *harness) { h.stop(event.Stop{Clear: true}) },
		"deleted": func(h *harness) { h.ok(h.s.Delete(h.ctx)) },
	} {
		runCase(t, name, func(h *harness) {
			busy := newHold()
			h.start(busy.After(say("So far.")))
			lease := h.holdCommit("lease.taken")
			first := h.s
			h.s = h.bystander()
			h.send(event.Followup, "old")
			h.reach(lease)
			replace(h)
			h.send(event.Followup, "new")
			h.s = first
			lease.Release()
			h.reach(busy)
			for _, e := range h.watch(h.s, 0)() {
				if delta, ok := e.Body.(*event.Delta); ok {
					equal(h, "turn of a delta", delta.Turn, h.info().Turn)
				}
			}
			busy.Release()
			h.wait("new", event.MessageCompleted)
			h.saw("new")
		})
	}
}

func TestMessagesFromTwoNodesAllArriveOnce(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		first := h.moveToSecondNode()
		nodes := []*steerway.Session{first, h.s}
		const messages = 30
		errs := make(chan error)
		for i := range messages {
			go func() {
				s, id := nodes[i%2], fmt.Sprint(i)
				_, err := s.Send(h.ctx, event.Message{ID: id, Text: id, Mode: []event.Mode{event.Steer, event.Followup, event.Followup}[i%3]})
				if err == nil {
					_, err = s.Wait(h.ctx, id, event.UntilDone)
				}
				errs <- err
			}()
		}
		for range messages {
			if err := <-errs; err != nil {
				h.Error(err)
			}
		}
		times := map[string]int{}
		for _, e := range h.lastRequest() {
			times[e.Message]++
		}
		for i := range messages {
			equal(h, "times in history", times[fmt.Sprint(i)], 1)
			h.wait(fmt.Sprint(i), event.MessageCompleted)
		}
	})
}

// goroutines counts those of the calling test's bubble.
func goroutines() int {
	synctest.Wait()
	stacks := make([]byte, 16<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	own, _, _ := bytes.Cut(stacks, []byte("\n"))
	return bytes.Count(stacks, own[bytes.Index(own, []byte("synctest bubble")):])
}

func TestIdleSessionsCostNoGoroutine(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		before := goroutines()
		for i := range 20 {
			h.s = h.rt.Session(fmt.Sprint(i))
			h.ask("task")
		}
		equal(h, "goroutines", goroutines(), before)
	})
}

func TestOutageDoesNotPileUpWorkers(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.store.disturb(refuseLeases)
		h.s = h.bystander()
		h.send(event.Followup, "task")
		settle()
		before := goroutines()
		time.Sleep(time.Minute)
		if more := goroutines() - before; more > 2 {
			h.Fatalf("a minute of outage added %d goroutines", more)
		}
		h.store.heal()
		h.completedAt("task", 1, 1)
		h.asked(1)
	})
}

// cutOff is a node's way to a store, which can lose its renewals and polls.
type cutOff struct {
	borrowedStore
	cut *atomic.Bool
}

func (c cutOff) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	if c.cut.Load() {
		return errDisk
	}
	return c.Store.Renew(ctx, owner, ttl)
}

func (c cutOff) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if c.cut.Load() {
		return nil, errDisk
	}
	return c.Store.Heads(ctx, q)
}

func TestAnOutageOfEveryNodeEndsNoLease(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		db, hold := h.openStore(), steerwaytest.NewHold()
		h.Cleanup(func() { h.ok(db.Close()) })
		way := cutOff{borrowedStore{db}, new(atomic.Bool)}
		h.openStore = func() store.Store { return way }
		h.tool("pay", event.Irreversible, h.deaf(hold))
		h.start(say("", call("pay")))
		h.send(event.Followup, "task")
		h.reach(hold)
		h.runtime(way)

		way.cut.Store(true)
		time.Sleep(30*time.Second + 500*time.Millisecond) // so that a poll comes before the next renewal
		way.cut.Store(false)
		time.Sleep(time.Minute)
		hold.Release()
		h.wait("task", event.MessageCompleted)
		equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"completed"})
	})
}

func refuseLeases(txs [][]store.Write, apply func() error) error {
	if carries(txs, "lease.taken") {
		return errDisk
	}
	return apply()
}
