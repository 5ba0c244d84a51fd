package postgres

import (
	"context"
	"testing"
	"time"
)

// GiveUpAfter replaces the bound on a call. No call may be in progress.
func (s *Store) GiveUpAfter(d time.Duration) { s.callWithin = d }

// LimitSilentHolders replaces, until the test ends, how long a silent node keeps the lock for migrating.
func LimitSilentHolders(t *testing.T, d time.Duration) {
	usual := silentHolderLimit
	silentHolderLimit = d
	t.Cleanup(func() { silentHolderLimit = usual })
}

// Statistic returns the number that a query of the server's statistics gives. They
// include all of the store's calls only if its pool has one connection.
func (s *Store) Statistic(ctx context.Context, query string) (n int, err error) {
	if _, err = s.pool.Exec(ctx, "SELECT pg_stat_force_next_flush()"); err == nil {
		err = s.pool.QueryRow(ctx, query).Scan(&n)
	}
	return n, err
}
