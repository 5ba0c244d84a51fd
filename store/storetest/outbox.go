package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
)

// noting makes w carry changes.
func noting(w store.Write, changes ...string) store.Write {
	for _, change := range changes {
		w.Changes = append(w.Changes, []byte(change))
	}
	return w
}

// follow reads until it has caught up. It gives each change as "session:data".
func (s *suite) follow(outbox store.Outbox, after int64, prefix string, limit int) (texts []string, end int64) {
	s.Helper()
	for {
		changes, next, err := outbox.Changes(s.Context(), after, prefix, limit)
		s.must(err)
		if len(changes) > store.MaxChangePage || limit > 0 && len(changes) > limit {
			s.Fatalf("a page has %d changes, under the limit %d", len(changes), limit)
		}
		for _, c := range changes {
			texts = append(texts, c.Session+":"+string(c.Data))
		}
		if next == after {
			return texts, next
		}
		after = next
	}
}

func (s *suite) wantChanges(outbox store.Outbox, after int64, want ...string) {
	s.Helper()
	got, _ := s.follow(outbox, after, "", 0)
	s.equal("changes", got, want)
}

func (s *suite) wantRange(outbox store.Outbox, wantStart, wantEnd int64) {
	s.Helper()
	start, end, err := outbox.ChangeRange(s.Context())
	s.must(err)
	s.equal("range of changes", []int64{start, end}, []int64{wantStart, wantEnd})
}

func (s *suite) wantRefusedCursor(outbox store.Outbox, cursor int64, want error) {
	s.Helper()
	if _, _, err := outbox.Changes(s.Context(), cursor, "", 0); !errors.Is(err, want) {
		s.Fatalf("cursor %d gave %v, want %v", cursor, err, want)
	}
}

func changesFollowCommits(s *suite, outbox store.Outbox) {
	s.wantRange(outbox, 0, 0)
	first := s.accept(noting(appending(s.newHead("a"), "first"), "created", "\x00\xff"))
	a := s.accept(noting(appending(first, "next"), "2", "1"))
	a = s.accept(noting(putting(appending(a, "next"), "value"), "with a value"))
	s.refuse(noting(appending(first, "stale"), "refused"))
	s.refuse(noting(appending(s.newHead("b"), "first"), "refused"), checking(first))
	for _, w := range []store.Write{
		noting(checking(a), "no event"), noting(appending(a, "next"), ""), noting(appending(a, "next"), strings.Repeat("x", store.MaxChange+1)),
	} {
		if _, err := s.db.Commit(s.Context(), [][]store.Write{{w}}); err == nil {
			s.Errorf("Commit took the changes %.20q", w.Changes)
		}
	}
	s.commit([][]store.Write{
		{noting(deleting(a), "deleted")}, {noting(appending(a, "stale"), "refused")}, {noting(appending(s.newHead("a"), "first"), "again")},
	}, nil, store.ErrConflict, nil)
	s.wantRange(outbox, 0, 7)
	s.wantChanges(outbox, 0, "a:created", "a:\x00\xff", "a:2", "a:1", "a:with a value", "a:deleted", "a:again")
}

func changePages(s *suite, outbox store.Outbox) {
	for _, id := range []string{"a", "b", "a~1", "a%", "A"} {
		s.accept(noting(appending(s.newHead(id), "first"), "x"))
	}
	for prefix, want := range map[string][]string{
		"": {"a:x", "b:x", "a~1:x", "a%:x", "A:x"}, "a": {"a:x", "a~1:x", "a%:x"}, "a%": {"a%:x"}, "_": nil, "a\x00": nil, "a\xff": nil,
	} {
		for limit := range 3 {
			got, end := s.follow(outbox, 0, prefix, limit)
			s.equal("changes under "+prefix, got, want)
			s.equal("last cursor", end, int64(5))
		}
	}
	changes, _, err := outbox.Changes(s.Context(), 1, "a", 1)
	s.must(err)
	s.equal("page", changes, []store.Change{{Cursor: 3, Session: "a~1", Data: []byte("x")}})
	s.wantRefusedCursor(outbox, -1, store.ErrCursorUnknown)
	s.wantRefusedCursor(outbox, 6, store.ErrCursorUnknown)
}

// A store may work through a long list in parts.
func longChangeList(s *suite, outbox store.Outbox) {
	const many = 10_500
	s.accept(noting(appending(s.newHead("a"), "first"), slices.Repeat([]string{"x"}, many)...))
	s.accept(noting(appending(s.newHead("b"), "first"), "last"))
	s.wantRange(outbox, 0, many+1)
	got, _ := s.follow(outbox, 0, "b", 0)
	s.equal("changes of b", got, []string{"b:last"})
	got, _ = s.follow(outbox, 0, "a", many)
	s.equal("changes of a", len(got), many)
	s.must(outbox.ExpireChanges(s.Context(), 0))
	s.wantRange(outbox, many+1, many+1)
}

