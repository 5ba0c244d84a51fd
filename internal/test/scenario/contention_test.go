package scenario

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// distantStore takes a moment to read, as a database on another machine does.
type distantStore struct{ *busStore }

func (s distantStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	time.Sleep(10 * time.Millisecond)
	return s.busStore.Heads(ctx, q)
}

// startBusyTeam has one node run subagents that never rest, and returns the lead's
// session at two others, which cannot read them all before one has changed.
func (h *harness) startBusyTeam() (bus *busStore, b, c *steerway.Session) {
	const width = 12
	h.agent.Tools = []steerway.Tool{
		{Name: "look", Effect: event.Read, Run: func(context.Context, *steerway.Call) (string, error) { return "seen", nil }},
		{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) { return "", call.Delegate("work", "") }},
	}
	h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (reply event.Reply, _ error) {
		if !strings.Contains(req.Session, "~") {
			for range width {
				reply.Calls = append(reply.Calls, call("delegate"))
			}
			return reply, nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
		}
		return event.Reply{Calls: []event.Call{call("look")}}, ctx.Err()
	})
	db := h.openStore()
	h.Cleanup(func() { h.ok(db.Close()) })
	bus = &busStore{Store: db}
	h.s = h.runtime(bus).Session("s")
	h.send(event.Followup, "task")
	time.Sleep(500 * time.Millisecond)
	return bus, h.runtime(distantStore{bus}).Session("s"), h.runtime(distantStore{bus}).Session("s")
}

func TestStopsAtOtherNodesGetThroughToBusySubagents(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		_, b, c := h.startBusyTeam()
		soon, cancel := context.WithTimeout(h.ctx, 5*time.Second)
		defer cancel()
		other := background(h, func() (event.Report, error) { return c.Interrupt(soon, event.Stop{}) })
		h.must(b.Interrupt(soon, event.Stop{}))
		h.must(other())
		h.firstTurnEnded(event.Interrupted)
	})
}

func TestAWaitOnBusySubagentsHoldsUpNoSteerAtItsNode(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		_, b, _ := h.startBusyTeam()
		answered := background(h, func() (event.Receipt, error) { return b.Wait(h.ctx, "task", event.UntilDone) })
		time.Sleep(time.Second)
		soon, cancel := context.WithTimeout(h.ctx, time.Second)
		defer cancel()
		h.must(b.Steer(soon, "look at the tests"))
		h.stop(event.Stop{})
		h.must(answered())
	})
}

func TestASteerAtAnotherNodeGetsThroughToBusySubagents(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		_, b, _ := h.startBusyTeam()
		soon, cancel := context.WithTimeout(h.ctx, 5*time.Second)
		defer cancel()
		steer, err := b.Steer(soon, "wrap up")
		h.ok(err)
		settle()
		steer, err = b.Receipt(h.ctx, steer.ID)
		h.ok(err)
		equal(h, "the subagents that read it", len(steer.RelayedTo), 12)
	})
}

func TestWithNoBusAStopThatKeepsLosingIsRefusedAndHoldsNothingUp(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		bus, b, _ := h.startBusyTeam()
		bus.cut.Store(true)
		soon, cancel := context.WithTimeout(h.ctx, 20*time.Second)
		defer cancel()
		_, err := b.Interrupt(soon, event.Stop{})
		h.refused(err, event.ErrUnavailable)
		h.must(b.Followup(soon, "wrap up"))
		equal(h, "the stop where they run", h.stop(event.Stop{}).Outcome, event.Interrupted)
	})
}
