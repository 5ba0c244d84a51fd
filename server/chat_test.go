package server_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

const chatS = "/api/chat/sessions/s"

type chatReply struct {
	Response string
	Session  string `json:"session_id"`
}

func chatBody(message string, resume bool) string {
	return fmt.Sprintf(`{"session_id":"s","message":%q,"hitl_resume":%t}`, message, resume)
}

func (x *site) chat(message string, resume bool, headers ...string) string {
	x.t.Helper()
	return as[chatReply](x.want(200, "POST /api/chat", chatBody(message, resume), headers...)).Response
}

func (x *site) replies(want, line, body string, headers ...string) {
	x.t.Helper()
	equal(x.t, strings.TrimSpace(string(x.want(200, line, body, headers...).body)), want)
}

func TestS28AnUnmarkedChatMessageWaitsBehindTheQuestion(t *testing.T) {
	model := steerwaytest.NewModel(askHue, ok)
	x := serve(t, shipping(model))
	equal(t, x.chat("Paint it.", false), "Which colour?")
	equal(t, x.chat("And hurry.", false), "Which colour?")
	equal(t, len(model.Requests()), 1)
	equal(t, x.chat("Teal.", true), "Done.")

	var seen []string
	for _, entry := range model.Requests()[1].History {
		if entry.Role == event.UserRole || entry.Role == event.ToolRole {
			seen = append(seen, string(entry.Role)+" "+entry.Text)
		}
	}
	equal(t, seen, []string{"user Paint it.", "tool Teal.", "user And hurry."})
	x.refused(409, event.ErrQuestionClosed, "POST /api/chat", chatBody("Red.", true))
	equal(t, x.info().Turn, 1)
}

func TestAChatAnswerDoesNotWaitForAPausedSubagent(t *testing.T) {
	delegate := steerwaytest.Say("", steerwaytest.Call("delegate", map[string]string{"task": "Paint."}))
	x := serve(t, shipping(steerwaytest.NewModel(delegate, askHue)))
	equal(t, x.chat("Go.", false), "Which colour?")
	x.want(200, "POST "+s+"~1/pause", "")
	mentions(t, x.chat("Teal.", true), "A subagent is paused")
}

func TestChatResolvesApprovalsAndFormsByScope(t *testing.T) {
	x := serve(t, shipping(steerwaytest.NewModel(shipIt, shipIt, askSize, steerwaytest.Say("<reply>"))))
	sender, approver := x.token("ana", "s", "send", "read"), x.token("amy", "s", "approve")
	mentions(t, x.chat("Ship.", false, sender...), "needs the scope approve")
	mentions(t, x.chat("approved", false), "<input>")
	x.refused(422, event.ErrInvalidAnswer, "POST /api/chat", chatBody("yes", true))
	x.want(403, "POST /api/chat", chatBody("approved", true), sender...)
	x.want(403, "POST /api/chat", chatBody("approved", true), x.token("ann", "s", "answer")...)
	x.want(403, "POST /api/chat", chatBody("Hi.", false), approver...)
	x.want(404, "POST /api/chat", chatBody("approved", true), x.token("amy", "other", scopes...)...)
	equal(t, x.callStatuses(), []event.CallStatus{event.CallPending})

	// The unmarked "approved" waits as a steer, which this approver could not override.
	x.replies(`{"removed":true,"pending":0}`, "DELETE "+chatS+"/steer/"+x.info().Inbox[0].ID, "")
	mentions(t, x.chat(" APPROVED\r\n", true, approver...), "<input>")
	mentions(t, x.chat("denied", true, approver...), "needs the scope answer")
	x.refused(422, event.ErrInvalidAnswer, "POST /api/chat", chatBody("three", true))
	equal(t, x.chat(`{"n": 3}`, true, x.token("ann", "s", "answer")...), "")
	equal(t, x.callStatuses(), []event.CallStatus{event.CallCompleted, event.CallDenied, event.CallCompleted})
	equal(t, as[event.Transcript](x.want(200, "GET "+s+"/transcript", "")).Entries[0].Sender, "ana")
}

func TestAChatOperatorWhoMayReadHasSeenEverySteer(t *testing.T) {
	delegate := steerwaytest.Say("", steerwaytest.Call("delegate", map[string]string{"task": "Ship."}))
	for want, scopes := range map[event.CallStatus][]string{event.CallCompleted: {"approve", "read"}, event.CallSkipped: {"approve"}} {
		x := serve(t, shipping(steerwaytest.NewModel(shipIt, delegate, shipIt, ok, ok)))
		amy := x.token("amy", "s", scopes...)
		x.chat("Ship.", false)
		x.want(200, "POST "+chatS+"/steer", `{"text":"Keep it."}`)
		x.chat("approved", true, amy...)

		x.want(200, "POST "+chatS+"~1/steer", `{"text":"To the subagent."}`)
		x.want(200, "POST "+chatS+"/steer", `{"text":"To its lead."}`)
		x.chat("approved", true, amy...)
		calls := as[event.Turn](x.want(200, "GET "+s+"/turns/1", "")).Calls
		equal(t, []event.CallStatus{calls[0].Status, calls[1].Calls[0].Status}, []event.CallStatus{want, want})
	}
}

