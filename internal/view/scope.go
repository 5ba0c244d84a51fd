package view

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// A provider's error can quote a call's input or output.
const hiddenReason = "the reason is shown only with the scope inspect"

// Reader is someone who looks at one session. Without the scope inspect, its methods copy
// only what may be shown, so whatever is added later stays hidden until it is named here.
type Reader struct {
	event.Grant
	SessionID string
}

// Has reports whether the reader has any of the scopes.
func (r Reader) Has(scopes ...event.Scope) bool {
	return slices.ContainsFunc(r.Scopes, func(held event.Scope) bool {
		return slices.Contains(scopes, held) || held == event.ScopeInspect && slices.Contains(scopes, event.ScopeRead)
	})
}

// Sent reports whether a message is the reader's own, to read and to edit.
func (r Reader) Sent(m event.Receipt) bool { return r.Has(ScopeToSend(m.Mode)) && r.isSenderOf(m) }

// ScopeToSend returns the scope that sends messages of a mode.
func ScopeToSend(mode event.Mode) event.Scope {
	if mode == event.Notify {
		return event.ScopeNotify
	}
	return event.ScopeSend
}

func (r Reader) isSenderOf(m event.Receipt) bool { return r.Name != "" && m.Sender == r.Name }

func (r Reader) seesAll() bool { return r.Has(event.ScopeInspect) }

// ifReached hides the id of a session outside the reader's prefix, which no scope shows.
func (r Reader) ifReached(session string) string {
	if strings.HasPrefix(session, r.Prefix) {
		return session
	}
	return ""
}

// inSubagent reports whether the session's task is a call's input, and what its model says
// that call's output.
func (r Reader) inSubagent() bool { return machine.IsChildID(r.SessionID) }

// ScopeFor returns the scope that shows and resolves a kind of question.
func ScopeFor(kind event.QuestionKind) event.Scope {
	if kind == event.TextQuestion || kind == event.FormQuestion {
		return event.ScopeAnswer
	}
	return event.ScopeApprove
}

// Report returns what the reader may see of a stop's report.
func (r Reader) Report(b event.Report) event.Report {
	shown := event.Report{Turn: b.Turn, Outcome: b.Outcome, Held: b.Held, Cancelled: b.Cancelled, Calls: b.Calls}
	if b.Message != nil {
		shown.Message = new(r.Receipt(*b.Message))
	}
	return shown
}

// RewindReport returns what the reader may see of a rewind's report.
func (r Reader) RewindReport(b event.RewindReport) event.RewindReport {
	shown := event.RewindReport{Restored: r.paths(b.Restored), Conflicts: r.paths(b.Conflicts), Stands: b.Stands, Held: b.Held}
	if b.Message != nil {
		shown.Message = new(r.Receipt(*b.Message))
	}
	return shown
}

// paths shows the files of a rewind to whoever could have asked for it, and leaves others their number.
func (r Reader) paths(paths []string) []string {
	if r.Has(event.ScopeInspect, event.ScopeControl) {
		return paths
	}
	return make([]string, len(paths))
}

// Turn returns what the reader may see of a turn.
func (r Reader) Turn(t event.Turn) event.Turn {
	if r.seesAll() {
		return t
	}
	shown := event.Turn{Turn: t.Turn, Outcome: t.Outcome, Reason: reason(t.Reason), Calls: t.Calls, Usage: t.Usage}
	if r.Has(event.ScopeRead) {
		shown.Text, shown.Last = r.said(t.Text), r.said(t.Last)
		shown.Output = json.RawMessage(r.said(string(t.Output)))
	} else {
		shown.Usage.Model = "" // as with the session's model
	}
	return shown
}

// Session returns what the reader may see of a session's state.
func (r Reader) Session(s event.Session) event.Session {
	if s.ForkOf = r.ifReached(s.ForkOf); r.seesAll() {
		return s
	}
	reads := r.Has(event.ScopeRead)
	shown := event.Session{
		Overview: event.Overview{ID: s.ID, Agent: s.Agent, Status: s.Status, Turn: s.Turn, Seq: s.Seq, Updated: s.Updated},
		Parent:   s.Parent, ForkOf: s.ForkOf, Closed: s.Closed, Needs: s.Needs, Compacting: s.Compacting,
		TurnOpen: s.TurnOpen, TurnSeq: s.TurnSeq, Rewinding: s.Rewinding, Rewound: s.Rewound,
		Inbox: []event.Receipt{}, Questions: []event.Question{}, Delegations: []event.Delegation{},
	}
	for _, m := range s.Inbox {
		if reads || r.Sent(m) {
			shown.Inbox = append(shown.Inbox, r.Receipt(m))
		}
	}
	if s.Aside != nil && (reads || r.Sent(*s.Aside)) {
		shown.Aside = new(r.Receipt(*s.Aside))
	}
	for _, q := range s.Questions {
		if reads || r.Has(ScopeFor(q.Kind)) {
			shown.Questions = append(shown.Questions, r.Question(q))
		}
	}
	for _, a := range s.Approvals {
		if reads || r.Has(event.ScopeApprove, event.ScopeControl) {
			shown.Approvals = append(shown.Approvals, r.approval(a))
		}
	}
	if reads {
		shown.Title, shown.Model, shown.Outcome, shown.Held, shown.Attention = r.said(s.Title), s.Model, s.Outcome, s.Held, s.Attention
		for _, call := range s.Deferred {
			shown.Deferred = append(shown.Deferred, r.deferred(call))
		}
		for _, b := range s.Background {
			shown.Background = append(shown.Background, event.BackgroundCall{ID: b.ID, Tool: b.Tool, Started: b.Started, Stopping: b.Stopping})
		}
		for _, d := range s.Delegations {
			shown.Delegations = append(shown.Delegations, event.Delegation{ID: d.ID, Session: d.Session, Status: d.Status})
		}
	}
	return shown
}

