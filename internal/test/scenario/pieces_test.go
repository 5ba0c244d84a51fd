package scenario

import (
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// workerOnTwoNodes opens a first step, and returns its lease as each node has it.
func (h *harness) workerOnTwoNodes() [2]*steerway.Lease {
	h.Helper()
	db := h.openStore()
	h.Cleanup(func() { h.ok(db.Close()) })
	h.agent.External = true
	bus := &busStore{Store: db}
	a, b := h.runtime(bus), h.runtime(bus)
	h.s = a.Session("s")
	h.send(event.Followup, "task")
	id := h.take(a)
	h.next(h.lease(a, id))
	return [2]*steerway.Lease{h.lease(a, id), h.lease(b, id)}
}

func TestAFailedRequestKeepsItsTextOrNoneButNeverPiecesOfIt(t *testing.T) {
	for name, c := range map[string]struct {
		nodes       [3]int
		given, kept string
	}{
		"all on one node":           {nodes: [3]int{1, 1, 1}, kept: "one two three"},
		"scattered":                 {nodes: [3]int{1, 0, 1}},
		"scattered, the first last": {nodes: [3]int{0, 1, 1}},
		"scattered, with its text":  {nodes: [3]int{1, 0, 1}, given: "one two three", kept: "one two three"},
	} {
		runCase(t, name, func(h *harness) {
			on := h.workerOnTwoNodes()
			for i, text := range []string{"one", " two", " three"} {
				h.ok(on[c.nodes[i]].Emit(h.ctx, 1, event.Piece{Text: text}))
				settle()
			}
			h.ok(on[1].Fail(h.ctx, event.Failure{Reason: "no quota", Text: c.given}))
			equal(h, "the text", h.firstTurnEnded(event.Failed).Text, c.kept)
		})
	}
}

func TestASignalThatStaysIsNotGivenInATightLoop(t *testing.T) {
	run(t, func(h *harness) {
		l := h.startWorker()
		h.must(l.Reply(h.ctx, 1, event.Reply{Calls: []event.Call{{ID: "pay", Tool: "pay"}}}))
		h.must(l.Start(h.ctx, 1, "pay"))
		h.ok(h.s.CancelCall(h.ctx, "pay"))
		for _, pause := range []time.Duration{0, 250 * time.Millisecond, 250 * time.Millisecond} {
			asked := time.Now()
			signal, err := l.Heartbeat(h.ctx, 0, 3*time.Second)
			h.ok(err)
			equal(h, "the calls to stop", signal.Cancel, []string{"pay"})
			equal(h, "the wait", time.Since(asked), pause)
		}
	})
}

func TestARetryWithNoRequestOpenPassesTheTurnOnFiveTimes(t *testing.T) {
	run(t, func(h *harness) {
		l := h.startWorker()
		h.must(l.Reply(h.ctx, 1, event.Reply{Calls: []event.Call{{ID: "pay", Tool: "pay"}}}))
		for range 4 {
			h.ok(l.Fail(h.ctx, event.Failure{Reason: "503", Retry: true}))
			l = h.lease(h.rt, h.take(h.rt))
			equal(h, "the step", h.next(l).Step, 1)
		}
		h.ok(l.Fail(h.ctx, event.Failure{Reason: "503", Retry: true}))
		h.firstTurnEnded(event.Failed)
	})
}
