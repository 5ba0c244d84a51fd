package scenario

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// take has a worker wait for the session's turn on a node.
func (h *harness) take(rt *steerway.Runtime) (id string) {
	h.Helper()
	work, err := rt.Take(h.ctx, event.WorkQuery{Session: "s", Wait: time.Minute})
	if h.ok(err); work == nil {
		h.Fatal("there was no work")
	}
	return work.Lease
}

func (h *harness) lease(rt *steerway.Runtime, id string) *steerway.Lease {
	h.Helper()
	l, err := rt.Lease(id)
	h.ok(err)
	return l
}

func (h *harness) next(l *steerway.Lease) event.Boundary {
	h.Helper()
	b, err := l.Next(h.ctx, 0)
	h.ok(err)
	return b
}

// startWorker has a worker open the first step of a turn.
func (h *harness) startWorker() *steerway.Lease {
	h.Helper()
	h.agent.External = true
	h.start()
	h.send(event.Followup, "task")
	l := h.lease(h.rt, h.take(h.rt))
	h.next(l)
	return l
}

// PostgreSQL ends a lease by its own clock, which a test cannot advance.
func TestASilentWorkersTurnMovesOn(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		old := h.startWorker()
		h.must(old.Reply(h.ctx, 1, event.Reply{Calls: []event.Call{{ID: "pay", Tool: "pay"}, {ID: "mail", Tool: "mail"}}}))
		h.must(old.Start(h.ctx, 1, "pay"))
		h.must(old.Heartbeat(h.ctx, 0, 45*time.Second))
		equal(h, "the status", h.info().Status, event.Running)

		// A start that waits is no sign of life.
		waited, silent := background(h, func() (event.Start, error) { return old.Start(h.ctx, 1, "mail") }), time.Now()
		l := h.lease(h.rt, h.take(h.rt))
		equal(h, "whether it took the lease and at most 2 s", time.Since(silent) >= 10*time.Second && time.Since(silent) <= 12*time.Second, true)
		_, err := waited()
		h.refused(err, event.ErrLeaseLost)
		h.refused(old.Finish(h.ctx, 1, "pay", "", "paid"), event.ErrLeaseLost)

		h.must(l.Reply(h.ctx, h.next(l).Step, event.Reply{Text: "ok"}))
		h.next(l)
		equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"unknown, check", "not_started"})
	})
}

func TestAWorkerThatIgnoresAStopKeepsItsText(t *testing.T) {
	run(t, func(h *harness) {
		l := h.startWorker()
		h.ok(l.Emit(h.ctx, 1, event.Piece{Text: "So"}))
		h.ok(l.Emit(h.ctx, 1, event.Piece{Text: " far"}))
		h.stop(event.Stop{})
		equal(h, "the text", h.firstTurnEnded(event.Interrupted).Text, "So far")
		signal, err := l.Heartbeat(h.ctx, 0, time.Minute)
		h.ok(err)
		equal(h, "the signal", *signal.Signal, event.CutByStop)
	})
}

func TestEachRequestOfAWorkerMayReachAnotherNode(t *testing.T) {
	run(t, func(h *harness) {
		db := h.openStore()
		h.Cleanup(func() { h.ok(db.Close()) })
		h.agent.External = true
		bus := &busStore{Store: db}
		nodes := []*steerway.Runtime{h.runtime(bus), h.runtime(bus), h.runtime(bus)}
		h.s = nodes[0].Session("s")
		taking := background(h, func() (string, error) { return h.take(nodes[1]), nil })
		settle()
		sent := time.Now()
		h.send(event.Followup, "task")
		id, _ := taking()
		equal(h, "whether it came ahead of a poll", time.Since(sent) < 100*time.Millisecond, true)

		requests := 0
		anyNode := func() *steerway.Lease { requests++; return h.lease(nodes[requests%2], id) }
		h.next(anyNode())
		for i, text := range []string{"a", "b", "c"} {
			h.ok(anyNode().Emit(h.ctx, 1, event.Piece{Offset: new(i), Text: text}))
		}
		seen := h.watch(nodes[2].Session("s"), 0)
		settle()
		h.ok(anyNode().Emit(h.ctx, 1, event.Piece{Offset: new(3), Text: "d"}))
		equal(h, "the text so far", h.streamed(seen(), event.TextDelta), "abcd")

		h.must(anyNode().Reply(h.ctx, 1, event.Reply{Calls: []event.Call{{ID: "one", Tool: "one"}, {ID: "two", Tool: "two"}}}))
		h.must(anyNode().Start(h.ctx, 1, "one"))
		second := anyNode()
		waited := background(h, func() (event.Start, error) { return second.Start(h.ctx, 1, "two") })
		h.send(event.Steer, "not-two")
		h.ok(anyNode().Finish(h.ctx, 1, "one", "", "done"))
		started, err := waited()
		h.ok(err)
		equal(h, "the second call", started.Status, event.CallSkipped)
	})
}

func TestAnExternalAgentsIdleSessionIsCompactedWithoutAWorker(t *testing.T) {
	run(t, func(h *harness) {
		l := h.startWorker()
		h.must(l.Reply(h.ctx, 1, event.Reply{Text: "ok"}))
		h.next(l)
		h.must(h.s.Compact(h.ctx))
		settle()
		equal(h, "whether it is still owed", h.info().Compacting, false)
	})
}

func TestASummaryOutlastsTheRequestOfItsWorker(t *testing.T) {
	run(t, func(h *harness) {
		hold, summaries := newHold(), 0
		h.agent.External = true
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, _ steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			summaries++
			return event.Reply{Text: "in short"}, hold.Wait(ctx)
		})
		h.open()
		h.send(event.Followup, "task")
		l := h.lease(h.rt, h.take(h.rt))
		first := h.next(l)
		h.must(l.Reply(h.ctx, 1, event.Reply{Text: strings.Repeat("long ", 2000)}))
		h.send(event.Steer, "more")
		h.must(h.s.Compact(h.ctx))

		impatient, leave := context.WithCancel(h.ctx)
		left := background(h, func() (event.Boundary, error) { return l.Next(impatient, first.Seq) })
		h.reach(hold)
		leave()
		hold.Release()
		_, err := left()
		h.refused(err, context.Canceled)
		second, err := l.Next(h.ctx, first.Seq)
		h.ok(err)
		equal(h, "reset, and summaries", []any{second.Reset, summaries}, []any{true, 1})
	})
}
