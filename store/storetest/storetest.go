// Package storetest checks that a [store.Store] keeps the promises of its
// interface.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/store"
)

// Conform runs each promise as a subtest. open must return an empty store, which
// Conform closes. The promises of each optional interface are run if the store has it.
func Conform(t *testing.T, open func(*testing.T) store.Store) {
	for _, c := range []struct {
		name string
		run  func(*suite)
	}{
		{"a head comes back as written", headRoundTrips},
		{"SameHead changes only the seq and the time", sameHeadRoundTrips},
		{"seq has no gaps", seqHasNoGaps},
		{"a wrong Expect changes nothing", wrongExpect},
		{"a write without events keeps the head", headNeedsEvents},
		{"a batch applies in order and refuses alone", batchOrder},
		{"a transaction is atomic across sessions", atomicAcrossSessions},
		{"a stale Log cannot reach a recreated session", staleLog},
		{"delete erases descendants and nothing else", deleteTree},
		{"one of many writers wins each seq", oneWriterWins},
		{"concurrent transactions stay atomic", concurrentPairs},
		{"a check excludes a concurrent writer", checksExclude},
		{"a malformed write applies nothing", malformedWrites},
		{"odd keys and queries are no error", oddText},
		{"bytes are opaque", opaqueBytes},
		{"values are replaced and belong to one log", keyedValues},
		{"read stops at its limits", readLimits},
		{"heads by IDs", headsByIDs},
		{"due sessions come earliest first", dueOrder},
		{"a live owner hides a due session", dueOwners},
		{"an owner that renews and then takes is never seen dead", newOwners},
		{"pages hold roots in byte order", pages},
		{"a log reads from anywhere", readFromAnywhere},
		{"a recent page has the latest first", recentPage},
		{"close is final and repeatable", closeTwice},
		{"timers/WakeAt comes back as written", with(wakeAtRoundTrips)},
		{"timers/waking sessions come earliest first", with(wakingOrder)},
		{"catalog/its fields come back as written", with(catalogRoundTrips)},
		{"catalog/words are plain text in any case", with(findWords)},
		{"catalog/pages agree with a sorted list", with(findPages)},
		{"catalog/due tenants take turns", with(dueTenants)},
		{"outbox/changes are stored with their commit", with(changesFollowCommits)},
		{"outbox/changes are read by cursor and prefix", with(changePages)},
		{"outbox/a long list is read and expired whole", with(longChangeList)},
		{"outbox/expiry keeps cursors", with(changesExpire)},
		{"outbox/readers miss no concurrent change", with(concurrentChanges)},
		{"outbox/a saved cursor only moves on", with(savedCursors)},
		{"outbox/a claim lasts while its owner lives", with(readerClaims)},
		{"outbox/one of several owners gets a claim", with(racingClaims)},
		{"roster/agents last as long as their owner", with(rosterFollowsOwners)},
		{"revocations/a reader gets each once", with(revocations)},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &suite{T: t, db: open(t)}
			t.Cleanup(func() { s.must(s.db.Close()) })
			c.run(s)
		})
	}
	t.Run("bus", func(t *testing.T) {
		s := &suite{T: t, db: open(t)}
		t.Cleanup(func() { s.must(s.db.Close()) })
		if _, ok := s.db.(store.Bus); ok {
			t.Run("carries any bytes to every listener", func(t *testing.T) { busCarries(&suite{T: t, db: s.db}) })
			t.Run("keeps order and never blocks in a flood", func(t *testing.T) { busFlood(&suite{T: t, db: s.db}) })
		}
	})
}

// with makes a case that is skipped unless the store has the optional interface T.
func with[T any](run func(*suite, T)) func(*suite) {
	return func(s *suite) {
		ability, ok := s.db.(T)
		if !ok {
			s.Skipf("the store is no %v", reflect.TypeFor[T]())
		}
		run(s, ability)
	}
}

// epoch is far from any store's clock, which must play no part in Due.
var epoch = time.Date(2001, 2, 3, 4, 5, 6, 789012000, time.UTC)

