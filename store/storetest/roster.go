package storetest

import (
	"strings"
	"time"

	"github.com/steerway/steerway/store"
)

func rosterFollowsOwners(s *suite, roster store.Roster) {
	announce := func(owner string, agents ...string) string {
		s.Helper()
		s.must(s.db.Renew(s.Context(), owner, time.Hour))
		others, err := roster.Announce(s.Context(), owner, agents)
		s.must(err)
		return strings.Join(others, " ")
	}
	s.equal("the agents that the first sees", announce("one", "main", "Second"), "")
	s.equal("the agents that the second sees", announce("two", "main", "third"), "Second main")
	s.must(s.db.Renew(s.Context(), "one", time.Hour))
	s.must(s.db.Renew(s.Context(), "a worker", time.Hour))
	s.equal("the agents after a renewal", announce("three"), "Second main third")
	s.equal("the agents that the first sees later", announce("one", "fourth"), "main third")
	s.must(s.db.Renew(s.Context(), "two", 0))
	s.equal("the agents after a change and an end", announce("three"), "fourth")
}
