package machine

import (
	"fmt"
	"slices"

	"github.com/steerway/steerway/event"
)

// Start asks whether a call may run. It waits for the call's place in the
// order, checks the gate and asks for approval where that is needed. Repeating
// it for a running call gives the same answer.
type Start struct {
	Fence
	Step int
	Call string
}

// Started says what to do about a call. With none of Run, Asked, Parked and
// Result, a subagent has the call, or its turn is over.
type Started struct {
	Run bool
	Key string
	// Answers are those to the questions that the tool has asked, in order.
	Answers []event.Answer

	// Asked says that an approval was opened; starting again waits for it.
	Asked  bool
	Parked bool
	Result *event.CallFinished
}

func (cmd Start) decide(d *decision, s *State) (Started, error) {
	over, err := d.checkFence(s, cmd.Fence)
	if err != nil {
		return Started{}, err
	}
	c, finished, err := d.findCallOf(s, cmd.Step, cmd.Call)
	switch {
	case c == nil:
		return Started{Result: finished}, err
	case over.IsOver() || c.Phase == delegated:
		return Started{Parked: over.Parked}, nil
	case c.Malformed:
		d.finish(s, c, result{status: event.CallFailed, output: whyMalformed + d.asked(s, c).Malformed})
		return cmd.decide(d, s)
	case c.Phase == running:
		return d.run(s, c), nil
	case !s.Turn.mayStart(c) && IsWorker(cmd.Lease) && s.Turn.waitsOnPerson(c):
		return Started{Parked: true}, nil // a worker may have no thread to spare for the wait
	case !s.Turn.mayStart(c):
		return Started{}, ErrNotYet
	}

	policy := d.policy(s)
	gated := slices.Contains(policy.Gated, c.Effect)
	steer, _ := s.Inbox.newestSteers()
	switch {
	case gated && steer > c.Cleared:
		why := whyGate
		if c.Starts > 0 {
			why = whyGateMidway
		}
		d.forgo(s, c, event.CallSkipped, why+whatWasAnswered(d.answers(s, c)))
		d.forgoUnstarted(s, event.CallSkipped, whyGate)
		return cmd.decide(d, s)
	case gated && d.ancestorSteered(s, c):
		d.askApproval(s, c, ancestorRemark)
		return Started{Asked: true}, nil
	case c.Approval && !policy.AutoApprove && c.Cleared == 0 && c.Starts == 0:
		d.askApproval(s, c, "")
		return Started{Asked: true}, nil
	}
	d.emit(s, &event.CallStarted{Call: c.ID})
	return d.run(s, c), nil
}

func (d *decision) run(s *State, c *Call) Started {
	return Started{Run: true, Key: fmt.Sprintf("%016x-%d-%d", s.Log, s.Turn.Number, c.Report+1), Answers: d.answers(s, c)}
}

func (d *decision) answers(s *State, c *Call) (answers []event.Answer) {
	for _, seq := range c.Answers {
		answers = append(answers, eventAs[*event.QuestionClosed](d, s, seq).Answer)
	}
	return answers
}

// ancestorSteered reports whether some ancestor has an unread steer that came
// after a person last approved c. Looking makes their seqs part of the commit.
func (d *decision) ancestorSteered(s *State, c *Call) bool {
	for i, ancestor := range d.ancestors(s) {
		if steer, _ := ancestor.Inbox.newestSteers(); steer > 0 && (i >= len(c.Ancestors) || steer > c.Ancestors[i]) {
			return true
		}
	}
	return false
}

// findCall returns either a call that is open or the result of one that is not.
func (d *decision) findCall(s *State, id string) (*Call, *event.CallFinished, error) {
	if c := s.Turn.call(id); c != nil {
		return c, nil, nil
	}
	if validID(id) {
		if result := keptEvent[*event.CallFinished](d, s, callKey(id)); result != nil {
			return nil, result, nil
		}
	}
	return nil, nil, event.ErrNotFound.Errorf("session %q has no call %.140q", s.ID, id)
}

// findCallOf is findCall for a loop, which says what step it means.
func (d *decision) findCallOf(s *State, step int, id string) (*Call, *event.CallFinished, error) {
	c, result, err := d.findCall(s, id)
	if c != nil && c.Step != step || result != nil && result.Step != step || err != nil && (s.Turn == nil || s.Turn.Steps != step) {
		return nil, nil, errStepMismatch(step)
	}
	return c, result, err
}

// AwaitCalls waits until no call of the latest step needs the lease's owner.
type AwaitCalls struct{ Fence }

func (q AwaitCalls) decide(_ *decision, s *State) (None, error) {
	if s.leasedTo(q.Lease) && s.Turn != nil && len(s.Turn.Calls) > 0 {
		return None{}, ErrNotYet
	}
	return None{}, nil
}
