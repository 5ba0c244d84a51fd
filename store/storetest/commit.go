package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/store"
)

func headRoundTrips(s *suite) {
	h := s.newHead("a~1")
	h.Owner, h.Due, h.Overview = "w1", epoch.Add(time.Microsecond), []byte("\x00\xffoverview")
	h = s.create(h)
	s.wantHead(h)

	for _, change := range []func(){
		func() { h.Agent = "other" },
		func() { h.Status = "running" },
		func() { h.Owner = "" },
		func() { h.Due = time.Unix(0, 0).UTC() },
		func() { h.Due = time.Time{} },
		func() { h.Due = epoch.AddDate(500, 0, 0) },
		func() { h.Updated = epoch.Add(time.Microsecond) },
		func() { h.Overview = nil },
	} {
		change()
		h = s.accept(appending(h, "next"))
		s.wantHead(h)
	}

	w := appending(h, "in another zone, with nanoseconds")
	w.Head.Updated = h.Updated.Add(time.Nanosecond).In(time.FixedZone("east", 3600))
	s.accept(w)
	s.wantHead(at(h, h.Seq+1))
}

func sameHeadRoundTrips(s *suite) {
	advancing := func(h store.Head) store.Write {
		h.Updated = h.Updated.Add(time.Second)
		w := appending(h, "next")
		w.SameHead = true
		return w
	}
	owned, idle := s.newHead("a"), s.newHead("b")
	owned.Owner, owned.Due = "w1", epoch
	owned, idle = s.create(owned), s.create(idle)
	stale := advancing(owned)
	owned = s.accept(stale)
	s.wantHead(owned)
	s.refuse(stale)

	first, second := putting(advancing(owned), "value"), advancing(idle)
	second.Head.Updated = first.Head.Updated.Add(time.Second)
	s.commit([][]store.Write{{first}, {second}}, nil, nil)
	s.wantHead(at(first.Head, owned.Seq+1))
	s.wantHead(at(second.Head, idle.Seq+1))
	s.wantIDs(store.Query{Recent: true}, "b", "a")

	// The order holds however little lies between two changes.
	idle = at(second.Head, idle.Seq+1)
	other := s.newHead("c")
	other.Updated = idle.Updated.Add(time.Microsecond)
	s.create(other)
	s.wantIDs(store.Query{Recent: true, Limit: 1}, "c")
	soon := advancing(idle)
	soon.Head.Updated = idle.Updated.Add(2 * time.Microsecond)
	s.wantHead(s.accept(soon))
	s.wantIDs(store.Query{Recent: true, Limit: 1}, "b")
}

func seqHasNoGaps(s *suite) {
	h := s.newHead("a")
	var all []string
	for n := 1; n <= 20; n++ {
		for range n {
			all = append(all, strconv.Itoa(len(all)+1))
		}
		h = s.accept(appending(h, all[h.Seq:]...))
	}
	s.wantHead(at(h, int64(len(all))))
	s.wantEvents(h, all...)
	for after := range all {
		s.equal("next event", s.read(h.Log, int64(after), 1, 100), all[after:after+1])
	}
}

func wrongExpect(s *suite) {
	h := s.create(s.newHead("a"))
	h = s.accept(appending(h, "second"))
	absent := s.newHead("b")
	for _, wrong := range []store.Head{at(h, 0), at(h, 1), at(h, 3), s.newHead("a"), at(absent, 2)} {
		wrong.Status = "changed"
		s.refuse(putting(appending(wrong, "lost"), "new"))
		s.refuse(checking(wrong))
		s.refuse(deleting(wrong))
	}
	s.refuse(putting(checking(at(h, 1)), "new"))
	s.wantHead(h)
	s.wantEvents(h, "first", "second")
	s.wantValue(h, "k", "old")
	s.wantAbsent(absent)
}

func headNeedsEvents(s *suite) {
	h, absent := s.create(s.newHead("a")), s.newHead("b")
	bare := store.Write{Head: store.Head{ID: h.ID, Log: h.Log, Seq: 99, Status: "ignored"}, Expect: h.Seq}
	s.accept(bare, checking(absent))
	s.wantUntouched(h)
	s.wantAbsent(absent)

	s.accept(putting(bare, "new"))
	s.wantHead(h)
	s.wantValue(h, "k", "new")
}

func batchOrder(s *suite) {
	s.commit(nil)
	a, b, again := s.newHead("a"), s.newHead("b"), s.newHead("b")
	s.commit([][]store.Write{
		{appending(a, "1")},
		{appending(a, "late")},
		{appending(at(a, 1), "2"), appending(b, "1")},
		{checking(at(a, 1))},
		{checking(at(a, 2))},
		{deleting(at(b, 1))},
		{appending(at(b, 1), "deleted")},
		{appending(again, "again")},
	}, nil, store.ErrConflict, nil, store.ErrConflict, nil, nil, store.ErrConflict, nil)
	s.wantEvents(a, "1", "2")
	s.wantEvents(b)
	s.wantEvents(again, "again")
}

func atomicAcrossSessions(s *suite) {
	a, b, c := s.create(s.newHead("a")), s.create(s.newHead("a~1")), s.create(s.newHead("a~2"))
	child := s.newHead("a~3")
	tx := []store.Write{putting(appending(a, "second"), "new"), checking(b), deleting(c), putting(appending(child, "born"), "new")}
	for i := range tx {
		tx[i].Expect++
		s.refuse(tx...)
		tx[i].Expect--
		s.wantUntouched(a)
		s.wantUntouched(c)
		s.wantAbsent(child)
	}
	s.accept(tx...)
	s.wantEvents(a, "first", "second")
	s.wantValue(a, "k", "new")
	s.wantUntouched(b)
	s.wantAbsent(c)
	s.wantEvents(child, "born")
	s.wantValue(child, "k", "new")
}

