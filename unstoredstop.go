package steerway

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// localWork is a turn, or a piece of background work, that this process runs. A stop
// usually reaches it through the log. This is for one that the store does not take.
type localWork struct {
	session string
	// turn is 0 for background work.
	turn int
	// end ends the work's contexts.
	end func()
	// ended says that a stop is already waiting for the store on this work's account.
	ended atomic.Bool
}

// allLocalWork is the set of a runtime's localWork.
type allLocalWork struct{ set sync.Map }

func (all *allLocalWork) add(w *localWork) (remove func()) {
	all.set.Store(w, nil)
	return func() { all.set.Delete(w) }
}

// of returns the work of a session and of its subagents.
func (all *allLocalWork) of(session string) (found []*localWork) {
	for key := range all.set.Range {
		if w, _ := key.(*localWork); w.session == session || strings.HasPrefix(w.session, session+"~") {
			found = append(found, w)
		}
	}
	return found
}

// stopLocally ends what this process runs for the session, after the store has failed to
// take the stop. It returns the error for whoever asked.
func (s *Session) stopLocally(stop machine.Interrupt, failure error) error {
	// A repeat must end nothing. Without the store, only one of the latest stop can be recognised.
	last, openTurn := s.rt.engine.LastStop(s.id)
	if last != nil && (last.ID == stop.ID || stop.Message != nil && last.Message == stop.Message.ID) {
		return failure
	}
	work, turn := s.rt.localWork.of(s.id), 0
	for _, w := range work {
		if w.session == s.id {
			turn = max(turn, w.turn)
		}
	}
	if turn == 0 && stop.Turn == openTurn {
		turn = openTurn // it is parked, as while its subagents work
	}
	if len(work) == 0 || stop.Turn != 0 && stop.Turn != turn {
		return failure
	}
	stop.Turn = turn // by the time it is stored, another node may have begun the next
	isNew := false
	for _, w := range work {
		isNew = !w.ended.Swap(true) || isNew
	}
	// The stop goes ahead of the results of what it ends. Otherwise the turn would carry on
	// once the store is back, and the model might run the same command again.
	if isNew {
		engine.Post(s.rt.engine, s.id, stop)
		engine.Post(s.rt.engine, s.id, machine.EnsureStopped{ID: engine.NewID("s-"), Turn: cmp.Or(turn, openTurn)})
	}
	for _, w := range work {
		w.end()
	}
	return fmt.Errorf("%w: %w", engine.ErrStopNotStored, failure)
}
