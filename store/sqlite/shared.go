package sqlite

import (
	"context"
	"errors"

	"github.com/gofrs/flock"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite/internal/peers"
)

// Shared is a [Store] whose file other processes may have open too.
type Shared struct{ *Store }

var _ store.Bus = (*Shared)(nil)

// OpenShared is like [Open], but any number of processes of one user on one
// machine may have the database open this way at once. Their commits wait for
// each other, and the owners that a process has renewed end the moment it does,
// even if it is killed. They find each other in a folder beside the file, whose
// name is the file's and "-shared". It holds no data.
//
// While [Open] has the database, the error is [ErrLocked], and the other way round.
func OpenShared(ctx context.Context, path string) (*Shared, error) {
	s, err := newStore(ctx, path, (*Store).openShared)
	if err != nil {
		return nil, err
	}
	return &Shared{s}, nil
}

// Publish implements [store.Bus]. It drops a message that is larger than
// [store.MaxBusMessage], and skips a receiver for which 1,024 others are waiting.
func (s *Shared) Publish(message []byte) { s.peer.Publish(message) }

// Listen implements [store.Bus]. It also returns when the store is closed.
func (s *Shared) Listen(ctx context.Context, receive func(message []byte)) {
	s.peer.Listen(ctx, receive)
}

func (s *Store) openShared(ctx context.Context, file string) (err error) {
	if s.lock, err = lock(file, (*flock.Flock).TryRLock); err != nil {
		return err
	}
	if s.peer, err = peers.New(file + "-shared"); err != nil {
		return errors.Join(err, s.lock.Unlock())
	}
	s.writer.shared = true
	err = s.peer.Exclusively(ctx, func() error {
		alone, err := s.peer.Join()
		if err == nil {
			err = s.connect(ctx, file, alone)
		}
		if err != nil {
			// Before the next peer joins, which would take the file for identified.
			return errors.Join(err, s.peer.Leave())
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, s.lock.Unlock())
	}
	return nil
}
