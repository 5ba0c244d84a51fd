package machine

import "github.com/steerway/steerway/event"

// giveUp ends a turn that went wrong, and holds the backlog so that the same
// fault does not burn through it.
func (d *decision) giveUp(s *State, outcome event.Outcome, reason string) {
	if s.Turn.Ending != nil {
		return
	}
	if !d.policy(s).ContinueOnFailure {
		d.holdMessages(s, s.Inbox.order)
	}
	d.beginEnding(s, outcome, prefix(reason, maxReason))
}

// fail gives up on a turn. With holdBatch, or before its first step, it holds the
// next batch whatever the policy, or that would start turn after failing turn.
func (d *decision) fail(s *State, reason string, holdBatch bool) {
	if t := s.Turn; t.Ending == nil && (holdBatch || t.Steps == 0) {
		d.holdMessages(s, s.Inbox.batch(t.takesFollowups()))
	}
	d.giveUp(s, event.Failed, reason)
}

// beginEnding lets nothing more of the open turn start, and asks what runs to
// stop. The first cause of an ending is the one that stands.
func (d *decision) beginEnding(s *State, outcome event.Outcome, reason string) {
	d.dropCompaction(s, "it was stopped")
	t := s.Turn
	if t == nil || t.Ending != nil {
		return
	}
	d.emit(s, &event.TurnStopping{Turn: t.Number, Outcome: outcome, Reason: reason})
	for _, c := range t.open() {
		d.closeDelegation(c)
	}
}

// finishEnding ends the turn as soon as every call has its result.
func (d *decision) finishEnding(s *State) {
	t := s.Turn
	overdue := !d.now.Before(t.Ending.Since.Add(StopGrace))
	if t.Requesting && overdue {
		d.emit(s, &event.StepFailed{Turn: t.Number, Step: t.Steps, Reason: "the model request ignored the stop", Usage: unreported})
	}
	for _, c := range t.open() {
		switch {
		case c.Phase == unstarted || c.Phase == asking:
			d.finishWithoutRunning(s, c, result{status: event.CallNotStarted, why: whyTurnEnded})
		case c.Phase == running && overdue:
			d.finish(s, c, result{status: event.CallUnknown, why: whyIgnoredStop})
		}
	}
	if t.Requesting || len(t.open()) > 0 {
		return
	}
	ended := &event.TurnEnded{
		Turn: t.Number, Outcome: t.Ending.Outcome, Reason: t.Ending.Reason, Usage: t.Usage, Calls: d.withResolutions(s, t.Report),
	}
	if t.Steps > 0 {
		ended.Notice = endNotice(ended)
	}
	d.emit(s, ended)
}

// Tick lets time pass in a session: it fires its timers, cuts a reply that a steer has
// waited for, and gives up on whatever has ignored a stop for too long. With Subagents
// it does so in the session's descendants too.
type Tick struct{ Subagents bool }

func (c Tick) decide(d *decision, s *State) (None, error) {
	d.unsettle(s)
	if c.Subagents {
		for _, sub := range d.subtree(s) {
			d.unsettle(sub)
		}
	}
	return None{}, nil
}
