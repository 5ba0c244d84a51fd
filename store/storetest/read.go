package storetest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway/store"
)

func opaqueBytes(s *suite) {
	large := strings.Repeat("\x00\xff0123456789abcd", 20<<20/16)
	h := s.newHead("a")
	for _, text := range []string{"\x00", "a\x00b", "\xff\xfe", `{"b": 1,  "a": "\u0000"}`, "007", "'; --", large, "after"} {
		h = s.accept(putting(appending(h, text), text))
		if got := s.read(h.Log, h.Seq-1, 10, 1); !slices.Equal(got, []string{text}) {
			s.Fatalf("event = %.80q, want %.80q", got, text)
		}
		s.wantValue(h, "k", text)
	}
}

func keyedValues(s *suite) {
	a, b := s.create(s.newHead("a")), s.create(s.newHead("b"))
	w := appending(a, "second")
	w.Put = map[string][]byte{}
	for i, key := range []string{"K", "k%", "k_", "k ", "é/1", "1", "01"} {
		w.Put[key] = fmt.Append(nil, i)
	}
	a = s.accept(w)
	s.wantValue(a, "k", "old")
	s.accept(putting(checking(a), "new"))
	s.wantValue(a, "k", "new")
	s.wantValue(a, "kk", "")
	for key, value := range w.Put {
		s.wantValue(a, key, string(value))
		s.wantValue(b, key, "")
	}
	s.wantUntouched(b)
}

// Keys hold ids that a model chose, and queries hold what a user typed.
func oddText(s *suite) {
	h := s.create(s.newHead("a"))
	s.create(s.newHead("b"))
	var long []byte
	for i := range 3000 {
		long = strconv.AppendInt(long, int64(i*i*i), 36)
	}
	for _, odd := range []string{"a\x00b", "a\xff", "a" + string(long)} {
		w := checking(h)
		w.Put = map[string][]byte{odd: []byte("old")}
		s.commit([][]store.Write{{w}, {{Head: h, Expect: h.Seq, Put: map[string][]byte{odd: []byte("new")}}}}, nil, nil)
		s.wantValue(h, odd, "new")
		s.wantIDs(store.Query{IDs: []string{odd, "b"}}, "b")
		s.wantIDs(store.Query{Prefix: odd})
		s.wantIDs(store.Query{Status: odd})
		s.wantIDs(store.Query{After: odd}, "b")
	}
}

func readLimits(s *suite) {
	all := []string{"aaa", "bbb", "ccc", "ddd"}
	s.create(s.newHead("before"))
	h := s.accept(appending(s.newHead("a"), all...))
	s.create(s.newHead("after"))
	for _, c := range []struct {
		after           int64
		limit, maxBytes int
		want            []string
	}{
		{0, 10, 100, all},
		{1, 10, 100, all[1:]},
		{1, 2, 100, all[1:3]},
		{0, 10, 1, all[:1]},
		{0, 10, 6, all[:2]},
		{0, 10, 7, all[:3]},
		{2, 10, 4, all[2:]},
		{4, 10, 100, nil},
		{9, 10, 100, nil},
	} {
		s.equal(fmt.Sprintf("read %+v", c), s.read(h.Log, c.after, c.limit, c.maxBytes), c.want)
	}
	s.wantEvents(s.newHead("unknown"))
}

func headsByIDs(s *suite) {
	for _, id := range []string{"a", "a~1", "b", `q"\é`} {
		s.create(s.newHead(id))
	}
	ids := []string{"b", "a~1", "b", "A", "%", `q"\é`}
	for i := range 70_000 { // more than a statement may have parameters
		ids = append(ids, fmt.Sprint("absent", i))
	}
	got := s.ids(store.Query{IDs: ids, Limit: 1})
	slices.Sort(got)
	s.equal("sessions", got, []string{"a~1", "b", `q"\é`})
	s.wantIDs(store.Query{IDs: []string{}})
}

// createDue stores a session that is due some microseconds after epoch.
func (s *suite) createDue(id, agent, owner string, micros int) store.Head {
	s.Helper()
	h := s.newHead(id)
	h.Agent, h.Owner, h.Due = agent, owner, epoch.Add(time.Duration(micros)*time.Microsecond)
	return s.create(h)
}

func dueOrder(s *suite) {
	s.create(s.newHead("idle"))
	s.createDue("a", "main", "", 0)
	s.createDue("future", "main", "", 1)
	child := s.createDue("a~1", "main", "", -2)
	s.createDue("b", "second", "", -1)
	s.createDue("c", "third", "", -3)

	agents := []string{"main", "second"}
	s.wantIDs(store.Query{DueBy: epoch, Agents: agents}, "a~1", "b", "a")
	s.wantIDs(store.Query{DueBy: epoch, Agents: agents, Limit: 2}, "a~1", "b")
	s.wantIDs(store.Query{DueBy: epoch, Agents: []string{"third"}}, "c")
	s.wantIDs(store.Query{DueBy: epoch, Agents: agents, Prefix: "a"}, "a~1", "a")
	s.wantIDs(store.Query{DueBy: epoch})

	child.Due = time.Time{}
	s.accept(appending(child, "done"))
	s.wantIDs(store.Query{DueBy: epoch.Add(time.Hour), Agents: agents}, "b", "a", "future")
}

