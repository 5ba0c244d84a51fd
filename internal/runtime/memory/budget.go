// Package memory makes work wait for room before it takes a lot of memory.
//
// A [Budget] divides a number of bytes among tenants, and an [Account] is what one request
// or one turn holds of it. No account waits while it holds anything, and bodies, replies
// and turns each have their own budget. So no two of them can wait for each other.
package memory

import (
	"container/list"
	"context"
	"sync"
)

// Budget is a number of bytes that tenants share. It is safe for concurrent use.
//
// A tenant may always ask for one claim. It gets further ones up to half of what the other
// tenants leave, so whatever it does, there is room for the next tenant. The tenant "" is
// work that belongs to nobody, and may use the whole.
type Budget struct {
	size int64

	mu      sync.Mutex
	used    int64
	tenants map[string]*share
	// queued has the shares with a waiter, in the order in which they got one.
	queued  list.List
	waiting int
	refused int64
}

// share is one tenant's part of a budget. It exists while the tenant holds or waits.
type share struct {
	tenant  string
	held    int64
	waiters list.List
	// place is the share's element of Budget.queued, or nil.
	place *list.Element
	// overtaken counts the bytes that went to others while this tenant waited with nothing.
	overtaken int64
}

type waiter struct {
	bytes   int64
	granted chan struct{}
}

// Use is the state of a budget at one moment.
type Use struct {
	Size, Used int64
	Waiting    int
	Refused    int64
}

// NewBudget makes a budget of size bytes.
func NewBudget(size int64) *Budget { return &Budget{size: size, tenants: map[string]*share{}} }

// Use returns the budget's present state.
func (b *Budget) Use() Use {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Use{Size: b.size, Used: b.used, Waiting: b.waiting, Refused: b.refused}
}

// take waits until the tenant holds so many more bytes. If ctx has ended, it still takes
// what it need not wait for.
func (b *Budget) take(ctx context.Context, tenant string, bytes int64) (taken bool) {
	w := &waiter{bytes: bytes, granted: make(chan struct{})}
	b.mu.Lock()
	s := b.shareOf(tenant)
	place := s.waiters.PushBack(w)
	b.waiting++
	b.changed(s)
	b.mu.Unlock()

	select {
	case <-w.granted:
		return true
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-w.granted:
		return true
	default:
	}
	s.waiters.Remove(place)
	b.waiting--
	b.changed(s)
	return false
}

// add changes what a tenant holds, without waiting.
func (b *Budget) add(tenant string, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.shareOf(tenant)
	s.held, b.used = s.held+bytes, b.used+bytes
	b.changed(s)
}

func (b *Budget) countRefusal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refused++
}

func (b *Budget) shareOf(tenant string) *share {
	if b.tenants[tenant] == nil {
		b.tenants[tenant] = &share{tenant: tenant}
	}
	return b.tenants[tenant]
}

// changed follows a change to a share, and lets in every waiter that now has room.
func (b *Budget) changed(s *share) {
	b.file(s)
	for s := b.next(); s != nil; s = b.next() {
		w, _ := s.waiters.Remove(s.waiters.Front()).(*waiter)
		s.held, s.overtaken, b.used = s.held+w.bytes, 0, b.used+w.bytes
		b.waiting--
		close(w.granted)
		b.file(s)
		for place := b.queued.Front(); place != nil; place = place.Next() {
			if other, _ := place.Value.(*share); other.held == 0 {
				other.overtaken += w.bytes
			}
		}
	}
}

// file keeps a share in the queue while it has a waiter, and in the map while it is in use.
func (b *Budget) file(s *share) {
	switch waits := s.waiters.Len() > 0; {
	case waits && s.place == nil:
		s.place = b.queued.PushBack(s)
	case !waits && s.place != nil:
		b.queued.Remove(s.place)
		s.place, s.overtaken = nil, 0
	}
	if s.place == nil && s.held == 0 {
		delete(b.tenants, s.tenant)
	}
}

// next returns the tenant that holds least among those whose first waiter has room, or nil.
func (b *Budget) next() (best *share) {
	for place := b.queued.Front(); place != nil; place = place.Next() {
		s, _ := place.Value.(*share)
		fits := b.hasRoom(s)
		// Small claims may pass a large one, but not for ever.
		if s.overtaken > b.size {
			if fits {
				return s
			}
			return nil
		}
		if fits && (best == nil || s.held < best.held) {
			best = s
		}
	}
	return best
}

func (b *Budget) hasRoom(s *share) bool {
	w, _ := s.waiters.Front().Value.(*waiter)
	others := b.used - s.held
	if s.held == 0 || s.tenant == "" {
		return w.bytes <= b.size-b.used
	}
	return s.held+w.bytes <= (b.size-others)/2
}