// Receipt returns what the reader may see of a message.
func (r Reader) Receipt(m event.Receipt) event.Receipt {
	if r.seesAll() {
		return m
	}
	shown := event.Receipt{
		ID: m.ID, Session: m.Session, Seq: m.Seq, Mode: m.Mode, State: m.State, Queue: m.Queue, Held: m.Held, Urgent: m.Urgent,
		WaitingOn: m.WaitingOn, Turn: m.Turn, Step: m.Step, Outcome: m.Outcome, Redacted: m.Redacted, Omitted: m.Omitted,
		Origin: m.Origin, RelayedTo: m.RelayedTo, Retracted: m.Retracted, DeliverAt: m.DeliverAt, Debounce: m.Debounce,
		Rewound: m.Rewound, Imported: m.Imported,
	}
	if (r.Has(event.ScopeRead) || r.Sent(m)) && !r.isFromModel(m.ID) {
		shown.Content, shown.TextLeftOut, shown.Sender, shown.Editor, shown.Reason = m.Content, m.TextLeftOut, m.Sender, m.Editor, m.Reason
	}
	// An answer can repeat any of the conversation, so its asker too needs the scope read.
	if r.Has(event.ScopeRead) {
		shown.Answer, shown.Usage = r.said(m.Answer), m.Usage
	}
	if m.State == event.MessageUnanswered {
		shown.Reason = reason(m.Reason)
	}
	if m.Mode == event.Notify { // it is like a call's output
		shown.Content, shown.TextLeftOut, shown.Reason = event.Content{}, 0, reason(shown.Reason)
	}
	if isTakenBack(m) && !r.isSenderOf(m) {
		shown.Content, shown.TextLeftOut = event.Content{}, 0
	}
	return shown
}

// Question returns what the reader may see of a question.
func (r Reader) Question(q event.Question) event.Question {
	if r.seesAll() {
		return q
	}
	steers := q.Steers
	if q.Steers = nil; !r.Has(ScopeFor(q.Kind)) {
		q = event.Question{ID: q.ID, Kind: q.Kind, Session: q.Session, Call: q.Call, Tool: q.Tool, Opened: q.Opened, Expires: q.Expires}
	}
	for _, steer := range steers {
		if !r.Has(event.ScopeRead) {
			break
		}
		if steer.Author == event.AuthorLead {
			steer.Text = ""
		}
		q.Steers = append(q.Steers, steer)
	}
	return q
}

func (r Reader) deferred(call event.DeferredCall) event.DeferredCall {
	shown := event.DeferredCall{ID: call.ID, Session: call.Session, Tool: call.Tool, Turn: call.Turn, Since: call.Since, Expires: call.Expires}
	if r.Has(event.ScopeNotify) {
		shown.Key = call.Key
	}
	return shown
}

func (r Reader) approval(a event.Approval) event.Approval {
	shown := event.Approval{ID: a.ID, Agent: a.Agent, Tool: a.Tool, Sender: a.Sender}
	if r.Has(event.ScopeApprove) {
		shown.Input, shown.Reason = a.Input, a.Reason
	}
	return shown
}

// Entry returns what the reader may see of an entry of a transcript.
func (r Reader) Entry(e event.Entry) event.Entry {
	if r.seesAll() {
		return e
	}
	shown := event.Entry{
		ID: e.ID, Seq: e.Seq, Role: e.Role, Turn: e.Turn, Step: e.Step, Message: e.Message, Mode: e.Mode, Sender: e.Sender, Editor: e.Editor,
		Calls: each(e.Calls, bareCall), Cut: e.Cut, Call: e.Call, Tool: e.Tool, Status: e.Status, Outcome: e.Outcome,
		Origin: e.Origin, Time: e.Time, Rewound: e.Rewound,
	}
	switch {
	case e.Role == event.UserRole || e.Author != "" || e.Mode == event.Notify:
		shown.Content = r.content(e.Message, e.Mode == event.Notify, e.Content)
	case e.Role == event.AssistantRole:
		shown.Text, shown.Reasoning = r.said(e.Text), r.said(e.Reasoning)
	case e.Role != event.NoticeRole || e.Call != "":
	case e.Outcome != "":
		shown.Text = Ending(e.Outcome, "")
	case e.Message != "":
		shown.Text = e.Text // it tells of a redaction or a rewind
	case strings.HasPrefix(e.Text, summaryWords):
		shown.Text = summaryWords
	}
	return shown
}

// isFromModel reports whether a message is a call's input: a subagent's task, or a steer
// from its lead, or a copy of one.
func (r Reader) isFromModel(message string) bool {
	return r.inSubagent() && (message == machine.TaskID || machine.IsLeadSteerID(message))
}

func (r Reader) content(message string, isNotify bool, c event.Content) event.Content {
	if isNotify || r.isFromModel(message) {
		return event.Content{}
	}
	return c
}

// said passes text that is conversation in a root session, but part of a call
// in a subagent's.
func (r Reader) said(text string) string {
	if r.inSubagent() {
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
