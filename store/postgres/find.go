package postgres

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/search"
)

const (
	// No index can serve matchesAll, which leaves the planner only the one for recency.
	matchesAll = "parent = '' AND starts_with(id, @prefix) AND id || '' > @after AND status = coalesce(nullif(@status, ''), status) AND attention >= @attention"
	hasWords   = " AND (cardinality(@words::text[]) = 0 OR NOT EXISTS (SELECT FROM unnest(@words::text[]) word WHERE title !~ word AND id !~ word))"

	olderThan = " AND updated <= @time AND (updated < @time OR id > @id)"
	// Sessions without an owner are in order in the index, to a tenth of a second. Those with
	// one are no more than the turns that run, and are sorted.
	walkRecent = `(` + selectHeads + `WHERE rested <= @time AND ` + matchesAll + hasWords + olderThan + `
			ORDER BY rested DESC, updated DESC, id LIMIT @limit)
		UNION ALL (` + selectHeads + `WHERE rested IS NULL AND ` + matchesAll + hasWords + olderThan + ` ORDER BY rested DESC, id)`
	latestFill = `SELECT count(*) = @limit FROM (SELECT FROM (
		SELECT id, parent, status, attention, title FROM steerway_sessions WHERE parent = '' AND rested <= @time ORDER BY rested DESC, id LIMIT @n
	) latest WHERE ` + matchesAll + hasWords + " LIMIT @limit) page"
	latestFirst = " ORDER BY updated DESC, id LIMIT @limit"
)

// narrowed is the condition for what q selects, words aside, as an index can serve it.
func narrowed(q store.Search) string {
	const inRange = "WHERE parent = '' AND id > @after AND id >= @prefix AND id < @end"
	switch {
	case q.Attention:
		return inRange + " AND attention AND status = coalesce(nullif(@status, ''), status)"
	case q.Status != "":
		return inRange + " AND status = @status"
	}
	return inRange
}

// Find implements [store.Catalog].
func (s *Store) Find(ctx context.Context, q store.Search) ([]store.Head, error) {
	words, err := search.Patterns(q.Words, regexpFor)
	if err != nil || notText(q.Prefix) || notText(q.Status) {
		return nil, err
	}
	args := pgx.NamedArgs{
		"prefix": q.Prefix, "end": q.Prefix + string(utf8.MaxRune), "status": q.Status, "attention": q.Attention,
		"words": append([]string{}, words...), "limit": cmp.Or(q.Limit, math.MaxInt),
		"after": lowerBound(q.After.ID), "id": "", "time": pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true},
	}
	selected := selectHeads + narrowed(q) + hasWords
	if !q.Recent {
		return query(ctx, s, scanHead, selected+" ORDER BY id LIMIT @limit", args)
	}
	if !q.After.Time.IsZero() {
		args["after"], args["id"], args["time"] = "", args["after"], q.After.Time
	}
	ask := func(question string) func(int) (bool, error) {
		return func(n int) (bool, error) {
			args["n"] = n
			answers, err := query(ctx, s, pgx.RowTo[bool], question, args)
			return slices.Contains(answers, true), err
		}
	}
	selectsMore := "SELECT true FROM steerway_sessions " + narrowed(q) + " ORDER BY id OFFSET @n LIMIT 1"
	walk, err := search.ShouldWalk(q, ask(selectsMore), ask(latestFill))
	if err != nil {
		return nil, err
	}
	if !walk {
		return query(ctx, s, scanHead, "SELECT * FROM ("+selected+olderThan+" ORDER BY id) selected"+latestFirst, args)
	}
	return query(ctx, s, scanHead, walkRecent+latestFirst, args)
}

// lowerBound returns text that the same IDs follow as follow id, which may be any bytes.
func lowerBound(id string) string {
	text, _, _ := strings.Cut(strings.ToValidUTF8(id, string(utf8.MaxRune)), "\x00")
	return text
}

// regexpFor returns the regular expression for one character in any of its cases. A
// bracket expression would split the character in a database whose encoding is SQL_ASCII.
func regexpFor(cases []rune) string {
	if len(cases) == 1 {
		return regexp.QuoteMeta(string(cases))
	}
	return "(?:" + strings.Join(strings.Split(string(cases), ""), "|") + ")"
}
