package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// zeroesSince is the first schema in whose files freed space is always zeroed.
const zeroesSince = 2

var (
	// In WAL mode, only FULL syncs each commit; macOS needs fullfsync besides.
	// secure_delete zeroes what an update or a delete frees.
	commonPragmas = []string{"synchronous(FULL)", "fullfsync(1)", "busy_timeout(5000)", "temp_store(MEMORY)", "secure_delete(1)"}
	writerPragmas = []string{
		"cache_size(-16384)",           // KiB
		"wal_autocheckpoint(4000)",     // pages; a batch dirties hundreds, mostly the same ones as the last
		"journal_size_limit(33554432)", // gives back the space that a large value took in the log
	}
	readerPragmas = []string{"query_only(1)"}
)

// pool returns up to size connections to a file that exists.
func pool(file string, size int, pragmas []string) (*sql.DB, error) {
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), // also before a drive letter
		RawQuery: url.Values{"mode": {"rw"}, "_pragma": slices.Concat(commonPragmas, pragmas)}.Encode(),
	}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

// migrate brings the schema up to date, or refuses one from a newer version.
func migrate(ctx context.Context, db *sql.DB, empty bool) error {
	if empty {
		// Before WAL mode begins, so that the mark goes into the file itself,
		// where identify looks for it.
		if _, err := db.ExecContext(ctx, fmt.Sprintf("PRAGMA application_id = %d", applicationID)); err != nil {
			return err
		}
	}
	scripts, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, scripts, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("it was written by a newer version of Steerway (schema %d; this one knows %d); upgrade Steerway", current, known)
	}
	var mode string
	if err = db.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return fmt.Errorf("its file system allows only journal mode %s, not WAL; use a local disk", mode)
	}
	if 0 < current && current < zeroesSince {
		if err = rewrite(ctx, db); err != nil {
			return err
		}
	}
	_, err = provider.Up(ctx)
	return err
}

// rewrite drops what a file from before zeroesSince has in its free space. It comes
// before the migrations, so that a crash repeats it.
func rewrite(ctx context.Context, db *sql.DB) error {
	// The copy that VACUUM makes may not fit in memory.
	if _, err := db.ExecContext(ctx, "PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY; PRAGMA wal_checkpoint(TRUNCATE)"); err != nil {
		return fmt.Errorf("upgrading it takes free space of its size, both beside it and in the temporary folder: %w", err)
	}
	return nil
}

// prepareAll compiles each query into the statement that is its key.
func prepareAll(ctx context.Context, prepare func(context.Context, string) (*sql.Stmt, error), queries map[**sql.Stmt]string) (err error) {
	for stmt, query := range queries {
		if *stmt, err = prepare(ctx, query); err != nil {
			return err
		}
	}
	return nil
}
