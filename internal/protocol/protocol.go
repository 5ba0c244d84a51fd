// Package protocol has what the protocols in its folders share: who makes a request, and how
// typed text is read as an answer. Each protocol decodes requests and encodes the view of
// package view, and has no rule of its own.
//
// Begin at [Caller].
package protocol

import (
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// ErrMalformed refuses a request that cannot be read.
const ErrMalformed event.Code = "malformed"

// Caller is who makes a request. The zero value may do nothing.
type Caller struct{ event.Grant }

// Reader returns the caller as it looks at one session.
func (c Caller) Reader(session string) view.Reader {
	return view.Reader{Grant: c.Grant, SessionID: session}
}

// Reaches reports whether the caller may touch the session with this id.
func (c Caller) Reaches(session string) bool { return strings.HasPrefix(session, c.Prefix) }

// Has reports whether the caller has any of the scopes.
func (c Caller) Has(scopes ...event.Scope) bool { return c.Reader("").Has(scopes...) }

// Need refuses what, unless the caller has one of the scopes.
func (c Caller) Need(what string, scopes ...event.Scope) error {
	if c.Has(scopes...) {
		return nil
	}
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return event.ErrForbidden.Errorf("%s needs the scope %s; get a token that has it", what, strings.Join(names, " or "))
}

// NeedForMessage lets a sender at its own message, and anyone else by scope.
func (c Caller) NeedForMessage(m event.Receipt, scope event.Scope) error {
	if c.Reader(m.Session).Sent(m) {
		return nil
	}
	return c.Need("a message from another sender", scope)
}

// NeedForQuestion refuses a caller who may not resolve this kind of question.
func (c Caller) NeedForQuestion(kind event.QuestionKind) error {
	return c.Need("this "+string(kind), view.ScopeFor(kind))
}
