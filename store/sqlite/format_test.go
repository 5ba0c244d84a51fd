package sqlite_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/store"
)

const backToSchemaOne = `DELETE FROM goose_db_version WHERE version_id > 1;
	DROP TABLE changes; DROP TABLE expired_changes; DROP TABLE cursors; DROP TABLE revocations;
	DROP INDEX sessions_waking; DROP INDEX roots_by_recency; DROP INDEX roots_with_attention;
	DROP INDEX sessions_due; CREATE INDEX sessions_due ON sessions (due) WHERE due IS NOT NULL;
	ALTER TABLE sessions DROP wake_at; ALTER TABLE sessions DROP attention; ALTER TABLE sessions DROP rested;
	ALTER TABLE sessions DROP tenant; ALTER TABLE sessions DROP title;`

func TestUpgradeFillsInTheHeadsOfFormatOne(t *testing.T) {
	want := []store.Head{
		{ID: "asks", Status: "waiting", Overview: []byte(`{"title":"Été \u003c\"\u0000\\u0000"}`), Title: "Été <\"\uFFFD\\u0000", Attention: true},
		{ID: "runs", Status: "running", Owner: "node", Overview: []byte(`{"turn":1}`)},
		{ID: "damaged", Overview: []byte("{\xff")},
		{ID: "bare"},
	}
	path := newPath(t)
	s := open(t, path)
	for i := range want {
		h := &want[i]
		h.Log, h.Seq, h.Updated = int64(i+1), 1, time.Unix(int64(100-i), 0)
		refused, err := s.Commit(t.Context(), [][]store.Write{{{Head: *h, Events: [][]byte{smallBody}}}})
		must(t, errors.Join(append(refused, err)...))
	}
	must(t, s.Close())
	execSQL(t, path, backToSchemaOne)

	got, err := open(t, path).Heads(t.Context(), store.Query{Recent: true})
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAStepOfATurnWritesNoIndex(t *testing.T) {
	path := newPath(t)
	s, txs := open(t, path), newWrites(1)
	w := &txs[0][0]
	w.Events, w.Head.Owner, w.Head.Due, w.Head.WakeAt, w.Head.Attention = [][]byte{{1}}, "node", time.Now(), time.Now(), true
	step := func() int64 {
		w.Head.Updated = time.Now()
		refused, err := s.Commit(t.Context(), txs)
		must(t, errors.Join(append(refused, err)...))
		w.Expect, w.SameHead = w.Expect+1, true
		log, err := os.Stat(path + "-wal")
		must(t, err)
		return log.Size()
	}
	const frame = 24 + 4096
	if before, after := step(), step(); after-before != 2*frame {
		t.Errorf("a step wrote %d pages; want one for its head and one for its events", (after-before)/frame)
	}
}

func TestExpiryStopsAtTheFirstYoungChange(t *testing.T) {
	path := newPath(t)
	s, txs := open(t, path), newWrites(1)
	txs[0][0].Changes = [][]byte{{1}, {2}, {3}}
	refused, err := s.Commit(t.Context(), txs)
	must(t, errors.Join(append(refused, err)...))
	execSQL(t, path, "UPDATE changes SET created = 0 WHERE cursor <> 2")
	must(t, s.ExpireChanges(t.Context(), time.Hour))
	if start, end, err := s.ChangeRange(t.Context()); start != 1 || end != 3 || err != nil {
		t.Errorf("the changes kept are those after %d up to %d (%v), want 1 and 3", start, end, err)
	}
}
