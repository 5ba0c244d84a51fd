package sqlite_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/store"
)

// population writes to many sessions in a random order, so that they share pages
// and SQLite moves their rows about. All bytes of a session repeat its ID.
type population struct {
	t      *testing.T
	s      store.Store
	random *rand.Rand
	heads  []store.Head
	events map[string][][]byte
	values map[string][]byte
	logs   int64
}

func newPopulation(t *testing.T, s store.Store) *population {
	return &population{t: t, s: s, random: rand.New(rand.NewPCG(1, 2)), events: map[string][][]byte{}, values: map[string][]byte{}}
}

func (p *population) add(prefix string, sessions int) {
	for range sessions {
		p.logs++
		p.heads = append(p.heads, store.Head{ID: fmt.Sprintf("%s%04d.", prefix, p.logs), Log: p.random.Int64()})
	}
}

func (p *population) commit(txs [][]store.Write) {
	p.t.Helper()
	refused, err := p.s.Commit(p.t.Context(), txs)
	must(p.t, errors.Join(append(refused, err)...))
}

func (p *population) write(rounds int) {
	for range rounds {
		var txs [][]store.Write
		for _, i := range p.random.Perm(len(p.heads)) {
			h := &p.heads[i]
			text := func() []byte {
				return bytes.Repeat([]byte(h.ID), 1+p.random.IntN(1+p.random.IntN(4)*p.random.IntN(200)))
			}
			h.Overview, p.values[h.ID] = text(), text()
			h.Title, h.Tenant, h.Attention, h.WakeAt = h.ID+"title", h.ID, true, time.Unix(p.random.Int64N(100), 0)
			events := [][]byte{text()}
			txs = append(txs, []store.Write{{Head: *h, Expect: h.Seq, Events: events, Put: map[string][]byte{"snapshot": p.values[h.ID]}}})
			p.events[h.ID] = append(p.events[h.ID], events...)
			h.Seq++
		}
		p.commit(txs)
	}
}

func (p *population) delete(prefix string) {
	var txs [][]store.Write
	var kept []store.Head
	for _, h := range p.heads {
		if strings.HasPrefix(h.ID, prefix) {
			txs = append(txs, []store.Write{{Head: h, Expect: h.Seq, Delete: true}})
		} else {
			kept = append(kept, h)
		}
	}
	p.commit(txs)
	p.heads = kept
}

func (p *population) wantWhole(path string) {
	p.t.Helper()
	for _, h := range p.heads {
		events, err := p.s.Read(p.t.Context(), h.Log, 0, 1000, 1<<30)
		must(p.t, err)
		value, err := p.s.Get(p.t.Context(), h.Log, "snapshot")
		must(p.t, err)
		heads, err := p.s.Heads(p.t.Context(), store.Query{IDs: []string{h.ID}})
		must(p.t, err)
		if !cmp.Equal(events, p.events[h.ID], cmp.Comparer(bytes.Equal)) || !bytes.Equal(value, p.values[h.ID]) || !bytes.Equal(heads[0].Overview, h.Overview) {
			p.t.Fatalf("session %s has changed", h.ID)
		}
	}
	db, err := sql.Open("sqlite", path)
	must(p.t, err)
	defer db.Close()
	var report string
	if err := db.QueryRowContext(p.t.Context(), "PRAGMA integrity_check").Scan(&report); err != nil || report != "ok" {
		p.t.Fatalf("integrity_check = %q, %v", report, err)
	}
}

// copies counts a text in a database and its log.
func copies(t *testing.T, path, text string) (n int) {
	t.Helper()
	for _, name := range []string{path + "-wal", path} {
		data, err := os.ReadFile(name)
		if !errors.Is(err, os.ErrNotExist) {
			must(t, err)
		}
		n += bytes.Count(data, []byte(text))
	}
	return n
}

func waitUntilGone(t *testing.T, path, text string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); copies(t, path, text) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d copies of %q are left", copies(t, path, text), text)
		}
	}
}

