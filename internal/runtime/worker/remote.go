package worker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// A remoteLease is what a node keeps of a lease between its worker's requests. It keeps the
// session in memory. Nothing is lost with it but the text that was being streamed.
type remoteLease struct {
	Lease
	turn  Turn
	watch *feed.LeaseWatch
	// found is where the lease stood when this node first served it.
	found machine.Leased
	// crossing is full while a Next is served. A repeated Next waits for that one, or gives up
	// with its context, so that hooks and compactions do not run twice.
	crossing chan struct{}
	// lastSignal is the Seq of the last signal that this node gave the worker.
	lastSignal atomic.Int64

	// Guarded by the pool's lock.
	requests int
	renewed  time.Time
	expiry   *time.Timer
}

// slack is how long a renewal stands for those that follow it.
func (p *Pool) slack() time.Duration { return min(p.Scheduler.Lease/20, 500*time.Millisecond) }

func (p *Pool) renew(ctx context.Context, owner string) error {
	bounded, cancel := context.WithTimeout(ctx, engine.StoreTimeout)
	defer cancel()
	if err := p.Engine.Store.Renew(bounded, owner, p.Scheduler.Lease+p.slack()); err != nil {
		return engine.StoreError(ctx, err)
	}
	return nil
}

// serve renews a lease, and handles one request of its worker.
func serve[R any](ctx context.Context, l Lease, handle func(*remoteLease) (R, error)) (result R, err error) {
	r, err := l.enter(ctx)
	if err == nil {
		defer r.leave()
		result, err = handle(r)
	}
	if err != nil {
		return *new(R), l.lostIfDeleted(ctx, err)
	}
	return result, nil
}

// lostIfDeleted gives a worker one error for a turn that is no longer its own.
func (l Lease) lostIfDeleted(ctx context.Context, err error) error {
	if !errors.Is(err, event.ErrNotFound) {
		return err
	}
	// Another session may have its id by now.
	switch _, gone := do(ctx, l, machine.GetLease{Fence: l.fence}); {
	case errors.Is(gone, event.ErrNotFound) || errors.Is(gone, event.ErrLeaseLost):
		return event.ErrLeaseLost.Errorf("session %q was deleted, and its lease with it", l.session)
	case gone != nil:
		return gone
	}
	return err
}

// enter counts a request of the worker until leave is called, and renews the lease.
func (l Lease) enter(ctx context.Context) (*remoteLease, error) {
	r := l.countRequest(nil)
	if r == nil {
		made, err := l.newRemote(ctx)
		if err != nil {
			return nil, err
		}
		if r = l.countRequest(made); r != made {
			made.watch.Close()
		}
	}
	if !r.needsRenewal() {
		return r, nil
	}
	// A request that a shutdown is about to turn away renews the lease too.
	if err := engine.Outlast(ctx, r.renew); err != nil {
		r.leave()
		return nil, err
	}
	return r, nil
}

// countRequest counts a request on the pool's remoteLease, and returns that. If the pool
// has none it takes made, which may be nil.
func (l Lease) countRequest(made *remoteLease) *remoteLease {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	r := cmp.Or(l.pool.remotes[l], made)
	if r != nil {
		l.pool.remotes[l] = r
		r.requests++
	}
	return r
}

func (l Lease) newRemote(ctx context.Context) (*remoteLease, error) {
	// The session stays in memory from the look at its lease to the watch on it.
	_, release, err := l.pool.Engine.Open(ctx, l.session)
	if err != nil {
		return nil, err
	}
	defer release()
	leased, err := do(ctx, l, machine.GetLease{Fence: l.fence})
	if err != nil {
		return nil, err
	}
	taken := machine.Take{Fence: l.fence, Log: leased.Log, Agent: leased.Settings.Agent}
	watch, err := l.pool.Engine.WatchLease(ctx, l.session, taken)
	if err != nil {
		return nil, err
	}
	turn := l.pool.NewTurn(l.session, taken, watch)
	if turn == nil {
		watch.Close()
		return nil, event.ErrUnavailable.Errorf("this node has no agent %q; give every node the same agents", taken.Agent)
	}
	r := &remoteLease{Lease: l, turn: turn, watch: watch, found: leased, crossing: make(chan struct{}, 1)}
	stopped, _ := watch.RequestContext(l.pool.Running, 0) // it ends with the watch
	context.AfterFunc(stopped, func() {
		if errors.Is(context.Cause(stopped), feed.ErrStopped) {
			r.outwait()
		}
	})
	return r, nil
}

