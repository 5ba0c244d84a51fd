package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Apply advances the state by the next event of its log. It panics on an event
// that cannot follow from this state, as only a damaged log holds one.
func (s *State) Apply(e event.Event) {
	if e.Seq != s.Seq+1 {
		panic(fmt.Sprintf("event %d follows event %d", e.Seq, s.Seq))
	}
	s.Seq, s.Updated = e.Seq, e.Time
	s.Context.measure(e)
	s.applyPreview(e)
	s.applyForLead(e)
	s.applySpeakers(e)
	if !s.applyOmission(e) && !s.applySession(e) && !s.applyCompaction(e) && !s.applyInbox(e) && !s.applyTurn(e) && !s.applyCall(e) && !s.applyApproval(e) && !s.applyBackground(e) &&
		!s.applyDeferral(e) && !s.applyRewind(e) && !s.applyAside(e) && !s.applyLoop(e) {
		panic(fmt.Sprintf("event %d has the type %q, which this version of Steerway does not know", e.Seq, e.Body.Type()))
	}
}

func (s *State) applySession(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.SessionCreated:
		s.Settings, s.Configured, s.Parent, s.ParentCall, s.ForkOf = b.Settings, e.Seq, b.Parent, b.Call, b.ForkOf
		s.Model = b.Model
	case *event.SessionUpdated:
		s.Settings, s.Configured = b.Settings, e.Seq
	case *event.SessionPaused:
		s.Paused = true
	case *event.SessionResumed:
		if s.Paused = false; s.Turn != nil {
			s.Turn.FailingSince = time.Time{} // a pause does not use up the time for retries
		}
	case *event.SubagentPause:
		s.applySubagentPause(b)
	case *event.SessionClosed:
		s.Closed = true
	case *event.LeaseTaken:
		s.Lease = &Lease{ID: b.Lease, Owner: b.Owner, ForCompaction: s.Turn == nil && s.Rewind == nil, ForRewind: s.Turn == nil && s.Rewind != nil}
		if !IsWorker(b.Lease) && !s.Lease.ForRewind {
			s.Model = cmp.Or(b.Model, event.UnnamedModel)
		}
		if s.Turn != nil {
			s.Turn.External = IsWorker(b.Lease)
		}
	case *event.LeaseEnded:
		s.Lease = nil
		if b.Reason == event.LeaseExpired {
			s.countCrash()
		}
	case *event.HistoryRedacted:
		s.Redacted, s.Rewritten, s.Import.FailedTurn = e.Seq, e.Seq, 0
		s.discardSummaries(len(b.Discarded))
	case *event.StopRequested:
	default:
		return false
	}
	return true
}

func (s *State) applyInbox(e event.Event) (known bool) {
	in := &s.Inbox
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		in.insert(&Pending{
			ID: b.ID, Placement: b.Placement, Origin: b.Origin, Sender: b.Sender, Editor: b.Sender,
			Seq: e.Seq, Body: e.Seq, Since: e.Seq, Version: e.Seq, Arrived: e.Seq,
			Tokens: history.ContentTokens(b.Content), Bytes: len(b.Text), Accepted: e.Time, Placed: e.Time,
		}, "")
		if b.Mode == event.Notify {
			break // its sender is no party to the conversation
		}
		if b.DeliverAt.IsZero() {
			in.hear(b.Sender, e.Time)
		}
		s.noteSender(b.Sender)
	case *event.InboxDue:
		m := in.remove(b.ID)
		m.DeliverAt, m.Queue, m.Editor = time.Time{}, b.Queue, ""
		m.Since, m.Version, m.Arrived, m.Placed, m.Heard = e.Seq, e.Seq, e.Seq, e.Time, e.Time
		in.insert(m, "")
	case *event.InboxDebounced:
		for _, id := range b.IDs {
			in.byID[id].Debounced = true
		}
	case *event.InboxReworded:
		m := in.byID[b.ID]
		in.bytes += len(b.Text) - m.Bytes
		m.Body, m.Tokens, m.Bytes = e.Seq, history.ContentTokens(b.Content), len(b.Text)
		m.Since, m.Version, m.Editor = e.Seq, e.Seq, b.Editor
	case *event.InboxPlaced:
		m := in.byID[b.ID]
		if b.Mode != m.Mode {
			m.Version, m.Placed = e.Seq, e.Time
		}
		in.place(m, b.Placement)
		m.Since, m.Editor = e.Seq, b.Editor
	case *event.InboxMoved:
		in.insert(in.remove(b.ID), b.Before)
	case *event.InboxHeld:
		for _, id := range b.IDs {
			in.setHeld(in.byID[id], true)
			in.byID[id].HeldIn = s.OpenTurn()
		}
	case *event.InboxReleased:
		for _, id := range b.IDs {
			in.setHeld(in.byID[id], false)
		}
	case *event.InboxCancelled:
		in.remove(b.ID)
	case *event.InboxRejected:
		in.remove(b.ID)
	case *event.InboxDelivered:
		in.remove(b.ID)
		s.Turn.Replies.Deliver()
		if b.Mode != event.Inject {
			s.Turn.OwesAnswer, s.Turn.Failures = true, nil
		}
	case *event.InboxRelayed:
	default:
		return false
	}
	return true
}

