// Package chat serves the chat routes, for consoles that were written against protoAgent.
// The server routes each request to a method of [Session].
//
// Begin at [Session.Chat], which sends a message and waits for its turn.
package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// The bodies of the chat routes, which are shaped as protoAgent's. A reply is
// made only of what the caller may see.
type (
	Request struct {
		Message string `json:"message"`
		Session string `json:"session_id,omitempty"`
		Resume  bool   `json:"hitl_resume,omitempty"`
		// Model and Incognito change nothing. A session's agent has one model, and no
		// session remembers another.
		Model     string `json:"model,omitempty"`
		Incognito bool   `json:"incognito,omitempty"`
	}
	Response struct {
		Response string `json:"response"`
		Session  string `json:"session_id"`
	}
	Steer struct {
		ID   string `json:"id,omitempty"`
		Text string `json:"text"`
	}
	Steered struct {
		OK      bool   `json:"ok"`
		ID      string `json:"id"`
		Pending int    `json:"pending"`
	}
	Steers struct {
		Pending []Steer `json:"pending"`
	}
	Removed struct {
		Removed bool `json:"removed"`
		Pending int  `json:"pending"`
	}
	Delegation struct {
		ID    string `json:"id"`
		Label string `json:"label"`
	}
	Delegations struct {
		Running []Delegation `json:"running"`
	}
	Cancelled struct {
		Cancelled bool `json:"cancelled"`
		Running   int  `json:"running"`
	}
)

// Session is a session as one caller reaches it.
type Session struct {
	Runtime *steerway.Runtime
	Session *steerway.Session
	Caller  protocol.Caller
}

// state returns all of the session's state. An absent session reads as an empty one, since
// a console polls before its first message.
func (s Session) state(ctx context.Context) (event.Session, error) {
	state, err := s.Session.Info(ctx)
	if errors.Is(err, event.ErrNotFound) {
		return event.Session{}, nil
	}
	return state, err
}

// visibleState returns what the caller may see of the session's state.
func (s Session) visibleState(ctx context.Context) (event.Session, error) {
	state, err := s.state(ctx)
	return s.Caller.Reader(s.Session.ID()).Session(state), err
}

// isOwnSteer is false for a subagent's copy of a steer, and for its lead's words.
func isOwnSteer(r event.Receipt) bool { return r.Mode == event.Steer && r.Origin == (event.Origin{}) }

func checkNotBlank(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return protocol.ErrMalformed.Errorf("%s is blank; give it some words", field)
	}
	return nil
}

// Steer sends a steer.
func (s Session) Steer(ctx context.Context, steer Steer) (Steered, error) {
	if err := checkNotBlank("text", steer.Text); err != nil {
		return Steered{}, err
	}
	receipt, err := s.Session.Send(ctx, event.Message{ID: steer.ID, Text: steer.Text, Mode: event.Steer, Sender: s.Caller.Operator(), Creator: s.Caller.Tenant})
	if err != nil {
		return Steered{}, err
	}
	return Steered{OK: true, ID: receipt.ID, Pending: s.countSteers(ctx)}, nil
}

// countSteers is for the reply to a change that is stored, and is 0 if the steers cannot be read.
// An error would invite a repeat, which sends a steer with no id twice, or finds nothing to remove.
func (s Session) countSteers(ctx context.Context) int {
	steers, _ := s.Steers(ctx)
	return len(steers.Pending)
}

// Steers lists the steers that the open turn has yet to read. It leaves out those that wait
// for a later turn or time: a console would take them for lost, and send them again.
func (s Session) Steers(ctx context.Context) (Steers, error) {
	state, err := s.visibleState(ctx)
	pending := []Steer{}
	for _, r := range state.Inbox {
		if isOwnSteer(r) && r.Queue == event.NextStep && !r.Held && r.DeliverAt.IsZero() {
			pending = append(pending, Steer{ID: r.ID, Text: r.Text})
		}
	}
	return Steers{Pending: pending}, err
}

// RemoveSteer withdraws a steer, if it is still pending.
func (s Session) RemoveSteer(ctx context.Context, id string) (Removed, error) {
	state, err := s.state(ctx)
	if err != nil {
		return Removed{}, err
	}
	var removed bool
	if i := slices.IndexFunc(state.Inbox, func(r event.Receipt) bool { return isOwnSteer(r) && r.ID == id }); i >= 0 {
		if err := s.Caller.NeedForMessage(state.Inbox[i], event.ScopeControl); err != nil {
			return Removed{}, err
		}
		_, err := s.Session.Cancel(ctx, id)
		if removed = err == nil; !removed && !errors.Is(err, event.ErrNotPending) {
			return Removed{}, err
		}
	}
	return Removed{Removed: removed, Pending: s.countSteers(ctx)}, nil
}

func runningDelegations(session event.Session) []Delegation {
	running := []Delegation{}
	for _, d := range session.Delegations {
		if d.Status == event.CallRunning {
			running = append(running, Delegation{ID: d.ID, Label: d.Label})
		}
	}
	return running
}

// Delegations lists the running subagents.
func (s Session) Delegations(ctx context.Context) (Delegations, error) {
	state, err := s.visibleState(ctx)
	return Delegations{Running: runningDelegations(state)}, err
}

// CancelDelegation stops one subagent, which then no longer counts as running.
func (s Session) CancelDelegation(ctx context.Context, id string) (Cancelled, error) {
	state, err := s.state(ctx)
	running := runningDelegations(state)
	if !slices.ContainsFunc(running, func(d Delegation) bool { return d.ID == id }) {
		return Cancelled{Running: len(running)}, err
	}
	if err = s.Session.CancelCall(ctx, id); errors.Is(err, event.ErrNotRunning) {
		return Cancelled{Running: len(running) - 1}, nil
	}
	return Cancelled{Cancelled: true, Running: len(running) - 1}, err
}
