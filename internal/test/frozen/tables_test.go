package frozen

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

// A dialect says how to look at one store's tables with SQL.
type dialect struct {
	driver string
	// empty and copy return the address of a new database, and of a frozen one.
	empty func(*testing.T) string
	copy  func(t *testing.T, folder string) string
	open  func(ctx context.Context, address string) (store.Store, error)
	// These queries select the names of the tables, and every definition in the schema.
	tables, schema string
}

var dialects = []dialect{sqliteDialect, postgresDialect}

var sqliteDialect = dialect{
	driver: "sqlite",
	empty:  func(t *testing.T) string { return filepath.Join(t.TempDir(), sqliteFile) },
	copy:   copySQLite,
	open:   func(ctx context.Context, path string) (store.Store, error) { return sqlite.Open(ctx, path) },
	tables: `SELECT name FROM sqlite_schema WHERE type = 'table'`,
	schema: `SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL AND name != 'goose_db_version'`,
}

var postgresDialect = dialect{
	driver: "pgx",
	empty:  func(t *testing.T) string { return pgtest.URL(t) },
	copy:   copyPostgres,
	open:   func(ctx context.Context, address string) (store.Store, error) { return postgres.Open(ctx, address) },
	tables: `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`,
	schema: `SELECT concat_ws(' ', table_name, ordinal_position, column_name, udt_name, collation_name, is_nullable, column_default)
			FROM information_schema.columns WHERE table_schema = current_schema()
		UNION ALL SELECT replace(indexdef, current_schema() || '.', '') FROM pg_indexes WHERE schemaname = current_schema()
		UNION ALL SELECT replace(pg_get_functiondef(oid), current_schema() || '.', '') FROM pg_proc WHERE pronamespace = current_schema()::regnamespace`,
}

// selectTexts returns the rows of a query with one column, sorted, and with single spaces.
func (d dialect) selectTexts(t *testing.T, address, query string) (texts []string) {
	db := must(sql.Open(d.driver, address))
	defer db.Close()
	rows := must(db.QueryContext(t.Context(), query))
	defer rows.Close()
	for rows.Next() {
		var text string
		check(rows.Scan(&text))
		texts = append(texts, strings.Join(strings.Fields(text), " "))
	}
	check(rows.Err())
	slices.Sort(texts)
	return texts
}

// A migration that is edited after its format was frozen leaves the frozen databases behind.
func TestEveryFormatMigratesToTheTablesOfANewDatabase(t *testing.T) {
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.driver, func(t *testing.T) {
			migrated := func(address string) []string {
				check(must(d.open(t.Context(), address)).Close())
				return d.selectTexts(t, address, d.schema)
			}
			want := migrated(d.empty(t))
			for _, folder := range formats() {
				if diff := cmp.Diff(want, migrated(d.copy(t, folder))); diff != "" {
					t.Errorf("a migration has changed since %s was frozen. %s\n-new +frozen:\n%s", folder, howToFreeze, diff)
				}
			}
		})
	}
}

func TestTheLatestFormatFillsEveryTable(t *testing.T) {
	t.Parallel()
	folder := formats()[len(formats())-1]
	for _, d := range dialects {
		t.Run(d.driver, func(t *testing.T) {
			address := d.copy(t, folder)
			for _, table := range d.selectTexts(t, address, d.tables) {
				if d.selectTexts(t, address, "SELECT 'a row' FROM "+table+" LIMIT 1") == nil {
					t.Errorf("%s has no row in %s. %s", folder, table, howToFreeze)
				}
			}
		})
	}
}

// recordKind matches the start of a key, where the machine's source spells it.
var recordKind = regexp.MustCompile(`"([a-z]+/)"`)

func TestTheLatestFormatHoldsEveryKindOfRecord(t *testing.T) {
	t.Parallel()
	folder := formats()[len(formats())-1]
	source := slices.Concat(read(t, "../../machine", "records.go"), read(t, "../../machine", "blobs.go"))
	kinds := recordKind.FindAllStringSubmatch(string(source), -1)
	if len(kinds) == 0 {
		t.Fatal("the keys of records have moved to another file")
	}
	// PostgreSQL stores only a hash of each key, so SQLite names the records of both.
	path, file, server := copySQLite(t, folder), openSQLite(t, folder), openPostgres(t, folder)
	for _, kind := range kinds {
		found := sqliteDialect.selectTexts(t, path, "SELECT log || ' ' || key FROM keyed WHERE key LIKE '"+kind[1]+"%' LIMIT 1")
		if found == nil {
			t.Errorf("%s has no record whose key begins with %s. %s", folder, kind[1], howToFreeze)
			continue
		}
		number, key, _ := strings.Cut(found[0], " ")
		log := must(strconv.ParseInt(number, 10, 64))
		if a, b := must(file.Get(t.Context(), log, key)), must(server.Get(t.Context(), log, key)); a == nil || !bytes.Equal(a, b) {
			t.Errorf("the record %s is %q in SQLite, and %q in PostgreSQL", key, a, b)
		}
	}
}

// The lists beside the sessions, which came with format 2, hold a revocation and a reader's cursor.
var frozenRevocation = store.Revocation{Name: "Åna", Prefix: "acme:", At: time.UnixMicro(1_800_000_000_123_456)}

const (
	frozenReader = "webhook https://example.com/hook"
	frozenCursor = 7
)

func fillLists(ctx context.Context, db store.Store) {
	check(db.(store.Revocations).Revoke(ctx, frozenRevocation))
	_, _, err := db.(store.Outbox).ChangeRange(ctx)
	check(err)
	check(db.(store.Outbox).SaveCursor(ctx, frozenReader, frozenCursor))
}

func TestRevocationsCursorsAndChangesAreKept(t *testing.T) {
	eachCopy(t, func(t *testing.T, folder string, db store.Store) {
		if folder == formats()[0] {
			t.Skip("these came with format 2")
		}
		if diff := cmp.Diff([]store.Revocation{frozenRevocation}, must(db.(store.Revocations).Revoked(t.Context(), 0))); diff != "" {
			t.Errorf("revocations, -want +got:\n%s", diff)
		}
		outbox := db.(store.Outbox)
		if cursor, _, err := outbox.SavedCursor(t.Context(), frozenReader); cursor != frozenCursor || err != nil {
			t.Errorf("the reader's cursor is %d, %v; want %d", cursor, err, frozenCursor)
		}

		changes, _, err := outbox.Changes(t.Context(), 0, "", 0)
		check(err)
		missing, latest := event.FleetTypes(), map[string]int64{}
		for i, stored := range changes {
			var change event.FleetChange
			check(json.Unmarshal(stored.Data, &change))
			if again := must(json.Marshal(change)); string(again) != string(stored.Data) {
				t.Fatalf("a change keeps its fields, and a new field is left out when empty\nstored: %s\nread as: %s", stored.Data, again)
			}
			if stored.Cursor != int64(i+1) || change.Seq <= latest[stored.Session] {
				t.Fatalf("change %d is out of order, at the cursor %d: %s", i+1, stored.Cursor, stored.Data)
			}
			latest[stored.Session] = change.Seq
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == change.Type })
		}
		if len(missing) > 0 && folder == formats()[len(formats())-1] {
			t.Errorf("%s has no changes of the types %v. %s", folder, missing, howToFreeze)
		}
	})
}
