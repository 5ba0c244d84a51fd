package steerway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// guests are the leases whose workers have lately used this node. Nothing is lost
// with one but the text that was being streamed.
type guests struct {
	mu      sync.Mutex
	byLease map[Lease]*guest
}

// A guest keeps a leased session in memory between its worker's requests.
type guest struct {
	*Turn
	key      Lease
	settings event.Settings
	// crossing keeps a repeated Next from running hooks or a compaction twice.
	crossing chan struct{}
	// told is the Seq of the last signal that this node gave.
	told atomic.Int64

	// Guarded by the lock of guests.
	visits  int
	renewed time.Time
	expiry  *time.Timer
}

// slack is how long a renewal stands for those that follow it.
func (rt *Runtime) slack() time.Duration { return min(rt.scheduler.Lease/20, 500*time.Millisecond) }

func (rt *Runtime) renew(ctx context.Context, owner string) error {
	if err := rt.engine.Store.Renew(ctx, owner, rt.scheduler.Lease+rt.slack()); err != nil {
		return engine.Unavailable(err)
	}
	return nil
}

// visit serves one request of a worker.
func visit[R any](ctx context.Context, l *Lease, serve func(*guest) (R, error)) (result R, err error) {
	g, err := l.enter(ctx)
	if err == nil {
		defer g.leave()
		result, err = serve(g)
	}
	if err != nil {
		return *new(R), l.lostIfDeleted(ctx, err)
	}
	return result, nil
}

// lostIfDeleted gives a worker one error for a turn that is no longer its own.
func (l *Lease) lostIfDeleted(ctx context.Context, err error) error {
	if !errors.Is(err, event.ErrNotFound) {
		return err
	}
	// Another session may have its id by now.
	switch _, gone := do(ctx, &l.session, machine.GetLease{Fence: l.fence}); {
	case errors.Is(gone, event.ErrNotFound) || errors.Is(gone, event.ErrLeaseLost):
		return event.ErrLeaseLost.Errorf("session %q was deleted, and its lease with it", l.session.id)
	case gone != nil:
		return gone
	}
	return err
}

func (l *Lease) enter(ctx context.Context) (*guest, error) {
	g := l.guest(nil)
	if g == nil {
		made, err := l.newGuest(ctx)
		if err != nil {
			return nil, err
		}
		if g = l.guest(made); g != made {
			made.hold.Close()
		}
	}
	// Also for a request that a shutdown is about to turn away.
	if err := g.renew(context.WithoutCancel(ctx)); err != nil {
		g.leave()
		return nil, err
	}
	return g, nil
}

// guest counts a visit to the lease's guest, which is made if there is none.
func (l *Lease) guest(made *guest) *guest {
	all := &l.session.rt.guests
	all.mu.Lock()
	defer all.mu.Unlock()
	g := all.byLease[*l]
	if g == nil {
		if g = made; g == nil {
			return nil
		}
		all.byLease[*l] = g
	}
	g.visits++
	return g
}

func (l *Lease) newGuest(ctx context.Context) (*guest, error) {
	rt := l.session.rt
	// The session stays in memory from the look at its lease to the hold on it.
	feed, err := rt.engine.Open(ctx, l.session.id)
	if err != nil {
		return nil, err
	}
	defer feed.Close()
	leased, err := do(ctx, &l.session, machine.GetLease{Fence: l.fence})
	if err != nil {
		return nil, err
	}
	agent := rt.agents[leased.Settings.Agent]
	if agent == nil {
		return nil, event.ErrUnavailable.Errorf("this node has no agent %q; give every node the same agents", leased.Settings.Agent)
	}
	g := &guest{
		Turn: &Turn{session: &l.session, agent: agent, taken: machine.Take{Fence: l.fence, Log: leased.Log}},
		key:  *l, settings: leased.Settings, crossing: make(chan struct{}, 1),
	}
	g.startHolding()
	stopped, _ := g.hold.RequestContext(rt.running, 0) // it ends with the hold
	context.AfterFunc(stopped, func() {
		if errors.Is(context.Cause(stopped), engine.ErrStopped) {
			g.outwait()
		}
	})
	return g, nil
}

