package sim

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
)

// auditChange notes the change that an event must cause, if any. It is worked out from the
// log alone, so a change that never reached the outbox is missed too.
func (b *book) auditChange(e event.Event) {
	c := event.FleetChange{Session: b.id, Seq: e.Seq, Type: e.Body.Type(), Time: e.Time}
	isOwn := true
	switch body := e.Body.(type) {
	case *event.SessionCreated:
	case *event.TurnStarted:
		c.Turn = body.Turn
	case *event.TurnEnded:
		c.Turn, c.Outcome = body.Turn, body.Outcome
	case *event.QuestionOpened:
		c.Question, c.Expires, isOwn = body.ID, body.Expires, body.Session == b.id
	case *event.QuestionClosed:
		c.Question, c.Resolution, isOwn = body.ID, body.Resolution, body.Session == ""
	case *event.DeferralOpened:
		c.Key, c.Expires, isOwn = body.Key, body.Expires, body.Session == b.id
	default:
		return
	}
	if isOwn {
		b.changes = append(b.changes, c)
	}
}

// A reader follows the changes of the sessions with a prefix, and keeps moving to another
// node with its cursor.
type reader struct {
	prefix, cursor string
	// seen counts each session's changes.
	seen map[string]int
}

func (r *reader) isBehind(b *book) bool {
	return strings.HasPrefix(b.id, r.prefix) && r.seen[b.id] < len(b.changes)
}

func (w *world) read(r *reader) {
	n, again := pick(w, w.nodes[:]...), func() { w.read(r) }
	rt, query := n.rt, event.ChangeQuery{After: r.cursor, Prefix: r.prefix}
	if rt == nil || n.leaving {
		w.after(w.upTo(time.Second), nil, "read changes", again)
		return
	}
	ctx, cancel := context.WithTimeout(n.life, w.upTo(3*time.Second))
	w.routines.Go(func() {
		defer cancel()
		for c, err := range rt.Changes(ctx, query) {
			w.locked(func() {
				if err == nil {
					c.Time, c.Expires = n.skew.time(c.Time), n.skew.time(c.Expires)
					w.checkChange(r, c)
					return
				}
				w.require(errors.Is(err, event.ErrUnavailable) || errors.Is(err, ctx.Err()), "the changes on %s ended: %v", n, err)
				w.post(nil, "read changes", 500*time.Millisecond, again)
			})
		}
	})
}

func (w *world) checkChange(r *reader, c event.FleetChange) {
	if r.cursor = c.Cursor; c.Type == event.FleetCheckpoint {
		return
	}
	b := w.book(c.Session)
	if !w.require(r.isBehind(b), "%s: the reader got %+v twice, unasked or before it was stored", b.id, c) {
		return
	}
	want := b.changes[r.seen[b.id]]
	r.seen[b.id]++
	got := event.FleetChange{
		Session: c.Session, Seq: c.Seq, Type: c.Type, Time: c.Time, Turn: want.Turn, Outcome: c.Outcome,
		Question: c.Question, Resolution: c.Resolution, Expires: c.Expires, Key: c.Key,
	}
	w.require(got == want && (want.Turn == 0 || c.Turn == want.Turn), "%s: the reader got %+v instead of %+v", b.id, c, want)
	w.reached["a change read"]++
}
