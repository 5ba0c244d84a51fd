package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/store"
)

var _ store.Roster = (*Store)(nil)

// Announce implements [store.Roster].
func (s *Store) Announce(ctx context.Context, owner string, agents []string) ([]string, error) {
	const announce = `WITH own AS (UPDATE steerway_owners SET agents = $2 WHERE owner = $1 AND agents IS DISTINCT FROM $2)
		SELECT DISTINCT unnest(agents) COLLATE "C" FROM steerway_owners
		WHERE owner <> $1 AND agents IS NOT NULL AND owner IN (SELECT owner FROM steerway_live_owners) ORDER BY 1`
	return query(ctx, s, pgx.RowTo[string], announce, owner, agents)
}
