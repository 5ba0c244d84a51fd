package storetest

import (
	"time"

	"github.com/steerway/steerway/store"
)

// roundTrip stores each edit of a head in turn and reads it back: for a root and a
// child, with an owner and without, since a store may write each in its own way.
func (s *suite) roundTrip(edits ...func(*store.Head)) {
	s.Helper()
	for _, c := range [][2]string{{"a", ""}, {"a~1", ""}, {"b", "node"}, {"b~1", "node"}} {
		h := s.newHead(c[0])
		h.Owner = c[1]
		for _, edit := range edits {
			edit(&h)
			h = s.accept(appending(h, "next"))
			s.wantHead(h)
		}
	}
}

func wakeAtRoundTrips(s *suite, _ store.Timers) {
	s.roundTrip(
		func(h *store.Head) { h.WakeAt = epoch },
		func(h *store.Head) { h.WakeAt = epoch.Add(time.Microsecond) },
		func(h *store.Head) { h.WakeAt = time.Time{} },
		func(h *store.Head) { h.WakeAt = time.Unix(0, 0).UTC() },
	)
}

func wakingOrder(s *suite, timers store.Timers) {
	want := func(q store.WakeQuery, ids ...string) {
		s.Helper()
		s.equal("waking sessions", s.idsOf(timers.Waking(s.Context(), q)), ids)
	}
	s.createDue("no timer", "main", "", -9)
	s.must(s.db.Renew(s.Context(), "live", time.Hour))
	heads := map[string]store.Head{}
	for id, micros := range map[string]int{"c": -2, "a~1": -1, "b": -1, "a": 0, "future": 1} {
		h := s.newHead(id)
		h.WakeAt = epoch.Add(time.Duration(micros) * time.Microsecond)
		if id == "b" {
			h.Owner, h.Due = "live", epoch
		}
		heads[id] = s.create(h)
	}
	want(store.WakeQuery{By: epoch}, "c", "a~1", "b", "a")
	want(store.WakeQuery{By: epoch, Limit: 2}, "c", "a~1")
	want(store.WakeQuery{By: epoch, After: store.Position{Time: heads["a~1"].WakeAt, ID: "a~1"}}, "b", "a")
	want(store.WakeQuery{By: epoch, Prefix: "a"}, "a~1", "a")
	want(store.WakeQuery{By: epoch, Prefix: "a\x00"})
	s.wantIDs(store.Query{DueBy: epoch, Agents: []string{"main", "main"}}, "no timer")

	fired := heads["c"]
	fired.WakeAt = time.Time{}
	s.accept(appending(fired, "woke"))
	s.accept(deleting(heads["a"]))
	want(store.WakeQuery{By: epoch.Add(time.Hour)}, "b", "future")
}
