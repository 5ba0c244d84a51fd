package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
)

const (
	// replicaLock is an empty file. It stays until a server uses the folder's SQLite file
	// again, to say that the file is out of date.
	replicaLock = "replica.lock"
	// succeedEvery is how often a replica looks whether the folder's record has become free.
	succeedEvery = 500 * time.Millisecond
)

// openDatabase opens the PostgreSQL database that opts names, or else the data
// folder's SQLite file.
func openDatabase(ctx context.Context, opts Options) (store.Store, error) {
	if opts.DB == "" {
		return openAlone(ctx, opts.Folder)
	}
	db, err := postgres.Open(ctx, opts.DB)
	if err != nil {
		return nil, fmt.Errorf("--db: %w", err)
	}
	if err = os.MkdirAll(string(opts.Folder), 0o700); err == nil {
		err = os.WriteFile(opts.Folder.file(replicaLock), nil, 0o600)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use the data folder; choose another --data: %w", err), db.Close())
	}
	return db, nil
}

// usesPostgres reports whether the folder's SQLite file, if any, is left from before a move to PostgreSQL.
func (f Folder) usesPostgres() bool { return f.has(replicaLock) || os.Getenv("STEERWAY_DB") != "" }

// announceServe records a `steerway serve` as the folder's owner until withdraw is called.
// Replicas of one database may share a folder. Its record then names one of them, and
// passes to another when that one ends.
func (f Folder) announceServe(owner Owner) (withdraw func(), err error) {
	if withdraw, err = f.announceIfFree(owner); withdraw != nil || err != nil {
		return withdraw, err
	}
	stop := make(chan struct{})
	var waiting sync.WaitGroup
	waiting.Go(func() {
		for ticks := time.Tick(succeedEvery); ; {
			select {
			case <-stop:
				return
			case <-ticks:
			}
			// After an error the replica still serves whoever has its address, and tries again.
			if release, _ := f.announceIfFree(owner); release != nil {
				<-stop
				release()
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stop)
		waiting.Wait()
	}), nil
}

// announceIfFree returns neither a function nor an error if another replica of the owner's
// database has the record.
func (f Folder) announceIfFree(owner Owner) (withdraw func(), _ error) {
	err := f.exclusively(func() error {
		other, err := f.Owner()
		switch {
		case errors.Is(err, ErrNoServer):
			withdraw, err = f.announce(owner)
		case err == nil && (owner.Database == "" || owner.Database != other.Database):
			err = f.ownedBy(other)
		}
		return err
	})
	return withdraw, err
}

func (f Folder) ownedBy(other Owner) error {
	return fmt.Errorf("%w %s: %v; stop it, or give this one another --data", errOwned, f, other)
}
