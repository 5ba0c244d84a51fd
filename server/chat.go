package server

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol/chat"
)

func chatRoutes() []route {
	const c = "/api/chat/sessions/{session}"
	readers := []event.Scope{event.ScopeRead}
	return []route{{
		method: "POST", path: "/api/chat", name: "chat", about: "Send a message or an answer, and wait for the turn to end or to need a person",
		scopes:  []event.Scope{event.ScopeSend, event.ScopeAnswer, event.ScopeApprove},
		proviso: "A message needs send; hitl_resume, approve for an approval and otherwise answer. The model's words are shown only with read.",
		action:  needingBody(sendChat), replies: map[int]any{200: chat.Response{}},
		refusals: []event.Code{event.ErrSessionClosed, event.ErrInboxFull, event.ErrInvalidAnswer, event.ErrAlreadyAnswered, event.ErrQuestionClosed, event.ErrTooManyStreams},
	}, {
		method: "DELETE", path: c, name: "chatDeleteSession", about: "Stop a session, and erase it and its subagents",
		scopes: []event.Scope{event.ScopeControl},
		query:  []param{{name: "harvest", about: "Changes nothing: no knowledge is kept of a deleted session."}},
		action: withoutBody(deleteChatSession), replies: map[int]any{200: chat.Deleted{}},
	}, {
		method: "POST", path: c + "/compact", name: "chatCompact", about: "Have the oldest part of history summarised, and wait for that if the session is idle",
		scopes: []event.Scope{event.ScopeControl}, proviso: "The summary is shown only as in the view.",
		action: withoutBody(compactChat), replies: map[int]any{200: chat.Compacted{}}, refusals: []event.Code{event.ErrSessionClosed, event.ErrTooManyStreams},
	}, {
		method: "POST", path: c + "/steer", name: "chatSteer", about: "Send a steer",
		scopes: []event.Scope{event.ScopeSend},
		action: needingBody(sendChatSteer), replies: map[int]any{200: chat.Steered{}},
		refusals: []event.Code{event.ErrIDConflict, event.ErrSessionClosed, event.ErrInboxFull},
	}, {
		method: "GET", path: c + "/steer", name: "chatListSteers", about: "List the steers that the model has not seen",
		scopes: readers,
		action: withoutBody(listChatSteers), replies: map[int]any{200: chat.Steers{}},
	}, {
		method: "DELETE", path: c + "/steer/{id}", name: "chatRemoveSteer", about: "Withdraw a steer that the model has not seen",
		scopes: []event.Scope{event.ScopeSend, event.ScopeControl}, proviso: "With send, only its own messages.",
		action: withoutBody(removeChatSteer), replies: map[int]any{200: chat.Removed{}},
	}, {
		method: "GET", path: c + "/delegations", name: "chatListDelegations", about: "List the running subagents",
		scopes: readers, proviso: "A label is shown only with inspect.",
		action: withoutBody(listChatDelegations), replies: map[int]any{200: chat.Delegations{}},
	}, {
		method: "POST", path: c + "/delegations/{id}/cancel", name: "chatCancelDelegation", about: "Stop one subagent; the turn carries on",
		scopes: []event.Scope{event.ScopeControl, event.ScopeStop},
		action: withoutBody(cancelChatDelegation), replies: map[int]any{200: chat.Cancelled{}},
	}}
}

func (x *exchange) chat() chat.Session {
	return chat.Session{Runtime: x.server.rt, Session: x.session, Caller: x.caller.Caller}
}

func sendChat(x *exchange, req chat.Request) error {
	id := cmp.Or(req.Session, x.caller.Prefix+"chat-"+strings.ToLower(rand.Text()))
	if err := x.reach(x.server.rt.Session(id)); err != nil {
		return err
	}
	if err := x.countStream(); err != nil {
		return err
	}
	waiting, release := x.untilDrained()
	defer release()
	return x.ok(x.chat().Chat(x.ctx, waiting, req))
}

func deleteChatSession(x *exchange) error { return x.ok(x.chat().Delete(x.ctx)) }

func compactChat(x *exchange) error {
	if err := x.countStream(); err != nil {
		return err
	}
	waiting, release := x.untilDrained()
	defer release()
	return x.ok(x.chat().Compact(x.ctx, waiting))
}

func sendChatSteer(x *exchange, steer chat.Steer) error { return x.ok(x.chat().Steer(x.ctx, steer)) }

func listChatSteers(x *exchange) error { return x.ok(x.chat().Steers(x.ctx)) }

func removeChatSteer(x *exchange) error { return x.ok(x.chat().RemoveSteer(x.ctx, x.id())) }

func listChatDelegations(x *exchange) error { return x.ok(x.chat().Delegations(x.ctx)) }

func cancelChatDelegation(x *exchange) error { return x.ok(x.chat().CancelDelegation(x.ctx, x.id())) }
