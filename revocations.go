package steerway

import (
	"context"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// AddRevocation adds r to the store's list of revoked tokens, and returns once it is on disk.
// The runtime only keeps the list: package server writes it and enforces it. A store that is
// not a [store.Revocations] refuses with event.ErrInvalid.
func (rt *Runtime) AddRevocation(ctx context.Context, r store.Revocation) error {
	list, able := rt.engine.Store.(store.Revocations)
	if !able {
		return event.ErrInvalid.Errorf("this store cannot revoke tokens, as it does not implement store.Revocations; use one that does, or change the server's token")
	}
	if err := list.Revoke(ctx, r); err != nil {
		return engine.StoreError(ctx, err)
	}
	return nil
}

// Revocations returns the store's list of revoked tokens in order, without its first skip
// entries. It is empty for a store that is not a [store.Revocations].
func (rt *Runtime) Revocations(ctx context.Context, skip int) ([]store.Revocation, error) {
	list, able := rt.engine.Store.(store.Revocations)
	if !able {
		return nil, nil
	}
	found, err := list.Revoked(ctx, skip)
	if err != nil {
		return nil, engine.StoreError(ctx, err)
	}
	return found, nil
}
