package sim

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// finish demands progress of a world without faults. It does only what needs a
// person, since any request might wake a session that the nodes had forgotten.
func (w *world) finish() {
	var tend func()
	tend = func() {
		if w.requests == 0 {
			for _, id := range w.roots {
				w.tend(w.book(id))
			}
		}
		w.after(250*time.Millisecond, nil, "tend", tend)
	}
	w.locked(func() {
		w.heal()
		// Few of the storm's own timers outlast it by so much that they must be on time.
		if m := w.message(event.Followup); w.chance(0.05) {
			m.Delay = (calmAfter + 2*w.maxSkew).Seconds() + 1
			w.submit(w.book(w.roots[0]), m)
		}
		tend()
	})
	settle := func() {
		if !w.drive(2*time.Minute, func() bool { return w.unfinished() == "" }) {
			w.locked(func() { w.require(false, "two minutes after the last fault, %s", w.unfinished()) })
		}
	}
	settle()
	w.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(w.books)) {
			if b := w.books[id]; b.head.Seq > 0 && w.failure == "" {
				w.readBack(b)
			}
		}
	})
	settle()
	w.locked(w.checkBooks)
}

func (w *world) tend(b *book) {
	paused := b.paused
	for id, child := range w.books {
		paused = paused || strings.HasPrefix(id, b.id+"~") && child.paused && !child.closed
	}
	switch {
	case len(b.questions) > 0:
		w.answer(b, b.questions[0])
	case b.head.Seq == 0:
	case paused || b.pending(func(m *message) bool { return m.Held }):
		w.control(b, "resume", (*steerway.Session).Resume)
	case b.turn == b.ended && b.pending(anyMessage) && !b.pending(func(m *message) bool { return m.Mode != event.Inject || m.isScheduled() }):
		w.send(b, event.Followup)
	}
}

func anyMessage(*message) bool { return true }

// unfinished names something that has yet to come to rest, if there is any.
func (w *world) unfinished() string {
	if w.requests > 0 {
		return "a client has no answer"
	}
	for _, n := range w.nodes {
		if !n.isWell() {
			return "node " + n.name + " is not back"
		}
	}
	for _, b := range w.books {
		if b.turn != b.ended || len(b.questions) > 0 || b.pending(anyMessage) || !b.head.Due.IsZero() || !b.head.WakeAt.IsZero() || b.head.Owner != "" {
			return b.id + " is stuck, " + b.head.Status
		}
		if b.rewinding != nil || b.openAside != "" {
			return b.id + " has a rewind or a side question that does not end"
		}
		for _, c := range b.calls {
			if c.awaited != nil {
				return b.id + " still awaits call " + c.ID
			}
		}
		if w.reader.isBehind(b) {
			return "the reader lacks changes of " + b.id
		}
	}
	for _, v := range w.watchers {
		if v.seq != v.book.head.Seq {
			return "a watcher of " + v.book.id + " is behind"
		}
	}
	return ""
}

// readBack holds what some node says of a session to its book.
func (w *world) readBack(b *book) {
	delivered := len(b.delivered)
	w.control(b, "info", (*steerway.Session).Info)
	request(w, b, "transcript", func(ctx context.Context, s *steerway.Session) (event.Transcript, error) {
		return s.Transcript(ctx, event.TranscriptQuery{Limit: 1000})
	}, func(page event.Transcript) {
		var said []string
		for _, entry := range page.Entries {
			if entry.Role == event.UserRole {
				said = append(said, entry.Message)
			}
		}
		w.require(len(said) >= delivered && slices.Equal(said, b.delivered[:min(len(said), len(b.delivered))]),
			"%s: the transcript has the messages %v, and the log %v", b.id, said, b.delivered)
	})
	for _, id := range slices.Sorted(maps.Keys(b.asides)) {
		request(w, b, "receipt "+id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
			return s.Receipt(ctx, id)
		}, func(r event.Receipt) { w.checkAside(b, r) })
	}
	for _, m := range b.accepted {
		request(w, b, "receipt "+m.id, func(ctx context.Context, s *steerway.Session) (event.Receipt, error) {
			return s.Receipt(ctx, m.id)
		}, func(r event.Receipt) {
			w.checkReceipt(b, r)
			w.require(r.Outcome != "" || r.State == event.MessageCancelled, "%s: message %s is still %s", b.id, m.id, r.State)
		})
	}
}

func (w *world) checkBooks() {
	for _, b := range w.books {
		for _, m := range b.accepted {
			// The end of a delegation cancels what is pending in the subagent, and a copy
			// follows its original.
			w.require(m.state == event.MessageDelivered || m.withdrawn || b.closed || m.Original != nil, "%s: message %s is lost, and nobody withdrew it", b.id, m.id)
		}
		for _, c := range b.calls {
			w.checkNews(b, c)
			if c.result != nil && c.runs > 0 && c.Effect != event.Read {
				denies := slices.Contains([]event.CallStatus{event.CallNotStarted, event.CallSkipped, event.CallDenied}, c.result.Status)
				w.require(!denies, "%s: the %s call %s ran, and is called %s", b.id, c.Effect, c.ID, c.result.Status)
			}
		}
	}
}