// outwait keeps the text that watchers have seen if the worker ignores a stop.
func (g *guest) outwait() {
	select {
	case <-g.hold.Over():
	case <-g.session.rt.running.Done():
	case <-time.After(machine.StopGrace - time.Second):
		if step, text := g.hold.Shown(); text != "" {
			cut := event.Reply{Text: text, Cut: event.CutByStop}
			_, _ = do(context.Background(), g.session, machine.Reply{Fence: g.taken.Fence, Step: step, Reply: cut}) // the worker may have been first
		}
	}
}

func (g *guest) renew(ctx context.Context) error {
	rt, now := g.session.rt, time.Now()
	rt.guests.mu.Lock()
	fresh := now.Sub(g.renewed) < rt.slack()
	rt.guests.mu.Unlock()
	if fresh || g.hold.IsOver() {
		return nil
	}
	if err := rt.renew(ctx, g.taken.Lease); err != nil {
		return err
	}
	rt.guests.mu.Lock()
	defer rt.guests.mu.Unlock()
	g.renewed = now
	return nil
}

// keepAlive renews the lease while a request waits, for at most a minute, and
// once more when done is called.
func (g *guest) keepAlive(ctx context.Context) (done func()) {
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ticks := time.Tick(g.session.rt.scheduler.Lease / 3); waiting.Err() == nil; {
			select {
			case <-ticks:
				_ = g.renew(waiting) // the worker's next request meets any error itself
			case <-waiting.Done():
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
		_ = g.renew(ctx) // not for a worker that has gone: its ctx has ended
	}
}

// A signal stays until it is acted on, so a worker that does not say which it has
// seen would ask in a tight loop but for this pause.
const signalAgainAfter = 250 * time.Millisecond

func callsForAction(s event.Signal) bool {
	return s.Signal != nil || s.Cancel != nil || s.Outcome != "" || s.Parked
}

func (g *guest) awaitSignal(ctx context.Context, after int64, wait time.Duration) (event.Signal, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	signal, err := do(waiting, g.session, machine.GetSignal{Fence: g.taken.Fence, After: after, Wait: true})
	if err != nil && waiting.Err() != nil {
		signal, err = do(ctx, g.session, machine.GetSignal{Fence: g.taken.Fence})
	}
	if callsForAction(signal) {
		g.told.Store(signal.Seq)
	}
	return signal, err
}

func (g *guest) crossAlone(ctx context.Context) (machine.Boundary, error) {
	select {
	case g.crossing <- struct{}{}:
		defer func() { <-g.crossing }()
		return g.cross(ctx)
	case <-ctx.Done():
		return machine.Boundary{}, ctx.Err()
	}
}

func (g *guest) leave() {
	rt := g.session.rt
	rt.guests.mu.Lock()
	defer rt.guests.mu.Unlock()
	if g.visits--; g.visits > 0 {
		return
	}
	if g.expiry != nil {
		g.expiry.Stop()
	}
	stay := time.Until(g.renewed.Add(rt.scheduler.Lease + 2*rt.slack()))
	if g.hold.IsOver() {
		stay = 0
	}
	g.expiry = time.AfterFunc(stay, g.expire)
}

func (g *guest) expire() {
	rt := g.session.rt
	rt.guests.mu.Lock()
	gone := g.visits == 0 && rt.guests.byLease[g.key] == g
	if gone {
		delete(rt.guests.byLease, g.key)
	}
	rt.guests.mu.Unlock()
	if !gone {
		return
	}
	if !g.hold.IsOver() {
		rt.scheduler.PollNow() // unless another node has renewed the lease, it has run out
	}
	g.hold.Close()
}
