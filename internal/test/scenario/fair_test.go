package scenario

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// heldTurns has the model requests that are under way, by tenant. A session's id begins
// with its tenant and a ":".
type heldTurns struct {
	h       *harness
	running map[string]int
	ends    map[string]chan struct{}
}

// holdTurns gives the agent a model that replies only when the test says so.
func (h *harness) holdTurns() *heldTurns {
	held := &heldTurns{h: h, running: map[string]int{}, ends: map[string]chan struct{}{}}
	for _, tenant := range []string{"", "a", "b", "c"} {
		held.ends[tenant] = make(chan struct{})
	}
	h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		tenant, _, _ := strings.Cut(req.Session, ":")
		count := func(change int) {
			h.mu.Lock()
			defer h.mu.Unlock()
			held.running[tenant] += change
		}
		count(1)
		defer count(-1)
		select {
		case <-held.ends[tenant]:
			return event.Reply{Text: "ok"}, nil
		case <-ctx.Done():
			return event.Reply{}, ctx.Err()
		}
	})
	return held
}

// end lets one of a tenant's turns end.
func (held *heldTurns) end(tenant string) {
	held.ends[tenant] <- struct{}{}
	settle()
}

func (held *heldTurns) are(want map[string]int) {
	held.h.Helper()
	held.h.mu.Lock()
	defer held.h.mu.Unlock()
	maps.DeleteFunc(held.running, func(_ string, turns int) bool { return turns == 0 })
	equal(held.h, "running turns", held.running, want)
}

// wakeSessions gives each of a tenant's first sessions a turn to run.
func (h *harness) wakeSessions(rt *steerway.Runtime, tenant string, sessions int) {
	h.Helper()
	sent := make(chan error)
	for i := range sessions {
		go func() {
			_, err := rt.Session(fmt.Sprint(tenant, ":", i)).Send(h.ctx, event.Message{Text: "task", Creator: tenant})
			sent <- err
		}()
	}
	for range sessions {
		h.ok(<-sent)
	}
}

func TestATenantsBacklogDelaysNoOtherTenant(t *testing.T) {
	t.Parallel()
	runOn(t, newSQLite(t), func(h *harness) {
		held, db := h.holdTurns(), h.openStore()
		h.Cleanup(func() { h.ok(db.Close()) })
		bus := &busStore{Store: db}
		h.limits.Concurrency = 50
		node := h.runtime(bus)
		h.mayRun = func(event.Overview) bool { return false }
		front := h.runtime(bus)
		h.wakeSessions(node, "a", 1100) // more than a poll brings
		settle()
		held.are(map[string]int{"a": 40})
		equal(h, "waiting turns", node.WaitingTurns(), 1060)

		h.wakeSessions(node, "b", 1)
		synctest.Wait()
		held.are(map[string]int{"a": 40, "b": 1})

		h.wakeSessions(front, "c", 1)
		time.Sleep(300 * time.Millisecond) // no regular poll falls in this time
		synctest.Wait()
		held.are(map[string]int{"a": 40, "b": 1, "c": 1})

		bus.cut.Store(true)
		h.wakeSessions(front, "", 1)
		settle()
		held.are(map[string]int{"a": 40, "b": 1, "c": 1, "": 1})
	})
}

func TestAFreeWorkerGoesToTheTenantThatRunsFewest(t *testing.T) {
	run(t, func(h *harness) {
		held := h.holdTurns()
		h.limits.Concurrency = 5
		h.open()
		h.wakeSessions(h.rt, "", 10)
		h.wakeSessions(h.rt, "a", 10)
		h.wakeSessions(h.rt, "b", 10)
		settle()
		held.are(map[string]int{"": 5})
		held.end("")
		held.end("")
		held.are(map[string]int{"": 3, "a": 1, "b": 1})
		held.end("b")
		held.are(map[string]int{"": 3, "a": 1, "b": 1})
		held.end("")
		held.are(map[string]int{"": 2, "a": 2, "b": 1})
	})
}

func TestTenantsTakeTurnsAtASingleWorker(t *testing.T) {
	run(t, func(h *harness) {
		held := h.holdTurns()
		h.limits.Concurrency = 1
		h.open()
		h.wakeSessions(h.rt, "a", 5)
		settle()
		h.wakeSessions(h.rt, "b", 2)
		for _, tenant := range []string{"a", "a", "b", "a", "b", "a", "a"} {
			held.are(map[string]int{tenant: 1})
			held.end(tenant)
		}
		equal(h, "waiting turns", h.rt.WaitingTurns(), 0)
	})
}

func TestATurnThatAnotherNodeTookWaitsNoLonger(t *testing.T) {
	run(t, func(h *harness) {
		held := h.holdTurns()
		h.limits.Concurrency = 2
		h.open()
		h.wakeSessions(h.rt, "a", 4)
		settle()
		equal(h, "waiting turns", h.rt.WaitingTurns(), 3)
		h.limits.Concurrency = 0
		h.runtime(borrowedStore{h.store})
		settle()
		held.are(map[string]int{"a": 4})
		equal(h, "waiting turns", h.rt.WaitingTurns(), 0)
	})
}

func TestTenantsTakeTurnsAtOutsideWorkers(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.External = true
		h.open()
		h.wakeSessions(h.rt, "a", 50)
		settle()
		h.wakeSessions(h.rt, "b", 2)
		var tenants []string
		for range 6 {
			work, err := h.rt.Take(h.ctx, event.WorkQuery{Agents: []string{"default"}})
			h.ok(err)
			tenants = append(tenants, work.Session[:1])
		}
		equal(h, "the tenants in the order served", strings.Join(tenants, ""), "ababaa")
	})
}
