package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/search"
)

// SQLite compiles a statement again whenever a bare parameter is bound as its LIMIT, so
// the prepared ones cast theirs.
const (
	selectHeads = `SELECT id, log, parent, agent, status, owner, seq, due, updated, overview,
		wake_at, attention, tenant, title FROM sessions `

	headByID   = selectHeads + "WHERE id = ?"
	headsByIDs = selectHeads + "WHERE id IN (SELECT value FROM json_each(?))"
	headsOwned = selectHeads + "INDEXED BY sessions_due WHERE due IS NOT NULL AND owner = ?"
	// headsDue hops from owner to owner in the index, and from tenant to tenant of each
	// agent. The sessions of other agents, and of owners known to be alive, cost it nothing.
	headsDue = `WITH RECURSIVE owners (name) AS (
			SELECT '' UNION ALL
			SELECT (SELECT min(owner) FROM sessions INDEXED BY sessions_due WHERE due IS NOT NULL AND owner > name) FROM owners WHERE name IS NOT NULL),
		tenants (of_agent, name) AS (
			SELECT value, '' FROM json_each(?4) UNION ALL
			SELECT of_agent, (SELECT min(tenant) FROM sessions INDEXED BY sessions_due
				WHERE due IS NOT NULL AND owner = '' AND agent = of_agent AND tenant > name) FROM tenants WHERE name IS NOT NULL)
		` + selectHeads + `WHERE log IN (
			SELECT first.log FROM tenants CROSS JOIN sessions first ON first.log IN (
				SELECT log FROM sessions s INDEXED BY sessions_due
				WHERE owner = '' AND agent = of_agent AND tenant = name AND due <= ?1 AND s.id >= ?2 AND s.id < ?3 ORDER BY due LIMIT CAST(?6 AS INTEGER))
			UNION ALL
			SELECT log FROM owners CROSS JOIN sessions INDEXED BY sessions_due ON owner = name
			WHERE name <> '' AND name NOT IN (SELECT value FROM json_each(?5)) AND due <= ?1 AND id >= ?2 AND id < ?3)
		ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY due), due`
	headsWaking = selectHeads + `INDEXED BY sessions_waking
		WHERE wake_at <= ? AND (wake_at, id) > (?, ?) AND +id >= ? AND +id < ? ORDER BY wake_at, id LIMIT CAST(? AS INTEGER)`

	valueByKey = "SELECT value FROM keyed WHERE log = ? AND key = ?"

	// afterAnyText is a byte that UTF-8 never uses. It ends the range of a prefix.
	afterAnyText = "\xff"
)

// reader has the statements that run often enough to be worth keeping compiled.
type reader struct {
	byID, byIDs, owned, due, waking, events, value, changeRange *sql.Stmt
}

func (r *reader) prepare(ctx context.Context, db *sql.DB) error {
	return prepareAll(ctx, db.PrepareContext, map[**sql.Stmt]string{
		&r.byID:        headByID,
		&r.byIDs:       headsByIDs,
		&r.owned:       headsOwned,
		&r.due:         headsDue,
		&r.waking:      headsWaking,
		&r.events:      eventsAfter,
		&r.value:       valueByKey,
		&r.changeRange: changeRange,
	})
}

// Heads implements [store.Store].
func (s *Store) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	switch {
	case len(q.IDs) == 1:
		return s.heads(ctx, s.reader.byID, 0, q.IDs[0])
	case q.IDs != nil:
		return s.heads(ctx, s.reader.byIDs, 0, jsonArray(q.IDs))
	case q.Owner != "":
		return s.heads(ctx, s.reader.owned, 0, q.Owner)
	case q.DueBy.IsZero():
		return s.Find(ctx, search.Of(q))
	}
	return search.Due(q.Limit, func(each int) ([]store.Head, error) {
		return s.heads(ctx, s.reader.due, q.Limit,
			q.DueBy.UnixMicro(), q.Prefix, q.Prefix+afterAnyText, jsonArray(q.Agents), jsonArray(s.owners.alive()), each)
	})
}

// heads returns the first heads that stmt selects, or all of them if limit is 0.
func (s *Store) heads(ctx context.Context, stmt *sql.Stmt, limit int, args ...any) ([]store.Head, error) {
	var heads []store.Head
	err := s.use(ctx, s.reading, func(ctx context.Context) error {
		// Owners are looked up once the query has its first row, and so its snapshot:
		// one may have come to life, and taken a turn, since the query was made.
		liveOwners := sync.OnceValues(s.liveOwners)
		return eachRow(ctx, stmt, args, func(rows *sql.Rows) (bool, error) {
			head, err := scanHead(rows)
			if err == nil && stmt == s.reader.due && head.Owner != "" {
				if isAlive, err := liveOwners(); err != nil || isAlive(head.Owner) {
					return true, err
				}
			}
			heads = append(heads, head)
			return len(heads) != limit, err
		})
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	return heads, nil
}

// Waking implements [store.Timers].
func (s *Store) Waking(ctx context.Context, q store.WakeQuery) (heads []store.Head, err error) {
	args := []any{q.By.UnixMicro(), q.After.Time.UnixMicro(), q.After.ID, q.Prefix, q.Prefix + afterAnyText, cmp.Or(q.Limit, -1)}
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		return eachRow(ctx, s.reader.waking, args, func(rows *sql.Rows) (bool, error) {
			head, err := scanHead(rows)
			heads = append(heads, head)
			return true, err
		})
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	return heads, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	var value []byte
	err := s.use(ctx, s.reading, func(ctx context.Context) error {
		return s.reader.value.QueryRowContext(ctx, log, key).Scan(&value)
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, s.failed("read", err)
	}
	return value, nil
}

// eachRow calls scan on the rows of a query for as long as it asks for more.
func eachRow(ctx context.Context, stmt *sql.Stmt, args []any, scan func(*sql.Rows) (more bool, err error)) error {
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if more, err := scan(rows); err != nil || !more {
			return err
		}
	}
	return rows.Err()
}

// query waits for a connection that reads, and returns all the rows of a query.
func query[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), text string, args ...any) (found []T, err error) {
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		found, err = collect(ctx, s.readDB, scan, text, args...)
		return err
	})
	return found, s.failed("read", err)
}

func collect[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows) (T, error), text string, args ...any) (found []T, err error) {
	rows, err := db.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := scan(rows)
		if err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return found, nil
}

func scanHead(rows *sql.Rows) (h store.Head, err error) {
	var due, updated, wakeAt sql.NullInt64
	err = rows.Scan(&h.ID, &h.Log, &h.Parent, &h.Agent, &h.Status, &h.Owner, &h.Seq, &due, &updated, &h.Overview,
		&wakeAt, &h.Attention, &h.Tenant, &h.Title)
	h.Due, h.Updated, h.WakeAt = timeOf(due), timeOf(updated), timeOf(wakeAt)
	return h, err
}

// timeOf returns the zero time for NULL.
func timeOf(micros sql.NullInt64) time.Time {
	if !micros.Valid {
		return time.Time{}
	}
	return time.UnixMicro(micros.Int64).UTC()
}

// jsonArray never gives null, against which NOT IN would hold for no row.
func jsonArray(texts []string) string {
	if len(texts) == 0 {
		return "[]"
	}
	array, _ := json.Marshal(texts) // Strings always encode.
	return string(array)
}
