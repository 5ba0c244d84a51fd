package machine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// These commands let a model act, from one of its own running calls, on the work that
// goes on beside it.

// CancelOwnCall stops a detached or deferred call, a delegation or background work for the
// session's own model. Repeating it is harmless.
type CancelOwnCall struct {
	Fence
	// Target is the id of a call, or of a subagent's session.
	Target string
}

func (cmd CancelOwnCall) decide(d *decision, s *State) (None, error) {
	if s.leasedTo(cmd.Lease) {
		if d.cancelBackground(s, cmd.Target, true) {
			return None{}, nil
		}
		if found, err := d.cancelDeferred(s, cmd.Target); found {
			return None{}, err
		}
	}
	line, err := d.findOwnWork(s, cmd.Fence, cmd.Target)
	if err != nil {
		return None{}, err
	}
	switch c := s.Turn.call(line.ID); {
	case c == nil:
		return None{}, event.ErrNotRunning.Errorf("call %q has already ended, with the status %s", line.ID, d.workStatus(s, line.ID, line.Status))
	case c.Phase != delegated && !s.Turn.isDetached(c):
		return None{}, event.ErrNotRunning.Errorf("call %q is not going on in the background", line.ID)
	case c.Cancelling.IsZero() && s.Turn.Ending == nil:
		d.emit(s, &event.CallCancelling{Call: c.ID, ByModel: true})
		d.closeDelegation(c)
	}
	return None{}, nil
}

// leadSteerMark is in the id of a lead's steer, and so in those of its copies.
const leadSteerMark = "~lead."

// IsLeadSteerID reports whether id is that of a lead's steer, or of a copy of one.
func IsLeadSteerID(id string) bool { return strings.Contains(id, leadSteerMark) }

// SteerSubagent gives one of the session's own subagents a steer in the model's
// words. Repeating it is harmless.
type SteerSubagent struct {
	Fence
	// Call is the one that steers, and Number counts its steers from 1.
	Call   string
	Number int
	// Target is the id of a delegation, or of its session.
	Target  string
	Text    string
	MaxText int
}

func (cmd SteerSubagent) decide(d *decision, s *State) (None, error) {
	line, err := d.findOwnWork(s, cmd.Fence, cmd.Target)
	if err != nil {
		return None{}, err
	}
	if line.Session == "" {
		return None{}, event.ErrInvalid.Errorf("call %q of %s is not a delegation, so it cannot be steered", line.ID, line.Tool)
	}
	sub := d.Session(line.Session)
	steer := &Draft{ID: fmt.Sprint(cmd.Call, leadSteerMark, cmd.Number), Mode: event.Steer, Content: event.Content{Text: cmd.Text}, author: event.AuthorLead}
	if sub.Seq > 0 && d.hasMessage(sub, steer.ID) {
		return None{}, nil
	}
	if sub.Seq == 0 || sub.Closed {
		return None{}, event.ErrSessionClosed.Errorf("the subagent %q has ended, so it did not get this; delegate again if there is more to do", line.Session)
	}
	if err := checkContent(steer.Content, cmd.MaxText); err != nil {
		return None{}, err
	}
	if err := d.checkRoom(sub, event.Steer, len(steer.Text)); err != nil {
		return None{}, err
	}
	d.admit(sub, steer, "")
	return None{}, nil
}

// findOwnWork returns the line of the open turn's report that target names.
func (d *decision) findOwnWork(s *State, f Fence, target string) (event.CallReport, error) {
	over, err := d.checkFence(s, f)
	if err != nil {
		return event.CallReport{}, err
	}
	if over.IsOver() || s.Turn == nil {
		return event.CallReport{}, event.ErrStepMismatch.Errorf("the turn is no longer open under this lease")
	}
	i := slices.IndexFunc(s.Turn.Report, func(line event.CallReport) bool { return line.ID == target || target != "" && line.Session == target })
	if i < 0 {
		return event.CallReport{}, event.ErrNotFound.Errorf("this turn has no call or subagent %.140q; what still goes on:%s", target, d.listOngoing(s))
	}
	return s.Turn.Report[i], nil
}

// listOngoing describes to the model its detached and deferred calls, delegations and background work.
func (d *decision) listOngoing(s *State) (list string) {
	if !s.hasOngoing() {
		return " nothing"
	}
	for _, work := range s.Background {
		list += ongoingLine(d.storedCallAt(s, work.Reply, work.ID), "")
	}
	for _, call := range s.Deferred {
		list += deferredLine(eventAs[*event.DeferralOpened](d, s, call.Seq).DeferredCall, d.whoseCall(s, call.Session))
	}
	if s.Turn != nil {
		for _, c := range s.Turn.Detached {
			list += ongoingLine(d.storedCall(s, c), c.Child)
		}
	}
	return list
}

func (s *State) hasOngoing() bool {
	return len(s.Background)+len(s.Deferred) > 0 || s.Turn != nil && len(s.Turn.Detached) > 0
}
