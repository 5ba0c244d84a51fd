package server

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/words"
)

const (
	// taskID names the message that opens a subagent's session.
	taskID = "task"
	// A provider's error can quote a call's input or output.
	hiddenReason  = "the reason is shown only with the scope inspect"
	hiddenSummary = "For the model, the oldest part of the conversation was replaced by a summary"
)

// view is what a caller without the scope inspect sees of one session. It copies
// what may be shown, so whatever is added later stays hidden until it is named.
type view struct {
	caller
	// child marks a subagent's session. Its task is a call's input, and what its
	// model says is that call's output.
	child bool
}

func viewOf(c caller, session string) view {
	return view{caller: c, child: strings.Contains(session, "~")}
}

func (x *exchange) view() view { return viewOf(x.caller, x.session.ID()) }

// reply returns the part of a reply's body that the caller may see.
func (v view) reply(body any) (any, error) {
	if v.has(event.ScopeInspect) {
		return body, nil
	}
	switch b := body.(type) {
	case health, event.Grant, event.SessionPage:
		return body, nil
	case event.Work, event.Boundary, event.Start, event.Signal, replied, parked, empty:
		return body, nil // a worker runs the model, so it sees what the model does
	case chatResponse, chatSteered, chatSteers, chatRemoved, chatDelegations, chatCancelled:
		return body, nil // these are made from what the caller may see
	case problem:
		b.Receipt = v.receiptAt(b.Receipt)
		return b, nil
	case event.Receipt:
		return v.receipt(b), nil
	case event.Session:
		return v.session(b), nil
	case event.Report:
		return event.Report{Turn: b.Turn, Outcome: b.Outcome, Held: b.Held, Cancelled: b.Cancelled, Calls: b.Calls, Message: v.receiptAt(b.Message)}, nil
	case event.Turn:
		return event.Turn{Turn: b.Turn, Outcome: b.Outcome, Reason: reason(b.Reason), Text: v.said(b.Text), Last: v.said(b.Last), Calls: b.Calls, Usage: b.Usage}, nil
	case event.Transcript:
		return event.Transcript{Entries: each(b.Entries, v.entry), Next: b.Next, Seq: b.Seq}, nil
	}
	return nil, fmt.Errorf("no rule says what a scoped token may see of a %T", body)
}

func (v view) session(s event.Session) event.Session {
	reads := v.has(event.ScopeRead)
	shown := event.Session{
		Overview: event.Overview{ID: s.ID, Agent: s.Agent, Status: s.Status, Turn: s.Turn, Seq: s.Seq, Updated: s.Updated},
		Parent:   s.Parent, Closed: s.Closed, Compacting: s.Compacting,
		Inbox: []event.Receipt{}, Questions: []event.Question{}, Delegations: []event.Delegation{},
	}
	for _, r := range s.Inbox {
		if reads || v.sent(r) {
			shown.Inbox = append(shown.Inbox, v.receipt(r))
		}
	}
	for _, q := range s.Questions {
		if reads || v.has(words.ScopeFor(q.Kind)) {
			shown.Questions = append(shown.Questions, v.question(q))
		}
	}
	for _, a := range s.Approvals {
		if reads || v.has(event.ScopeApprove, event.ScopeControl) {
			shown.Approvals = append(shown.Approvals, v.approval(a))
		}
	}
	if reads {
		shown.Title, shown.Model = v.said(s.Title), s.Model
		for _, b := range s.Background {
			shown.Background = append(shown.Background, event.BackgroundCall{ID: b.ID, Tool: b.Tool, Started: b.Started, Stopping: b.Stopping})
		}
		for _, d := range s.Delegations {
			shown.Delegations = append(shown.Delegations, event.Delegation{ID: d.ID, Session: d.Session, Status: d.Status})
		}
	}
	return shown
}

func (v view) receipt(r event.Receipt) event.Receipt {
	shown := event.Receipt{
		ID: r.ID, Session: r.Session, Seq: r.Seq, Mode: r.Mode, State: r.State, Queue: r.Queue, Held: r.Held, Urgent: r.Urgent,
		WaitingOn: r.WaitingOn, Turn: r.Turn, Step: r.Step, Outcome: r.Outcome, Redacted: r.Redacted,
		Origin: r.Origin, RelayedTo: r.RelayedTo, Retracted: r.Retracted,
	}
	if (v.has(event.ScopeRead) || v.sent(r)) && !v.isFromModel(r.ID) {
		shown.Content, shown.Sender, shown.Reason = r.Content, r.Sender, r.Reason
	}
	if isTakenBack(r) && !v.isSenderOf(r) {
		shown.Content = event.Content{}
	}
	return shown
}

func (v view) receiptAt(r *event.Receipt) *event.Receipt {
	if r == nil {
		return nil
	}
	return new(v.receipt(*r))
}

func (v view) question(q event.Question) event.Question {
	steers := q.Steers
	if q.Steers = nil; !v.has(words.ScopeFor(q.Kind)) {
		q = event.Question{ID: q.ID, Kind: q.Kind, Session: q.Session, Call: q.Call, Tool: q.Tool}
	}
	for _, steer := range steers {
		if !v.has(event.ScopeRead) {
			break
		}
		if steer.Author == event.AuthorLead && !v.has(event.ScopeInspect) {
			steer.Text = ""
		}
		q.Steers = append(q.Steers, steer)
	}
	return q
}

func (v view) approval(a event.Approval) event.Approval {
	shown := event.Approval{ID: a.ID, Agent: a.Agent, Tool: a.Tool, Sender: a.Sender}
	if v.has(event.ScopeApprove) {
		shown.Input, shown.Reason = a.Input, a.Reason
	}
	return shown
}

func (v view) entry(e event.Entry) event.Entry {
	shown := event.Entry{
		ID: e.ID, Seq: e.Seq, Role: e.Role, Turn: e.Turn, Step: e.Step, Message: e.Message, Mode: e.Mode, Sender: e.Sender,
		Calls: each(e.Calls, bareCall), Cut: e.Cut, Call: e.Call, Tool: e.Tool, Status: e.Status, Outcome: e.Outcome,
		Origin: e.Origin,
	}
	switch {
	case e.Role == event.UserRole || e.Author != "":
		shown.Content = v.content(e.Message, e.Content)
	case e.Role == event.AssistantRole:
		shown.Text, shown.Reasoning = v.said(e.Text), v.said(e.Reasoning)
	case e.Role != event.NoticeRole || e.Call != "":
	case e.Outcome != "":
		shown.Text, _, _ = strings.Cut(e.Text, ":") // the reason follows
	case e.Message != "":
		shown.Text = e.Text // it names a redacted message
	default:
		shown.Text = hiddenSummary
	}
	return shown
}

// isFromModel reports whether a message is a call's input: a subagent's task, or a steer
// from its lead, or a copy of one.
func (v view) isFromModel(message string) bool {
	return v.child && (message == taskID || machine.IsLeadSteerID(message))
}

func (v view) content(message string, c event.Content) event.Content {
	if v.isFromModel(message) {
		return event.Content{}
	}
	return c
}

// said passes text that is conversation in a root session, but part of a call
// in a subagent's.
func (v view) said(text string) string {
	if v.child {
		return ""
	}
	return text
}

func reason(text string) string {
	if text == "" {
		return ""
	}
	return hiddenReason
}

func bareCall(c event.Call) event.Call { return event.Call{ID: c.ID, Tool: c.Tool} }

func each[T any](list []T, show func(T) T) []T {
	shown := make([]T, len(list))
	for i, item := range list {
		shown[i] = show(item)
	}
	return shown
}
