package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// busStore gives a store a bus that the test can cut.
type busStore struct {
	store.Store
	cut    atomic.Bool
	deltas atomic.Int64

	mu        sync.Mutex
	listeners []chan []byte
}

func (*busStore) Close() error { return nil }

func (b *busStore) Publish(message []byte) {
	if len(message) > store.MaxBusMessage {
		panic("a message is too large for the bus")
	}
	if strings.Contains(string(message), `"delta"`) {
		b.deltas.Add(1)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, listener := range b.listeners {
		if len(listener) < cap(listener) && !b.cut.Load() {
			listener <- slices.Clone(message)
		}
	}
}

func (b *busStore) Listen(ctx context.Context, receive func([]byte)) {
	messages := make(chan []byte, 1000)
	b.mu.Lock()
	b.listeners = append(b.listeners, messages)
	b.mu.Unlock()
	for {
		select {
		case message := <-messages:
			receive(message)
		case <-ctx.Done():
			return
		}
	}
}

// startReplicas has one node run a turn whose model streams what say is given,
// and returns the session as another node has it.
func (h *harness) startReplicas() (bus *busStore, elsewhere *steerway.Session, say func(string)) {
	db := h.openStore()
	h.Cleanup(func() { h.ok(db.Close()) })
	bus, words := &busStore{Store: db}, make(chan string)
	h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		for {
			select {
			case word := <-words:
				emit(steerway.Chunk{Text: word})
			case <-ctx.Done():
				return event.Reply{}, ctx.Err()
			}
		}
	})
	h.s = h.runtime(bus).Session("s")
	h.agent.Name = "other" // so that it leaves the turn alone
	elsewhere = h.runtime(bus).Session("s")
	h.send(event.Followup, "task")
	return bus, elsewhere, func(word string) {
		words <- word
		time.Sleep(200 * time.Millisecond) // on the test's own clock, and short of a poll
		synctest.Wait()
	}
}

func TestDeltasCrossNodesOnlyWhileWatched(t *testing.T) {
	run(t, func(h *harness) {
		bus, elsewhere, say := h.startReplicas()
		long := strings.Repeat("é", 20_000)
		say(long)
		equal(h, "deltas on the bus", bus.deltas.Load(), 0)

		seen := h.watch(elsewhere, 0)
		say(" and on")
		equal(h, "the text so far", h.streamed(seen(), event.TextDelta) == long+" and on", true)
	})
}

func TestLostDeltasAreSentAgain(t *testing.T) {
	run(t, func(h *harness) {
		bus, elsewhere, say := h.startReplicas()
		seen := h.watch(elsewhere, 0)
		say("one")
		bus.cut.Store(true)
		say(" two")
		bus.cut.Store(false)
		say(" three")
		time.Sleep(1500 * time.Millisecond)
		equal(h, "text", h.streamed(seen(), event.TextDelta), "one two three")
	})
}

func TestStopOnAnotherNodeWaitsForNoPoll(t *testing.T) {
	run(t, func(h *harness) {
		_, elsewhere, say := h.startReplicas()
		say("So far.")
		asked := time.Now()
		report, err := elsewhere.Interrupt(h.ctx, event.Stop{})
		h.ok(err)
		equal(h, "outcome", report.Outcome, event.Interrupted)
		equal(h, "on the test's clock, it took less than a poll", time.Since(asked) < 100*time.Millisecond, true)
		equal(h, "text", h.firstTurnEnded(event.Interrupted).Text, "So far.")
	})
}

func TestTurnsBeyondTheLimitWaitForAWorkerInOrder(t *testing.T) {
	run(t, func(h *harness) {
		h.limits.Concurrency = 1
		first := newHold()
		var order []string
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			order = append(order, req.Session)
			return event.Reply{Text: "ok"}, first.Wait(ctx)
		})
		h.open()
		h.send(event.Followup, "task", "more")
		h.reach(first)
		for _, n := range []int{3, 1, 2} {
			time.Sleep(time.Millisecond)
			s := h.rt.Session(fmt.Sprint("other-", n))
			h.must(s.Send(h.ctx, event.Message{ID: "task", Text: "task"}))
			settle()
			r, err := s.Receipt(h.ctx, "task")
			h.ok(err)
			equal(h, "waiting on", r.WaitingOn, event.OnWorker)
		}
		first.Release()
		h.wait("more", event.MessageCompleted)
		equal(h, "a session's next turn goes to the back", order, []string{"s", "other-3", "other-1", "other-2", "s"})
	})
}
