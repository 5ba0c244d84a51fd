package sim

import (
	"context"
	"slices"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// This file has the clients that schedule, debounce and retry, and checks that nothing fires
// early, twice or late. That nothing is left unfired is part of [world.unfinished].

// calmAfter is how long after the healing the last fault has passed, with all that it delayed.
const calmAfter = 4 * lease

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func hasCome(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

// span is a delay or a timeout in seconds. The longest ends when all is calm.
func (w *world) span() float64 { return pick(w, 0.125, 0.25, 0.5, 0.5, 1, 1, 2, 3, 8) }

func (m *message) isScheduled() bool { return !m.DeliverAt.IsZero() }

func (w *world) schedule(b *book) {
	m := w.message(pick(w, event.Followup, event.Steer, event.Steer, event.Inject, event.Notify))
	if m.Delay = w.span(); m.Mode == event.Followup && w.chance(0.3) {
		m.Debounce = 0.25
	}
	w.submit(b, m)
}

// typeQuickly sends debounced follow-ups, mostly with less time between them than they wait.
func (w *world) typeQuickly(b *book) {
	sender, at := w.person(), time.Duration(0)
	for range pick(w, 2, 3, 8) {
		m := w.message(event.Followup)
		m.Sender, m.Debounce = sender, 0.125
		w.later(at, "client types", func() { w.submit(b, m) })
		at += 50*time.Millisecond + w.upTo(90*time.Millisecond)
	}
}

// later plans something that the run must not end without.
func (w *world) later(wait time.Duration, label string, do func()) {
	w.requests++
	w.after(wait, nil, label, func() {
		w.requests--
		do()
	})
}

func (w *world) retry(b *book) {
	id := w.newID("retry")
	request(w, b, id, func(ctx context.Context, s *steerway.Session) (event.Session, error) {
		return s.Retry(ctx, id)
	}, func(event.Session) {
		w.require(b.retries[id], "%s: %s was acknowledged, and opened no turn", b.id, id)
	}, event.ErrNothingToRetry, b.ifChild())
}

// checkFiring compares the time of a timer with the clock of the node that fired it.
func (w *world) checkFiring(b *book, what string, due, fired time.Time) {
	w.require(hasCome(due, fired), "%s: %s was due at %v, and fired at %v", b.id, what, due, fired)
	if w.healed && due.Sub(w.began)-w.maxSkew > w.healedAt+calmAfter {
		w.reached["a timer fired in calm"]++
		// To a node with a fast clock, a timer that a slow one has just set is overdue already.
		w.require(fired.Sub(due) <= time.Second || time.Since(b.wakeSet) <= time.Second, "%s: %s fired %v late", b.id, what, fired.Sub(due))
	}
}

// auditTimers follows auditInbox, and comes before auditCall.
func (w *world) auditTimers(b *book, e event.Event) {
	switch body := e.Body.(type) {
	case *event.InboxAccepted:
		m := b.messages[body.ID]
		if m.queued = e.Time; m.Origin == (event.Origin{}) && w.delays[m.id] > 0 {
			w.require(m.DeliverAt.Equal(e.Time.Add(w.delays[m.id])), "%s: message %s has the delay %v, and is due at %v", b.id, m.id, w.delays[m.id], m.DeliverAt)
		}
		for _, other := range b.accepted {
			if other.sender == m.sender && m.Mode != event.Notify && !m.isScheduled() {
				other.heard = e.Time
			}
		}
	case *event.InboxDebounced:
		quiet, capped := true, false
		for _, id := range body.IDs {
			m := b.messages[id]
			quiet = quiet && hasCome(m.heard.Add(seconds(m.Debounce)), e.Time)
			capped = capped || hasCome(m.queued.Add(5*seconds(m.Debounce)), e.Time)
		}
		w.require((quiet || capped) && !b.messages[body.IDs[0]].debounced, "%s: the debounce of %v ended early or twice", b.id, body.IDs)
		for _, id := range body.IDs {
			b.messages[id].debounced = true
		}
	case *event.InboxDelivered:
		m := b.messages[body.ID]
		w.require(!m.isScheduled(), "%s: message %s was delivered before it fell due", b.id, m.id)
		if m.Mode == event.Followup {
			b.followups = append(b.followups, m)
		}
	case *event.QuestionOpened:
		w.require(w.questionTimeout == 0 && body.Expires.IsZero() || body.Expires.Equal(e.Time.Add(w.questionTimeout)),
			"%s: question %s has the deadline %v", b.id, body.ID, body.Expires)
	case *event.QuestionClosed:
		i := slices.IndexFunc(b.questions, func(q event.Question) bool { return q.ID == body.ID })
		switch {
		case i < 0 || body.Resolution == event.Withdrawn:
		case body.Resolution != event.Expired:
			w.require(!hasCome(b.questions[i].Expires, e.Time), "%s: question %s was %s after its deadline", b.id, body.ID, body.Resolution)
		case b.questions[i].Session == b.id:
			w.checkFiring(b, "the deadline of "+body.ID, b.questions[i].Expires, e.Time)
			b.calls[b.questions[i].Call].expired = true
		}
	case *event.CallStarted:
		w.require(!b.calls[body.Call].expired, "%s: call %s started after its question had expired", b.id, body.Call)
	case *event.TurnStarted:
		if body.Retry != "" {
			w.require(b.outcome == event.Failed && !b.retries[body.Retry], "%s: %s came twice, or after a turn that was %s", b.id, body.Retry, b.outcome)
			b.retries[body.Retry] = true
			w.reached["a retried turn"]++
		}
		b.outcome = ""
	case *event.TurnEnded:
		b.outcome = body.Outcome
	}
}

// checkFollowups demands that a step has claimed one follow-up, or debounced ones of one
// sender whose wait is over.
func (w *world) checkFollowups(b *book) {
	claimed := b.followups
	if b.followups = nil; len(claimed) == 0 || len(claimed) == 1 && claimed[0].Debounce == 0 {
		return
	}
	w.require(slices.ContainsFunc(claimed, func(m *message) bool { return m.debounced }), "%s: follow-up %s was claimed before its wait was over", b.id, claimed[0].id)
	for _, m := range claimed[1:] {
		w.require(m.Debounce > 0 && claimed[0].Debounce > 0 && m.sender == claimed[0].sender, "%s: follow-ups %s and %s share a turn", b.id, claimed[0].id, m.id)
		w.reached["follow-ups claimed together"]++
	}
}

// checkHead holds a session's stored head, from which lists and timers are read, to the books.
func (w *world) checkHead(b *book) {
	if !b.head.WakeAt.Equal(b.wakeAt) {
		b.wakeAt, b.wakeSet = b.head.WakeAt, time.Now()
	}
	wakesBy := func(at time.Time) {
		w.require(at.IsZero() || hasCome(b.head.WakeAt, at), "%s: something is due at %v, and its head wakes at %v", b.id, at, b.head.WakeAt)
	}
	held := 0
	for _, m := range b.accepted {
		if m.state == event.MessagePending {
			if wakesBy(m.DeliverAt); m.Held {
				held++
			}
		}
	}
	for _, q := range b.questions {
		if q.Session == b.id {
			wakesBy(q.Expires)
		}
	}
	for _, c := range b.calls {
		if c.awaited != nil {
			wakesBy(c.awaited.Expires)
		}
	}
	outcome := b.outcome
	if b.rewinding != nil {
		outcome = ""
	}
	attention := len(b.questions) > 0 || held > 0 || outcome == event.Failed
	for _, other := range w.books {
		attention = attention || b.head.Parent == "" && !b.paused && b.isAbove(other) && other.paused
	}
	got, err := engine.OverviewOf(b.head)
	w.require(err == nil && got.Held == held && got.Outcome == outcome && got.Attention == attention && b.head.Attention == attention,
		"%s: its head has %s, and should have held=%d outcome=%q attention=%t", b.id, b.head.Overview, held, outcome, attention)
}
