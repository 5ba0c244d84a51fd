package host

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gofrs/flock"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

// replicaLock keeps a folder to one server where no SQLite file does. It stays until
// a server uses that file again, to say that the file is out of date.
const replicaLock = "replica.lock"

// replicaStore holds the data folder for as long as it is open.
type replicaStore struct {
	*postgres.Store
	folder *flock.Flock
}

func (s replicaStore) Close() error { return errors.Join(s.Store.Close(), s.folder.Unlock()) }

// openDatabase opens the PostgreSQL database that opts names, or else the data
// folder's SQLite file.
func openDatabase(ctx context.Context, opts Options) (store.Store, error) {
	if opts.DB == "" {
		return openStore(ctx, opts.Folder, sqlite.Open)
	}
	db, err := postgres.Open(ctx, opts.DB)
	if err != nil {
		return nil, fmt.Errorf("--db: %w", err)
	}
	lock, locked := flock.New(opts.Folder.file(replicaLock)), false
	if err = os.MkdirAll(string(opts.Folder), 0o700); err == nil {
		locked, err = lock.TryLock()
	}
	switch {
	case err != nil:
		err = fmt.Errorf("cannot use the data folder; choose another --data: %w", err)
	case !locked:
		err = fmt.Errorf("%w %s; stop it, or give this one another --data", errOwned, opts.Folder)
	default:
		return replicaStore{db, lock}, nil
	}
	return nil, errors.Join(err, db.Close())
}
