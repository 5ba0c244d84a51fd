package sqlite_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway/store"
)

var smallBody = bytes.Repeat([]byte("x"), 200)

func newWrites(n int) [][]store.Write {
	txs := make([][]store.Write, n)
	for i := range txs {
		head := store.Head{ID: fmt.Sprint("session-", i), Log: int64(i + 1), Agent: "main", Status: "idle", Overview: smallBody}
		txs[i] = []store.Write{{Head: head, Events: [][]byte{smallBody, smallBody, smallBody}}}
	}
	return txs
}

func commit(b *testing.B, s store.Store, txs [][]store.Write) {
	refused, err := s.Commit(b.Context(), txs)
	must(b, errors.Join(append(refused, err)...))
}

// Each transaction has three events and a value; every other one moves Due and Status.
func BenchmarkCommit(b *testing.B) {
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprint(n, "txs"), func(b *testing.B) {
			s, txs := open(b, newPath(b)), newWrites(n)
			for round := int64(0); b.Loop(); round++ {
				put := map[string][]byte{fmt.Sprint("receipt/", round): smallBody}
				for _, tx := range txs {
					w := &tx[0]
					w.Expect, w.Head.Seq, w.Put = 3*round, 3*round+3, put
					w.Head.Status, w.Head.Due = []string{"running", "waiting"}[round/2%2], time.Unix(round/2, 0)
				}
				commit(b, s, txs)
			}
			b.ReportMetric(float64(n*b.N)/b.Elapsed().Seconds(), "txs/s")
		})
	}
}

// Each transaction is half a step of a running turn, with two events of the usual size.
func BenchmarkStep(b *testing.B) {
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprint(n, "txs"), func(b *testing.B) {
			s, txs := open(b, newPath(b)), newWrites(n)
			for _, tx := range txs {
				h := &tx[0].Head
				h.Status, h.Owner, h.Due, h.Overview, h.Title = "running", "node", time.Now(), smallBody[:130], string(smallBody[:80])
				tx[0].Events = [][]byte{smallBody[:150], smallBody[:150]}
			}
			for round := int64(0); b.Loop(); round++ {
				for _, tx := range txs {
					tx[0].Expect, tx[0].Head.Updated, tx[0].SameHead = 2*round, time.Unix(round, 0), round > 0
				}
				commit(b, s, txs)
			}
		})
	}
}

// Each commit replaces a value of 20 to 40 kB, as a snapshot does, which frees pages.
func BenchmarkReplaceValue(b *testing.B) {
	s, txs := open(b, newPath(b)), newWrites(1)
	for round := 0; b.Loop(); round++ {
		w := &txs[0][0]
		w.Expect, w.Put = int64(3*round), map[string][]byte{"snapshot": bytes.Repeat(smallBody, 100+round%100)}
		commit(b, s, txs)
	}
}

func BenchmarkSharedCommit(b *testing.B) {
	s, txs := openShared(b, newPath(b)), newWrites(1)
	for round := int64(0); b.Loop(); round++ {
		txs[0][0].Expect = 3 * round
		commit(b, s, txs)
	}
}

// Close waits for the purge that follows a delete. The database has about 100 MB.
func BenchmarkPurge(b *testing.B) {
	path, txs := newPath(b), newWrites(100_000)
	s := open(b, path)
	commit(b, s, txs)
	must(b, s.Close())
	for i := 0; b.Loop(); i++ {
		s := open(b, path)
		commit(b, s, [][]store.Write{{{Head: txs[i][0].Head, Expect: 3, Delete: true}}})
		must(b, s.Close())
	}
}

// The database has 100,000 sessions with timers, one of them with 100,000 events and values.
// Half of them wait for an agent that nobody serves.
func BenchmarkLargeDatabase(b *testing.B) {
	const size = 100_000
	path, txs := newPath(b), newWrites(size)
	for i, tx := range txs {
		h := &tx[0].Head
		h.Updated, h.WakeAt, h.Title = time.Unix(int64(i), 0), time.Now().Add(time.Hour), "Refund for a damaged parcel"
	}
	for _, tx := range txs[size/2:] {
		tx[0].Head.Agent, tx[0].Head.Due = "unserved", time.Unix(1, 0)
	}
	long := &txs[0][0]
	long.Events, long.Put = slices.Repeat([][]byte{smallBody}, size), map[string][]byte{}
	for i := range size {
		long.Put[fmt.Sprint(i)] = smallBody
	}
	s := open(b, path)
	commit(b, s, txs)

	run := func(name string, f func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := f()
				must(b, err)
			}
		})
	}
	ctx := b.Context()
	run("due", func() (any, error) { return s.Heads(ctx, store.Query{DueBy: time.Now(), Agents: []string{"main"}}) })
	run("backlog", func() (any, error) {
		return s.Heads(ctx, store.Query{DueBy: time.Now(), Agents: []string{"unserved"}, Limit: 1000})
	})
	run("status", func() (any, error) { return s.Heads(ctx, store.Query{Status: "running", Limit: 50}) })
	run("waking", func() (any, error) { return s.Waking(ctx, store.WakeQuery{By: time.Now()}) })
	run("recent", func() (any, error) { return s.Find(ctx, store.Search{Recent: true, Limit: 50}) })
	run("absent word", func() (any, error) { return s.Find(ctx, store.Search{Words: []string{"invoice"}, Limit: 50}) })
	run("read", func() (any, error) { return s.Read(ctx, 1, size/2, 10, 1<<20) })
	run("get", func() (any, error) { return s.Get(ctx, 1, "50000") })
	must(b, s.Close())
	run("open", func() (any, error) { return nil, open(b, path).Close() })
}
