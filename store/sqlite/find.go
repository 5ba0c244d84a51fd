package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"strings"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/search"
)

const (
	// The unary plus keeps SQLite from choosing an index for a condition.
	matchesAll = `parent = '' AND +id >= :from AND +id < :to AND :status IN ('', +status) AND attention >= :attention`
	hasWords   = ` AND (:words = '[]' OR NOT EXISTS (
		SELECT 1 FROM json_each(:words) WHERE title NOT GLOB '*' || value || '*' AND sessions.id NOT GLOB '*' || value || '*'))`

	olderThan = " AND updated <= :time AND (updated < :time OR id > :id)"
	// Sessions without an owner are in order in the index, to a tenth of a second. Those with
	// one are no more than the turns that run, and are sorted.
	walkRecent = `SELECT * FROM (` + selectHeads + `INDEXED BY roots_by_recency
			WHERE rested <= :time AND ` + matchesAll + hasWords + olderThan + ` ORDER BY rested DESC, updated DESC, id LIMIT :limit)
		UNION ALL ` + selectHeads + `INDEXED BY roots_by_recency WHERE rested IS NULL AND ` + matchesAll + hasWords + olderThan
	latestFill = `SELECT count(*) = :limit FROM (SELECT 1 FROM (
		SELECT id, parent, status, attention, title FROM sessions INDEXED BY roots_by_recency WHERE parent = '' AND rested <= :time ORDER BY rested DESC, id LIMIT :n
	) sessions WHERE ` + matchesAll + hasWords + " LIMIT :limit)"
	latestFirst = " ORDER BY updated DESC, id LIMIT :limit"
	inIDOrder   = " ORDER BY id LIMIT :limit"
)

// narrowed is the end of a query for what q selects, words aside, by the best index.
func narrowed(q store.Search) string {
	const inRange = " WHERE parent = '' AND id >= :from AND id < :to"
	switch {
	case q.Attention:
		return "INDEXED BY roots_with_attention" + inRange + " AND attention AND :status IN ('', +status)"
	case q.Status != "":
		return "INDEXED BY roots_by_status" + inRange + " AND status = :status"
	}
	return "INDEXED BY roots" + inRange
}

// Find implements [store.Catalog].
func (s *Store) Find(ctx context.Context, q store.Search) (heads []store.Head, err error) {
	words, err := search.Patterns(q.Words, globFor)
	if err != nil {
		return nil, err
	}
	from, before := q.Prefix, int64(math.MaxInt64)
	if q.Recent && !q.After.Time.IsZero() {
		before = q.After.Time.UnixMicro()
	} else if q.After.ID != "" {
		from = max(from, q.After.ID+"\x00") // the first text that follows it
	}
	args := []any{
		sql.Named("from", from), sql.Named("to", q.Prefix+afterAnyText), sql.Named("status", q.Status),
		sql.Named("attention", q.Attention), sql.Named("words", jsonArray(words)),
		sql.Named("time", before), sql.Named("id", q.After.ID), sql.Named("limit", cmp.Or(q.Limit, -1)),
	}
	err = s.use(ctx, s.reading, func(ctx context.Context) error {
		query, err := s.queryFor(ctx, q, args)
		if err != nil {
			return err
		}
		heads, err = collect(ctx, s.readDB, scanHead, query, args...)
		return err
	})
	return heads, s.failed("read", err)
}

func (s *Store) queryFor(ctx context.Context, q store.Search, args []any) (string, error) {
	selected := selectHeads + narrowed(q) + hasWords
	if !q.Recent {
		return selected + inIDOrder, nil
	}
	ask := func(question string) func(int) (bool, error) {
		return func(n int) (yes bool, err error) {
			err = s.readDB.QueryRowContext(ctx, question, append(args, sql.Named("n", n))...).Scan(&yes)
			return yes, err
		}
	}
	selectsMore := "SELECT EXISTS (SELECT 1 FROM sessions " + narrowed(q) + " LIMIT 1 OFFSET :n)"
	if walk, err := search.ShouldWalk(q, ask(selectsMore), ask(latestFill)); err != nil || !walk {
		return selected + olderThan + latestFirst, err
	}
	return walkRecent + latestFirst, nil
}

// globFor returns the GLOB pattern for one character in any of its cases.
func globFor(cases []rune) string {
	if len(cases) == 1 && !strings.ContainsRune("*?[", cases[0]) {
		return string(cases)
	}
	return "[" + string(cases) + "]"
}
