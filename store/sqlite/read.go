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
)

// No query has a LIMIT: SQLite compiles a statement again whenever one is bound.
// Each walks an index in order instead, and its caller stops reading.
const (
	selectHeads = "SELECT id, log, parent, agent, status, owner, seq, due, updated, overview FROM sessions "

	headByID   = selectHeads + "WHERE id = ?"
	headsByIDs = selectHeads + "WHERE id IN (SELECT value FROM json_each(?))"
	headsOwned = selectHeads + "INDEXED BY sessions_due WHERE due IS NOT NULL AND owner = ?"
	headsDue   = selectHeads + `INDEXED BY sessions_due WHERE due <= ? AND id >= ? AND id < ? AND CASE owner
		WHEN '' THEN agent IN (SELECT value FROM json_each(?))
		ELSE owner NOT IN (SELECT value FROM json_each(?)) END ORDER BY due`
	rootPage         = selectHeads + "INDEXED BY roots WHERE parent = '' AND id >= ? AND id < ? ORDER BY id"
	rootPageByStatus = selectHeads + "INDEXED BY roots_by_status WHERE parent = '' AND status = ? AND id >= ? AND id < ? ORDER BY id"
	// The exception, which must sort.
	recentRoots = selectHeads + "WHERE parent = '' AND ?1 IN ('', status) AND id >= ?2 AND id < ?3 ORDER BY updated DESC, id LIMIT ?4"

	valueByKey = "SELECT value FROM keyed WHERE log = ? AND key = ?"
)

type reader struct {
	byID, byIDs, owned, due, page, pageByStatus, recent, events, value *sql.Stmt
}

func (r *reader) prepare(ctx context.Context, db *sql.DB) error {
	return prepareAll(ctx, db.PrepareContext, map[**sql.Stmt]string{
		&r.byID:         headByID,
		&r.byIDs:        headsByIDs,
		&r.owned:        headsOwned,
		&r.due:          headsDue,
		&r.page:         rootPage,
		&r.pageByStatus: rootPageByStatus,
		&r.recent:       recentRoots,
		&r.events:       eventsAfter,
		&r.value:        valueByKey,
	})
}

// Heads implements [store.Store].
func (s *Store) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	var heads []store.Head
	err := s.use(ctx, s.reading, func(ctx context.Context) error {
		stmt, args := s.selection(q)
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
			return q.IDs != nil || q.Owner != "" || len(heads) != q.Limit, err
		})
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	return heads, nil
}

func (s *Store) selection(q store.Query) (stmt *sql.Stmt, args []any) {
	from, to := q.Prefix, q.Prefix+"\xff" // a byte that UTF-8 never uses
	switch {
	case len(q.IDs) == 1:
		return s.reader.byID, []any{q.IDs[0]}
	case q.IDs != nil:
		return s.reader.byIDs, []any{jsonArray(q.IDs)}
	case q.Owner != "":
		return s.reader.owned, []any{q.Owner}
	case !q.DueBy.IsZero():
		return s.reader.due, []any{q.DueBy.UnixMicro(), from, to, jsonArray(q.Agents), jsonArray(s.owners.alive())}
	}
	if q.After != "" {
		from = max(from, q.After+"\x00") // the first text that follows After
	}
	if q.Recent {
		return s.reader.recent, []any{q.Status, from, to, cmp.Or(q.Limit, -1)}
	}
	if q.Status != "" {
		return s.reader.pageByStatus, []any{q.Status, from, to}
	}
	return s.reader.page, []any{from, to}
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

func scanHead(rows *sql.Rows) (store.Head, error) {
	var (
		h       store.Head
		due     sql.NullInt64
		updated int64
	)
	err := rows.Scan(&h.ID, &h.Log, &h.Parent, &h.Agent, &h.Status, &h.Owner, &h.Seq, &due, &updated, &h.Overview)
	if due.Valid {
		h.Due = time.UnixMicro(due.Int64).UTC()
	}
	h.Updated = time.UnixMicro(updated).UTC()
	return h, err
}

// jsonArray never gives null, against which NOT IN would hold for no row.
func jsonArray(texts []string) string {
	if len(texts) == 0 {
		return "[]"
	}
	array, _ := json.Marshal(texts) // Strings always encode.
	return string(array)
}
