package storetest

import (
	"strconv"
	"sync"
	"time"

	"github.com/steerway/steerway/store"
)

func revocations(s *suite, list store.Revocations) {
	revoked := func(skip int) []store.Revocation {
		s.Helper()
		found, err := list.Revoked(s.Context(), skip)
		s.must(err)
		for i := range found {
			found[i].At = found[i].At.UTC()
		}
		return found
	}
	s.equal("revocations", len(revoked(0)), 0)
	want := []store.Revocation{{Name: "ann", At: epoch}, {Name: "a\x00\xff", Prefix: "é-", At: epoch}, {Name: "ann", At: epoch.Add(-time.Microsecond)}}
	for _, r := range want {
		s.must(list.Revoke(s.Context(), r))
	}
	s.equal("revocations", revoked(0), want)
	s.equal("later revocations", revoked(2), want[2:])

	const writers = 20
	var running sync.WaitGroup
	defer running.Wait()
	for i := range writers {
		running.Go(func() {
			if err := list.Revoke(s.Context(), store.Revocation{Name: strconv.Itoa(i), At: epoch}); err != nil {
				s.Error(err)
			}
		})
	}
	for range writers {
		want = append(want, revoked(len(want))...)
	}
	running.Wait()
	want = append(want, revoked(len(want))...)
	s.equal("revocations read as they came", want, revoked(0))
	s.equal("their number", len(want), 3+writers)
}
