package store

import (
	"context"
	"errors"
	"time"
)

// ErrFull is wrapped by the error of a [Prober] whose disk is full. A transaction that only
// deletes may still succeed, if it is the only one of its Commit.
var ErrFull = errors.New("the store is full")

// Confirmer is a [Store] whose reads can show a commit that a failover would still lose.
type Confirmer interface {
	// Confirm returns nil once everything that the store has read since the given time is
	// as durable as a commit that has succeeded. After an error, read it again.
	Confirm(ctx context.Context, since time.Time) error
}

// Prober is a [Store] that can tell whether it takes writes.
type Prober interface {
	// Probe returns nil if a write works. It may judge by the writes of the last few
	// seconds, so that it is cheap to call often.
	Probe(ctx context.Context) error
}
