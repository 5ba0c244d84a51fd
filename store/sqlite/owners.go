package sqlite

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Renew implements [store.Store]. Owners end with the process that renewed
// them, and renewing one never waits for the disk or for a commit.
func (s *Store) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	err := ctx.Err()
	if err == nil && s.peer != nil {
		err = s.peer.Renew(owner, ttl)
	} else if err == nil {
		err = s.owners.renew(owner, ttl)
	}
	return s.failed("renew a lease in", err)
}

// liveOwners returns a test of whether an owner is alive.
func (s *Store) liveOwners() (func(owner string) bool, error) {
	if s.peer == nil {
		return s.owners.isAlive, nil
	}
	owners, err := s.peer.Owners()
	return owners.Has, err
}

// owners holds the owners of a store that is not shared.
type owners struct {
	mu     sync.Mutex
	expiry map[string]time.Time
	// agents has what each owner has announced.
	agents map[string][]string
	closed bool
}

func (o *owners) renew(owner string, ttl time.Duration) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed:
		return errClosed
	case ttl <= 0:
		delete(o.expiry, owner)
	case o.expiry == nil:
		o.expiry = map[string]time.Time{owner: time.Now().Add(ttl)}
	default:
		o.expiry[owner] = time.Now().Add(ttl)
	}
	return nil
}

func (o *owners) isAlive(owner string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.expiry[owner].After(time.Now())
}

// alive forgets the owners that have expired and returns the rest.
func (o *owners) alive() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(o.expiry, func(_ string, expiry time.Time) bool { return !expiry.After(now) })
	return slices.Collect(maps.Keys(o.expiry))
}

func (o *owners) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}