func TestDeletedBytesLeaveTheOpenFile(t *testing.T) {
	for name, open := range map[string]func(*testing.T, string) store.Store{
		"alone":  func(t *testing.T, path string) store.Store { return open(t, path) },
		"shared": func(t *testing.T, path string) store.Store { openShared(t, path); return openShared(t, path) },
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			p := newPopulation(t, open(t, path))
			for _, prefix := range []string{"gone-early", "gone-late", "kept"} {
				p.add(prefix, 60)
			}
			p.write(6)
			for _, prefix := range []string{"gone-early", "gone-late"} {
				if copies(t, path, prefix) == 0 {
					t.Fatal("the search finds nothing even before the delete")
				}
				p.delete(prefix)
				p.write(2) // while the purge runs
				waitUntilGone(t, path, prefix)
			}
			p.wantWhole(path)
		})
	}
}

func TestTheIDOfADeletedSessionLeavesTheFileWithItsChanges(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	p := newPopulation(t, s)
	p.add("gone", 200)
	p.write(1)
	for _, h := range p.heads {
		p.commit([][]store.Write{{{Head: h, Expect: h.Seq, Delete: true, Changes: [][]byte{[]byte("deleted")}}}})
	}
	must(t, s.Close())
	if copies(t, path, "gone") == 0 || copies(t, path, ".title") > 0 {
		t.Fatal("the deletes must leave the changes, and no title")
	}
	must(t, open(t, path).ExpireChanges(t.Context(), 0))
	waitUntilGone(t, path, "gone")
}

func TestMakingAndDeletingDoesNotGrowTheFile(t *testing.T) {
	path := newPath(t)
	var first int64
	p := newPopulation(t, nil)
	for cycle := range 8 {
		p.s, p.random = open(t, path), rand.New(rand.NewPCG(1, 2))
		p.add("gone", 50)
		p.write(4)
		p.delete("gone")
		must(t, p.s.Close())
		info, err := os.Stat(path)
		must(t, err)
		if cycle == 0 {
			first = info.Size()
		}
		if n := copies(t, path, "gone"); n > 0 || info.Size() > first*11/10 {
			t.Fatalf("cycle %d left %d copies and %d bytes; the first left %d bytes", cycle, n, info.Size(), first)
		}
	}
}

// A backup is such a read.
func TestLongReadPutsOffThePurgeButNoCommit(t *testing.T) {
	path := newPath(t)
	p := newPopulation(t, open(t, path))
	p.add("gone", 20)
	p.add("kept", 20)
	p.write(3)
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	rows, err := db.QueryContext(t.Context(), "SELECT id FROM sessions")
	must(t, err)
	rows.Next()

	p.delete("gone")
	p.write(3)
	must(t, p.s.Close())
	if copies(t, path, "gone") == 0 {
		t.Fatal("the read did not hold the old pages")
	}
	p.s = open(t, path) // It finds that a purge is owed, as after a crash.
	must(t, errors.Join(rows.Err(), rows.Close()))
	waitUntilGone(t, path, "gone")
	p.wantWhole(path)
}

func TestUpgradeDropsWhatSchemaOneLeftInFreeSpace(t *testing.T) {
	path := newPath(t)
	p := newPopulation(t, open(t, path))
	p.add("gone", 40)
	p.add("kept", 40)
	p.write(4)
	must(t, p.s.Close())
	// These statements run without secure_delete.
	execSQL(t, path, backToSchemaOne+`
		DELETE FROM appends WHERE instr(events, CAST('gone' AS BLOB));
		DELETE FROM keyed WHERE instr(value, CAST('gone' AS BLOB));
		DELETE FROM sessions WHERE id LIKE 'gone%'`)
	if copies(t, path, "gone") == 0 {
		t.Fatal("the old way of deleting left nothing")
	}
	p.s, p.heads = open(t, path), p.heads[40:]
	if n := copies(t, path, "gone"); n > 0 {
		t.Errorf("%d copies are left", n)
	}
	p.wantWhole(path)
}

// The pages of a large value hold any bytes, also those that begin a table's page.
func TestPurgeLeavesAValueThatLooksLikePages(t *testing.T) {
	path := newPath(t)
	p := newPopulation(t, open(t, path))
	p.add("gone", 1)
	p.add("kept", 1)
	p.write(1)
	kept := p.heads[1]
	p.values[kept.ID] = bytes.Repeat([]byte{0x0d, 0, 0, 0, 1, 0x0f, 0xff}, 20_000)
	p.commit([][]store.Write{{{Head: kept, Expect: kept.Seq, Put: map[string][]byte{"snapshot": p.values[kept.ID]}}}})
	p.delete("gone")
	must(t, p.s.Close())
	p.s = open(t, path)
	p.wantWhole(path)
}
