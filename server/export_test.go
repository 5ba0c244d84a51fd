package server

import (
	"time"

	"github.com/steerway/steerway/event"
)

// SetPatience shortens the server's waits. A zero keeps its default.
func (s *Server) SetPatience(body, write, quiet time.Duration) {
	for to, d := range map[*time.Duration]time.Duration{&s.patience.body: body, &s.patience.write: write, &s.patience.quiet: quiet} {
		if d != 0 {
			*to = d
		}
	}
}

// ShownToAReader returns what a token with only the scope read gets of a stored
// event of a root session.
func ShownToAReader(e event.Event) event.Event {
	e, _ = view{caller: caller{Grant: event.Grant{Scopes: []event.Scope{event.ScopeRead}}}}.event(e)
	return e
}
