package frozen

import (
	"context"
	"errors"
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

var freeze = flag.Bool("freeze", false, "write the folder of this version's format, unless that format is released")

// released is the latest format that a release has shipped. Its files never change.
const released = 2

func TestFreeze(t *testing.T) {
	if !*freeze {
		t.Skip("-freeze writes a new format's files")
	}
	folder := formats()[len(formats())-1]
	if len(formats()) <= released {
		t.Fatalf("%s is released, so its files never change. %s", folder, howToFreeze)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	path, address := filepath.Join(t.TempDir(), sqliteFile), pgtest.URL(t)
	db, mirror := must(sqlite.Open(ctx, path)), must(postgres.Open(ctx, address))
	rt := must(steerway.New(steerway.Config{
		Store: &mirrored{Store: db, timers: db, mirror: mirror},
		Agents: []steerway.Agent{agent(obey, func(ctx context.Context, _ string, _ *steerway.Call) error {
			<-ctx.Done()
			return ctx.Err()
		}), graph},
		// Whoever loads the dump waits this long for the owners in it to die.
		Lease: 2 * time.Second,
	}))
	defer rt.Close()
	for i, s := range scenes {
		s.play(scene{rt.Session(s.session), ctx, rt, db})
		// PostgreSQL moves changes to another table as they are read, so the later scenes' stay in the first.
		if i == len(scenes)/2 {
			fillLists(ctx, db)
			fillLists(ctx, mirror)
		}
	}

	// Copies taken while calls run are what a crash leaves.
	made := t.TempDir()
	check(sqlite.Backup(ctx, path, filepath.Join(made, sqliteFile)))
	check(os.WriteFile(filepath.Join(made, postgresFile), dump(t, address), 0o600))
	check(os.WriteFile(filepath.Join(made, goldenFile), []byte(carryOn(t, openSQLite(t, made))), 0o600))
	check(os.RemoveAll(folder))
	check(os.CopyFS(folder, os.DirFS(made)))
}

// mirrored writes to two stores, so that both get the same ids and times and one
// golden text serves them.
type mirrored struct {
	store.Store
	mirror  store.Store
	timers  store.Timers
	commits sync.Mutex
}

func (m *mirrored) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	m.commits.Lock()
	defer m.commits.Unlock()
	must(m.mirror.Commit(ctx, txs))
	return m.Store.Commit(ctx, txs)
}

func (m *mirrored) Waking(ctx context.Context, q store.WakeQuery) ([]store.Head, error) {
	return m.timers.Waking(ctx, q)
}

func (m *mirrored) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	return errors.Join(m.mirror.Renew(ctx, owner, ttl), m.Store.Renew(ctx, owner, ttl))
}

func (m *mirrored) Close() error { return errors.Join(m.mirror.Close(), m.Store.Close()) }

// aboutTheServer matches the lines of a dump that tie it to psql, a schema or a
// version of PostgreSQL, and blank ones.
var aboutTheServer = regexp.MustCompile(`(?m)^((--|\\|SET |CREATE SCHEMA |SELECT pg_catalog\.set_config).*)?\n`)

// dump returns plain SQL that loads into any empty schema.
func dump(t *testing.T, address string) []byte {
	query := must(url.Parse(address)).Query()
	schema := query.Get("search_path")
	command := exec.CommandContext(t.Context(), "pg_dump", "--host", query.Get("host"), "--port", query.Get("port"),
		"--username=postgres", "--schema", schema, "--no-owner", "--no-privileges", "--inserts", "postgres")
	command.Stderr = t.Output()
	sql := aboutTheServer.ReplaceAllString(string(must(command.Output())), "")
	return []byte(strings.ReplaceAll(sql, schema+".", ""))
}
