package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/outbox"
)

// The second migration says how changes get their cursors, and why none is skipped.

const changesBetween = `SELECT cursor, session, data FROM steerway_changes
	WHERE cursor > $1 AND cursor <= $2 AND starts_with(session, $3) ORDER BY cursor LIMIT $4`

// Changes implements [store.Outbox]. Like ChangeRange, it writes to the database when
// it is the first to see a change.
func (s *Store) Changes(ctx context.Context, after int64, prefix string, limit int) (changes []store.Change, next int64, err error) {
	bounds := func() (start, end int64, err error) {
		list, err := s.numberChanges(ctx)
		return list.Start, list.End, err
	}
	since := time.Now()
	changes, next, err = outbox.Page(after, limit, bounds, func(from, to int64, limit int) ([]store.Change, error) {
		if notText(prefix) {
			return nil, nil
		}
		return query(ctx, s, pgx.RowToStructByPos[store.Change], changesBetween, from, to, prefix, limit)
	})
	// After a failover, cursors that the standby lacked would go to other changes.
	if err == nil && next != after {
		if err := s.Confirm(ctx, since); err != nil {
			return nil, after, err
		}
	}
	return changes, next, err
}

// changeList is the extent of the list just after Added changes were given cursors.
type changeList struct{ Start, End, Added int64 }

func (s *Store) numberChanges(ctx context.Context) (list changeList, _ error) {
	var batch pgx.Batch
	batch.Queue("SELECT * FROM steerway_number_changes($1)", outbox.Batch).
		QueryRow(func(row pgx.Row) error { return row.Scan(&list.Start, &list.End, &list.Added) })
	if err := s.write(ctx, s.pool, &batch); err != nil {
		return changeList{}, s.failed("read", err)
	}
	return list, nil
}

// ChangeRange implements [store.Outbox].
func (s *Store) ChangeRange(ctx context.Context) (start, end int64, err error) {
	for {
		list, err := s.numberChanges(ctx)
		if err != nil || list.Added < outbox.Batch {
			return list.Start, list.End, err
		}
	}
}

// ExpireChanges implements [store.Outbox].
func (s *Store) ExpireChanges(ctx context.Context, age time.Duration) error {
	// Changes that nobody has read expire too.
	if _, _, err := s.ChangeRange(ctx); err != nil {
		return err
	}
	for erased := outbox.Batch; erased == outbox.Batch; {
		var batch pgx.Batch
		batch.Queue("SELECT steerway_expire_changes($1, $2)", age, outbox.Batch).
			QueryRow(func(row pgx.Row) error { return row.Scan(&erased) })
		if err := s.write(ctx, s.pool, &batch); err != nil {
			return s.failed("write to", err)
		}
	}
	return nil
}

// SaveCursor implements [store.Outbox].
func (s *Store) SaveCursor(ctx context.Context, reader string, cursor int64) error {
	const save = `INSERT INTO steerway_cursors AS saved (reader, cursor) VALUES ($1, $2)
		ON CONFLICT (reader) DO UPDATE SET cursor = greatest(saved.cursor, excluded.cursor)`
	var batch pgx.Batch
	batch.Queue(save, digest(reader), cursor)
	return s.failed("write to", s.write(ctx, s.pool, &batch))
}

// SavedCursor implements [store.Outbox].
func (s *Store) SavedCursor(ctx context.Context, reader string) (cursor int64, found bool, err error) {
	cursors, err := query(ctx, s, pgx.RowTo[int64], "SELECT cursor FROM steerway_cursors WHERE reader = $1", digest(reader))
	if len(cursors) == 0 {
		return 0, false, err
	}
	return cursors[0], true, err
}

// ClaimReader implements [store.Outbox]. It writes only when the claim changes hands.
func (s *Store) ClaimReader(ctx context.Context, reader, owner string) (claimed bool, err error) {
	// This finds nothing unless the owner is alive, and either has the claim or may take it.
	const available = `SELECT owner FROM steerway_cursors WHERE reader = $1 AND $2 IN (SELECT owner FROM steerway_live_owners)
		AND (owner = $2 OR owner NOT IN (SELECT owner FROM steerway_live_owners))`
	holders, err := query(ctx, s, pgx.RowTo[string], available, digest(reader), owner)
	if err != nil || len(holders) == 0 {
		return false, err
	}
	if holders[0] == owner {
		return true, nil
	}
	var batch pgx.Batch
	batch.Queue("UPDATE steerway_cursors SET owner = $2 WHERE reader = $1 AND owner = $3", digest(reader), owner, holders[0]).
		Exec(func(tag pgconn.CommandTag) error {
			claimed = tag.RowsAffected() == 1
			return nil
		})
	err = s.write(ctx, s.pool, &batch)
	return err == nil && claimed, s.failed("write to", err)
}
