package scheduler

import (
	"context"
	"maps"
	"slices"

	"github.com/steerway/steerway/store"
)

// Unserved reports whether no live node has an agent that this one lacks. It may be a
// second behind, and reports false if the store is no [store.Roster].
func (s *Scheduler) Unserved(agent string) bool {
	others := s.othersAgents.Load()
	return others != nil && !slices.Contains(*others, agent)
}

// noteForeign has the next announcement check that some node has a due session's agent.
func (s *Scheduler) noteForeign(head store.Head) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foreign[head.Agent] = head.ID
}

// announce tells the other nodes this one's agents, and learns theirs. It logs once each
// agent that a turn waits for in vain, and again only if that agent was served in between.
func (s *Scheduler) announce(ctx context.Context, roster store.Roster) error {
	ctx, cancel := context.WithTimeout(ctx, s.Lease)
	defer cancel()
	others, err := roster.Announce(ctx, s.Owner, slices.Concat(s.Agents, s.External))
	if err != nil {
		return err
	}
	s.othersAgents.Store(&others)
	s.mu.Lock()
	foreign := s.foreign
	s.foreign = map[string]string{}
	s.mu.Unlock()
	maps.DeleteFunc(s.loggedUnserved, func(agent string, _ bool) bool { return !s.Unserved(agent) })
	for agent, session := range foreign {
		if s.Unserved(agent) && !s.loggedUnserved[agent] {
			s.loggedUnserved[agent] = true
			s.Logger.Warn("a turn waits for an agent that no live server has; start one that has it", "agent", agent, "session", session)
		}
	}
	return nil
}
