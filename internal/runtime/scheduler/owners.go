package scheduler

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

func (s *Scheduler) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Lease)
	defer cancel()
	if err := s.Engine.Store.Renew(ctx, s.Owner, s.Lease); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.renewed.IsZero() && s.missedRenewal() {
		s.reconnected = time.Now()
	}
	s.renewed = time.Now()
	return nil
}

func (s *Scheduler) missedRenewal() bool { return time.Since(s.renewed) > s.Lease*3/5 }

// excuses reports whether an owner that seems dead may only have been unable to
// renew, as this node was. Ending its lease would make its running calls unknown.
func (s *Scheduler) excuses(owner string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	hadNoNode := machine.IsWorker(owner) && (s.draining || time.Since(s.started) < s.Lease)
	return hadNoNode || s.missedRenewal() || time.Since(s.reconnected) < s.Lease/2
}

// poll finds the due sessions that no wake-up brought, and those of dead owners.
func (s *Scheduler) poll(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, max(s.Lease, 5*time.Second))
	defer cancel()
	due := store.Query{DueBy: time.Now().Add(pollEvery), Agents: s.Agents, Limit: pollLimit}
	if s.Runs != nil {
		due.Limit = 0 // the sessions that this node leaves alone must not crowd out its own
	}
	s.mu.Lock()
	began := s.waiting.nextTicket()
	s.mu.Unlock()
	heads, err := s.readable(asking, due)
	for _, head := range heads {
		switch {
		case head.Owner == "":
			s.Consider(head)
		case head.Owner == s.Owner || s.excuses(head.Owner):
		default:
			s.expire(head, len(heads) >= pollLimit)
		}
	}
	if err == nil && (due.Limit == 0 || len(heads) < due.Limit) {
		// The poll saw all that is due, so other nodes have taken or ended the rest.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting.removeUnseenSince(began, s.Agents)
	}
	return err
}

// expire takes a session from its dead owner. It does not wait for that, so that one slow
// session delays no poll. With more, the poll that found it may have left others.
func (s *Scheduler) expire(head store.Head, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiring[head.ID] {
		return
	}
	s.expiring[head.ID] = true
	s.loops.Go(func() {
		_, err := engine.Do(s.polling, s.Engine, head.ID, machine.Expire{Owner: head.Owner}, engine.Stored)
		s.logFailure("recover", head, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.expiring, head.ID)
		if err == nil && more {
			s.PollNow()
		}
	})
}

// logFailure reports the error, if any, of something that a later poll will try again.
func (s *Scheduler) logFailure(verb string, head store.Head, err error) {
	if err != nil && s.polling.Err() == nil && !errors.Is(err, event.ErrNotFound) && !s.quarantine(head, err) {
		s.Logger.Warn("could not "+verb+" a session", "session", head.ID, "error", err)
	}
}

// TrackAside says that this node is storing or answering a side question of a session, until
// done is called. Any other that it owns there is ended as lost.
func (s *Scheduler) TrackAside(session string) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asides[session]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.asides[session]--; s.asides[session] == 0 {
			delete(s.asides, session)
		}
	}
}

// reclaim frees the turns and side questions that this node owns and does not run. A commit that
// was given up on can land later, with the lease of a worker that has left.
func (s *Scheduler) reclaim(ctx context.Context) error {
	heads, err := s.readable(ctx, store.Query{Owner: s.Owner})
	if len(heads) == 0 {
		return err
	}
	worked := map[int64]bool{}
	s.mu.Lock()
	for at := range s.working {
		worked[at.Log] = true
	}
	asides := maps.Clone(s.asides)
	s.mu.Unlock()
	for _, head := range heads {
		if !worked[head.Log] {
			_, failure := engine.Do(ctx, s.Engine, head.ID, machine.Expire{Owner: s.Owner, Seq: head.Seq, LostAside: asides[head.ID] == 0}, engine.Stored)
			if !s.quarantine(head, failure) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