func dueOwners(s *suite) {
	s.createDue("live", "main", "live", -5)
	s.createDue("released", "other", "released", -4)
	s.createDue("expired", "other", "expired", -3)
	s.createDue("unknown", "other", "never renewed", -2)
	s.createDue("free", "main", "", -1)
	s.createDue("future", "main", "never renewed", 1)
	notDue := s.newHead("not due")
	notDue.Owner = "never renewed"
	s.create(notDue)
	renew := func(owner string, ttl time.Duration) { s.must(s.db.Renew(s.Context(), owner, ttl)) }

	q := store.Query{DueBy: epoch, Agents: []string{"main"}}
	s.wantIDs(q, "live", "released", "expired", "unknown", "free")
	for _, owner := range []string{"live", "released", "expired"} {
		renew(owner, time.Hour)
	}
	s.wantIDs(q, "unknown", "free")
	s.wantIDs(store.Query{DueBy: epoch, Agents: q.Agents, Limit: 1}, "unknown")
	s.wantIDs(store.Query{DueBy: epoch}, "unknown")
	s.wantIDs(store.Query{Owner: "live"}, "live")

	renew("released", 0)
	renew("never renewed", 0)
	s.wantIDs(q, "released", "unknown", "free")

	renew("expired", time.Microsecond)
	for deadline := time.Now().Add(time.Minute); !slices.Contains(s.ids(q), "expired"); {
		if time.Now().After(deadline) {
			s.Fatal("an owner outlived its ttl")
		}
	}
	s.wantIDs(q, "released", "expired", "unknown", "free")

	renew("expired", time.Hour)
	s.wantIDs(q, "released", "unknown", "free")
}

func newOwners(s *suite) {
	done, seen := make(chan struct{}), make(chan []store.Head)
	go func() {
		var dead []store.Head
		for {
			select {
			case <-done:
				seen <- dead
				return
			default:
				heads, _ := s.db.Heads(s.Context(), store.Query{DueBy: epoch}) // other cases check its errors
				dead = append(dead, heads...)
			}
		}
	}()
	defer func() {
		close(done)
		s.equal("sessions whose owner seemed dead", len(<-seen), 0)
	}()
	for i := range 100 {
		name := strconv.Itoa(i)
		s.must(s.db.Renew(s.Context(), name, time.Hour))
		s.createDue(name, "main", name, 0)
	}
}

func pages(s *suite) {
	roots := []string{"10", "9", "B", "a", "a%", "a%b", "a-b", `a\`, "a_", "a_b", "ab", "aé", "a😀", "b"}
	heads := map[string]store.Head{}
	for _, id := range slices.Backward(roots) {
		heads[id] = s.create(s.newHead(id))
	}
	heads["a~1"] = s.create(s.newHead("a~1"))
	for _, id := range []string{"b", "ab", "a~1", "a_"} {
		h := heads[id]
		h.Status = "running"
		s.accept(appending(h, "started"))
	}

	s.wantIDs(store.Query{}, roots...)
	after := ""
	for page := range slices.Chunk(roots, 3) {
		s.wantIDs(store.Query{After: after, Limit: 3}, page...)
		after = page[len(page)-1]
	}
	s.wantIDs(store.Query{After: after})
	s.wantIDs(store.Query{Prefix: "a"}, roots[3:13]...)
	s.wantIDs(store.Query{Prefix: "a%"}, "a%", "a%b")
	s.wantIDs(store.Query{Prefix: `a\`}, `a\`)
	s.wantIDs(store.Query{Prefix: "a_", After: "B"}, "a_", "a_b")
	s.wantIDs(store.Query{Prefix: "a_", After: "a_"}, "a_b")
	s.wantIDs(store.Query{Prefix: "a_", After: "aa"})
	s.wantIDs(store.Query{Prefix: "A"})
	s.wantIDs(store.Query{Prefix: "a~"})
	s.wantIDs(store.Query{Status: "running"}, "a_", "ab", "b")
	s.wantIDs(store.Query{Status: "running", Limit: 2}, "a_", "ab")
	s.wantIDs(store.Query{Status: "running", Prefix: "a", After: "a_"}, "ab")
	s.wantIDs(store.Query{Status: "idle", Prefix: "a_"}, "a_b")
}

func recentPage(s *suite) {
	for i, id := range []string{"b", "a", "c", "c~1", "ab"} {
		head := s.newHead(id)
		head.Updated, head.Status = time.UnixMicro(int64(i+1)), []string{"idle", "running"}[i%2]
		if id == "c~1" {
			head.Parent = "c"
		}
		s.create(head)
	}
	s.wantIDs(store.Query{Recent: true}, "ab", "c", "a", "b")
	s.wantIDs(store.Query{Recent: true, Limit: 2}, "ab", "c")
	s.wantIDs(store.Query{Recent: true, Status: "idle"}, "ab", "c", "b")
	s.wantIDs(store.Query{Recent: true, Prefix: "a"}, "ab", "a")
}

// Commits of every size, between those of another log, can be read from any seq.
func readFromAnywhere(s *suite) {
	head, other := s.create(s.newHead("a")), s.create(s.newHead("b"))
	all := s.read(head.Log, 0, 1000, 1<<30)
	for _, size := range []int{1, 1, 30, 2, 70, 1, 33, 3} {
		var events []string
		for range size {
			n := len(all) + len(events)
			events = append(events, strconv.Itoa(n)+strings.Repeat(".", n%50/49*40_000))
		}
		head, other = s.accept(appending(head, events...)), s.accept(appending(other, "other"))
		all = append(all, events...)
	}
	for after := range all {
		s.equal("one event", s.read(head.Log, int64(after), 1, 1<<30), all[after:after+1])
		s.equal("the rest", s.read(head.Log, int64(after), 1000, 1<<30), all[after:])
	}
}
