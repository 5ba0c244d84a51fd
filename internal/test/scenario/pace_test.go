package scenario

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// serialStore reads one head at a time, and takes a millisecond of the test's clock for each.
type serialStore struct {
	store.Store
	busy chan struct{}
}

func (s serialStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if len(q.IDs) == 1 {
		s.busy <- struct{}{}
		time.Sleep(time.Millisecond)
		<-s.busy
	}
	return s.Store.Heads(ctx, q)
}

func TestATenantThatKeepsTheStoreBusyIsPaced(t *testing.T) {
	const sessions, senders = 150, 32
	for name, hasNeighbour := range map[string]bool{"beside another": true, "but not alone": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runOn(t, newSQLite(t), func(h *harness) {
				h.wrapStore = func(s *tappedStore) store.Store { return serialStore{Store: s, busy: make(chan struct{}, 1)} }
				h.start()
				create := func(tenant string, number int64) (took time.Duration) {
					began := time.Now()
					if _, err := h.rt.Session(fmt.Sprint(tenant, number)).Send(h.ctx, event.Message{Text: "x", Mode: event.Inject, Creator: tenant}); err != nil {
						h.Error(err)
					}
					return time.Since(began)
				}
				if hasNeighbour {
					create("b", 0)
				}
				began := time.Now()
				var made atomic.Int64
				var flood sync.WaitGroup
				for range senders {
					flood.Go(func() {
						for number := made.Add(1); number <= sessions; number = made.Add(1) {
							create("a", number)
						}
					})
				}
				if hasNeighbour {
					time.Sleep(100 * time.Millisecond)
					// Behind the flood it would wait a millisecond for each sender.
					if took := create("b", 1); took > 5*time.Millisecond || made.Load() >= sessions {
						h.Errorf("the quiet tenant's send took %v, after %d of the other's", took, made.Load())
					}
				}
				if flood.Wait(); !hasNeighbour && time.Since(began) > sessions*time.Millisecond {
					h.Errorf("%d sends took %v", sessions, time.Since(began))
				}
			})
		})
	}
}

// slowStore takes ten milliseconds of the test's clock to read heads, once it is slow.
type slowStore struct {
	store.Store
	slow *atomic.Bool
}

func (s slowStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if s.slow.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	return s.Store.Heads(ctx, q)
}

func TestAPacedTenantsStopDoesNotWait(t *testing.T) {
	t.Parallel()
	runOn(t, newSQLite(t), func(h *harness) {
		var slow, over, ended atomic.Bool
		h.wrapStore = func(s *tappedStore) store.Store { return slowStore{Store: s, slow: &slow} }
		h.tool("work", event.Irreversible, untilEnded(&ended))
		h.openTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", delegate("b"))}, "b": {say("", named("work"))}})
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Tenant: new("a")}))
		h.must(h.rt.Session("b").Configure(h.ctx, event.SettingsEdit{Creator: "b"}))
		h.send(event.Followup, "task")
		h.must(h.rt.Session("parked").Send(h.ctx, event.Message{Text: "x", Mode: event.Inject, Creator: "a"}))
		h.must(h.rt.Session("parked").Pause(h.ctx))
		time.Sleep(10 * time.Second) // so that all but the running subagent leave memory

		slow.Store(true)
		var made atomic.Int64
		var flood sync.WaitGroup
		for range 32 {
			flood.Go(func() {
				for !over.Load() {
					h.must(h.rt.Session(fmt.Sprint("a", made.Add(1))).Send(h.ctx, event.Message{Text: "x", Mode: event.Inject, Creator: "a"}))
				}
			})
		}
		time.Sleep(time.Second)
		// The stop of this session is behind a read that is already waiting.
		info := background(h, func() (event.Session, error) { return h.rt.Session("parked").Info(h.ctx) })
		time.Sleep(100 * time.Millisecond)
		for _, id := range []string{"s", "parked"} {
			began := time.Now()
			h.must(h.rt.Session(id).Interrupt(h.ctx, event.Stop{}))
			if took := time.Since(began); took > 500*time.Millisecond {
				h.Errorf("the stop of %s took %v", id, took)
			}
		}
		equal(h, "whether the call has ended", ended.Load(), true)
		h.must(info())
		over.Store(true)
		flood.Wait()
	})
}

func TestASessionIsReadBeforeItsTimerFallsDue(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.must(h.s.Send(h.ctx, event.Message{ID: "m", Text: strings.Repeat("x", 100), DeliverAt: time.Now().Add(time.Minute)}))
		h.restart()
		time.Sleep(50 * time.Second)
		equal(h, "events read while the timer is far", h.store.eventsRead.Load(), 0)
		time.Sleep(9500 * time.Millisecond)
		ahead := h.store.eventsRead.Load()
		settle()
		equal(h, "requests", len(h.requests["s"]), 1)
		if ahead == 0 || h.store.eventsRead.Load() != ahead {
			h.Errorf("%d events were read ahead, and %d in all", ahead, h.store.eventsRead.Load())
		}
	})
}