// serveLateInject serves a model whose answer is overtaken by an inject, which it
// then acknowledges.
func serveLateInject(t *testing.T) (x *site) {
	review := func(ctx context.Context, _ steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		_, err := x.rt.Session("s").Inject(ctx, "CI is green.")
		return event.Reply{Text: "The review."}, err
	}
	x = serve(t, steerway.Agent{Model: steerwaytest.NewModel(review, steerwaytest.Say("Noted."))})
	return x
}

func TestChatKeepsTheAnswerWhenAnInjectComesLate(t *testing.T) {
	equal(t, serveLateInject(t).chat("Review.", false), "The review.\n\nNoted.")
}

func TestChatSaysWhyThereIsNoAnswer(t *testing.T) {
	hold := steerwaytest.NewHold()
	x := serve(t, steerway.Agent{Model: steerwaytest.NewModel(ok, hold.After(steerwaytest.Say("So far.")), steerwaytest.NewHold().Before(ok))})
	fresh := as[chatReply](x.want(200, "POST /api/chat", `{"message":"Hi."}`, x.token("ana", "acme-", "send", "read")...))
	mentions(t, fresh.Response+" "+fresh.Session, "Done. acme-chat-")
	x.want(400, "POST /api/chat", chatBody(" ", false))

	later := func(message string) <-chan string {
		response := make(chan string, 1)
		req := x.request("POST /api/chat", chatBody(message, false))
		go func() {
			resp := must(x.http.Client().Do(req)) //nolint:bodyclose // the next line does
			defer resp.Body.Close()
			response <- decoded[chatReply](must(io.ReadAll(resp.Body))).Response
		}()
		return response
	}
	first := later("First.")
	<-hold.Reached()
	events := x.listen(fmt.Sprint("?after=", x.info().Seq))
	second := later("Second.")
	events.until("inbox.accepted")
	x.want(200, "POST "+s+"/interrupt", "")
	equal(t, <-first, "So far.\n\nThe turn was stopped.")
	mentions(t, <-second, "is held")

	x.want(200, "POST "+s+"/pause", "")
	mentions(t, x.chat("Third.", false), "paused")
	x.want(200, "POST "+s+"/resume", "")
	x.handler.Drain()
	mentions(t, x.chat("Fourth.", false), "is stored")
}

func TestChatSteersAreListedAndRemovedUntilTheModelHasThem(t *testing.T) {
	hold := steerwaytest.NewHold()
	model := steerwaytest.NewModel(hold.Before(ok), ok)
	x := serve(t, steerway.Agent{Model: model})
	x.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")
	x.send(`{"id":"m","text":"Go."}`)
	<-hold.Reached()
	x.send(`{"id":"next","text":"Later.","target":"next_turn","wake":false}`)
	x.want(400, "POST "+chatS+"/steer", `{"text":" \n"}`)
	for range 2 {
		x.replies(`{"ok":true,"id":"a","pending":1}`, "POST "+chatS+"/steer", `{"id":"a","text":"Left."}`)
	}
	ana := x.token("ana", "s", "send")
	x.replies(`{"ok":true,"id":"b","pending":1}`, "POST "+chatS+"/steer", `{"id":"b","text":"Right."}`, ana...)
	x.replies(`{"pending":[{"id":"a","text":"Left."},{"id":"b","text":"Right."}]}`, "GET "+chatS+"/steer", "")
	x.want(403, "DELETE "+chatS+"/steer/a", "", ana...)
	x.replies(`{"removed":true,"pending":0}`, "DELETE "+chatS+"/steer/b", "", ana...)
	for _, id := range []string{"b", "m", "next", "unknown"} {
		x.replies(`{"removed":false,"pending":1}`, "DELETE "+chatS+"/steer/"+id, "")
	}
	hold.Release()
	x.done("a")
	x.replies(`{"pending":[]}`, "GET "+chatS+"/steer", "")
	equal(t, said(model.Requests()[1]), []string{"Go.", "Left."})
}

func TestChatListsAndCancelsDelegations(t *testing.T) {
	hold := steerwaytest.NewHold()
	call := steerwaytest.Call("delegate", map[string]string{"task": "Dig."})
	call.ID = "c1"
	x := serve(t, shipping(steerwaytest.NewModel(steerwaytest.Say("", call), hold.Before(ok), ok)))
	x.send(`{"id":"m","text":"Go."}`)
	<-hold.Reached()
	x.replies(`{"running":[{"id":"c1","label":"Dig."}]}`, "GET "+chatS+"/delegations", "")
	x.replies(`{"running":[{"id":"c1","label":""}]}`, "GET "+chatS+"/delegations", "", x.token("ana", "s", "read")...)
	x.replies(`{"cancelled":false,"running":1}`, "POST "+chatS+"/delegations/c2/cancel", "")
	x.replies(`{"cancelled":true,"running":0}`, "POST "+chatS+"/delegations/c1/cancel", "")
	x.replies(`{"cancelled":false,"running":0}`, "POST "+chatS+"/delegations/c1/cancel", "")
	equal(t, x.done("m").State, event.MessageCompleted)
	equal(t, x.callStatuses(), []event.CallStatus{event.CallCancelled})
}
