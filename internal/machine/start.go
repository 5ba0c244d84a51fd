package machine

import (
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
	// Approved says that the call needed an approval, which was given or waived.
	Approved bool
	// Steered says that the call had been started before, and that the gate has closed since.
	Steered bool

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
		d.finish(s, c, result{status: event.CallFailed, output: whyMalformed + d.storedCall(s, c).Malformed})
		return cmd.decide(d, s)
	case c.Phase == running:
		again := d.permitRun(s, c)
		again.Steered = d.gateIsClosed(s, c)
		return again, nil
	case !s.Turn.mayStart(c) && IsWorker(cmd.Lease) && s.Turn.waitsOnPerson(c):
		return Started{Parked: true}, nil // a worker may have no thread to spare for the wait
	case !s.Turn.mayStart(c):
		return Started{}, ErrNotYet
	}

	if d.gateIsClosed(s, c) {
		d.skipForSteer(s, c, whyGate)
		return cmd.decide(d, s)
	}
	started := &event.CallStarted{Call: c.ID}
	if c.Approval && !d.policy(s).AutoApprove && c.ApprovedAt == 0 && c.Starts == 0 {
		standing := d.askApproval(s, c)
		if standing == nil {
			return Started{Asked: true}, nil
		}
		started.Approval, started.Reason = standing.ID, standing.Reason
	}
	d.emit(s, started)
	return d.permitRun(s, c), nil
}

func (d *decision) permitRun(s *State, c *Call) Started {
	return Started{Run: true, Key: callKeyOf(s, c.Report), Answers: d.answers(s, c), Approved: c.Approval}
}

func (d *decision) answers(s *State, c *Call) (answers []event.Answer) {
	for _, seq := range c.Answers {
		answers = append(answers, eventAs[*event.QuestionClosed](d, s, seq).Answer)
	}
	return answers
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

// AwaitCalls waits until no call of the latest step needs the lease's owner. It looks at the model's
// calls, or with Effects at the effects: a loop comes back to those only after it has run the others.
type AwaitCalls struct {
	Fence
	Effects bool
}

func (q AwaitCalls) decide(_ *decision, s *State) (None, error) {
	if s.leasedTo(q.Lease) && s.Turn != nil && slices.ContainsFunc(s.Turn.Calls, func(c *Call) bool { return c.IsEffect == q.Effects }) {
		return None{}, ErrNotYet
	}
	return None{}, nil
}
