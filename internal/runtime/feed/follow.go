package feed

import (
	"context"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// Follow yields the events after seq, then further events and deltas as they
// come. It returns nil if yield returns false, or once closing is closed and the reader
// has caught up. While it yields large events, it holds room for them in ctx's account.
// If ctx has a [Gatherer], text may wait for more.
func (f *Feed) Follow(ctx context.Context, closing <-chan struct{}, seq int64, yield func(event.Event) bool) error {
	r := &follower{feed: f, seq: seq, joined: f.Seq(), offsets: map[*Stream]int{}}
	if seq < 0 || seq > r.joined {
		return event.ErrInvalid.Errorf("session %q has %d events, so none can follow %d; if it was deleted and made again, start from 0", f.session, r.joined, seq)
	}
	r.gatherer, _ = ctx.Value(gathererKey{}).(*Gatherer)
	defer f.addFollower()()
	account := memory.AccountOf(ctx)
	defer account.Release()
	for {
		events, changed, err := r.next(ctx, account)
		if err != nil {
			return err
		}
		for _, e := range events {
			if !yield(e) {
				return nil
			}
		}
		account.Release()
		if r.resumeAt != nil {
			select {
			case <-changed:
			case <-r.resumeAt:
				r.hasGathered = true
			case <-ctx.Done():
				return ctx.Err()
			}
			r.resumeAt = nil
			continue
		}
		if changed == nil && ctx.Err() == nil {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-closing:
			return nil
		}
	}
}

// A follower is one reader's place in a feed.
type follower struct {
	feed *Feed
	seq  int64
	// Streams that ended before the follower joined are not replayed.
	joined  int64
	offsets map[*Stream]int

	gatherer *Gatherer
	// resumeAt is timer's channel while the follower lets text gather, and otherwise nil.
	resumeAt <-chan time.Time
	timer    *time.Timer
	// hasGathered says that the last pause ran to its end, so nothing urgent has come.
	hasGathered bool
}

// next returns what is new, and a channel to wait on unless there may be more at once.
func (r *follower) next(ctx context.Context, account *memory.Account) ([]event.Event, <-chan struct{}, error) {
	if r.hasGathered {
		return r.takeGathered()
	}
	f := r.feed
	f.mu.Lock()
	recent := f.after(r.seq)
	if r.seq < f.seq && recent == nil && !f.ended {
		limit := min(f.seq-r.seq, readEvents)
		f.mu.Unlock()
		events, err := r.readStore(ctx, account, int(limit))
		return events, nil, err
	}
	recent, bytes := firstPage(recent)
	events, changed, err := r.takeRecent(recent)
	f.mu.Unlock()
	if err == nil {
		// All readers share these events, but each makes its own copy to send.
		err = account.Reserve(ctx, bytes)
	}
	return events, changed, err
}

// takeGathered returns the text that has come during a pause.
func (r *follower) takeGathered() ([]event.Event, <-chan struct{}, error) {
	r.hasGathered = false
	r.gatherer.resuming.Lock()
	defer r.gatherer.resuming.Unlock()
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	if r.seq < r.feed.seq {
		return nil, nil, nil // the new events go first
	}
	return r.takeRecent(nil)
}

func (r *follower) readStore(ctx context.Context, account *memory.Account, limit int) ([]event.Event, error) {
	if err := account.Reserve(ctx, usualEventBytes); err != nil {
		return nil, err
	}
	events, err := r.feed.read(ctx, r.seq, limit, followBytes)
	if r.seq += int64(len(events)); account != nil {
		account.Settle(memory.SizeOf(events))
	}
	return events, err
}

// firstPage returns the events up to the one that brings their size to followBytes.
func firstPage(recent []published) (_ []published, bytes int) {
	for i, p := range recent {
		if bytes += p.size; bytes >= followBytes {
			return recent[:i+1], bytes
		}
	}
	return recent, bytes
}

// takeRecent returns those events that are next in memory, and then any new text. The caller
// holds the feed's lock.
func (r *follower) takeRecent(recent []published) ([]event.Event, <-chan struct{}, error) {
	f := r.feed
	var events []event.Event
	for _, p := range recent {
		// The rest of a stream comes before the event that ends it.
		for _, s := range p.closed {
			if p.Seq <= r.joined {
				break
			}
			if delta := r.take(s); delta != nil {
				return append(events, delta.event()), nil, nil
			}
		}
		events, r.seq = append(events, p.Event), p.Seq
	}
	if len(events) > 0 && r.seq < f.seq {
		return events, nil, nil
	}
	for s := range r.offsets {
		if s.closed {
			delete(r.offsets, s)
		}
	}
	stored, hasMoreText := len(events), false
	for _, s := range f.streams {
		if s.openAt > r.seq {
			continue // another node's, which has come ahead of its step
		}
		if delta := r.take(s); delta != nil {
			events = append(events, delta.event())
			hasMoreText = hasMoreText || s.hasNews(r.offsets[s], true)
		}
	}
	switch {
	case len(events) > stored && !hasMoreText && !f.ended && r.beginPause():
		return events, f.urgent.Wait(), nil
	case len(events) > 0:
		return events, nil, nil
	case f.ended:
		return nil, nil, f.errDeleted()
	}
	return nil, f.changed.Wait(), nil
}

// beginPause counts a write of text, and reports whether the follower must now let more gather.
func (r *follower) beginPause() bool {
	pause := r.gatherer.pause()
	if pause <= 0 {
		return false
	}
	if r.timer == nil {
		r.timer = time.NewTimer(pause)
	} else {
		r.timer.Reset(pause)
	}
	r.resumeAt = r.timer.C
	return true
}

func (r *follower) take(s *Stream) *Piece {
	offset, announced := r.offsets[s]
	delta := s.delta(offset, announced, deltaBytes)
	if delta != nil {
		r.offsets[s] = delta.Offset + len(delta.Text)
	}
	return delta
}
