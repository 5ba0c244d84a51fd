package sqlite

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/steerway/steerway/store"
)

// No test can place a commit between two steps of a scrub, so this one checks what
// the scrub relies on: that the log names every page that such a commit changes.
func TestLogNamesEveryChangedPage(t *testing.T) {
	s := openTemp(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pages := func() map[uint32][]byte {
		rows, err := s.readDB.QueryContext(t.Context(), "SELECT pgno, data FROM sqlite_dbpage")
		check(err)
		defer rows.Close()
		all := map[uint32][]byte{}
		for rows.Next() {
			var number uint32
			var page []byte
			check(rows.Scan(&number, &page))
			all[number] = page
		}
		check(rows.Err())
		return all
	}
	log := logReader{path: s.path + "-wal"}
	for seq, between := range []string{"SELECT 1", "SELECT 1", "PRAGMA wal_checkpoint(RESTART)", "PRAGMA wal_checkpoint(TRUNCATE)"} {
		_, err := s.writer.conn.ExecContext(t.Context(), between)
		check(err)
		before := pages()
		events := [][]byte{bytes.Repeat([]byte("x"), 50_000<<seq)}
		_, err = s.Commit(t.Context(), [][]store.Write{{{Head: store.Head{ID: "a", Log: 1}, Expect: int64(seq), Events: events}}})
		check(err)
		changed, err := log.changedPages(t.Context(), s.readDB)
		check(err)
		for number, page := range pages() {
			if !bytes.Equal(page, before[number]) && !slices.Contains(changed, number) {
				t.Errorf("after %s, page %d changed and is not among %v", between, number, changed)
			}
		}
		if again, err := log.changedPages(t.Context(), s.readDB); err != nil || len(again) > 0 {
			t.Errorf("with no commit between, changedPages = %v, %v", again, err)
		}
	}
}

// Copying a long log of large values would hold up every other commit.
func TestLargeValuesDoNotPileUpInTheLog(t *testing.T) {
	s := openTemp(t)
	for seq := range 32 {
		w := store.Write{Head: store.Head{ID: "a", Log: 1}, Expect: int64(seq), Events: [][]byte{[]byte("x")}}
		w.Put = map[string][]byte{strconv.Itoa(seq): bytes.Repeat([]byte("x"), 256<<10)}
		if refused, err := s.Commit(t.Context(), [][]store.Write{{w}}); err != nil || refused[0] != nil {
			t.Fatal(refused, err)
		}
	}
	log, err := os.Stat(s.path + "-wal")
	if err != nil {
		t.Fatal(err)
	}
	if log.Size() > 2<<20 {
		t.Errorf("after 8 MiB of values the log has %d bytes", log.Size())
	}
}
