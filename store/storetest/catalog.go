package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/store"
)

func catalogRoundTrips(s *suite, _ store.Catalog) {
	s.roundTrip(
		func(h *store.Head) { h.Tenant, h.Title, h.Attention = "acme", "Été", true },
		func(h *store.Head) { h.Attention = false },
		func(h *store.Head) { h.Attention = true },
		func(h *store.Head) { h.Title = "" },
		func(h *store.Head) { h.Tenant = "other" },
	)
	h := s.newHead("odd")
	h.Tenant, h.Title = "a\x00b", "a\xff\xfeb"
	h = s.create(h)
	h.Tenant, h.Title = "a\uFFFDb", "a\uFFFDb"
	s.wantHead(h)
}

func findWords(s *suite, catalog store.Catalog) {
	heads := map[string]store.Head{}
	for id, title := range map[string]string{
		"a": "Refund for ÉMILE", "a~1": "refund", "b": "Οδυσσεύς\nrefunds", "c": `100% [a-z]* (x|y)? \d ^_$ "'`, "Ticket-7": "",
	} {
		h := s.newHead(id)
		h.Title = title
		heads[id] = s.create(h)
	}
	want := func(words string, ids ...string) {
		s.Helper()
		for _, recent := range []bool{false, true} {
			q := store.Search{Words: strings.Split(words, " "), Recent: recent}
			s.equal(fmt.Sprintf("sessions with %q", words), s.idsOf(catalog.Find(s.Context(), q)), ids)
		}
	}
	want("", "Ticket-7", "a", "b", "c")
	want("REFUND", "a", "b")
	want("émile  fund", "a")
	want("ΟΔΥΣΣΕΎΣ b", "b")
	want("ticket-7", "Ticket-7")
	want("refund ticket")
	for _, word := range []string{"%", "_", "*", "?", "[", "]", "[a-z]*", "(x|y)?", `\`, `\d`, "^", "$", `"'`} {
		want(word, "c")
	}
	for _, word := range []string{".", "r*d", "r%d", "{2}", "***=a", "\x00", "\xff", strings.Repeat("k", store.MaxSearchBytes)} {
		want(word)
	}
	if _, err := catalog.Find(s.Context(), store.Search{Words: []string{"a", strings.Repeat("k", store.MaxSearchBytes)}}); err == nil {
		s.Error("Find took more than MaxSearchBytes")
	}

	renamed := heads["a"]
	renamed.Title = "redacted"
	s.accept(appending(renamed, "next"))
	s.accept(deleting(heads["b"]))
	want("refund")
}

// Some selections are small and some large, since a store may find each in its own way.
func findPages(s *suite, catalog store.Catalog) {
	heads := make([]store.Head, 1500)
	for i := range heads {
		heads[i] = s.newHead(fmt.Sprintf("%c%04d", "aaaab"[i%5], i))
	}
	// The second round changes the times, the flags and which sessions have owners.
	for round := range 2 {
		var txs [][]store.Write
		for i := range heads {
			h, n := &heads[i], i+round*(1+i%3)
			h.Updated = epoch.Add(time.Duration(n*7919%400) * 1001 * time.Microsecond) // many are equal, and many near
			h.Attention, h.Title = n%11 != 0, fmt.Sprint("title", n%3)
			h.Status, h.Owner = "idle", ""
			if n%7 == 0 {
				h.Status, h.Owner = "running", "node"
			}
			txs = append(txs, []store.Write{appending(*h, "next")})
			h.Seq++
		}
		s.commit(txs, make([]error, len(txs))...)
	}
	s.create(s.newHead("a0000~1"))

	for _, q := range []store.Search{
		{}, {Prefix: "a"}, {Prefix: "b"}, {Status: "idle"}, {Status: "running"}, {Attention: true},
		{Attention: true, Status: "running", Prefix: "a"}, {Words: []string{"title1"}}, {Words: []string{"title1"}, Prefix: "b"},
	} {
		selected := slices.DeleteFunc(slices.Clone(heads), func(h store.Head) bool {
			return !strings.HasPrefix(h.ID, q.Prefix) || q.Status != "" && h.Status != q.Status ||
				q.Attention && !h.Attention || q.Words != nil && h.Title != q.Words[0]
		})
		for _, q.Recent = range []bool{false, true} {
			slices.SortFunc(selected, func(a, b store.Head) int {
				if q.Recent {
					return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.ID, b.ID))
				}
				return cmp.Compare(a.ID, b.ID)
			})
			q.After, q.Limit = store.Position{}, 250
			for page := range slices.Chunk(selected, q.Limit) {
				s.equal(fmt.Sprintf("page %+v", q), s.idsOf(catalog.Find(s.Context(), q)), s.idsOf(page, nil))
				last := page[len(page)-1]
				q.After = store.Position{Time: last.Updated, ID: last.ID}
			}
			s.equal("sessions after the last", len(s.idsOf(catalog.Find(s.Context(), q))), 0)
		}
	}
}

func dueTenants(s *suite, _ store.Catalog) {
	var txs [][]store.Write
	add := func(id, agent, tenant string) string {
		h := s.newHead(id)
		h.Agent, h.Tenant, h.Due = agent, tenant, epoch.Add(time.Duration(len(txs))*time.Microsecond)
		txs = append(txs, []store.Write{appending(h, "first")})
		return id
	}
	var greedy []string
	for i := range 200 {
		greedy = append(greedy, add(fmt.Sprint("greedy", i), "main", "greedy"))
	}
	add("quiet0", "second", "quiet")
	add("none", "main", "")
	add("quiet1", "main", "quiet")
	add("unserved", "third", "another")
	s.commit(txs, make([]error, len(txs))...)

	all := append([]string{"greedy0", "quiet0", "none", "greedy1", "quiet1"}, greedy[2:]...)
	q := store.Query{DueBy: epoch.Add(time.Second), Agents: []string{"main", "second"}}
	s.wantIDs(q, all...)
	for _, q.Limit = range []int{1, 3, 16, 17, 150, 1000} {
		s.wantIDs(q, all[:min(q.Limit, len(all))]...)
	}
	q.Prefix = "quiet"
	s.wantIDs(q, "quiet0", "quiet1")
}
