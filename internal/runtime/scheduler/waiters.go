package scheduler

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// An outside worker that waits for a turn asks the store nothing. The node polls once for
// all of them, and offers each due turn to one.

// A waiter is one call of Find.
type waiter struct {
	query event.WorkQuery
	// offered brings an idle waiter a session that has been reserved for it.
	offered chan store.Head
	// tried says that the waiter has begun to take some turn. Only its own goroutine uses it.
	tried bool

	// idle says that the waiter is ready for an offer. Otherwise it is looking or taking.
	idle bool
	// missed says that a turn for the waiter came due while it was not idle.
	missed bool
}

func (w *waiter) wants(head store.Head) bool {
	q := &w.query
	return (q.Session == "" || q.Session == head.ID) && strings.HasPrefix(head.ID, q.Prefix) && slices.Contains(q.Agents, head.Agent)
}

// join adds a waiter. It need not look for itself if the latest poll found no turn of its
// agents, and it will stay for the next poll.
func (s *Scheduler) join(q event.WorkQuery) (w *waiter, mustLook bool) {
	w = &waiter{query: q, offered: make(chan store.Head, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters = append(s.waiters, w)
	mayHaveWork := func(agent string) bool { return time.Since(s.foundNoWork[agent]) > lookAhead }
	return w, q.Session != "" || q.Wait < lookAhead || slices.ContainsFunc(q.Agents, mayHaveWork)
}

// leave removes a waiter. If it may leave behind a turn that the others were not offered,
// the node polls at once.
func (s *Scheduler) leave(w *waiter, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters = slices.DeleteFunc(s.waiters, func(other *waiter) bool { return other == w })
	select {
	case head := <-w.offered:
		delete(s.taking, head.ID)
		w.missed = true
	default:
	}
	if w.missed || failed && w.tried {
		nudge(s.pollWorkNow)
	}
}

// beginLook notes that a waiter is about to read all that is due, and counts the other
// waiters that are not idle.
func (s *Scheduler) beginLook(w *waiter) (rivals int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.missed = false
	for _, other := range s.waiters {
		if other != w && !other.idle {
			rivals++
		}
	}
	return rivals
}

// rest makes a waiter idle. It reports false if the waiter has missed a turn, and must look again.
func (s *Scheduler) rest(w *waiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.idle = !w.missed
	return w.idle
}

// offer gives a due turn to the idle waiter that has waited longest for such a one, or
// else has a busy one look again. The caller holds s.mu.
func (s *Scheduler) offer(head store.Head) {
	s.noteWork(head.Agent)
	if s.taking[head.ID] {
		return
	}
	var busy *waiter
	for _, w := range s.waiters {
		switch {
		case w.missed || !w.wants(head):
		case w.idle:
			s.hand(w, head)
			return
		case busy == nil:
			busy = w
		}
	}
	if busy != nil {
		busy.missed = true
	}
}

// hand wakes an idle waiter with a session. The caller holds s.mu.
func (s *Scheduler) hand(w *waiter, head store.Head) {
	w.idle, s.taking[head.ID] = false, true
	w.offered <- head
}

// noteWork records that an external agent may have a due turn. The caller holds s.mu.
func (s *Scheduler) noteWork(agent string) {
	delete(s.foundNoWork, agent)
	s.workNoted++
}

// pollWork finds the turns for this node's waiters that no commit of its own has offered.
func (s *Scheduler) pollWork(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engine.StoreTimeout)
	defer cancel()
	agents, sessions := map[string]bool{}, []string{}
	s.mu.Lock()
	for _, w := range s.waiters {
		if w.query.Session != "" {
			sessions = append(sessions, w.query.Session)
			continue
		}
		for _, agent := range w.query.Agents {
			agents[agent] = true
		}
	}
	s.mu.Unlock()
	if err := s.pollSessions(ctx, sessions); err != nil || len(agents) == 0 {
		return err
	}
	return s.pollAgents(ctx, slices.Sorted(maps.Keys(agents)))
}

// pollSessions serves the waiters that have named these sessions.
func (s *Scheduler) pollSessions(ctx context.Context, sessions []string) error {
	if len(sessions) == 0 {
		return nil
	}
	heads, err := s.readable(ctx, store.Query{IDs: sessions})
	for _, head := range heads {
		if slices.Contains(s.External, head.Agent) {
			s.Consider(head)
			continue
		}
		// Its waiters must look for themselves, and so be told that they wait in vain.
		s.mu.Lock()
		for _, w := range s.waiters {
			if w.idle && w.query.Session == head.ID {
				s.hand(w, head)
			}
		}
		s.mu.Unlock()
	}
	return err
}

// pollAgents serves the waiters that take any session of these agents, or any with a prefix.
func (s *Scheduler) pollAgents(ctx context.Context, agents []string) error {
	s.mu.Lock()
	noted := s.workNoted
	s.mu.Unlock()
	heads, err := s.readable(ctx, store.Query{DueBy: time.Now().Add(pollEvery), Agents: agents, Limit: pollLimit})
	if err != nil {
		return err
	}
	isFull := len(heads) >= pollLimit
	heads = slices.DeleteFunc(heads, func(head store.Head) bool { return head.Owner != "" })
	s.mu.Lock()
	for _, agent := range agents {
		if !isFull && noted == s.workNoted && !slices.ContainsFunc(heads, func(head store.Head) bool { return head.Agent == agent }) {
			s.foundNoWork[agent] = time.Now()
		}
	}
	s.mu.Unlock()
	for _, head := range heads {
		s.Consider(head)
	}
	if isFull {
		return s.pollScopes(ctx)
	}
	return nil
}

// pollScopes asks for each agent and prefix that an idle waiter has, since turns that no
// waiter wants may have filled the common poll.
func (s *Scheduler) pollScopes(ctx context.Context) error {
	type scope struct{ agent, prefix string }
	idle := map[scope]int{}
	s.mu.Lock()
	for _, w := range s.waiters {
		for _, agent := range w.query.Agents {
			if w.idle && w.query.Session == "" {
				idle[scope{agent, w.query.Prefix}]++
			}
		}
	}
	s.mu.Unlock()
	for scope, waiters := range idle {
		heads, err := s.due(ctx, event.WorkQuery{Agents: []string{scope.agent}, Prefix: scope.prefix}, waiters)
		if err != nil {
			return err
		}
		for _, head := range heads {
			s.Consider(head)
		}
	}
	return nil
}
