package machine

import (
	"math"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
)

// A session keeps no timer. Each time that matters to it is in its state, the earliest is
// stored with its head, and any node gives it a Tick then. What falls due is an event, so
// it happens once, and never before the clock of the node that decides says so.

const (
	// MaxWait bounds a delay and a timeout. It is a year, with or without a leap day.
	MaxWait     = 366 * 24 * time.Hour
	maxDebounce = time.Minute
	// A debounced follow-up waits at most this many times its debounce.
	debounceCap = 5
)

// WakeAt is when the session must next be given a [Tick], or zero. Any node may do that.
// The few seconds of a stop's or a steer's grace are kept by the lease's owner instead.
func (s *State) WakeAt() time.Time {
	at := earlier(earlier(s.retryWakeAt(), s.debounceEnd()), s.asideDeadline())
	if len(s.Inbox.scheduled) > 0 {
		at = earlier(at, s.Inbox.scheduled[0].DeliverAt)
	}
	for _, q := range s.Questions {
		if q.Session == s.ID {
			at = earlier(at, q.Expires)
		}
	}
	for _, call := range s.Deferred {
		if call.Session == s.ID {
			at = earlier(at, call.Expires)
		}
	}
	return at
}

// earlier returns the first of two times, of which a zero one is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (d *decision) hasCome(at time.Time) bool { return !at.IsZero() && !d.now.Before(at) }

// fireTimers does what has fallen due in a session.
func (d *decision) fireTimers(s *State) {
	if !d.hasCome(s.WakeAt()) {
		return
	}
	for len(s.Inbox.scheduled) > 0 && d.hasCome(s.Inbox.scheduled[0].DeliverAt) {
		m := s.Inbox.scheduled[0]
		d.emit(s, &event.InboxDue{ID: m.ID, Queue: s.queueFor(m.Mode)})
		d.relay(s, m)
	}
	for _, q := range slices.Clone(s.Questions) {
		if q.Session == s.ID && d.hasCome(q.Expires) {
			d.expireQuestion(s, q.ID)
		}
	}
	for _, call := range slices.Clone(s.Deferred) {
		if call.Session == s.ID && d.hasCome(call.Expires) {
			d.timeOut(s, call)
		}
	}
	if d.hasCome(s.asideDeadline()) {
		d.dropAside(s, event.MessageUnanswered, "no answer came in "+maxAsideTime.String())
	}
	if d.hasCome(s.debounceEnd()) {
		d.emit(s, &event.InboxDebounced{IDs: idsOf(s.Inbox.nextFollowups())})
	}
	if d.hasCome(s.retryWakeAt()) {
		d.emit(s, &event.TurnWoke{Turn: s.Turn.Number})
	}
}

// retryWakeAt is when a parked turn's wait before a retry ends, or zero.
func (s *State) retryWakeAt() time.Time {
	if t := s.Turn; t != nil && s.Lease == nil && s.hasWork() {
		return t.RetryAt
	}
	return time.Time{}
}

// debounceEnd is when the next follow-ups have waited long enough for their sender to go
// on typing, or zero. It is zero during a turn, so that whatever comes before that ends
// still joins them.
func (s *State) debounceEnd() time.Time {
	if s.Turn != nil || s.Paused || s.Rewind != nil {
		return time.Time{}
	}
	next := s.Inbox.nextFollowups()
	if len(next) == 0 || !next[0].isDebouncing() {
		return time.Time{}
	}
	var quiet, latest time.Time
	for _, m := range next {
		if at := m.Heard.Add(duration(m.Debounce)); at.After(quiet) {
			quiet = at
		}
		latest = earlier(latest, m.Placed.Add(debounceCap*duration(m.Debounce)))
	}
	return earlier(quiet, latest)
}

// duration rounds seconds up to the microseconds that a store keeps, so that nothing is early.
func duration(seconds float64) time.Duration {
	return time.Duration(math.Ceil(seconds*1e6)) * time.Microsecond
}

// checkSeconds refuses a wait that is negative, or longer than limit.
func checkSeconds(field string, seconds float64, limit time.Duration) error {
	if !(seconds >= 0 && seconds <= limit.Seconds()) { // NaN too
		return event.ErrInvalid.Errorf("%s is %v; give 0 to %.0f seconds", field, seconds, limit.Seconds())
	}
	return nil
}

// after returns the time so many seconds from now, or zero for none.
func (d *decision) after(seconds float64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return d.now.Add(duration(seconds))
}

// When is the time for a message, as its sender gave it. The zero value means now.
type When struct {
	At    time.Time
	Delay float64
}

func (w When) check() error {
	if !w.At.IsZero() && w.Delay != 0 {
		return event.ErrInvalid.Errorf("give either deliver_at or delay, not both")
	}
	return checkSeconds("delay", w.Delay, MaxWait)
}

// deliverAt returns the time at which a message falls due, or zero if that is now.
func (d *decision) deliverAt(w When) time.Time {
	if w.At.After(d.now) {
		return w.At.UTC().Add(time.Microsecond - 1).Truncate(time.Microsecond)
	}
	return d.after(w.Delay)
}

// checkWhen refuses a time at which a session cannot take a message.
func (d *decision) checkWhen(s *State, w When, debounce float64) error {
	switch {
	case w == When{} && debounce == 0:
		return nil
	case IsChildID(s.ID):
		return event.ErrInvalid.Errorf("a subagent may end at any moment, so its messages cannot be scheduled or debounced; send it now, or to its root session")
	case d.deliverAt(w).After(d.now.AddDate(1, 0, 0)):
		return event.ErrInvalid.Errorf("the message would be delivered at %s, which is more than a year ahead", d.deliverAt(w).Format(time.RFC3339))
	}
	return d.needTimers(s, "scheduled and debounced messages")
}

func (d *decision) needTimers(s *State, feature string) error {
	if d.policy(s).NoTimers {
		return event.ErrInvalid.Errorf("%s need a store that is a store.Timers, as the built-in ones are", feature)
	}
	return nil
}
