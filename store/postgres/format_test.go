package postgres_test

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
)

// formatOne makes the tables of release 0.1, and returns a connection to them.
func formatOne(t *testing.T, url string) *pgx.Conn {
	old := admin(t, url)
	db := stdlib.OpenDB(*old.Config())
	defer db.Close()
	scripts := must(goose.NewProvider(goose.DialectPostgres, db, os.DirFS("migrations"), goose.WithTableName("steerway_migrations")))
	must(scripts.UpTo(t.Context(), 1))
	return old
}

func TestNodesOpenAfterAnUpgradeThatOutlastsTheirTimeouts(t *testing.T) {
	postgres.LimitSilentHolders(t, 2*time.Second)
	url := pgtest.URL(t)
	// This stands in for a large table.
	must(formatOne(t, url).Exec(t.Context(), `
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
		CREATE TRIGGER slow BEFORE UPDATE ON steerway_sessions EXECUTE FUNCTION slow()`))
	var nodes sync.WaitGroup
	for range 2 {
		nodes.Go(func() {
			s, err := postgres.Open(t.Context(), url+"&statement_timeout=2s")
			if err == nil {
				err = s.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
}

func TestUpgradeFillsInTheHeadsOfFormatOneAndStopsOldReplicas(t *testing.T) {
	url := pgtest.URL(t)
	old := formatOne(t, url)

	want := []store.Head{
		{ID: "asks", Status: "waiting", Overview: []byte(`{"title":"Été \u003c\"\u0000\\u0000"}`), Title: "Été <\"\uFFFD\\u0000", Attention: true},
		{ID: "runs", Status: "running", Owner: "node", Overview: []byte(`{"turn":1}`)},
		{ID: "damaged", Overview: []byte("{\xff")},
		{ID: "bare"},
	}
	for i := range want {
		h := &want[i]
		h.Log, h.Seq, h.Updated = int64(i+1), 1, time.Unix(int64(100-i), 0)
		must(old.Exec(t.Context(), "INSERT INTO steerway_sessions VALUES ($1, $2, '', '', $3, $4, 1, NULL, $5, $6)",
			h.ID, h.Log, h.Status, h.Owner, h.Updated, h.Overview))
	}
	// These have the columns that release 0.1 names to append and to renew its lease.
	statements := []string{"UPDATE steerway_sessions SET due = NULL", "UPDATE steerway_owners SET renewed = now()"}
	for _, statement := range statements {
		must(old.Prepare(t.Context(), statement, statement))
	}

	if diff := cmp.Diff(want, must(open(t, url).Heads(t.Context(), store.Query{Recent: true}))); diff != "" {
		t.Error(diff)
	}
	for _, statement := range statements {
		if _, err := old.Exec(t.Context(), statement); err == nil {
			t.Errorf("an old replica can still run %s", statement)
		}
	}
}

func TestAStepOfATurnWritesNoIndex(t *testing.T) {
	s := open(t, pgtest.URL(t)+"&pool_max_conns=1")
	const steps = 20
	for seq := range int64(1 + steps) {
		tx := appending(0, seq)
		h := &tx[0].Head
		h.Updated, h.WakeAt, h.Attention, h.Title = time.Unix(seq, 0), time.Unix(1, 0), true, "title"
		if seq%2 == 0 {
			tx = append(tx, store.Write{Head: store.Head{ID: "absent"}}) // which takes steerway_commit
		}
		commit(t, s, tx)
	}
	if hot := must(s.Statistic(t.Context(), "SELECT pg_stat_get_tuples_hot_updated('steerway_sessions'::regclass)")); hot != steps {
		t.Errorf("%d of %d steps were HOT updates", hot, steps)
	}
}

func TestReadsCostWhatTheyFindAndNotWhatIsStored(t *testing.T) {
	url := pgtest.URL(t)
	s, ctx, now := open(t, url+"&pool_max_conns=1"), t.Context(), time.Now()
	ok(t, s.Renew(ctx, "live", time.Hour))
	page := func(q store.Search) func() ([]store.Head, error) {
		q.Recent, q.Limit = true, 5
		return func() ([]store.Head, error) { return s.Find(ctx, q) }
	}
	due := func(agent string) func() ([]store.Head, error) {
		return func() ([]store.Head, error) {
			return s.Heads(ctx, store.Query{DueBy: now, Agents: []string{agent}, Limit: 5})
		}
	}
	dueOfTenants := func() ([]store.Head, error) {
		return s.Heads(ctx, store.Query{DueBy: now, Agents: []string{"shared"}, Limit: 100})
	}
	reads := map[string]struct {
		run         func() ([]store.Head, error)
		found, rows int
	}{
		"timers":               {func() ([]store.Head, error) { return s.Waking(ctx, store.WakeQuery{By: now}) }, 0, 0},
		"due of another agent": {due("other"), 0, 10},
		"due":                  {due("main"), 5, 15},
		"due of ten tenants":   {dueOfTenants, 100, 200},
		"recent":               {page(store.Search{}), 5, 40},
		"a later page":         {page(store.Search{After: store.Position{Time: time.Unix(2000, 0)}}), 5, 40},
		"a rare prefix":        {page(store.Search{Prefix: "s123"}), 5, 40},
		"a common prefix":      {page(store.Search{Prefix: "s"}), 5, 1100},
		"an old prefix":        {page(store.Search{Prefix: "s1"}), 5, 4500},
		"a rare status":        {page(store.Search{Status: "running"}), 5, 60},
		"attention":            {page(store.Search{Attention: true}), 5, 60},
	}
	rowsRead := func() int {
		return must(s.Statistic(ctx, `SELECT pg_stat_get_tuples_returned(indrelid) + sum(pg_stat_get_tuples_returned(indexrelid))
			FROM pg_index WHERE indrelid = 'steerway_sessions'::regclass GROUP BY indrelid`))
	}
	// The plans are made while the table is empty, and again once it has statistics.
	for _, read := range reads {
		must(read.run())
	}
	txs := make([][]store.Write, 8000)
	for i := range txs {
		h := store.Head{
			ID: fmt.Sprint("s", i), Log: int64(i + 1), Agent: "main", Status: "idle",
			Due: time.Unix(int64(i+1), 0), Updated: time.Unix(int64(i), 0), WakeAt: now.Add(time.Hour),
		}
		if i >= 4000 {
			h.Agent, h.Tenant = "shared", fmt.Sprint(i%10)
		}
		if i < 20 {
			h.Status, h.Owner, h.Attention = "running", "live", true
		}
		txs[i] = []store.Write{{Head: h, Events: [][]byte{{1}}}}
	}
	ok(t, errors.Join(must(s.Commit(ctx, txs))...))
	for range 2 {
		for name, read := range reads {
			before := rowsRead()
			if found, rows := len(must(read.run())), rowsRead()-before; found != read.found || rows > read.rows {
				t.Errorf("%s read %d rows to find %d; want at most %d to find %d", name, rows, found, read.rows, read.found)
			}
		}
		must(admin(t, url).Exec(ctx, "ANALYZE steerway_sessions"))
	}
}
