package server

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// caller is who makes a request. The zero value may do nothing.
type caller struct {
	protocol.Caller
	// owner says that it holds the server's own token.
	owner bool
	// revocable says that it holds a scoped token, and madeAfter is that token's claim.
	revocable bool
	madeAfter int64
}

// sender returns the name to send under. Only the server's own token may claim any name.
func (c caller) sender(claimed string) string {
	if c.owner {
		return claimed
	}
	return c.Name
}

func (c caller) expired() bool { return !c.Expires.IsZero() && !time.Now().Before(c.Expires) }

// grantEnded returns the refusal of a caller whose grant has expired or been revoked
// since the request was admitted, and otherwise nil.
func (x *exchange) grantEnded() error {
	switch {
	case x.caller.expired():
		return errExpired(x.caller.Expires)
	case x.server.revocations.revokes(x.caller):
		return errRevoked
	}
	return nil
}

// admit finds out who calls, and refuses what the route table rules out.
func (x *exchange) admit(rt route) (err error) {
	if x.caller, err = x.identify(); err != nil {
		return err
	}
	x.isStop = rt.isStop
	if err := x.checkRevoked(); err != nil {
		return err
	}
	if x.session.ID() != "" {
		if err := x.reach(x.session); err != nil {
			return err
		}
	}
	switch {
	case x.caller.owner, rt.anyToken:
		return nil
	case len(rt.scopes) == 0:
		return event.ErrForbidden.Errorf("this request needs the server's own token")
	}
	return x.caller.Need("this request", rt.scopes...)
}

// reach makes session the one that the request is about, if the caller may touch
// it. Nothing is looked up, so the reply cannot depend on what is there.
func (x *exchange) reach(session *steerway.Session) error {
	x.session = session
	if !x.caller.Reaches(session.ID()) {
		return x.errNoSession()
	}
	return nil
}

// errNoSession is the one reply for a session that is absent or out of reach.
func (x *exchange) errNoSession() *event.Error {
	return event.ErrNotFound.Errorf("there is no session %.200q; this token reaches only ids that begin with %q", x.session.ID(), x.caller.Prefix)
}

// isSessionAbsent reports whether the request is about a session that the caller may touch,
// and that does not exist.
func (x *exchange) isSessionAbsent() bool {
	if !x.caller.Reaches(x.session.ID()) {
		return false
	}
	_, err := x.session.AbridgedInfo(x.ctx, 0)
	return errors.Is(err, event.ErrNotFound)
}

func (x *exchange) identify() (caller, error) {
	var refusal error = event.ErrUnauthorized.Errorf(`the request has no bearer token; send the header "Authorization: Bearer TOKEN"`)
	scheme, token, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if x.server.keys != nil && strings.EqualFold(scheme, "Bearer") {
		c, err := x.server.keys.identify(strings.TrimSpace(token))
		if !errors.Is(err, errWrongToken) {
			return c, err
		}
		refusal = err
	}
	if x.server.authorize == nil {
		return caller{}, refusal
	}
	return x.askHook()
}

func (x *exchange) askHook() (caller, error) {
	// A hook may trust a cookie, which a browser also sends for another site's
	// form, and a body is read whatever its content type.
	if !x.server.origins[x.r.Header.Get("Origin")] && sameOrigin.Check(x.r) != nil {
		return caller{}, errOrigin(x.r)
	}
	g, err := x.server.authorize(x.r)
	if err != nil {
		return caller{}, hooksRefusal(err)
	}
	if g, err = checked(g); err != nil {
		// Not wrapped: the fault is the server's, whatever its code.
		return caller{}, fmt.Errorf("the grant from Options.Authorize is not usable: %s", err.Error())
	}
	c := caller{Caller: protocol.Caller{Grant: g}}
	if c.expired() {
		return caller{}, errExpired(c.Expires)
	}
	return c, nil
}

func hooksRefusal(err error) *event.Error {
	var refusal event.Error
	if worded, is := errors.AsType[*event.Error](err); is {
		refusal = *worded
	} else {
		refusal.Code, _ = errors.AsType[event.Code](err)
	}
	if statuses[refusal.Code] == 0 {
		refusal.Code = event.ErrUnauthorized
	}
	refusal.Detail = cmp.Or(refusal.Detail, "the request was not authorised; check its credentials")
	return &refusal
}

// needForMessage lets a sender at its own message, and anyone else by scope.
func (x *exchange) needForMessage(scope event.Scope) error {
	if x.caller.Has(scope) {
		return nil
	}
	receipt, err := x.session.Receipt(x.ctx, x.id())
	if err != nil {
		return err
	}
	return x.caller.NeedForMessage(receipt, scope)
}

// needForQuestion asks for the scope that the question's kind needs.
func (x *exchange) needForQuestion() error {
	if x.caller.Has(event.ScopeAnswer) && x.caller.Has(event.ScopeApprove) {
		return nil
	}
	q, err := x.session.Question(x.ctx, x.id())
	if err != nil {
		return err
	}
	return x.caller.NeedForQuestion(q.Kind)
}