func changesExpire(s *suite, outbox store.Outbox) {
	s.must(outbox.ExpireChanges(s.Context(), 0))
	h := s.accept(noting(appending(s.newHead("a"), "first"), "1", "2"))
	s.must(outbox.ExpireChanges(s.Context(), time.Hour))
	s.wantChanges(outbox, 0, "a:1", "a:2")

	h = s.accept(noting(appending(h, "next"), "never read"))
	s.must(outbox.ExpireChanges(s.Context(), 0))
	s.wantRange(outbox, 3, 3)
	s.wantRefusedCursor(outbox, 2, store.ErrCursorExpired)
	s.wantChanges(outbox, 3)

	s.accept(noting(appending(h, "next"), "4"))
	s.wantRefusedCursor(outbox, 0, store.ErrCursorExpired)
	s.wantChanges(outbox, 3, "a:4")
	s.wantRange(outbox, 3, 4)
}

func concurrentChanges(s *suite, outbox store.Outbox) {
	const writers, commits = 4, 25
	var running sync.WaitGroup
	defer running.Wait()
	for i := range writers {
		h := s.newHead(strconv.Itoa(i))
		running.Go(func() {
			for n := range commits {
				w := noting(appending(h, "next"), strconv.Itoa(n))
				refused, err := s.db.Commit(s.Context(), [][]store.Write{{w}})
				_, _, readErr := outbox.ChangeRange(s.Context()) // as other readers would
				if err = errors.Join(append(refused, err, readErr)...); err != nil {
					s.Error(err)
				}
				h = w.Head
			}
		})
	}
	done := make(chan struct{})
	go func() {
		running.Wait()
		close(done)
	}()
	var seen, texts []string
	var cursor int64
	for last := false; !last; seen = append(seen, texts...) {
		select {
		case <-done:
			last = true
		default:
		}
		texts, cursor = s.follow(outbox, cursor, "", 3)
	}
	counts := map[string]int{}
	for _, text := range seen {
		id, _, _ := strings.Cut(text, ":")
		s.equal("next change", text, fmt.Sprint(id, ":", counts[id]))
		counts[id]++
	}
	s.equal("changes", len(seen), writers*commits)
	s.wantChanges(outbox, 0, seen...)
}

func savedCursors(s *suite, outbox store.Outbox) {
	for _, reader := range []string{"a", "A", "a\x00\xff" + strings.Repeat("long", 3000)} {
		want := func(wantCursor int64, wantFound bool) {
			s.Helper()
			cursor, found, err := outbox.SavedCursor(s.Context(), reader)
			s.must(err)
			s.equal("saved cursor", []any{cursor, found}, []any{wantCursor, wantFound})
		}
		want(0, false)
		for _, c := range [][2]int64{{0, 0}, {5, 5}, {3, 5}} {
			s.must(outbox.SaveCursor(s.Context(), reader, c[0]))
			want(c[1], true)
		}
	}
}

func readerClaims(s *suite, outbox store.Outbox) {
	want := func(reader, owner string, want bool) {
		s.Helper()
		claimed, err := outbox.ClaimReader(s.Context(), reader, owner)
		s.must(err)
		s.equal(owner+"'s claim of "+reader, claimed, want)
	}
	s.must(s.db.Renew(s.Context(), "one", time.Hour))
	s.must(s.db.Renew(s.Context(), "two", time.Hour))
	want("a", "one", false)
	s.must(outbox.SaveCursor(s.Context(), "a", 3))
	s.must(outbox.SaveCursor(s.Context(), "b", 0))
	want("a", "never renewed", false)
	want("a", "one", true)
	s.must(outbox.SaveCursor(s.Context(), "a", 4))
	want("a", "two", false)
	want("a", "one", true)
	want("b", "two", true)

	s.must(s.db.Renew(s.Context(), "one", 0))
	want("a", "one", false)
	want("a", "two", true)
	s.must(s.db.Renew(s.Context(), "one", time.Hour))
	want("a", "one", false)
	cursor, _, err := outbox.SavedCursor(s.Context(), "a")
	s.must(err)
	s.equal("the cursor after a takeover", cursor, int64(4))
}

func racingClaims(s *suite, outbox store.Outbox) {
	s.must(outbox.SaveCursor(s.Context(), "a", 0))
	const owners = 6
	for i := range owners {
		s.must(s.db.Renew(s.Context(), strconv.Itoa(i), time.Hour))
	}
	for range owners {
		winners := make(chan string, owners)
		var racing sync.WaitGroup
		for i := range owners {
			racing.Go(func() {
				if claimed, err := outbox.ClaimReader(s.Context(), "a", strconv.Itoa(i)); err != nil {
					s.Error(err)
				} else if claimed {
					winners <- strconv.Itoa(i)
				}
			})
		}
		racing.Wait()
		if len(winners) != 1 {
			s.Fatalf("%d owners got one claim", len(winners))
		}
		s.must(s.db.Renew(s.Context(), <-winners, 0))
	}
}
