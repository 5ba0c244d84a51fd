package server_test

import (
	"context"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/tool/handoff"
)

// changes opens the stream, and returns it with the cursor of its first frame.
func (x *site) changes(query string, headers ...string) (*listener, string) {
	x.t.Helper()
	resp := must(x.http.Client().Do(x.request("GET /v1/changes"+query, "", headers...))) //nolint:bodyclose // the clean-up closes it
	x.t.Cleanup(func() { resp.Body.Close() })
	equal(x.t, resp.Status+" "+resp.Header.Get("Content-Type"), "200 OK text/event-stream")
	l := newListener(x.t, resp.Body)
	first := l.frame()
	equal(x.t, len(first), 1)
	return l, first["id"]
}

func (l *listener) change() event.FleetChange {
	l.t.Helper()
	for {
		frame := l.frame()
		if frame == nil {
			l.t.Fatal("the stream ended")
		}
		if data := []byte(frame["data"]); len(data) > 0 {
			checkSchema(l.t, "FleetChange", data)
			c := decoded[event.FleetChange](data)
			c.Cursor = frame["id"]
			return c
		}
	}
}

// callingAgent calls the tool that the first message names.
func callingAgent() steerway.Agent {
	refund := func(_ context.Context, c *steerway.Call, _ struct{}) (string, error) { return "", c.Defer("Sent.", 0) }
	pay := steerway.NewTool("pay", "Pays.", event.Irreversible, refund)
	pay.Approval = steerway.Always
	return steerway.Agent{
		Tools: []steerway.Tool{handoff.AskHuman(), steerway.NewTool("refund", "Refunds.", event.Write, refund), pay},
		Model: steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			switch tool := said(req)[0]; {
			case len(req.History) > 1:
				return event.Reply{Text: "Done."}, nil
			case tool == "ask_human":
				return event.Reply{Calls: []event.Call{steerwaytest.Call(tool, map[string]string{"question": "Which?"})}}, nil
			default:
				return event.Reply{Calls: []event.Call{steerwaytest.Call(tool, struct{}{})}}, nil
			}
		}),
	}
}

func TestChangesStayInsideThePrefixAndResume(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	token := x.token("ana", "b-", "read")
	live, before := x.changes("?prefix=b", token...)
	for _, id := range []string{"a", "b-1", "bb", "b-2"} {
		x.want(201, "PUT /v1/sessions/"+id, "")
	}
	x.want(204, "DELETE /v1/sessions/b-1", "")
	first := live.change()
	equal(t, []string{first.Session, live.change().Session, live.change().Type}, []string{"b-1", "b-2", "session.deleted"})

	for query, want := range map[string]string{
		"?after=" + before: "b-1 session.created", "?after=" + first.Cursor: "b-2 session.created", "?after=START&prefix=b-2": "b-2 session.created",
		"?after=start&types=turn.ended,+Session.Deleted,": "b-1 session.deleted",
	} {
		l, _ := x.changes(query, token...)
		c := l.change()
		equal(t, query+" "+c.Session+" "+c.Type, query+" "+want)
	}
	resumed, _ := x.changes("?after=start", "Last-Event-ID", first.Cursor)
	equal(t, resumed.change().Session, "bb")

	x.refused(403, event.ErrForbidden, "GET /v1/changes?prefix=a", "", token...)
	for _, query := range []string{"after=7", "after=c00000000000000ff", "types=step.started"} {
		x.refused(422, event.ErrInvalid, "GET /v1/changes?"+query, "")
	}
	x.handler.Drain()
	x.refused(503, event.ErrUnavailable, "GET /v1/changes", "")
}

func TestADeferredCallsKeyNeedsInspectOrNotify(t *testing.T) {
	x := serve(t, callingAgent())
	x.send(`{"id":"m","text":"refund"}`)
	x.done("m")
	key := x.info().Deferred[0].Key
	for held, want := range map[string]string{"read send control stop answer approve work": "", "inspect": key, "read notify": key} {
		l, _ := x.changes("?after=start&types=call.deferred", x.token("ana", "", strings.Fields(held)...)...)
		equal(t, held+": "+l.change().Key, held+": "+want)
	}
}

func TestQuestionsAreListedAsFarAsTheTokenMaySee(t *testing.T) {
	x := serve(t, callingAgent())
	opened, _ := x.changes("?types=question.opened")
	for _, start := range [][2]string{{"b-2", "pay"}, {"a", "pay"}, {"b-1", "ask_human"}} {
		x.want(202, "POST /v1/sessions/"+start[0]+"/messages", `{"text":"`+start[1]+`"}`)
		equal(t, opened.change().Session, start[0])
	}
	list := func(query string, header []string) (got string) {
		for _, q := range as[event.QuestionPage](x.want(200, "GET /v1/questions"+query, "", header...)).Questions {
			got += "[" + q.Session + " " + q.Text + string(q.Input) + "]"
		}
		return got
	}
	for held, want := range map[string]string{
		"read": "[b-2 ][b-1 ]", "inspect": "[b-2 {}][b-1 Which?]", "read answer": "[b-2 ][b-1 Which?]", "approve": "[b-2 {}]", "answer": "[b-1 Which?]",
	} {
		equal(t, held+list("", x.token("ana", "b-", strings.Fields(held)...)), held+want)
	}
	answerer := x.token("ana", "b-", "answer")
	equal(t, list("?limit=1", answerer), "[b-1 Which?]")
	equal(t, list("?kinds=approval", answerer)+list("?prefix=a", answerer), "")
	equal(t, list("?kinds=Approval,form", nil), "[b-2 {}][a {}]")
	x.refused(422, event.ErrInvalid, "GET /v1/questions?after=b-2", "")

	x.want(201, "PUT /v1/sessions/calm", "")
	for query, want := range map[string]int{"attention=True": 3, "attention=false": 4, "attention=true&q=PAY": 2} {
		equal(t, len(as[event.SessionPage](x.want(200, "GET /v1/sessions?"+query, "")).Sessions), want)
	}
	x.refused(422, event.ErrInvalid, "GET /v1/sessions?attention=maybe", "")
}
