package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// The bodies of the chat routes, which are shaped as protoAgent's. A reply is
// made only of what the caller may see.
type (
	chatRequest struct {
		Message string `json:"message"`
		Session string `json:"session_id,omitempty"`
		Resume  bool   `json:"hitl_resume,omitempty"`
	}
	chatResponse struct {
		Response string `json:"response"`
		Session  string `json:"session_id"`
	}
	chatSteer struct {
		ID   string `json:"id,omitempty"`
		Text string `json:"text"`
	}
	chatSteered struct {
		OK      bool   `json:"ok"`
		ID      string `json:"id"`
		Pending int    `json:"pending"`
	}
	chatSteers struct {
		Pending []chatSteer `json:"pending"`
	}
	chatRemoved struct {
		Removed bool `json:"removed"`
		Pending int  `json:"pending"`
	}
	chatDelegation struct {
		ID    string `json:"id"`
		Label string `json:"label"`
	}
	chatDelegations struct {
		Running []chatDelegation `json:"running"`
	}
	chatCancelled struct {
		Cancelled bool `json:"cancelled"`
		Running   int  `json:"running"`
	}
)

func chatRoutes() []route {
	const c = "/api/chat/sessions/{session}"
	readers := []event.Scope{event.ScopeRead}
	return []route{{
		method: "POST", path: "/api/chat", name: "chat", about: "Send a message or an answer, and wait for the turn to end or to need a person",
		scopes:  []event.Scope{event.ScopeSend, event.ScopeAnswer, event.ScopeApprove},
		proviso: "A message needs send; hitl_resume, approve for an approval and otherwise answer. The model's words are shown only with read.",
		action:  needingBody(chat), replies: map[int]any{200: chatResponse{}},
		refusals: []event.Code{event.ErrSessionClosed, event.ErrInboxFull, event.ErrInvalidAnswer, event.ErrAlreadyAnswered, event.ErrQuestionClosed},
	}, {
		method: "POST", path: c + "/steer", name: "chatSteer", about: "Send a steer",
		scopes: []event.Scope{event.ScopeSend},
		action: needingBody(sendChatSteer), replies: map[int]any{200: chatSteered{}},
		refusals: []event.Code{event.ErrIDConflict, event.ErrSessionClosed, event.ErrInboxFull},
	}, {
		method: "GET", path: c + "/steer", name: "chatListSteers", about: "List the steers that the model has not seen",
		scopes: readers,
		action: withoutBody(listChatSteers), replies: map[int]any{200: chatSteers{}},
	}, {
		method: "DELETE", path: c + "/steer/{id}", name: "chatRemoveSteer", about: "Withdraw a steer that the model has not seen",
		scopes: []event.Scope{event.ScopeSend, event.ScopeControl}, proviso: "With send, only its own messages.",
		action: withoutBody(removeChatSteer), replies: map[int]any{200: chatRemoved{}},
	}, {
		method: "GET", path: c + "/delegations", name: "chatListDelegations", about: "List the running subagents",
		scopes: readers, proviso: "A label is shown only with inspect.",
		action: withoutBody(listChatDelegations), replies: map[int]any{200: chatDelegations{}},
	}, {
		method: "POST", path: c + "/delegations/{id}/cancel", name: "chatCancelDelegation", about: "Stop one subagent; the turn carries on",
		scopes: []event.Scope{event.ScopeControl},
		action: withoutBody(cancelChatDelegation), replies: map[int]any{200: chatCancelled{}},
	}}
}

// visible returns as much of value as the caller may see.
func visible[T any](x *exchange, value T) (T, error) {
	part, err := x.filter(value)
	shown, _ := part.(T)
	return shown, err
}

// chatSession reads an absent session as an empty one, since a console polls
// before its first message.
func chatSession(x *exchange) (event.Session, error) {
	session, err := x.session.Info(x.ctx)
	if errors.Is(err, event.ErrNotFound) {
		return event.Session{}, nil
	}
	return session, err
}

func visibleChatSession(x *exchange) (event.Session, error) {
	session, err := chatSession(x)
	if err != nil {
		return session, err
	}
	return visible(x, session)
}

// isOwnSteer is false for a subagent's copy of a steer, and for its lead's words.
func isOwnSteer(r event.Receipt) bool { return r.Mode == event.Steer && r.Origin == (event.Origin{}) }

// pendingSteers leaves out those that wait for a later turn: a console would take
// them for lost, and send them again.
func pendingSteers(session event.Session) []chatSteer {
	steers := []chatSteer{}
	for _, r := range session.Inbox {
		if isOwnSteer(r) && r.Queue == event.NextStep && !r.Held {
			steers = append(steers, chatSteer{ID: r.ID, Text: r.Text})
		}
	}
	return steers
}

func runningDelegations(session event.Session) []chatDelegation {
	running := []chatDelegation{}
	for _, d := range session.Delegations {
		if d.Status == event.CallRunning {
			running = append(running, chatDelegation{ID: d.ID, Label: d.Label})
		}
	}
	return running
}

func checkNotBlank(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return errMalformed.Errorf("%s is blank; give it some words", field)
	}
	return nil
}

func sendChatSteer(x *exchange, steer chatSteer) error {
	if err := checkNotBlank("text", steer.Text); err != nil {
		return err
	}
	receipt, err := x.session.Send(x.ctx, event.Message{ID: steer.ID, Text: steer.Text, Mode: event.Steer, Sender: x.caller.Name})
	if err != nil {
		return err
	}
	session, err := visibleChatSession(x)
	return x.ok(chatSteered{OK: true, ID: receipt.ID, Pending: len(pendingSteers(session))}, err)
}

func listChatSteers(x *exchange) error {
	session, err := visibleChatSession(x)
	return x.ok(chatSteers{Pending: pendingSteers(session)}, err)
}

func removeChatSteer(x *exchange) error {
	session, err := chatSession(x)
	if err != nil {
		return err
	}
	var removed bool
	if slices.ContainsFunc(session.Inbox, func(r event.Receipt) bool { return isOwnSteer(r) && r.ID == x.id() }) {
		if err := x.needForMessage(event.ScopeControl); err != nil {
			return err
		}
		_, err := x.session.Cancel(x.ctx, x.id())
		if removed = err == nil; !removed && !errors.Is(err, event.ErrNotPending) {
			return err
		}
	}
	session, err = visibleChatSession(x)
	return x.ok(chatRemoved{Removed: removed, Pending: len(pendingSteers(session))}, err)
}

func listChatDelegations(x *exchange) error {
	session, err := visibleChatSession(x)
	return x.ok(chatDelegations{Running: runningDelegations(session)}, err)
}

func cancelChatDelegation(x *exchange) error {
	session, err := chatSession(x)
	if err != nil {
		return err
	}
	running := runningDelegations(session)
	others := slices.DeleteFunc(slices.Clone(running), func(d chatDelegation) bool { return d.ID == x.id() })
	if len(others) == len(running) {
		return x.ok(chatCancelled{Running: len(others)}, nil)
	}
	// The one that is winding down no longer counts as running.
	if err = x.session.CancelCall(x.ctx, x.id()); errors.Is(err, event.ErrNotRunning) {
		return x.ok(chatCancelled{Running: len(others)}, nil)
	}
	return x.ok(chatCancelled{Cancelled: true, Running: len(others)}, err)
}
