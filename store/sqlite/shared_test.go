package sqlite_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/store/storetest"
)

func openShared(t testing.TB, path string) *sqlite.Shared {
	t.Helper()
	s, err := sqlite.OpenShared(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestSharedConformance(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) store.Store { return openShared(t, newPath(t)) })
}

func TestOpenAndOpenSharedKeepEachOtherOut(t *testing.T) {
	path := newPath(t)
	alone := open(t, path)
	if _, err := sqlite.OpenShared(t.Context(), path); !errors.Is(err, sqlite.ErrLocked) {
		t.Fatalf("OpenShared = %v, want ErrLocked", err)
	}
	must(t, alone.Close())
	for seq, s := range []*sqlite.Shared{openShared(t, path), openShared(t, path)} {
		if _, err := sqlite.Open(t.Context(), path); !errors.Is(err, sqlite.ErrLocked) {
			t.Fatalf("Open = %v, want ErrLocked", err)
		}
		must(t, appendEvent(t.Context(), s, int64(seq), "kept"))
		must(t, s.Close())
	}
	wantEvents(t, open(t, path), "kept kept")
}

func TestBackupOfASharedFile(t *testing.T) {
	path, target := newPath(t), filepath.Join(t.TempDir(), "copy.db")
	must(t, appendEvent(t.Context(), openShared(t, path), 0, "one"))
	must(t, appendEvent(t.Context(), openShared(t, path), 1, "two"))
	must(t, sqlite.Backup(t.Context(), path, target))
	wantEvents(t, open(t, target), "one two")
}
