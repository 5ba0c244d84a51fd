package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

const (
	// spare is how many due turns a worker looks at, beyond one for each other
	// worker on this node that is not idle.
	spare = 16
	// A worker that lost its races looks again at once, so many times in a row.
	maxLosses = 8
)

// isExternalWithoutTurn reports whether head is that of an external agent's idle
// session that is to be compacted or rewound. That is no work for a worker.
func (s *Scheduler) isExternalWithoutTurn(head store.Head) bool {
	if !slices.Contains(s.External, head.Agent) {
		return false
	}
	turn, err := engine.OpenTurnOf(head)
	return err == nil && turn == 0
}

// PollNow looks for dead owners ahead of the next poll.
func (s *Scheduler) PollNow() { nudge(s.pollNow) }

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Find passes the due turns that q selects to take, until that takes one or fails, or q's
// wait is over. Tenants take turns, each with its longest due first. q names its Agents.
func (s *Scheduler) Find(ctx context.Context, q event.WorkQuery, take func(head store.Head, turn int) (bool, error)) (err error) {
	w, mustLook := s.join(q)
	defer func() { s.leave(w, err != nil) }()
	timeout := time.NewTimer(q.Wait)
	defer timeout.Stop()
	for deadline := time.Now().Add(q.Wait); ; {
		if mustLook {
			if taken, err := s.look(ctx, w, take); taken || err != nil {
				return err
			}
		}
		if !time.Now().Before(deadline) {
			return nil
		}
		if mustLook = !s.rest(w); mustLook {
			continue
		}
		select {
		case head := <-w.offered:
			if taken, err := s.try(w, head, take); taken || err != nil {
				return err
			}
			mustLook = true
		case <-timeout.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look asks the store for the turns that a worker wants, and tries to take one.
func (s *Scheduler) look(ctx context.Context, w *waiter, take func(store.Head, int) (bool, error)) (taken bool, err error) {
	for losses, lost := 0, true; lost && losses <= maxLosses; losses++ {
		heads, err := s.due(ctx, w.query, s.beginLook(w))
		if err != nil {
			return false, err
		}
		lost = false
		s.sortByLastServed(heads)
		for _, head := range heads {
			switch {
			case time.Until(head.Due) > 0 || s.isExternalWithoutTurn(head):
				s.Consider(head)
			case !s.reserve(head.ID):
				lost = lost || len(heads) >= spare // the store may have more
			default:
				if taken, err := s.try(w, head, take); taken || err != nil {
					return taken, err
				}
				lost = true
			}
		}
	}
	return false, nil
}

// try has a worker take a session that is reserved for it, and ends the reservation.
func (s *Scheduler) try(w *waiter, head store.Head, take func(store.Head, int) (bool, error)) (taken bool, err error) {
	defer s.unreserve(head.ID)
	turn, err := engine.OpenTurnOf(head)
	if err == nil && w.wants(head) {
		w.tried = true
		s.noteServed(head.Tenant)
		taken, err = take(head, turn)
	}
	if s.quarantine(head, err) {
		return false, nil
	}
	return taken, err
}

// sortByLastServed puts first the sessions of the tenants that have gone longest without
// an outside worker from this node.
func (s *Scheduler) sortByLastServed(heads []store.Head) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(heads, func(a, b store.Head) int { return cmp.Compare(s.lastServed[a.Tenant], s.lastServed[b.Tenant]) })
}

func (s *Scheduler) noteServed(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lastServed) >= maxQueued {
		clear(s.lastServed) // which costs one round in the store's order
	}
	s.lastServed[tenant] = s.waiting.nextTicket()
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

// due returns the turns that q selects. rivals is how many other workers may take some of them.
func (s *Scheduler) due(ctx context.Context, q event.WorkQuery, rivals int) ([]store.Head, error) {
	selection := store.Query{DueBy: time.Now().Add(pollEvery), Agents: q.Agents, Prefix: q.Prefix, Limit: min(spare+rivals, pollLimit)}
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
