package postgres

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store"
)

const (
	selectHeads = "SELECT id, log, parent, agent, status, owner, seq, due, updated, summary FROM steerway_sessions "

	headsByIDs = selectHeads + "WHERE id = ANY ($1)"
	headsDue   = selectHeads + `WHERE due <= $1 AND starts_with(id, $4) AND CASE owner
		WHEN '' THEN agent = ANY ($2)
		ELSE owner NOT IN (SELECT owner FROM steerway_live_owners) END ORDER BY due LIMIT $3`
	roots = selectHeads + "WHERE parent = '' AND id > $2 AND id >= $3 AND id < $4 "

	// octet_length does not load an event, so those past the limit cost little.
	eventsAfter = `SELECT data FROM (
			SELECT seq, data, sum(octet_length(data)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - octet_length(data) AS before
			FROM steerway_events WHERE log = $1 AND seq > $2 ORDER BY seq LIMIT $3
		) page WHERE before < $4 ORDER BY seq`
	valueByKey = "SELECT value FROM steerway_values WHERE log = $1 AND key = $2"
)

// Heads implements [store.Store].
func (s *Store) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	limit := cmp.Or(q.Limit, math.MaxInt)
	switch {
	case q.IDs != nil:
		return query(ctx, s, scanHead, headsByIDs, slices.DeleteFunc(slices.Clone(q.IDs), notText))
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
	return query(ctx, s, pgx.RowTo[[]byte], eventsAfter, log, after, max(limit, 1), max(maxBytes, 1))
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
	err = row.Scan(&h.ID, &h.Log, &h.Parent, &h.Agent, &h.Status, &h.Owner, &h.Seq, &due, &h.Updated, &h.Summary)
	h.Due, h.Updated = due.Time.UTC(), h.Updated.UTC()
	return h, err
}