func (s *State) applyTurn(e event.Event) (known bool) {
	t := s.Turn
	switch b := e.Body.(type) {
	case *event.TurnStarted:
		s.Turns, s.TurnSeq, s.Turn = b.Turn, e.Seq, &Turn{Number: b.Turn, Started: e.Time, Resumes: b.Resumes, AwaitsReply: b.Resumes, OwesAnswer: b.Resumes}
	case *event.TurnWoke:
		t.RetryAt = time.Time{}
	case *event.TurnStopping:
		t.Ending = &Ending{Outcome: b.Outcome, Reason: b.Reason, Since: e.Time}
	case *event.TurnEnded:
		s.LastEnd, s.LastEndLeftWork = s.endOfTurn(b.Outcome), !t.takesFollowups()
		s.Turn, s.TurnSeq, s.Lease = nil, e.Seq, nil
	case *event.StepStarted:
		t.Steps, t.Reply, t.RetryAt, t.Overflowed = b.Step, 0, time.Time{}, false
		t.Requesting, t.AwaitsReply, t.HasLateResult, t.EndsOnAssistant = true, true, false, false
		t.Gated, t.Cutting, t.LostToSteer, t.Continued = time.Time{}, false, false, 0
	case *event.StepGated:
		t.Gated = e.Time
	case *event.StepCutting:
		t.Cutting = true
	case *event.StepReplied:
		t.applyReply(e.Seq, b)
	case *event.StepFailed:
		t.Requesting, t.Overflowed, t.Usage = false, b.Overflow, Sum(t.Usage, b.Usage)
		t.applyRetry(e.Time, b.RetryAt)
		if !b.RetryAt.IsZero() {
			t.RetriedSteps++
		}
		if b.Overflow {
			t.Overflows, t.Overflow = t.Overflows+1, e.Seq
		}
	default:
		return false
	}
	return true
}

func (t *Turn) applyRetry(now, at time.Time) {
	if t.RetryAt = at; !at.IsZero() {
		t.Retries, t.FailingSince = t.Retries+1, cmp.Or(t.FailingSince, now)
	}
}

func (t *Turn) applyReply(seq int64, b *event.StepReplied) {
	if b.Empty {
		t.EmptyReplies++
	} else {
		answers := t.Replies.Add(seq, b.Reply)
		t.OwesAnswer, t.EmptyReplies = len(b.Calls) > 0 || t.OwesAnswer && !answers, 0
	}
	t.Parallel = b.Parallel
	t.LostToSteer = b.Cut == event.CutBySteer
	t.Requesting, t.Reply, t.LastCut, t.Recoveries = false, seq, b.Cut, 0
	t.AwaitsReply = t.Continued != 0 || b.Empty || len(b.Calls) > 0 || b.Cut != "" && b.Cut != event.CutByMaxTokens
	t.EndsOnAssistant = b.Text != "" && len(b.Calls) == 0
	t.Usage = Sum(t.Usage, b.Usage)
	if b.Cut != event.CutByError {
		if t.RepliesAfterOverflow++; t.Overflows == 0 {
			t.RepliesAfterOverflow = 0
		}
		t.Retries, t.FailingSince, t.Overflows = 0, time.Time{}, 0
	}
	for _, c := range b.Calls {
		t.addCall(seq, b.Step, c)
	}
}

// addCall opens a call that the event at seq holds.
func (t *Turn) addCall(seq int64, step int, c event.Call) *Call {
	call := &Call{
		ID: c.ID, Tool: c.Tool, Step: step, Report: len(t.Report), Reply: seq,
		Effect: c.Effect, Approval: c.Approval, OffersAlways: c.OffersAlways, Detachable: c.Detachable, Malformed: c.Malformed != "",
	}
	t.Calls, t.Report = append(t.Calls, call), append(t.Report, event.CallReport{ID: c.ID, Tool: c.Tool, Status: event.CallPending})
	return call
}

