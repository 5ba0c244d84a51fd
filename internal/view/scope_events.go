package view

import (
	"encoding/json"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// Event returns what the reader may see of an event. Only a delta is ever left
// out, so no seq is skipped.
func (r Reader) Event(e event.Event) (_ event.Event, shown bool) {
	if b, is := e.Body.(*event.SessionCreated); is {
		created := *b
		created.ForkOf, e.Body = r.ifReached(b.ForkOf), &created
	}
	if r.seesAll() {
		return e, true
	}
	if d, is := e.Body.(*event.CallDelta); is {
		e.Body = &event.CallDelta{Turn: d.Turn, Step: d.Step, Index: d.Index, Tool: d.Tool}
		return e, d.Offset == 0
	}
	if _, is := e.Body.(*event.AsideDelta); is {
		return e, !r.inSubagent()
	}
	if e.Seq == 0 {
		d, is := e.Body.(*event.Delta)
		return e, is && !r.inSubagent() && (d.Kind == event.TextDelta || d.Kind == event.ReasoningDelta)
	}
	kind := e.Body.Type()
	if e.Body = r.body(e.Body); e.Body == nil {
		bare, _ := json.Marshal(map[string]any{"seq": e.Seq, "type": kind, "time": e.Time, "commit": e.Commit}) // these were read from JSON
		e.Body = &event.Unknown{Name: kind, JSON: bare}
	}
	return e, true
}

// body returns nil for a type that has no rule. Bodies are shared among
// listeners, so it changes none.
func (r Reader) body(body event.Body) event.Body {
	switch b := body.(type) {
	case *event.SessionPaused, *event.SessionResumed, *event.SessionClosed,
		*event.InboxPlaced, *event.InboxMoved, *event.InboxHeld, *event.InboxReleased, *event.InboxCancelled, *event.InboxRelayed,
		*event.InboxDue, *event.InboxDebounced, *event.SubagentPause, *event.RewindRequested, *event.StepSkipped,
		*event.BackgroundStopping, *event.StepGated, *event.StepCutting, *event.ApprovalCleared,
		*event.StopRequested, *event.TurnStarted, *event.TurnWoke, *event.LeaseEnded,
		*event.CallRequeued, *event.CallCancelling,
		*event.CompactionRequested, *event.CompactionStarted, *event.HistoryRedacted, *event.HistoryOmitted:
		return body
	case *event.SessionCreated:
		return &event.SessionCreated{Settings: r.settings(b.Settings), Parent: b.Parent, Call: b.Call, ForkOf: b.ForkOf}
	case *event.SessionUpdated:
		return &event.SessionUpdated{Settings: r.settings(b.Settings)}
	case *event.InboxAccepted:
		return &event.InboxAccepted{ID: b.ID, Placement: b.Placement, Content: r.content(b.ID, b.Mode == event.Notify, b.Content), Sender: b.Sender, Editor: b.Editor, Defaulted: b.Defaulted, Stop: b.Stop, Origin: b.Origin}
	case *event.InboxReworded:
		return &event.InboxReworded{ID: b.ID, Content: r.content(b.ID, b.Notify, b.Content), Editor: b.Editor, Notify: b.Notify}
	case *event.InboxRejected:
		if b.Notify || r.isFromModel(b.ID) {
			return &event.InboxRejected{ID: b.ID, Reason: hiddenReason, Notify: b.Notify}
		}
		return &event.InboxRejected{ID: b.ID, Reason: b.Reason}
	case *event.InboxDelivered:
		return &event.InboxDelivered{ID: b.ID, Turn: b.Turn, Step: b.Step, Mode: b.Mode, Content: r.content(b.ID, b.Mode == event.Notify, b.Content), Sender: b.Sender, Editor: b.Editor, Origin: b.Origin}
	case *event.TurnStopping:
		return &event.TurnStopping{Turn: b.Turn, Outcome: b.Outcome, Reason: reason(b.Reason)}
	case *event.TurnEnded:
		return &event.TurnEnded{Turn: b.Turn, Outcome: b.Outcome, Reason: reason(b.Reason), Usage: b.Usage, Calls: b.Calls}
	case *event.LeaseTaken:
		return &event.LeaseTaken{}
	case *event.StepStarted:
		return &event.StepStarted{Turn: b.Turn, Step: b.Step}
	case *event.StepReplied:
		return &event.StepReplied{Turn: b.Turn, Step: b.Step, Replaces: b.Replaces, Parallel: b.Parallel, Empty: b.Empty, Reply: event.Reply{
			Text: r.said(b.Text), Reasoning: r.said(b.Reasoning), Calls: each(b.Calls, bareCall), Usage: b.Usage, Cut: b.Cut, Begun: b.Begun,
		}}
	case *event.StepFailed:
		return &event.StepFailed{Turn: b.Turn, Step: b.Step, Reason: reason(b.Reason), RetryAt: b.RetryAt, Overflow: b.Overflow, Refused: b.Refused, Usage: b.Usage}
	case *event.EffectProposed:
		return &event.EffectProposed{Turn: b.Turn, Step: b.Step, Call: bareCall(b.Call)}
	case *event.TurnContinued:
		return &event.TurnContinued{Turn: b.Turn}
	case *event.TurnState:
		return &event.TurnState{Turn: b.Turn}
	case *event.TurnOutput:
		return &event.TurnOutput{Turn: b.Turn, Output: json.RawMessage(r.said(string(b.Output)))}
	case *event.CallStarted:
		return &event.CallStarted{Call: b.Call, Approval: b.Approval}
	case *event.ApprovalGranted:
		return &event.ApprovalGranted{Approval: r.approval(b.Approval)}
	case *event.CallDelegated:
		return &event.CallDelegated{Call: b.Call, Session: b.Session}
	case *event.CallDetached:
		return &event.CallDetached{Call: b.Call, Tool: b.Tool, Turn: b.Turn, Step: b.Step}
	case *event.CallFinished:
		return &event.CallFinished{
			Call: b.Call, Tool: b.Tool, Turn: b.Turn, Step: b.Step, Status: b.Status, Check: b.Check,
			Steered: machine.WasSteered(b), Detached: b.Detached, IsEffect: b.IsEffect, Calls: b.Calls, Usage: b.Usage, Cancelled: b.Cancelled, Survivors: b.Survivors,
		}
	case *event.BackgroundStarted:
		return &event.BackgroundStarted{Call: b.Call, Tool: b.Tool}
	case *event.BackgroundEnded:
		return &event.BackgroundEnded{Call: b.Call, Tool: b.Tool, Status: b.Status, Check: b.Check, Survivors: b.Survivors}
	case *event.DeferralOpened:
		return &event.DeferralOpened{DeferredCall: r.deferred(b.DeferredCall)}
	case *event.DeferralResolved:
		return &event.DeferralResolved{ResultOf: b.ResultOf, Check: b.Check}
	case *event.FileSaved:
		return &event.FileSaved{Call: b.Call, Turn: b.Turn}
	case *event.FileKnown:
		return &event.FileKnown{}
	case *event.QuestionOpened:
		return &event.QuestionOpened{Question: r.Question(b.Question)}
	case *event.QuestionClosed:
		return &event.QuestionClosed{ID: b.ID, Resolution: b.Resolution, Session: b.Session, Answer: r.answer(b.Answer), Skipped: b.Skipped}
	case *event.RewindFailed:
		return &event.RewindFailed{ID: b.ID, Reason: reason(b.Reason)}
	case *event.HistoryRewound:
		return &event.HistoryRewound{
			ID: b.ID, Before: b.Before, From: b.From, Through: b.Through, Messages: b.Messages,
			Restored: r.paths(b.Restored), Conflicts: r.paths(b.Conflicts), Stands: b.Stands, Discarded: b.Discarded, Tokens: b.Tokens,
		}
	case *event.HistoryImported:
		return &event.HistoryImported{Entry: r.Entry(b.Entry)}
	case *event.AsideAsked:
		return &event.AsideAsked{ID: b.ID, Content: b.Content, Sender: b.Sender}
	case *event.AsideEnded:
		return &event.AsideEnded{ID: b.ID, State: b.State, Answer: r.said(b.Answer), Reason: reason(b.Reason), Usage: b.Usage}
	case *event.CompactionFinished:
		return &event.CompactionFinished{Through: b.Through, Tokens: b.Tokens, Usage: b.Usage}
	case *event.CompactionFailed:
		return &event.CompactionFailed{Reason: reason(b.Reason), Again: b.Again, RetryAt: b.RetryAt, Usage: b.Usage}
	}
	return nil
}

func (r Reader) settings(s event.Settings) event.Settings {
	return event.Settings{Agent: s.Agent, Title: r.said(s.Title)}
}

// answer keeps the verdict, which the call's status tells anyway.
func (r Reader) answer(a event.Answer) event.Answer {
	shown := event.Answer{Approve: a.Approve, Sender: a.Sender, Seen: a.Seen, Always: a.Always, Ref: a.Ref}
	if r.Has(event.ScopeApprove) {
		shown.Reason = a.Reason
	}
	if r.Has(event.ScopeAnswer) {
		shown.Text, shown.Values = a.Text, a.Values
	}
	return shown
}