func staleLog(s *suite) {
	stale := s.create(s.newHead("a"))
	s.accept(deleting(stale))
	fresh := s.create(s.newHead("a"))
	s.refuse(appending(stale, "lost"))
	s.refuse(putting(checking(stale), "lost"))
	s.refuse(checking(stale))
	s.refuse(deleting(stale))
	s.wantUntouched(fresh)
	s.wantEvents(stale)
	s.wantValue(stale, "k", "")
}

func deleteTree(s *suite) {
	left := map[string]store.Head{}
	for _, id := range []string{"a", "a~1", "a~1~1", "a~1~1~2", "a~10", "a~10~1", "a_", "a_~1", "a%", "a%~1", "ab", "ab~1", "A", "A~1", "aé"} {
		left[id] = s.create(s.newHead(id))
	}
	for _, gone := range [][]string{{"a~1", "a~1~1", "a~1~1~2"}, {"a_", "a_~1"}, {"a%", "a%~1"}, {"a", "a~10", "a~10~1"}} {
		s.accept(deleting(left[gone[0]]))
		for _, id := range gone {
			s.wantAbsent(left[id])
			s.refuse(appending(left[id], "lost"))
			delete(left, id)
		}
		for _, h := range left {
			s.wantUntouched(h)
		}
	}
}

const racers, rounds = 8, 10

// race has each racer try every round's transaction, checks that exactly one
// wins each round, and returns the winners' names.
func (s *suite) race(tx func(racer int, name string, seq int64) []store.Write) []string {
	var (
		group   sync.WaitGroup
		mu      sync.Mutex
		winners = make([]string, rounds)
	)
	for racer := range racers {
		group.Go(func() {
			for seq := range int64(rounds) {
				name := fmt.Sprintf("racer %d at %d", racer, seq)
				refused, err := s.db.Commit(s.Context(), [][]store.Write{tx(racer, name, seq)})
				if err != nil {
					s.Error(err)
					return
				}
				if errors.Is(refused[0], store.ErrConflict) {
					continue
				}
				mu.Lock()
				if winners[seq] != "" {
					s.Errorf("both %s and %s won", winners[seq], name)
				}
				winners[seq] = name
				mu.Unlock()
			}
		})
	}
	group.Wait()
	return winners
}

func oneWriterWins(s *suite) {
	h := s.newHead("a")
	winners := s.race(func(_ int, name string, seq int64) []store.Write {
		return []store.Write{putting(appending(at(h, seq), name), name)}
	})
	s.wantEvents(h, winners...)
	s.wantValue(h, "k", winners[rounds-1])
}

// Half of the racers name the sessions in the other order, which must not deadlock.
func concurrentPairs(s *suite) {
	pair := []store.Head{s.newHead("a"), s.newHead("a~1")}
	winners := s.race(func(racer int, name string, seq int64) []store.Write {
		heads, err := s.db.Heads(s.Context(), store.Query{IDs: []string{"a", "a~1"}})
		if err != nil || len(heads) == 1 || len(heads) == 2 && heads[0].Seq != heads[1].Seq {
			s.Errorf("a reader saw %+v, %v; want both sessions at one seq", heads, err)
		}
		return []store.Write{appending(at(pair[racer%2], seq), name), appending(at(pair[1-racer%2], seq), name)}
	})
	s.wantEvents(pair[0], winners...)
	s.wantEvents(pair[1], winners...)
}

// Each racer writes one session if the other stands still, so only one may win.
func checksExclude(s *suite) {
	for round := range 2 * rounds {
		pair := []store.Head{s.newHead(fmt.Sprint("a", round)), s.newHead(fmt.Sprint("b", round))}
		if round%2 == 0 {
			pair = []store.Head{s.create(pair[0]), s.create(pair[1])}
		}
		var group sync.WaitGroup
		var winners atomic.Int64
		for i := range pair {
			group.Go(func() {
				refused, err := s.db.Commit(s.Context(), [][]store.Write{{appending(pair[i], "won"), checking(pair[1-i])}})
				if err != nil {
					s.Error(err)
				} else if refused[0] == nil {
					winners.Add(1)
				}
			})
		}
		group.Wait()
		s.equal("winners", winners.Load(), int64(1))
	}
}

func malformedWrites(s *suite) {
	h, fine := s.create(s.newHead("a")), s.newHead("b")
	for name, tx := range map[string][]store.Write{
		"a delete that adds":     {putting(deleting(h), "new")},
		"a value without a head": {putting(checking(s.newHead("c")), "new")},
		"an empty value":         {putting(checking(h), "")},
		"no Log":                 {appending(store.Head{ID: "c"}, "first")},
		"a session twice":        {appending(h, "second"), checking(h)},
	} {
		if _, err := s.db.Commit(s.Context(), [][]store.Write{{appending(fine, "first")}, tx}); err == nil {
			s.Errorf("Commit took %s", name)
		}
		s.wantUntouched(h)
		s.wantAbsent(fine)
	}
}

func closeTwice(s *suite) {
	h := s.create(s.newHead("a"))
	s.must(s.db.Close())
	s.must(s.db.Close())
	if _, err := s.db.Commit(s.Context(), [][]store.Write{{appending(h, "late")}}); err == nil {
		s.Error("Commit succeeded after Close")
	}
	if _, err := s.db.Get(s.Context(), h.Log, "k"); err == nil {
		s.Error("Get succeeded after Close")
	}
}
