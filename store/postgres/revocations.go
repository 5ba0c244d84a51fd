package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/store"
)

// Revoke implements [store.Revocations].
func (s *Store) Revoke(ctx context.Context, r store.Revocation) error {
	// A batch is one transaction. Its lock, which readers pass, makes entries visible
	// in the order of their numbers.
	var batch pgx.Batch
	batch.Queue("SELECT pg_advisory_xact_lock('steerway_revocations'::regclass::oid::bigint)")
	batch.Queue("INSERT INTO steerway_revocations SELECT coalesce(max(number), 0) + 1, $1, $2, $3 FROM steerway_revocations",
		[]byte(r.Name), []byte(r.Prefix), r.At)
	return s.failed("write to", s.write(ctx, s.pool, &batch))
}

// Revoked implements [store.Revocations].
func (s *Store) Revoked(ctx context.Context, skip int) ([]store.Revocation, error) {
	return query(ctx, s, func(row pgx.CollectableRow) (r store.Revocation, err error) {
		var name, prefix []byte
		err = row.Scan(&name, &prefix, &r.At)
		return store.Revocation{Name: string(name), Prefix: string(prefix), At: r.At.UTC()}, err
	}, "SELECT name, prefix, at FROM steerway_revocations WHERE number > $1 ORDER BY number", skip)
}
