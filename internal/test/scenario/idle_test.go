package scenario

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// countedStore counts the calls of a store that ask for heads, commit or renew.
type countedStore struct {
	store.Store
	calls atomic.Int64
}

func (s *countedStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	s.calls.Add(1)
	return s.Store.Heads(ctx, q)
}

func (s *countedStore) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	s.calls.Add(1)
	return s.Store.Commit(ctx, txs)
}

func (s *countedStore) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	s.calls.Add(1)
	return s.Store.Renew(ctx, owner, ttl)
}

// during returns the calls that f causes, until nothing more happens at once.
func (s *countedStore) during(f func()) int64 {
	before := s.calls.Load()
	f()
	synctest.Wait()
	return s.calls.Load() - before
}

// startIdleWorkers has workers ask a node for a turn again and again. Each sends the one
// that it gets on the channel.
func (h *harness) startIdleWorkers(rt *steerway.Runtime, workers int, query func(worker int) event.WorkQuery) <-chan *event.Work {
	taken := make(chan *event.Work, workers)
	for i := range workers {
		go func() {
			for {
				if work, err := rt.Take(h.ctx, query(i)); work != nil || err != nil {
					taken <- work
					return
				}
			}
		}()
	}
	settle()
	return taken
}

func TestIdleWorkersCostWhatOneDoes(t *testing.T) {
	agents := []string{"default"}
	for name, query := range map[string]func(int) event.WorkQuery{
		"of an agent": func(int) event.WorkQuery { return event.WorkQuery{Agents: agents, Wait: 5 * time.Second} },
		"of prefixes": func(i int) event.WorkQuery {
			return event.WorkQuery{Agents: agents, Prefix: fmt.Sprint(i, ":"), Wait: 5 * time.Second}
		},
		"of sessions": func(i int) event.WorkQuery { return event.WorkQuery{Session: fmt.Sprint(i, ":s"), Wait: time.Minute} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cost := func(workers int) (calls [3]int64) {
				runOn(t, newSQLite(t), func(h *harness) {
					h.agent.External = true
					db := &countedStore{Store: h.openStore()}
					bus := &busStore{Store: db}
					h.Cleanup(func() { h.ok(db.Close()) })
					node, other := h.runtime(bus), h.runtime(bus)
					taken := h.startIdleWorkers(node, workers, query)
					calls[0] = db.during(func() { time.Sleep(12 * time.Second) })
					for i, through := range []*steerway.Runtime{node, other} {
						session := fmt.Sprint(i, ":s")
						calls[1+i] = db.during(func() { h.must(through.Session(session).Followup(h.ctx, "task")) })
						equal(h, "workers that got a turn at once", len(taken), 1)
						equal(h, "the session", (<-taken).Session, session)
					}
				})
				return calls
			}
			if few, many := cost(2), cost(1000); few != many {
				t.Errorf("idling, a turn and another node's turn cost %v calls of the store with 2 workers, and %v with 1,000", few, many)
			}
		})
	}
}

func TestTurnsThatNoWorkerWantsHideNoOther(t *testing.T) {
	t.Parallel()
	runOn(t, newSQLite(t), func(h *harness) {
		h.agent.External = true
		h.open()
		other := h.runtime(borrowedStore{h.store})
		h.wakeSessions(other, "", 1010)
		taken := h.startIdleWorkers(h.rt, 3, func(int) event.WorkQuery {
			return event.WorkQuery{Agents: []string{"default"}, Prefix: "mine:", Wait: time.Minute}
		})
		h.must(other.Session("mine:1").Followup(h.ctx, "task"))
		settle()
		equal(h, "workers that got a turn", len(taken), 1)
		equal(h, "the session", (<-taken).Session, "mine:1")
	})
}

func TestAWaitingWorkerIsToldThatItsSessionIsNotExternal(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		waited := background(h, func() (*event.Work, error) { return h.rt.Take(h.ctx, event.WorkQuery{Session: "s", Wait: time.Minute}) })
		h.ask("task")
		_, err := waited()
		h.refused(err, event.ErrInvalid)
	})
}
