package server

import (
	"reflect"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/protocol"
	"github.com/steerway/steerway/internal/protocol/agui"
)

func aguiRoutes() []route {
	return []route{{
		method: "POST", path: "/ag-ui", name: "runAgent", about: "Store an AG-UI page's new messages and answers, and stream the run",
		scopes:  []event.Scope{event.ScopeRead},
		proviso: "A new message also needs send; a resume entry, approve for an approval and otherwise answer.",
		action:  action{body: reflect.TypeFor[agui.Request](), needsBody: true, run: runAgent},
		replies: map[int]any{200: media{types: []string{"text/event-stream"}, about: "The events of AG-UI 1.0"}},
		refusals: []event.Code{
			event.ErrIDConflict, event.ErrSessionClosed, event.ErrInboxFull, event.ErrInvalidAnswer, event.ErrTooManyStreams,
		},
	}}
}

func runAgent(x *exchange) error {
	body, err := x.readText()
	if err != nil {
		return err
	}
	req, err := agui.Decode(body)
	if err != nil {
		return err
	}
	// A body may take a minute to arrive, and the token may be revoked meanwhile.
	if err := x.checkRevoked(); err != nil {
		return err
	}
	if err := x.reach(x.server.rt.Session(req.Thread)); err != nil {
		return err
	}
	if err := x.countStream(); err != nil {
		return err
	}
	run, err := agui.Start(x.ctx, protocol.Page{Session: x.session, Caller: x.caller.Caller}, req)
	if err != nil {
		return err
	}
	var failure any
	err = x.stream(func(s *stream) error {
		err := run.Stream(s.ctx, func(e any) { _ = s.frame("", e) }) // an event is made of strings and valid JSON
		if err != nil && s.ctx.Err() != nil {
			failure = agui.Failure("disconnected", "The server is shutting down, or the token has ended. The turn goes on: run again to follow it.")
		} else if err != nil {
			p := x.problemOf(err)
			failure = agui.Failure(string(p.Code), p.Detail)
		}
		return nil
	})
	if failure != nil {
		// The stream writes nothing once its context has ended. This has the deadline lastWrite.
		text, _ := plainjson.Text(failure)
		_, _ = x.w.Write([]byte("data: " + text + "\n\n")) // only a client that has left makes it fail
	}
	return err
}
