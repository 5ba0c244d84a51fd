package scheduler

import (
	"sync"
	"time"

	"github.com/steerway/steerway/internal/machine"
)

// Keeping suspected turns apart does not protect them from a killer that is new each time,
// and so is never suspected. A turn that one more crash would fail therefore gets the node
// to itself. That delays every other turn, so each part of it has a bound.
const (
	// emptyWithin is how long such a turn waits for the running ones to end.
	emptyWithin = 10 * time.Second
	// isolateFor is how long other turns are held back, unless it gets further or ends first.
	isolateFor = time.Minute
	// restFactor times the length of an isolation must pass before the next, so that
	// isolations take at most a fifth of a node's time.
	restFactor = 4
)

// An isolation is a time in which a node starts no turn but one.
type isolation struct {
	// at is the position at which that turn's worker found its session.
	at    machine.Position
	began time.Time
	// timer ends the isolation after isolateFor.
	timer *time.Timer
	// endWait lets the turn's worker begin. It may be called more than once.
	endWait func()
}

// isolate holds back all turns but the one at a position. Its worker must call the result,
// which waits for the other workers and reports whether to go on. The caller holds s.mu.
func (s *Scheduler) isolate(at machine.Position) (awaitEmpty func() bool) {
	empty := make(chan struct{})
	s.isolation = &isolation{at: at, began: time.Now(), endWait: sync.OnceFunc(func() { close(empty) })}
	s.isolation.timer = time.AfterFunc(isolateFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endIsolation(at)
		s.dispatch()
	})
	s.noteIfEmpty()
	return func() bool {
		select {
		case <-empty:
		case <-time.After(emptyWithin):
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.draining
	}
}

// noteIfEmpty ends an isolated turn's wait if it has nothing left to wait for. The caller holds s.mu.
func (s *Scheduler) noteIfEmpty() {
	if s.isolation != nil && (len(s.working) == 1 || s.draining) {
		s.isolation.endWait()
	}
}

// endIsolation ends the isolation of the turn at a position, if it has one. The caller holds s.mu.
func (s *Scheduler) endIsolation(at machine.Position) {
	if i := s.isolation; i != nil && i.at == at {
		i.timer.Stop()
		i.endWait()
		s.isolation, s.shares.noLastTryBefore = nil, time.Now().Add(restFactor*time.Since(i.began))
	}
}
