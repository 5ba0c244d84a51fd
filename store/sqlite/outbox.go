package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/outbox"
)

// One transaction writes at a time, so changes become visible in the order of their cursors.
const (
	lastCursor     = "coalesce((SELECT max(cursor) FROM changes), (SELECT count FROM expired_changes))"
	insertChange   = "INSERT OR FAIL INTO changes VALUES (" + lastCursor + " + 1, ?, ?, ?)"
	changeRange    = "SELECT count, " + lastCursor + " FROM expired_changes"
	changesBetween = `SELECT cursor, session, data FROM changes
		WHERE cursor > ? AND cursor <= ? AND session >= ? AND session < ? ORDER BY cursor LIMIT ?`

	// expirable gives how many changes have expired, and how many will have once those
	// made by the time ?1 are erased from the start of the list, up to ?2 of them.
	expirable = `SELECT count, coalesce(
		(SELECT cursor - 1 FROM changes WHERE cursor <= count + ?2 AND created > ?1 ORDER BY cursor LIMIT 1),
		min(count + ?2, ` + lastCursor + `)) FROM expired_changes`
	namesDeletedSession = "SELECT EXISTS (SELECT 1 FROM changes WHERE cursor <= ? AND session NOT IN (SELECT id FROM sessions))"
)

// Changes implements [store.Outbox].
func (s *Store) Changes(ctx context.Context, after int64, prefix string, limit int) (changes []store.Change, next int64, err error) {
	bounds := func() (start, end int64, err error) { return s.ChangeRange(ctx) }
	return outbox.Page(after, limit, bounds, func(from, to int64, limit int) ([]store.Change, error) {
		return query(ctx, s, scanChange, changesBetween, from, to, prefix, prefix+afterAnyText, limit)
	})
}

func scanChange(rows *sql.Rows) (c store.Change, err error) {
	err = rows.Scan(&c.Cursor, &c.Session, &c.Data)
	return c, err
}

// ChangeRange implements [store.Outbox].
func (s *Store) ChangeRange(ctx context.Context) (start, end int64, err error) {
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		return s.reader.changeRange.QueryRowContext(ctx).Scan(&start, &end)
	})
	return start, end, s.failed("read", err)
}

// ExpireChanges implements [store.Outbox]. The changes of a deleted session are the
// last place that has its ID, so their bytes leave the file as the session's did.
func (s *Store) ExpireChanges(ctx context.Context, age time.Duration) error {
	madeBy := time.Now().Add(-age).UnixMicro()
	for erased := int64(outbox.Batch); erased == outbox.Batch; {
		err := s.transact(ctx, func(ctx context.Context) (err error) {
			erased, err = s.writer.expire(ctx, madeBy)
			return err
		})
		if err != nil {
			return s.failed("write to", err)
		}
	}
	return nil
}

func (w *writer) expire(ctx context.Context, madeBy int64) (erased int64, err error) {
	var from, to int64
	if err = w.conn.QueryRowContext(ctx, expirable, madeBy, outbox.Batch).Scan(&from, &to); err != nil || from == to {
		return 0, err
	}
	var ofDeleted bool
	if err = w.conn.QueryRowContext(ctx, namesDeletedSession, to).Scan(&ofDeleted); err != nil {
		return 0, err
	}
	_, err = w.conn.ExecContext(ctx, "DELETE FROM changes WHERE cursor <= ?1; UPDATE expired_changes SET count = ?1", to)
	if err == nil && ofDeleted {
		err = w.owePurge(ctx)
	}
	return to - from, err
}

// SaveCursor implements [store.Outbox].
func (s *Store) SaveCursor(ctx context.Context, reader string, cursor int64) error {
	return s.exec(ctx, "INSERT INTO cursors (reader, cursor) VALUES (?, ?) ON CONFLICT (reader) DO UPDATE SET cursor = max(cursor, excluded.cursor)", reader, cursor)
}

// SavedCursor implements [store.Outbox].
func (s *Store) SavedCursor(ctx context.Context, reader string) (cursor int64, found bool, err error) {
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		return s.readDB.QueryRowContext(ctx, "SELECT cursor FROM cursors WHERE reader = ?", reader).Scan(&cursor)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return 0, false, nil
	}
	return cursor, err == nil, s.failed("read", err)
}

// ClaimReader implements [store.Outbox].
func (s *Store) ClaimReader(ctx context.Context, reader, owner string) (claimed bool, err error) {
	var holder string
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		return s.readDB.QueryRowContext(ctx, "SELECT owner FROM cursors WHERE reader = ?", reader).Scan(&holder)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, s.failed("read", err)
	}
	isAlive, err := s.liveOwners()
	if err != nil || !isAlive(owner) {
		return false, s.failed("read", err)
	}
	if holder == owner || isAlive(holder) {
		return holder == owner, nil
	}
	var taken int64
	err = s.transact(ctx, func(ctx context.Context) error {
		result, err := s.writer.conn.ExecContext(ctx, "UPDATE cursors SET owner = ? WHERE reader = ? AND owner = ?", owner, reader, holder)
		if err == nil {
			taken, err = result.RowsAffected()
		}
		return err
	})
	return err == nil && taken == 1, s.failed("write to", err)
}
