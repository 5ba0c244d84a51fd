package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Why the context of a model request, a hook or a call ends.
var (
	ErrStopped   = errors.New("stopped")
	ErrLeaseOver = errors.New("the lease on the turn is over")
)

// CutError ends the context of a model request that a steer cuts short.
type CutError struct{ By event.Cut }

func (*CutError) Error() string { return "cut short by a steer" }

// Hold is this process's side of a lease. It turns the machine's signals into
// the ends of contexts.
type Hold struct {
	*Feed
	lease string
	over  chan struct{}

	// Guarded by the feed's lock.
	scopes []*scope
	tick   *time.Timer
	tickAt time.Time
}

type scope struct {
	cause  func(machine.Signal) error
	cancel context.CancelCauseFunc
}

// Hold follows a lease that is known to have been on disk. Close it after use.
func (e *Engine) Hold(session string, taken machine.Take) *Hold {
	h := &Hold{lease: taken.Lease, over: make(chan struct{})}
	t, _ := e.acquire(session) // a session that was leased has a valid id
	for h.Feed = t.use(session, taken.Log); h.Feed == nil; h.Feed = t.use(session, taken.Log) {
		// Either it was deleted, or it has only left memory since the lease was seen.
		if at, err := Do(context.Background(), e, session, machine.GetPosition{}, Options{Persistent: true}); err != nil || at.Log != taken.Log {
			h.Feed = newFeed(t, session, taken.Log)
			h.ended = true
			break
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holds = append(h.holds, h)
	h.obey(h.signal)
	return h
}

// Over is closed once the lease has ended.
func (h *Hold) Over() <-chan struct{} { return h.over }

// IsOver reports whether the lease has ended.
func (h *Hold) IsOver() bool { return isClosed(h.over) }

// Close ends the contexts that are left.
func (h *Hold) Close() {
	h.mu.Lock()
	h.holds = slices.DeleteFunc(h.holds, func(other *Hold) bool { return other == h })
	h.obey(machine.Signal{})
	h.mu.Unlock()
	h.Feed.Close()
}

func (h *Hold) obey(signal machine.Signal) {
	if signal.Lease != h.lease {
		signal = machine.Signal{}
		if !isClosed(h.over) {
			close(h.over)
		}
	}
	h.scopes = slices.DeleteFunc(h.scopes, h.ends(signal))
	if signal.Deadline.Equal(h.tickAt) {
		return
	}
	if h.tick != nil {
		h.tick.Stop()
	}
	if h.tickAt = signal.Deadline; !h.tickAt.IsZero() {
		h.tick = time.AfterFunc(time.Until(h.tickAt)+time.Millisecond, func() {
			// It can fail only by closing, after which the lease expires instead.
			_, _ = Do(context.Background(), h.tree.engine, h.session, machine.Tick{}, Options{Persistent: true})
		})
	}
}

func (h *Hold) ends(signal machine.Signal) func(*scope) bool {
	return func(s *scope) bool {
		cause := s.cause(signal)
		if signal.Stop {
			cause = ErrStopped
		}
		if isClosed(h.over) {
			cause = ErrLeaseOver
		}
		if cause != nil {
			s.cancel(cause)
		}
		return cause != nil
	}
}

// RequestContext ends when the model request of a step must. Step 0 is for a
// hook, which only a stop ends.
func (h *Hold) RequestContext(parent context.Context, step int) (context.Context, context.CancelCauseFunc) {
	return h.scope(parent, func(signal machine.Signal) error {
		if step != 0 && signal.Step == step {
			return &CutError{By: signal.Cut}
		}
		return nil
	})
}

// CallContext ends when a call must.
func (h *Hold) CallContext(parent context.Context, call string) (context.Context, context.CancelCauseFunc) {
	return h.scope(parent, func(signal machine.Signal) error {
		if slices.Contains(signal.Cancel, call) {
			return ErrStopped
		}
		return nil
	})
}

func (h *Hold) scope(parent context.Context, cause func(machine.Signal) error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	s := &scope{cause: cause, cancel: cancel}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ends(h.signal)(s) {
		h.scopes = append(h.scopes, s)
	}
	return ctx, func(cause error) {
		cancel(cause)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.scopes = slices.DeleteFunc(h.scopes, func(other *scope) bool { return other == s })
	}
}

// Stream opens a stream of the deltas described, until the event that ends it.
func (h *Hold) Stream(of Piece) *Stream {
	s := &Stream{feed: h.Feed, lease: h.lease, of: of}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.closed = isClosed(h.over); !s.closed {
		h.open(s)
		s.relaySoon()
	}
	return s
}