// outwait keeps the text that watchers have seen if the worker ignores a stop.
func (r *remoteLease) outwait() {
	select {
	case <-r.watch.Over():
	case <-r.pool.Running.Done():
	case <-time.After(machine.StopGrace - time.Second):
		if step, text := r.watch.StreamedReply(); text != "" {
			cut := event.Reply{Text: text, Cut: event.CutByStop}
			_, _ = do(context.Background(), r.Lease, machine.Reply{Fence: r.fence, Step: step, Reply: cut}) // the worker may have been first
		}
	}
}

func (r *remoteLease) needsRenewal() bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return time.Since(r.renewed) >= r.pool.slack() && !r.watch.IsOver()
}

func (r *remoteLease) renew(ctx context.Context) error {
	if !r.needsRenewal() {
		return nil
	}
	now := time.Now()
	if err := r.pool.renew(ctx, r.fence.Lease); err != nil {
		return err
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.renewed = now
	return nil
}

// keepAlive renews the lease while a request waits, for at most a minute, and
// once more when done is called.
func (r *remoteLease) keepAlive(ctx context.Context) (done func()) {
	every := r.pool.Scheduler.Lease / 3
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	stopped := make(chan struct{})
	// Most requests are over before the first renewal, and so start no goroutine.
	first := time.AfterFunc(every, func() {
		defer close(stopped)
		for ticks := time.Tick(every); waiting.Err() == nil; {
			_ = r.renew(waiting) // the worker's next request meets any error itself
			select {
			case <-ticks:
			case <-waiting.Done():
			}
		}
	})
	return func() {
		if cancel(); !first.Stop() {
			<-stopped
		}
		_ = r.renew(ctx) // not for a worker that has gone: its ctx has ended
	}
}

// A signal stays until it is acted on, so a worker that does not say which it has
// seen would ask in a tight loop but for this pause.
const signalAgainAfter = 250 * time.Millisecond

func callsForAction(s event.Signal) bool {
	return s.Signal != nil || s.Cancel != nil || s.Outcome != "" || s.Parked
}

func (r *remoteLease) awaitSignal(ctx context.Context, after int64, wait time.Duration) (event.Signal, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	signal, err := do(waiting, r.Lease, machine.GetSignal{Fence: r.fence, After: after, Wait: true})
	if err != nil && waiting.Err() != nil {
		signal, err = do(ctx, r.Lease, machine.GetSignal{Fence: r.fence})
	}
	if callsForAction(signal) {
		r.lastSignal.Store(signal.Seq)
	}
	return signal, err
}

func (r *remoteLease) crossAlone(ctx context.Context) (machine.Boundary, error) {
	select {
	case r.crossing <- struct{}{}:
		defer func() { <-r.crossing }()
		return r.turn.Cross(ctx)
	case <-ctx.Done():
		return machine.Boundary{}, ctx.Err()
	}
}

// leave ends a request. After the last one, the node forgets the lease when that would run out.
func (r *remoteLease) leave() {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.requests--
	if r.requests > 0 {
		return
	}
	if r.expiry != nil {
		r.expiry.Stop()
	}
	stay := time.Until(r.renewed.Add(r.pool.Scheduler.Lease + 2*r.pool.slack()))
	if r.watch.IsOver() {
		stay = 0
	}
	r.expiry = time.AfterFunc(stay, r.expire)
}

func (r *remoteLease) expire() {
	r.pool.mu.Lock()
	gone := r.requests == 0 && r.pool.remotes[r.Lease] == r
	if gone {
		delete(r.pool.remotes, r.Lease)
	}
	r.pool.mu.Unlock()
	if !gone {
		return
	}
	if !r.watch.IsOver() {
		r.pool.Scheduler.PollNow() // unless another node has renewed the lease, it has run out
	}
	r.watch.Close()
}
