package scheduler

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// Any node gives a session its Tick, whoever owns the session. A node sets a timer only
// for a time that is near, when it commits that time or its poll finds it, so a far one
// costs no memory. Several nodes may fire the same one, and all but the first change nothing.

// maxWakes bounds the timers and the Ticks that a node has under way. The store keeps the
// rest for a later poll.
const maxWakes = 10_000

// maxTicks is how many timers a node fires at once. It is enough to share commits, and keeps
// thousands of sessions from being in memory together.
const maxTicks = 256

const (
	// timersAhead is how far ahead a poll looks. It leaves time to read thousands of sessions.
	timersAhead = 5 * time.Second
	// preloaders is how many sessions are read at once ahead of their timers.
	preloaders = 8
	// maxPreloadedBytes bounds the events of those sessions.
	maxPreloadedBytes = 32 << 20
)

// A wake is one time at which one session is to be given a Tick.
type wake struct {
	session string
	at      int64 // in Unix microseconds
}

// pollTimers sets a timer for each session that wakes within timersAhead.
func (s *Scheduler) pollTimers(ctx context.Context, timers store.Timers) error {
	ctx, cancel := context.WithTimeout(ctx, engine.StoreTimeout)
	defer cancel()
	contested := s.Engine.HasPeers()
	var added []store.Head
	if !contested { // or every node would read what only one needs
		defer func() { s.preload(added) }()
	}
	q := store.WakeQuery{By: time.Now().Add(timersAhead), Limit: pollLimit}
	for {
		heads, err := timers.Waking(ctx, q)
		for _, head := range heads {
			isAdded, isFull := s.setTimer(head, contested)
			if isFull {
				return nil
			} else if isAdded {
				added = append(added, head)
			}
			q.After = store.Position{Time: head.WakeAt, ID: head.ID}
		}
		if len(heads) < pollLimit {
			return err
		}
	}
}

// setTimer has a session given its Tick at head.WakeAt. With contested, other
// nodes have found the same time. isFull says that this node takes no more timers for now.
func (s *Scheduler) setTimer(head store.Head, contested bool) (isAdded, isFull bool) {
	w, wait := wake{session: head.ID, at: head.WakeAt.UnixMicro()}, time.Until(head.WakeAt)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining || len(s.wakes) >= maxWakes {
		return false, true
	}
	if s.wakes[w] != nil || !s.quarantined[head.Log].IsZero() {
		return false, false
	}
	if contested {
		wait += rand.N(headStart) // so that one node is first, and the others need not load the session
	}
	// The machine compares its own reading of the clock, and does nothing if that is early.
	s.wakes[w] = time.AfterFunc(wait+time.Millisecond, func() {
		s.logFailure("wake", head, s.tick(head, contested))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.wakes, w)
	})
	return true, false
}

func (s *Scheduler) tick(head store.Head, contested bool) error {
	defer s.Engine.BeginTick(s.polling, head.Tenant)()
	s.ticking <- struct{}{}
	defer func() { <-s.ticking }()
	if contested {
		now, err := s.Engine.Head(s.polling, head.ID)
		if err != nil || !now.WakeAt.Equal(head.WakeAt) {
			return err // a poll brings any other time
		}
	}
	_, err := engine.DoInline(s.polling, s.Engine, head.ID, machine.Tick{}, engine.Stored)
	return err
}

// preload begins to read sessions whose timers are set, so that little but a commit is left to do when
// they fall due. Each stays in memory long enough for a Tick that is late.
func (s *Scheduler) preload(heads []store.Head) {
	for first := range min(preloaders, len(heads)) {
		s.loops.Go(func() {
			for i := first; i < len(heads) && s.polling.Err() == nil; i += preloaders {
				if head := heads[i]; time.Until(head.WakeAt) > 0 && s.preloadedBytes.Load() < maxPreloadedBytes {
					bytes, release := s.Engine.Preload(s.polling, head.ID)
					s.preloadedBytes.Add(int64(bytes))
					time.AfterFunc(time.Until(head.WakeAt)+lookAhead, func() {
						s.preloadedBytes.Add(-int64(bytes))
						release()
					})
				}
			}
		})
	}
}
