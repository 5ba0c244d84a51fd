package server

import (
	"context"
	"net/http"

	"github.com/steerway/steerway/event"
)

func rewindRoutes() []route {
	const s = "/v1/sessions/{session}"
	return []route{{
		method: "POST", path: s + "/rewind", name: "rewind", about: "Take the conversation back to just before a message, and report",
		scopes:  []event.Scope{event.ScopeControl, event.ScopeSend},
		proviso: "A message needs send. Without control, files is refused, and so is taking back or holding another sender's message or a redacted one.",
		action:  needingBody(rewind), replies: map[int]any{200: event.RewindReport{}},
		refusals: []event.Code{event.ErrIDConflict, event.ErrSessionClosed, event.ErrInboxFull, event.ErrTooManyStreams},
	}, {
		method: "POST", path: s + "/fork", name: "fork", about: "Make a session with this one's settings and history (201), or repeat that (200)",
		scopes: []event.Scope{event.ScopeControl}, proviso: "It also needs send, and the new id must be inside the token's prefix.",
		action: needingBody(fork), replies: map[int]any{200: event.Session{}, 201: event.Session{}}, refusals: []event.Code{event.ErrIDConflict},
	}, {
		method: "GET", path: s + "/turns/{n}/changes", name: "getTurnChanges", about: "Read what the file tools did in a turn",
		scopes: []event.Scope{event.ScopeInspect},
		action: withoutBody(getTurnChanges), replies: map[int]any{200: event.TurnChanges{}},
	}}
}

func rewind(x *exchange, r event.Rewind) error {
	if !x.caller.Has(event.ScopeControl) {
		if r.OnlyOf = x.caller.Name; r.Files || r.OnlyOf == "" {
			return x.caller.Need("this rewind", event.ScopeControl)
		}
	}
	if r.Message != nil {
		if err := x.caller.Need("a rewind with a message", event.ScopeSend); err != nil {
			return err
		}
		r.Message.Sender = x.caller.sender(r.Message.Sender)
	}
	return waiting(x, func(ctx context.Context) (event.RewindReport, error) { return x.session.Rewind(ctx, r) })
}

func fork(x *exchange, f event.Fork) error {
	if err := x.caller.Need("a fork", event.ScopeSend); err != nil {
		return err
	}
	if !x.caller.Reaches(f.ID) {
		return event.ErrForbidden.Errorf("the new id must begin with %q, as must that of every session which this token reaches", x.caller.Prefix)
	}
	return x.created(x.session.Fork(x.ctx, f))
}

// created replies with a session, under a status that says whether the request made it.
func (x *exchange) created(session event.Session, err error) error {
	if err == nil && session.Created {
		return x.json(http.StatusCreated, "application/json", session)
	}
	return x.ok(session, err)
}

func getTurnChanges(x *exchange) error {
	n, err := turnNumber.number(x.r.PathValue("n"))
	if err != nil {
		return err
	}
	return x.ok(x.session.Diff(x.ctx, int(n)))
}
