package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/packed"
)

const (
	selectHeads = "SELECT id, log, parent, agent, status, owner, seq, due, updated, overview FROM steerway_sessions "

	headsByIDs = selectHeads + "WHERE id = ANY ($1)"
	headsOwned = selectHeads + "WHERE due IS NOT NULL AND owner = $1"
	headsDue   = selectHeads + `WHERE due <= $1 AND starts_with(id, $4) AND CASE owner
		WHEN '' THEN agent = ANY ($2)
		ELSE owner NOT IN (SELECT owner FROM steerway_live_owners) END ORDER BY due LIMIT $3`
	roots = selectHeads + "WHERE parent = '' AND id > $2 AND id >= $3 AND id < $4 "

	// The rows from the one that holds the event after $2. The first may hold mostly
	// earlier ones, so its size does not count. octet_length does not load a row, so
	// those past the limit cost little.
	eventsAfter = `SELECT after, events FROM (
			SELECT after, events, sum(octet_length(events)) FILTER (WHERE after >= $2) OVER (ORDER BY after ROWS UNBOUNDED PRECEDING) - octet_length(events) AS before
			FROM steerway_events WHERE log = $1 AND after < $2::bigint + $3::bigint
			AND after >= (SELECT after FROM steerway_events WHERE log = $1 AND after <= $2 ORDER BY after DESC LIMIT 1)
		) page WHERE coalesce(before, 0) < $4 ORDER BY after`
	valueByKey = "SELECT value FROM steerway_values WHERE log = $1 AND key = $2"
)

// Heads implements [store.Store].
func (s *Store) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	limit := cmp.Or(q.Limit, math.MaxInt)
	switch {
	case q.IDs != nil:
		return query(ctx, s, scanHead, headsByIDs, slices.DeleteFunc(slices.Clone(q.IDs), notText))
	case q.Owner != "":
		return query(ctx, s, scanHead, headsOwned, q.Owner)
	case notText(q.Prefix) || notText(q.Status):
		return nil, nil
	case !q.DueBy.IsZero():
		return query(ctx, s, scanHead, headsDue, q.DueBy, q.Agents, limit, q.Prefix)
	}
	after, _, _ := strings.Cut(strings.ToValidUTF8(q.After, string(utf8.MaxRune)), "\x00")
	sql, args := roots, []any{limit, after, q.Prefix, q.Prefix + string(utf8.MaxRune)}
	if q.Status != "" {
		sql, args = sql+"AND status = $5 ", append(args, q.Status)
	}
	if q.Recent {
		return query(ctx, s, scanHead, sql+"ORDER BY updated DESC, id LIMIT $1", args...)
	}
	return query(ctx, s, scanHead, sql+"ORDER BY id LIMIT $1", args...)
}

// notText reports what PostgreSQL refuses as text, and so no session has.
func notText(s string) bool { return !utf8.ValidString(s) || strings.Contains(s, "\x00") }

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	page := packed.Page{After: after, Limit: limit, MaxBytes: maxBytes}
	// A row's size also counts the length before each event.
	limit = min(max(limit, 1), math.MaxInt32)
	size := min(max(int64(maxBytes), 1), math.MaxInt32) + int64(limit)*binary.MaxVarintLen32
	_, err := query(ctx, s, func(row pgx.CollectableRow) (_ struct{}, err error) {
		var seq int64
		var events []byte
		if err = row.Scan(&seq, &events); err == nil {
			err = page.Add(seq, events)
		}
		return struct{}{}, err
	}, eventsAfter, log, after, limit, size)
	if err != nil {
		return nil, err
	}
	return page.Events, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	values, err := query(ctx, s, pgx.RowTo[[]byte], valueByKey, log, digest(key))
	if len(values) == 0 {
		return nil, err
	}
	return values[0], err
}

func query[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = s.use(ctx, s.pool, func(conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, sql, args...)
		if err == nil {
			found, err = pgx.AppendRows(found, rows, scan)
		}
		return err
	})
	return found, s.failed("read", err)
}

func scanHead(row pgx.CollectableRow) (h store.Head, err error) {
	var due pgtype.Timestamptz
	err = row.Scan(&h.ID, &h.Log, &h.Parent, &h.Agent, &h.Status, &h.Owner, &h.Seq, &due, &h.Updated, &h.Overview)
	h.Due, h.Updated = due.Time.UTC(), h.Updated.UTC()
	return h, err
}
