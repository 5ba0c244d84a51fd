package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// silentHolderLimit is how long a node that has frozen, or is cut off, keeps the lock for migrating.
var silentHolderLimit = time.Minute

// migrate brings the schema up to date, or refuses one from a newer version.
// Nodes take turns by a lock of its own, since goose's leaves out the creation of
// its table and the check of the version.
func (s *Store) migrate(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.owners, func(lock pgx.Tx) error {
		// Another node's migration takes as long as its tables are large.
		_, err := lock.Exec(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
			SET LOCAL idle_in_transaction_session_timeout = %d`, silentHolderLimit.Milliseconds()))
		if err != nil {
			return err
		}
		// Channels and locks belong to the whole database, which other schemas may share.
		var name *string
		err = lock.QueryRow(ctx, `SELECT name, pg_advisory_xact_lock(hashtext(name))
			FROM (SELECT 'steerway_' || left(encode(sha256(textsend(current_schema())), 'hex'), 32) AS name) named`).Scan(&name, nil)
		if err != nil {
			return err
		}
		if name == nil {
			return errNoSchema
		}
		s.bus.channel = *name
		return keepAlive(ctx, lock.Conn(), s.upgrade)
	})
}

// keepAlive runs work, which uses other connections, and keeps conn from seeming idle meanwhile.
func keepAlive(ctx context.Context, conn *pgx.Conn, work func(context.Context) error) error {
	done := make(chan error)
	go func() { done <- work(ctx) }()
	for ticks := time.Tick(silentHolderLimit / 6); ; {
		select {
		case err := <-done:
			return err
		case <-ticks:
			_ = conn.Ping(ctx) // A broken connection also fails its commit.
		}
	}
}

func (s *Store) upgrade(ctx context.Context) error {
	scripts, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(s.pool)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, scripts,
		goose.WithDisableGlobalRegistry(true), goose.WithTableName("steerway_migrations"))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	s.endWrite = fmt.Sprintf(endWrite, known)
	switch {
	case err != nil || current == known:
		return err
	case current > known:
		return fmt.Errorf("it was written by a newer version of Steerway (schema %d; this one knows %d); upgrade Steerway", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}
