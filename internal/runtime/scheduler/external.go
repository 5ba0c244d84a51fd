package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

const (
	// spare is how many due turns a worker looks at, beyond one for each other
	// worker on this node.
	spare = 16
	// A worker that lost its races looks again at once, so many times in a row.
	maxLosses = 8
)

// isExternalCompaction reports whether head is that of an external agent's idle
// session that is to be compacted. That is no work for a worker.
func (s *Scheduler) isExternalCompaction(head store.Head) bool {
	if !slices.Contains(s.External, head.Agent) {
		return false
	}
	turn, err := engine.OpenTurnOf(head)
	return err == nil && turn == 0
}

// Offer has the workers that wait for a turn of agent look again.
func (s *Scheduler) Offer(agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, waiter := range s.offers[agent] {
		nudge(waiter)
	}
}

// PollNow looks for dead owners ahead of the next poll.
func (s *Scheduler) PollNow() { nudge(s.pollNow) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Find passes the due turns that q selects to take, longest due first, until that
// takes one or fails, or q's wait is over. q names its Agents.
func (s *Scheduler) Find(ctx context.Context, q event.WorkQuery, take func(head store.Head, turn int) (bool, error)) error {
	offered, leave := s.awaitOffers(q.Agents)
	defer leave()
	for deadline, losses := time.Now().Add(q.Wait), 0; ; {
		heads, err := s.due(ctx, q)
		if err != nil {
			return err
		}
		wait, lost := min(time.Until(deadline), pollEvery), false
		for _, head := range heads {
			turn, err := engine.OpenTurnOf(head)
			switch {
			case s.quarantine(head, err):
				lost = true
			case turn == 0:
				s.Consider(head)
			case time.Until(head.Due) > 0:
				wait = min(wait, time.Until(head.Due))
			case !s.reserve(head.ID):
				lost = true
			default:
				taken, err := take(head, turn)
				s.unreserve(head.ID)
				if taken || err != nil && !s.quarantine(head, err) {
					return err
				}
				lost = true
			}
		}
		if losses++; lost && losses <= maxLosses {
			continue
		}
		if losses = 0; !time.Now().Before(deadline) {
			return nil
		}
		select {
		case <-offered:
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// reserve keeps this node's other workers from trying to take a session, until unreserve.
// It reports false if one of them has reserved it already.
func (s *Scheduler) reserve(session string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := !s.taking[session]
	s.taking[session] = true
	return free
}

func (s *Scheduler) unreserve(session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taking, session)
}

func (s *Scheduler) due(ctx context.Context, q event.WorkQuery) ([]store.Head, error) {
	limit := spare
	s.mu.Lock()
	for _, agent := range q.Agents {
		limit += len(s.offers[agent])
	}
	s.mu.Unlock()
	selection := store.Query{DueBy: time.Now().Add(pollEvery), Agents: q.Agents, Prefix: q.Prefix, Limit: min(limit, pollLimit)}
	if q.Session != "" {
		selection = store.Query{IDs: []string{q.Session}}
	}
	heads, err := s.readable(ctx, selection)
	if err != nil {
		return nil, engine.StoreError(ctx, err)
	}
	if q.Session != "" && len(heads) > 0 && !slices.Contains(s.External, heads[0].Agent) {
		return nil, event.ErrInvalid.Errorf("session %q has the agent %q, which the server runs itself; give it an external one", q.Session, heads[0].Agent)
	}
	return slices.DeleteFunc(heads, func(head store.Head) bool {
		return head.Due.IsZero() || head.Owner != "" || !slices.Contains(q.Agents, head.Agent)
	}), nil
}

func (s *Scheduler) awaitOffers(agents []string) (offered <-chan struct{}, leave func()) {
	waiter := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, agent := range agents {
		s.offers[agent] = append(s.offers[agent], waiter)
	}
	return waiter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, agent := range agents {
			s.offers[agent] = slices.DeleteFunc(s.offers[agent], func(other chan<- struct{}) bool { return other == waiter })
		}
	}
}
