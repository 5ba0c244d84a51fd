package scheduler

import (
	"context"
	"slices"

	"github.com/steerway/steerway/internal/machine"
)

// An occupant is work that is no turn, and waits for a worker of its tenant.
type occupant struct {
	class
	// at stands in for a session's position. Its Log is 0, which no session has.
	at machine.Position
	// admitted is closed once it has the worker.
	admitted chan struct{}
}

// Occupy waits for one of a tenant's workers, ahead of the turns that wait, and keeps it until
// free is called. Its only error is ctx's.
func (s *Scheduler) Occupy(ctx context.Context, tenant string) (free func(), _ error) {
	s.mu.Lock()
	s.occupied++
	o := &occupant{class: class{tenant: tenant}, at: machine.Position{Seq: s.occupied}, admitted: make(chan struct{})}
	s.occupants = append(s.occupants, o)
	s.dispatch()
	s.mu.Unlock()
	free = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.occupants = slices.DeleteFunc(s.occupants, func(other *occupant) bool { return other == o })
		if s.working[o.at] {
			delete(s.working, o.at)
			s.shares.remove(o.at, o.class)
			s.noteIfEmpty()
			s.dispatch()
		}
	}
	select {
	case <-o.admitted:
		return free, nil
	case <-ctx.Done():
		free()
		return nil, ctx.Err()
	}
}

// admitOccupants gives free workers to those who wait in Occupy. The caller holds s.mu.
func (s *Scheduler) admitOccupants() {
	s.occupants = slices.DeleteFunc(s.occupants, func(o *occupant) bool {
		if !s.hasFreeWorker() || !s.shares.admits(o.class) {
			return false
		}
		s.working[o.at] = true
		s.shares.add(o.at, o.class)
		close(o.admitted)
		return true
	})
}