func (s *State) applyCall(e event.Event) (known bool) {
	t := s.Turn
	switch b := e.Body.(type) {
	case *event.CallStarted:
		c := t.call(b.Call)
		t.setPhase(c, running)
		c.Starts++
		c.Lost = c.Lost && c.Effect != event.Read
		if b.Reason != "" {
			c.Reason = e.Seq
		}
	case *event.CallRequeued:
		c := t.call(b.Call)
		t.setPhase(c, unstarted)
		c.Lost = true
	case *event.CallDelegated:
		c := t.call(b.Call)
		t.setPhase(c, delegated)
		c.Child, t.Report[c.Report].Session = b.Session, b.Session
		t.Delegations = append(t.Delegations, Delegation{Report: c.Report, Label: b.Label})
		s.Children++
	case *event.CallDetached:
		c := t.call(b.Call)
		t.Calls, t.Detached = without(t.Calls, c), append(t.Detached, c)
	case *event.CallCancelling:
		c := t.call(b.Call)
		c.Cancelling, c.CancelledByModel = e.Time, b.ByModel
	case *event.CallFinished:
		t.applyResult(b)
	case *event.FileSaved, *event.FileKnown:
	case *event.QuestionOpened:
		s.Questions = append(s.Questions, OpenQuestion{ID: b.ID, Session: b.Session, Kind: b.Kind, Seq: e.Seq, Opened: e.Time, Expires: b.Expires})
		if b.Session == s.ID {
			c := t.call(b.Call)
			t.setPhase(c, asking)
			c.Question, c.Approving = b.ID, b.Kind == event.ApprovalQuestion
		}
	case *event.QuestionClosed:
		s.Questions = slices.DeleteFunc(s.Questions, func(q OpenQuestion) bool { return q.ID == b.ID })
		if c := t.asker(b.ID); c != nil {
			t.applyAnswer(c, e.Seq, b)
		}
	default:
		return false
	}
	return true
}

func (t *Turn) applyResult(b *event.CallFinished) {
	c := t.call(b.Call)
	t.Calls, t.Detached = without(t.Calls, c), without(t.Detached, c)
	line := &t.Report[c.Report]
	line.Status, line.Check, line.Calls, line.Cancelled = b.Status, b.Check, b.Calls, b.Cancelled
	line.Survivors, t.LostToSteer = b.Survivors, t.LostToSteer || b.Steered && !b.IsEffect
	t.Usage = Sum(t.Usage, b.Usage)
	t.HasLateResult = t.HasLateResult || b.Detached
	t.applyFailure(c, b)
	if ranToItsEnd(b.Status) {
		t.Recoveries = 0
		if c.isRunningChange() {
			t.CrashesInChanges = 0
		}
	}
}

func (t *Turn) applyAnswer(c *Call, seq int64, b *event.QuestionClosed) {
	t.setPhase(c, unstarted)
	c.Question = ""
	switch {
	case b.Resolution != event.Answered:
	case c.Approving:
		c.ApprovedAt = seq
		if b.Reason != "" && *b.Approve {
			c.Reason = seq
		}
	default:
		c.Answers = append(c.Answers, seq)
	}
}

func (t *Turn) setPhase(c *Call, p phase) {
	c.Phase = p
	t.Report[c.Report].Status = event.CallPending
	if p == running || p == delegated {
		t.Report[c.Report].Status = event.CallRunning
	}
}

func (t *Turn) asker(question string) *Call {
	if t == nil {
		return nil
	}
	for _, c := range t.Calls {
		if c.Question == question {
			return c
		}
	}
	return nil
}

func without(calls []*Call, c *Call) []*Call {
	return slices.DeleteFunc(calls, func(other *Call) bool { return other == c })
}

// Sum adds two usages.
func Sum(a, b event.Usage) event.Usage {
	sum := event.Usage{Input: a.Input + b.Input, Output: a.Output + b.Output, Cached: a.Cached + b.Cached, Incomplete: a.Incomplete || b.Incomplete}
	switch {
	case a.Input+a.Output == 0:
		sum.Model = cmp.Or(b.Model, a.Model)
	case b.Input+b.Output == 0 || a.Model == b.Model:
		sum.Model = a.Model
	default:
		sum.Model = event.SeveralModels
	}
	return sum
}

func (s *State) noteSender(sender string) {
	if s.Sender == "" {
		s.Sender = sender
	}
	s.ManySenders = s.ManySenders || sender != "" && sender != s.Sender
}
