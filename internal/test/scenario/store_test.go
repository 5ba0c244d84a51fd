package scenario

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

var errDisk = errors.New("the disk is full")

// A fault stands between the runtime and a commit, which apply carries out.
type fault func(txs [][]store.Write, apply func() error) error

func failing([][]store.Write, func() error) error { return errDisk }

// tappedStore counts what passes to a real store, and can disturb its commits.
type tappedStore struct {
	store.Store
	fault               atomic.Pointer[fault]
	commits, eventsRead atomic.Int64
	noSnapshots, down   atomic.Bool
}

func (s *tappedStore) disturb(f fault) { s.fault.Store(&f) }

// goDown fails the reads of heads too, as a database that is gone does.
func (s *tappedStore) goDown() {
	s.disturb(failing)
	s.down.Store(true)
}

func (s *tappedStore) heal() {
	s.down.Store(false)
	s.fault.Store(nil)
}

func (s *tappedStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if s.down.Load() {
		return nil, errDisk
	}
	return s.Store.Heads(ctx, q)
}

func (s *tappedStore) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	apply := func() error {
		s.commits.Add(1)
		refused, err = s.Store.Commit(ctx, txs)
		return err
	}
	if f := s.fault.Load(); f != nil {
		err = (*f)(txs, apply)
	} else {
		err = apply()
	}
	return refused, err
}

func (s *tappedStore) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	events, err := s.Store.Read(ctx, log, after, limit, maxBytes)
	s.eventsRead.Add(int64(len(events)))
	return events, err
}

func (s *tappedStore) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	if key == machine.SnapshotKey && s.noSnapshots.Load() {
		return nil, nil
	}
	return s.Store.Get(ctx, log, key)
}

// withTimers gives a wrapper of s the timers of the store beneath, if that has any.
func (s *tappedStore) withTimers(wrapper store.Store) store.Store {
	timers, kept := s.Store.(store.Timers)
	if !kept {
		return wrapper
	}
	return struct {
		store.Store
		store.Timers
	}{wrapper, timers}
}

// borrowedStore lets a second runtime use a store that the first will close.
type borrowedStore struct{ store.Store }

func (borrowedStore) Close() error { return nil }

func carries(txs [][]store.Write, eventType string) bool {
	for _, tx := range txs {
		for _, w := range tx {
			for _, data := range w.Events {
				if bytes.Contains(data, []byte(`"type":"`+eventType+`"`)) {
					return true
				}
			}
		}
	}
	return false
}
