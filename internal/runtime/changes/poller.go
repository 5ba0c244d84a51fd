package changes

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/store"
)

const (
	// pollEvery bounds the delay of a change whose note the bus has lost.
	pollEvery = time.Second
	// pollGap is the least time between two polls, so that a busy node reads many commits'
	// changes at once.
	pollGap = 20 * time.Millisecond
	// maxRecent bounds the changes that are kept in memory, each of at most [store.MaxChange] bytes.
	maxRecent = 4096
)

// errBehind tells a reader that what follows its cursor has left memory.
var errBehind = errors.New("the reader is behind the poller")

// atOnce is a channel that needs no waiting for.
var atOnce = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// A poller keeps the end of the store's list in memory.
type poller struct {
	// readers is guarded by the hub's lock.
	readers int
	stop    context.CancelFunc

	mu sync.Mutex
	// recent has every change whose place is above from and at most end, and so has one
	// for each such place. An entry is never overwritten, so readers use it without the lock.
	recent    []entry
	from, end int64
	// err is the failure that ended the poller.
	err   error
	grown feed.Broadcast
}

// join returns the running poller, or else starts one at end.
func (h *Hub) join(end int64) (*poller, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open.Err() != nil {
		return nil, engine.ErrClosed
	}
	if h.poller == nil {
		ctx, stop := context.WithCancel(h.open)
		p := &poller{from: end, end: end, stop: stop}
		h.poller = p
		h.pollers.Go(func() {
			err := h.poll(ctx, p, end)
			h.retire(p)
			p.fail(err)
		})
	}
	h.poller.readers++
	return h.poller, nil
}

func (h *Hub) leave(p *poller) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.readers--; p.readers > 0 {
		return
	}
	p.stop()
	if h.poller == p {
		h.poller = nil
	}
}

// retire has later readers start a poller of their own.
func (h *Hub) retire(p *poller) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.poller == p {
		h.poller = nil
	}
}

// poll adds to p what follows a place, until ctx ends or the store fails.
func (h *Hub) poll(ctx context.Context, p *poller, at int64) error {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		page, next, err := h.read(ctx, at, "", store.MaxChangePage)
		if err != nil {
			return err
		}
		if next != at {
			at = next
			p.add(page, next)
		}
		if len(page) == store.MaxChangePage {
			continue
		}
		select {
		case <-time.After(pollGap):
		case <-ctx.Done():
		}
		select {
		case <-h.pollNow:
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *poller) add(page []entry, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent, p.end = append(p.recent, page...), end
	if extra := len(p.recent) - maxRecent; extra > 0 {
		p.from, p.recent = p.recent[extra-1].place, p.recent[extra:]
	}
	p.grown.Wake()
}

func (p *poller) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
	p.grown.Wake()
}

// after returns the changes that follow a place, the place after those, and a channel that
// is closed once there may be more. The place may be ahead of the poller.
func (p *poller) after(at int64) (page []entry, next int64, grown <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case at < p.from:
		return nil, at, atOnce, errBehind
	case at < p.end:
		return p.recent[at-p.from:], p.end, atOnce, nil
	}
	return nil, at, p.grown.Wait(), p.err
}
