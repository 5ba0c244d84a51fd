package scenario

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/store"
)

// fleetStore is a tapped store with the outbox, the catalog and the timers of the one beneath.
type fleetStore struct {
	*tappedStore
	store.Outbox
	store.Catalog
	store.Timers
	changeReads atomic.Int64
}

func withFleet(s *tappedStore) *fleetStore {
	return &fleetStore{tappedStore: s, Outbox: s.Store.(store.Outbox), Catalog: s.Store.(store.Catalog), Timers: s.Store.(store.Timers)}
}

func (s *fleetStore) Changes(ctx context.Context, after int64, prefix string, limit int) ([]store.Change, int64, error) {
	if s.changeReads.Add(1); s.down.Load() {
		return nil, after, errDisk
	}
	return s.Outbox.Changes(ctx, after, prefix, limit)
}

func (s *outsideStore) Changes(ctx context.Context, after int64, prefix string, limit int) (_ []store.Change, next int64, _ error) {
	changes, err := outside(ctx, s, func(ctx context.Context) (changes []store.Change, err error) {
		changes, next, err = s.real.Changes(ctx, after, prefix, limit)
		return changes, err
	})
	return changes, next, err
}

func (s *outsideStore) ChangeRange(ctx context.Context) (start, end int64, err error) {
	start, err = outside(ctx, s, func(ctx context.Context) (start int64, err error) {
		start, end, err = s.real.ChangeRange(ctx)
		return start, err
	})
	return start, end, err
}

func (s *outsideStore) ExpireChanges(ctx context.Context, age time.Duration) error {
	_, err := outside(ctx, s, func(ctx context.Context) (any, error) { return nil, s.real.ExpireChanges(ctx, age) })
	return err
}

func (s *outsideStore) SaveCursor(ctx context.Context, reader string, cursor int64) error {
	_, err := outside(ctx, s, func(ctx context.Context) (any, error) { return nil, s.real.SaveCursor(ctx, reader, cursor) })
	return err
}

func (s *outsideStore) SavedCursor(ctx context.Context, reader string) (cursor int64, found bool, err error) {
	found, err = outside(ctx, s, func(ctx context.Context) (found bool, err error) {
		cursor, found, err = s.real.SavedCursor(ctx, reader)
		return found, err
	})
	return cursor, found, err
}

func (s *outsideStore) ClaimReader(ctx context.Context, reader, owner string) (bool, error) {
	return outside(ctx, s, func(ctx context.Context) (bool, error) { return s.real.ClaimReader(ctx, reader, owner) })
}

func (s *outsideStore) Find(ctx context.Context, q store.Search) ([]store.Head, error) {
	return outside(ctx, s, func(ctx context.Context) ([]store.Head, error) { return s.real.Find(ctx, q) })
}
