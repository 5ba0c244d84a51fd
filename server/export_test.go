package server

import (
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// SetPatience replaces the time that a reader has to take a piece of a reply.
func (s *Server) SetPatience(write time.Duration) { s.patience.write = write }

// ShownToAReader returns what a token with only the scope read gets of a stored
// event of a root session.
func ShownToAReader(e event.Event) event.Event {
	e, _ = view.Reader{Grant: event.Grant{Scopes: []event.Scope{event.ScopeRead}}}.Event(e)
	return e
}
