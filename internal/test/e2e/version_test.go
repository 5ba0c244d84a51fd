//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/internal/test/pgtest"
)

type versions struct {
	Version string
	Format  int
}

func TestVersionIsPrintedThreeWays(t *testing.T) {
	u := newUser(t)
	v := asJSON[versions](u, "version")
	if !regexp.MustCompile(`^\d+\.\d+\.\d+`).MatchString(v.Version) {
		t.Errorf("%q is not a version", v.Version)
	}
	want := fmt.Sprintf("steerway %s (format %d)\n", v.Version, v.Format)
	equal(t, u.ok("version"), want)
	equal(t, u.ok("--version"), want)
	equal(t, len(u.files()), 0)
}

func TestHelpIsACommandToo(t *testing.T) {
	u := newUser(t)
	equal(t, u.ok("help"), u.ok("--help"))
	equal(t, u.ok("help", "send"), u.ok("send", "--help"))
}

func TestTheFormatIsTheLatestMigrationOfBothStores(t *testing.T) {
	format := asJSON[versions](newUser(t), "version").Format
	for _, store := range []string{"sqlite", "postgres"} {
		scripts := must(os.ReadDir(filepath.Join("../../../store", store, "migrations")))
		number, _, _ := strings.Cut(scripts[len(scripts)-1].Name(), "_")
		if latest := must(strconv.Atoi(number)); latest != format || len(scripts) != format {
			t.Errorf("the format is %d, and %s has %d migrations, up to %d; a new format has one in each store, and raises Format in internal/version",
				format, store, len(scripts), latest)
		}
	}
}

// refusesNewer checks what a command says to a database of the next format.
func (u user) refusesNewer(format int, args ...string) {
	u.t.Helper()
	contains(u.t, u.fails(1, args...),
		"written by a newer version of Steerway", fmt.Sprintf(" %d; this one knows %d", format+1, format), "upgrade Steerway")
}

func TestANewerSQLiteDatabaseIsRefusedAndLeftAsItWas(t *testing.T) {
	u := newUser(t)
	format := asJSON[versions](u, "version").Format
	u.serve().signal(syscall.SIGTERM).exits(0)
	path := filepath.Join(u.data, "steerway.db")
	db := must(sql.Open("sqlite", path))
	must(db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (?, true)", format+1))
	equal(t, db.Close(), nil)
	before := string(must(os.ReadFile(path)))

	u.refusesNewer(format, "serve", "--addr", "127.0.0.1:0")
	u.refusesNewer(format, "run", "--addr", "127.0.0.1:0", "Hello")
	if string(must(os.ReadFile(path))) != before {
		t.Error("the database was changed")
	}
}

func TestANewerPostgreSQLDatabaseIsRefused(t *testing.T) {
	u := newUser(t).with("STEERWAY_TOKEN=" + replicaToken)
	format := asJSON[versions](u, "version").Format
	address := pgtest.URL(t)
	u.serve("--db", address).signal(syscall.SIGTERM).exits(0)
	conn := must(pgx.Connect(t.Context(), address))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), "INSERT INTO steerway_migrations (version_id, is_applied) VALUES ($1, true)", format+1))

	u.refusesNewer(format, "serve", "--addr", "127.0.0.1:0", "--db", address)
}