// suite is one case's test and store.
type suite struct {
	*testing.T
	db   store.Store
	logs int64
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// newHead returns the head of a session that is not stored yet, with a fresh Log.
func (s *suite) newHead(id string) store.Head {
	s.logs++
	h := store.Head{ID: id, Log: math.MaxInt64 - s.logs, Agent: "main", Status: "idle", Updated: epoch}
	if i := strings.LastIndex(id, "~"); i >= 0 {
		h.Parent = id[:i]
	}
	return h
}

// appending returns the write that adds events to a session that stands at h.
func appending(h store.Head, events ...string) store.Write {
	w := store.Write{Head: h, Expect: h.Seq}
	for _, e := range events {
		w.Events = append(w.Events, []byte(e))
		w.Head.Seq++
	}
	return w
}

func checking(h store.Head) store.Write { return appending(h) }

func deleting(h store.Head) store.Write { return store.Write{Head: h, Expect: h.Seq, Delete: true} }

// putting makes w set the value under "k".
func putting(w store.Write, value string) store.Write {
	w.Put = map[string][]byte{"k": []byte(value)}
	return w
}

func at(h store.Head, seq int64) store.Head {
	h.Seq = seq
	return h
}

// create stores a session with the event "first" and the value "old" under "k".
func (s *suite) create(h store.Head) store.Head {
	s.Helper()
	return s.accept(putting(appending(h, "first"), "old"))
}

// accept commits one transaction and returns the head of its first write.
func (s *suite) accept(tx ...store.Write) store.Head {
	s.Helper()
	s.commit([][]store.Write{tx}, nil)
	return tx[0].Head
}

func (s *suite) refuse(tx ...store.Write) {
	s.Helper()
	s.commit([][]store.Write{tx}, store.ErrConflict)
}

func (s *suite) commit(txs [][]store.Write, want ...error) {
	s.Helper()
	refused, err := s.db.Commit(s.Context(), txs)
	s.must(err)
	if !slices.EqualFunc(refused, want, errors.Is) {
		s.Fatalf("refused = %v, want %v", refused, want)
	}
}

func (s *suite) heads(q store.Query) []store.Head {
	s.Helper()
	heads, err := s.db.Heads(s.Context(), q)
	s.must(err)
	return heads
}

func (s *suite) ids(q store.Query) []string {
	s.Helper()
	return s.idsOf(s.db.Heads(s.Context(), q))
}

func (s *suite) idsOf(heads []store.Head, err error) []string {
	s.Helper()
	s.must(err)
	var ids []string
	for _, h := range heads {
		ids = append(ids, h.ID)
	}
	return ids
}

func (s *suite) wantIDs(q store.Query, want ...string) {
	s.Helper()
	s.equal(fmt.Sprintf("sessions for %+v", q), s.ids(q), want)
}

func (s *suite) wantHead(want store.Head) {
	s.Helper()
	got := s.heads(store.Query{IDs: []string{want.ID}})
	for i := range got {
		h := &got[i]
		h.Due, h.Updated, h.WakeAt = h.Due.UTC(), h.Updated.UTC(), h.WakeAt.UTC()
		if bytes.Equal(h.Overview, want.Overview) {
			h.Overview = want.Overview // nil and empty are alike
		}
	}
	s.equal("head", got, []store.Head{want})
}

func (s *suite) read(log, after int64, limit, maxBytes int) []string {
	s.Helper()
	events, err := s.db.Read(s.Context(), log, after, limit, maxBytes)
	s.must(err)
	var texts []string
	for _, e := range events {
		texts = append(texts, string(e))
	}
	return texts
}

func (s *suite) wantEvents(h store.Head, want ...string) {
	s.Helper()
	s.equal("events of "+h.ID, s.read(h.Log, 0, math.MaxInt32, math.MaxInt32), want)
}

// wantValue takes "" to mean that there is none.
func (s *suite) wantValue(h store.Head, key, want string) {
	s.Helper()
	got, err := s.db.Get(s.Context(), h.Log, key)
	s.must(err)
	if string(got) != want || want == "" && got != nil {
		s.Fatalf("value %q of %s = %.80q (nil: %t), want %.80q", key, h.ID, got, got == nil, want)
	}
}

// wantUntouched checks that a session is as create left it.
func (s *suite) wantUntouched(h store.Head) {
	s.Helper()
	s.wantHead(h)
	s.wantEvents(h, "first")
	s.wantValue(h, "k", "old")
}

func (s *suite) wantAbsent(h store.Head) {
	s.Helper()
	s.wantIDs(store.Query{IDs: []string{h.ID}})
	s.wantEvents(h)
	s.wantValue(h, "k", "")
}
