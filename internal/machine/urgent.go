package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// yieldToUrgent brings the boundary forward for an urgent steer: it detaches the calls
// that allow it, and skips those that have not begun. Signal cuts the model's
// stream.
func (d *decision) yieldToUrgent(s *State) {
	t := s.Turn
	if len(t.Calls) == 0 {
		return
	}
	_, urgent := s.Inbox.newestSteers()
	if urgent == 0 {
		return
	}
	for _, c := range slices.Clone(t.Calls) {
		switch {
		case c.Phase == unstarted && c.Starts == 0 && urgent > c.ApprovedAt:
			d.finishWithoutRunning(s, c, result{status: event.CallSkipped, why: whyGate, steered: true})
		case c.Phase == running && len(c.Answers) > 0 && slices.Max(c.Answers) > urgent:
			// The person has chosen to go on with it, and it may have more to ask.
		case (c.Phase == delegated || c.Phase == running && c.Detachable) && c.Cancelling.IsZero():
			d.detach(s, c)
		}
	}
}

func (d *decision) detach(s *State, c *Call) {
	note := withReason(detachedNote(c), d.approvalReason(s, c))
	d.emit(s, &event.CallDetached{Call: c.ID, Tool: c.Tool, Turn: s.Turn.Number, Step: c.Step, Note: note})
}

func (t *Turn) isDetached(c *Call) bool { return slices.Contains(t.Detached, c) }
