package feed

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

// LeaseWatch is this process's side of a lease. It turns the machine's signals into
// the ends of contexts.
type LeaseWatch struct {
	*Feed
	lease         string
	over          chan struct{}
	tick, release func()

	// Guarded by the feed's lock.
	contexts []*watchedContext
	// timer calls tick at tickAt, which is the signal's deadline.
	timer  *time.Timer
	tickAt time.Time
}

// A watchedContext is cancelled once cause finds a reason in a signal.
type watchedContext struct {
	cause  func(machine.Signal) error
	cancel context.CancelCauseFunc
}

// WatchLease follows a lease that is known to have been on disk. The watch calls tick
// when a signal's deadline has passed, and release when it is closed.
func (f *Feed) WatchLease(lease string, tick, release func()) *LeaseWatch {
	w := &LeaseWatch{Feed: f, lease: lease, over: make(chan struct{}), tick: tick, release: release}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watches = append(f.watches, w)
	w.obey(f.signal)
	return w
}

// Over is closed once the lease has ended.
func (w *LeaseWatch) Over() <-chan struct{} { return w.over }

// IsOver reports whether the lease has ended.
func (w *LeaseWatch) IsOver() bool {
	select {
	case <-w.over:
		return true
	default:
		return false
	}
}

// Close ends the contexts that are left.
func (w *LeaseWatch) Close() {
	w.mu.Lock()
	w.watches = slices.DeleteFunc(w.watches, func(other *LeaseWatch) bool { return other == w })
	w.obey(machine.Signal{})
	if w.history != nil {
		w.history.cache.Rest()
	}
	w.mu.Unlock()
	w.release()
}

// Stop ends the present contexts as a stored stop would.
func (w *LeaseWatch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.contexts = slices.DeleteFunc(w.contexts, w.ends(machine.Signal{Stop: true}))
}

func (w *LeaseWatch) obey(signal machine.Signal) {
	if signal.Lease != w.lease {
		signal = machine.Signal{}
		if !w.IsOver() {
			close(w.over)
		}
	}
	w.contexts = slices.DeleteFunc(w.contexts, w.ends(signal))
	if signal.Deadline.Equal(w.tickAt) {
		return
	}
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.tickAt = signal.Deadline; !w.tickAt.IsZero() {
		w.timer = time.AfterFunc(time.Until(w.tickAt)+time.Millisecond, w.tick)
	}
}

func (w *LeaseWatch) ends(signal machine.Signal) func(*watchedContext) bool {
	return func(s *watchedContext) bool {
		cause := s.cause(signal)
		if signal.Stop {
			cause = ErrStopped
		}
		if w.IsOver() {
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
func (w *LeaseWatch) RequestContext(parent context.Context, step int) (context.Context, context.CancelCauseFunc) {
	return w.newContext(parent, func(signal machine.Signal) error {
		if step != 0 && signal.Step == step {
			return &CutError{By: signal.Cut}
		}
		return nil
	})
}

// CallContext ends when a call must.
func (w *LeaseWatch) CallContext(parent context.Context, call string) (context.Context, context.CancelCauseFunc) {
	return w.newContext(parent, func(signal machine.Signal) error {
		if slices.Contains(signal.Cancel, call) {
			return ErrStopped
		}
		return nil
	})
}

func (w *LeaseWatch) newContext(parent context.Context, cause func(machine.Signal) error) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	s := &watchedContext{cause: cause, cancel: cancel}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ends(w.signal)(s) {
		w.contexts = append(w.contexts, s)
	}
	return ctx, func(cause error) {
		cancel(cause)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.contexts = slices.DeleteFunc(w.contexts, func(other *watchedContext) bool { return other == s })
	}
}

// Stream opens a stream of the deltas described, until the event that ends it.
func (w *LeaseWatch) Stream(of Piece) *Stream {
	s := &Stream{feed: w.Feed, lease: w.lease, of: of}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.closed = w.IsOver(); !s.closed {
		w.open(s)
		s.relaySoon()
	}
	return s
}
