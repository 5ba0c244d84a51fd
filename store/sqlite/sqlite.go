// Package sqlite keeps sessions in one SQLite file. [Open] takes the file for
// one process, and [OpenShared] shares it among several. It needs no cgo.
//
// The file must be on a local disk. While it is open, or after a crash, the
// "-wal" file beside it holds committed data: back up with [Backup], not by
// copying.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite/internal/peers"
)

// maxReaders bounds the reads that run at once; further ones wait their turn.
const maxReaders = 4

// Store is a [store.Store] in a SQLite file, with every optional ability but the bus.
// One event or value may have up to a billion bytes, less a few for its key.
type Store struct {
	path   string
	lock   *flock.Flock
	owners owners
	// peer is nil unless the file is shared. It then keeps the owners.
	peer *peers.Peer

	// Callers wait here, where their context can end the wait, rather than in
	// database/sql: a statement that can be cancelled costs a goroutine.
	writing, reading *semaphore.Weighted
	writeDB, readDB  *sql.DB
	writer           writer
	reader           reader
	purger           *purger
	reserve          reserve
	health           health

	closing sync.Once
	closed  bool // written with all of writing and reading held
}

var (
	_ store.Store       = (*Store)(nil)
	_ store.Prober      = (*Store)(nil)
	_ store.Timers      = (*Store)(nil)
	_ store.Catalog     = (*Store)(nil)
	_ store.Outbox      = (*Store)(nil)
	_ store.Revocations = (*Store)(nil)
)

// Open opens the database at path, in a folder that must exist, creating it or
// bringing its schema up to date as needed. It makes the file readable by its
// owner only, and takes no longer for a large database than for a small one,
// except the first time after release 0.1, whose file it writes anew.
//
// If the database is open already, in this process or another, the error is
// [ErrLocked]. A file that Open refuses, because it is damaged, another
// program's or from a newer version, is left as it was.
func Open(ctx context.Context, path string) (*Store, error) {
	return newStore(ctx, path, (*Store).openAlone)
}

func newStore(ctx context.Context, path string, open func(s *Store, ctx context.Context, file string) error) (*Store, error) {
	s := &Store{
		path:    path,
		writing: semaphore.NewWeighted(1),
		reading: semaphore.NewWeighted(maxReaders),
	}
	if err := ctx.Err(); err != nil {
		return nil, s.failed("open", err)
	}
	file, err := resolve(path)
	if err == nil {
		err = open(s, ctx, file)
	}
	if err != nil {
		return nil, s.failed("open", err)
	}
	return s, nil
}

func (s *Store) openAlone(ctx context.Context, file string) (err error) {
	if s.lock, err = lock(file, (*flock.Flock).TryLock); err != nil {
		return err
	}
	if err = s.connect(ctx, file, true); err != nil {
		return errors.Join(err, unlock(s.lock))
	}
	return nil
}

// connect leaves neither a connection nor a new file behind if it fails. Unless
// this store is the first to have the file open, another has identified it.
func (s *Store) connect(ctx context.Context, file string, first bool) (err error) {
	_, err = os.Stat(file)
	isNew := errors.Is(err, fs.ErrNotExist)
	defer func() {
		if err == nil {
			return
		}
		err = errors.Join(err, s.disconnect())
		if isNew {
			err = errors.Join(err, eachFile(file, os.Remove))
		}
	}()
	var empty bool
	if first {
		if empty, err = identify(file); err != nil {
			return err
		}
	}
	if s.writeDB, err = pool(file, 1, writerPragmas); err != nil {
		return err
	}
	if err = migrate(ctx, s.writeDB, empty); err != nil {
		return err
	}
	if err = eachFile(file, func(name string) error { return os.Chmod(name, ownerOnly) }); err != nil {
		return err
	}
	if err = s.writer.prepare(ctx, s.writeDB); err != nil {
		return err
	}
	if s.readDB, err = pool(file, maxReaders, readerPragmas); err != nil {
		return err
	}
	if err = s.reader.prepare(ctx, s.readDB); err != nil {
		return err
	}
	s.reserve.database = file
	s.reserve.adjust()
	return s.startPurger(ctx, file)
}

// Close waits for the calls in progress and for the bytes of deleted sessions to be
// gone, then releases the file. Later calls fail, except Close, which does nothing.
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		purgeErr := s.purger.close()

		// Neither wait can fail, since the context never ends.
		_ = s.writing.Acquire(context.Background(), 1)
		defer s.writing.Release(1)
		_ = s.reading.Acquire(context.Background(), maxReaders)
		defer s.reading.Release(maxReaders)

		s.closed = true
		s.owners.close()
		err = s.failed("close", errors.Join(purgeErr, s.disconnect(), s.release()))
	})
	return err
}

// release gives up the locks. A shared lock's file stays, since others may hold it.
func (s *Store) release() error {
	if s.peer == nil {
		return unlock(s.lock)
	}
	return errors.Join(s.peer.Leave(), s.lock.Unlock())
}

// disconnect closes the writer last, so that it is the one to fold the
// write-ahead log into the file.
func (s *Store) disconnect() error {
	s.reserve.release()
	var errs []error
	if s.readDB != nil {
		errs = append(errs, s.readDB.Close())
	}
	errs = append(errs, s.writer.close())
	if s.writeDB != nil {
		errs = append(errs, s.writeDB.Close())
	}
	return errors.Join(errs...)
}

// use runs f once one of the connections behind turn is free. From then on the
// end of ctx no longer stops it.
func (s *Store) use(ctx context.Context, turn *semaphore.Weighted, f func(context.Context) error) error {
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	if s.closed {
		return errClosed
	}
	return f(context.WithoutCancel(ctx))
}

// write runs f once no other write is in progress, in any process. From then on
// the end of ctx no longer stops it.
func (s *Store) write(ctx context.Context, f func(context.Context) error) error {
	if s.peer == nil {
		return s.use(ctx, s.writing, f)
	}
	return s.use(ctx, s.writing, func(unending context.Context) error {
		return s.peer.Exclusively(ctx, func() error { return f(unending) })
	})
}

// failed names the database and the cause in err, unless err is nil.
func (s *Store) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	if cause := explain(err); cause != "" {
		return fmt.Errorf("%s database %s: %s (%w)", action, s.path, cause, err)
	}
	return fmt.Errorf("%s database %s: %w", action, s.path, err)
}
