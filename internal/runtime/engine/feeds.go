package engine

import (
	"context"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// A countedFeed is a feed with the number of those who have it open. The tree's lock guards users.
type countedFeed struct {
	*feed.Feed
	users int
}

// Open returns a session's feed, brought up to date. The session stays in memory until
// release is called.
func (e *Engine) Open(ctx context.Context, session string) (_ *feed.Feed, release func(), _ error) {
	t, err := e.acquire(session)
	if err != nil {
		return nil, nil, err
	}
	for {
		at, err := Do(ctx, e, session, machine.GetPosition{}, Stored)
		if err != nil {
			e.release(t)
			return nil, nil, err
		}
		if f, release := t.openFeed(session, at.Log); f != nil {
			return f, release, nil
		}
	}
}

// Preload has a session read into memory, where it stays until release is called. It returns about
// how many bytes that takes. If the read fails, the session's next command meets the error.
func (e *Engine) Preload(ctx context.Context, session string) (bytes int, release func()) {
	t, err := e.acquire(session)
	if err != nil {
		return 0, func() {}
	}
	_ = t.await(ctx, &op{session: session, done: make(chan struct{})}, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.feeds[session]; f != nil {
		bytes = f.Bytes()
	}
	return bytes, func() { e.release(t) }
}

// Follow yields a session's events after seq, then further events and deltas as they
// come. It returns nil only if yield returns false.
func (e *Engine) Follow(ctx context.Context, session string, seq int64, yield func(event.Event) bool) error {
	f, release, err := e.Open(ctx, session)
	if err != nil {
		return err
	}
	defer release()
	wantsMore := true
	err = f.Follow(ctx, e.closing, seq, func(next event.Event) bool {
		wantsMore = yield(next)
		return wantsMore
	})
	if err == nil && wantsMore {
		return ErrClosed
	}
	return err
}

// WatchLease follows a lease that is known to have been on disk. Close the watch after
// use. It fails only if ctx ends.
func (e *Engine) WatchLease(ctx context.Context, session string, taken machine.Take) (*feed.LeaseWatch, error) {
	tick := func() {
		// It can fail only by closing, after which the lease expires instead.
		_, _ = DoInline(context.Background(), e, session, machine.Tick{}, LoopStored)
	}
	t, _ := e.acquire(session) // a session that was leased has a valid id
	t.endPacing()
	for {
		if f, release := t.openFeed(session, taken.Log); f != nil {
			return f.WatchLease(taken.Lease, tick, release), nil
		}
		// Either the session was deleted, or it has only left memory since the lease was seen.
		at, err := Do(ctx, e, session, machine.GetPosition{}, LoopStored)
		if err == nil && at.Log == taken.Log {
			continue
		}
		e.release(t)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		deleted := feed.New(source{e}, e.node, session, taken.Log)
		deleted.End()
		return deleted.WatchLease(taken.Lease, tick, func() {}), nil
	}
}

// LastStop returns a session's latest stop and its open turn, as far as they are known without the store.
func (e *Engine) LastStop(session string) (_ *event.StopRequested, openTurn int) {
	t := e.treeOf(session)
	if t == nil {
		return nil, 0
	}
	t.mu.Lock()
	f := t.feeds[session]
	t.mu.Unlock()
	if f == nil {
		return nil, 0
	}
	return f.LastStop()
}

// openFeed returns the feed of a session's log, or nil if that is not in memory. The
// caller has acquired the tree, and release releases that too.
func (t *tree) openFeed(session string, log int64) (_ *feed.Feed, release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.feeds[session]
	if f == nil || f.Log() != log {
		return nil, nil
	}
	f.users++
	return f.Feed, func() {
		t.mu.Lock()
		f.users--
		t.mu.Unlock()
		t.engine.release(t)
	}
}

func (t *tree) addFeed(session string, log int64) *feed.Feed {
	f := feed.New(source{t.engine}, t.engine.node, session, log)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.feeds[session] = &countedFeed{Feed: f}
	return f
}

func (t *tree) removeFeed(session string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.feeds, session)
}

// prune drops the sessions that nothing refers to, so that a long-lived tree does not
// keep every subagent it ever had. It passes over a tree that is at work.
func (t *tree) prune() {
	if !t.claim(nil) {
		return
	}
	defer t.handOver()
	if t.open != nil || t.flight != nil || t.halted {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.sessions {
		if f := t.feeds[id]; time.Since(c.used) > linger && (f == nil || f.users == 0) {
			delete(t.sessions, id)
			delete(t.feeds, id)
			t.wakeAll() // a waiter looks again, and so keeps its session watched
		}
	}
}

// source is the engine as a [feed.Source].
type source struct{ engine *Engine }

func (s source) ReadEvents(ctx context.Context, log, after int64, limit, maxBytes int) ([]event.Event, error) {
	events, _, err := s.engine.read(ctx, log, after, limit, maxBytes)
	return events, err
}

func (s source) ImageSize(ctx context.Context, session, digest string) (int, error) {
	return Do(ctx, s.engine, session, machine.GetBlobSize{Digest: digest}, Stored)
}

func (s source) ReadImage(ctx context.Context, session, digest string) ([]byte, error) {
	image, err := Do(ctx, s.engine, session, machine.GetImage{Digest: digest}, Stored)
	return image.Data, err
}
