package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/steerway/steerway/store"
)

// Revoke implements [store.Revocations].
func (s *Store) Revoke(ctx context.Context, r store.Revocation) error {
	return s.exec(ctx, "INSERT INTO revocations (name, prefix, at) VALUES (?, ?, ?)", r.Name, r.Prefix, r.At.UnixMicro())
}

// Revoked implements [store.Revocations].
func (s *Store) Revoked(ctx context.Context, skip int) ([]store.Revocation, error) {
	return query(ctx, s, func(rows *sql.Rows) (r store.Revocation, err error) {
		var at int64
		err = rows.Scan(&r.Name, &r.Prefix, &at)
		r.At = time.UnixMicro(at).UTC()
		return r, err
	}, "SELECT name, prefix, at FROM revocations WHERE number > ? ORDER BY number", skip)
}
