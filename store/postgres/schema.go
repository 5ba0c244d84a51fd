package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the schema up to date, or refuses one from a newer version.
// Nodes take turns by a lock of its own, since goose's leaves out the creation of
// its table and the check of the version.
func (s *Store) migrate(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.owners, func(lock pgx.Tx) error {
		// Channels and locks belong to the whole database, which other schemas may share.
		var name *string
		err := lock.QueryRow(ctx, `SELECT name, set_config('idle_in_transaction_session_timeout', '1min', true),
			set_config('lock_timeout', '0', true), pg_advisory_xact_lock(hashtext(name))
			FROM (SELECT 'steerway_' || left(encode(sha256(textsend(current_schema())), 'hex'), 32) AS name) named`).Scan(&name, nil, nil, nil)
		if err != nil {
			return err
		}
		if name == nil {
			return errNoSchema
		}
		s.bus.channel = *name
		return s.upgrade(ctx)
	})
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
