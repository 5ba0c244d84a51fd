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
// It is passed over for asideFor, so that it neither fills the log nor hides those
// behind it. Beyond maxAside of them, it does both.
const (
	asideFor = 5 * time.Minute
	maxAside = 100_000
)

// setAside reports whether err says that the session is unreadable.
func (s *Scheduler) setAside(head store.Head, err error) bool {
	if !errors.Is(err, event.ErrUnreadable) {
		return false
	}
	s.Logger.Error("set an unreadable session aside", "session", head.ID, "for", asideFor, "error", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.aside) < maxAside {
		s.aside[head.Log] = time.Now().Add(asideFor)
	}
	return true
}

// readable selects the heads that are not set aside.
func (s *Scheduler) readable(ctx context.Context, q store.Query) ([]store.Head, error) {
	now := time.Now()
	s.mu.Lock()
	maps.DeleteFunc(s.aside, func(_ int64, until time.Time) bool { return now.After(until) })
	if q.Limit > 0 {
		q.Limit += len(s.aside)
	}
	s.mu.Unlock()
	heads, err := s.Engine.Store.Heads(ctx, q)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(heads, func(head store.Head) bool { return !s.aside[head.Log].IsZero() }), err
}
