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
	"github.com/steerway/steerway/store/internal/search"
)

const (
	selectHeads = `SELECT id, log, parent, agent, status, owner, seq, due_at, updated, overview,
		wake_at, attention, tenant, title FROM steerway_sessions `

	headsByIDs = selectHeads + "WHERE id = ANY ($1)"
	headsOwned = selectHeads + "WHERE due_at IS NOT NULL AND owner = $1"
	// headsDue hops from owner to owner in the index, and from tenant to tenant of each
	// agent. The sessions of other agents, and of live owners, cost it nothing.
	headsDue = `WITH RECURSIVE owners (name) AS (
			SELECT '' UNION ALL
			SELECT (SELECT min(owner) FROM steerway_sessions WHERE due_at IS NOT NULL AND owner > name) FROM owners WHERE name IS NOT NULL),
		tenants (of_agent, name) AS (
			SELECT DISTINCT unnest($2::text[]), '' UNION ALL
			SELECT of_agent, (SELECT min(tenant) FROM steerway_sessions WHERE due_at IS NOT NULL AND owner = '' AND agent = of_agent AND tenant > name)
			FROM tenants WHERE name IS NOT NULL)
		SELECT * FROM (
			SELECT due.* FROM tenants,
				LATERAL (` + selectHeads + `WHERE owner = '' AND agent = of_agent AND tenant = name AND ` + earliestDue + ` LIMIT $5) due
			UNION ALL
			SELECT due.* FROM owners, LATERAL (` + selectHeads + `WHERE owner = owners.name AND ` + earliestDue + ` LIMIT $3) due
				WHERE name <> '' AND name NOT IN (SELECT owner FROM steerway_live_owners)
		) due ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY due_at), due_at LIMIT $3`
	earliestDue = "due_at <= $1 AND starts_with(id, $4) ORDER BY due_at"
	headsWaking = selectHeads + "WHERE wake_at <= $1 AND (wake_at, id) > ($2, $3) AND starts_with(id, $4) ORDER BY wake_at, id LIMIT $5"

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
	switch {
	case q.IDs != nil:
		return query(ctx, s, scanHead, headsByIDs, slices.DeleteFunc(slices.Clone(q.IDs), notText))
	case q.Owner != "":
		return query(ctx, s, scanHead, headsOwned, q.Owner)
	case q.DueBy.IsZero():
		return s.Find(ctx, search.Of(q))
	case notText(q.Prefix):
		return nil, nil
	}
	return search.Due(q.Limit, func(each int) ([]store.Head, error) {
		return query(ctx, s, scanHead, headsDue, q.DueBy, q.Agents, cmp.Or(q.Limit, math.MaxInt), q.Prefix, each)
	})
}

// Waking implements [store.Timers].
func (s *Store) Waking(ctx context.Context, q store.WakeQuery) ([]store.Head, error) {
	if notText(q.Prefix) {
		return nil, nil
	}
	return query(ctx, s, scanHead, headsWaking, q.By, q.After.Time, lowerBound(q.After.ID), q.Prefix, cmp.Or(q.Limit, math.MaxInt))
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
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-ctx.Done():
		return nil, s.failed("read", ctx.Err())
	}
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
	var due, wakeAt pgtype.Timestamptz
	err = row.Scan(&h.ID, &h.Log, &h.Parent, &h.Agent, &h.Status, &h.Owner, &h.Seq, &due, &h.Updated, &h.Overview,
		&wakeAt, &h.Attention, &h.Tenant, &h.Title)
	h.Due, h.Updated, h.WakeAt = due.Time.UTC(), h.Updated.UTC(), wakeAt.Time.UTC()
	return h, err
}
