package scheduler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// A session whose log cannot be read stays due, and so at the front of every poll.
// It is passed over for quarantineFor, so that it neither fills the log nor hides those
// behind it. Beyond maxQuarantined of them, it does both.
const (
	quarantineFor  = 5 * time.Minute
	maxQuarantined = 100_000
)

// quarantine has polls pass over a session if err says that it is unreadable, and reports
// whether it does.
func (s *Scheduler) quarantine(head store.Head, err error) bool {
	if !errors.Is(err, event.ErrUnreadable) {
		return false
	}
	s.Logger.Error("set an unreadable session aside", "session", head.ID, "for", quarantineFor, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.quarantined) < maxQuarantined {
		s.quarantined[head.Log] = time.Now().Add(quarantineFor)
	}
	return true
}

// readable selects the heads that are not in quarantine.
func (s *Scheduler) readable(ctx context.Context, q store.Query) ([]store.Head, error) {
	now := time.Now()
	s.mu.Lock()
	maps.DeleteFunc(s.quarantined, func(_ int64, until time.Time) bool { return now.After(until) })
	if q.Limit > 0 {
		q.Limit += len(s.quarantined)
	}
	s.mu.Unlock()
	heads, err := s.Engine.Store.Heads(ctx, q)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(heads, func(head store.Head) bool { return !s.quarantined[head.Log].IsZero() }), err
}
