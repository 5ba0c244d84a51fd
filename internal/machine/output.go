package machine

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/steerway/steerway/event"
)

// These commands let a loop say for itself when its turn is over and when it is not, and keep
// its place in the turn.

const (
	maxTurnOutput = 1 << 20
	maxTurnState  = 64 << 10
)

func (s *State) applyLoop(e event.Event) (known bool) {
	t := s.Turn
	switch b := e.Body.(type) {
	case *event.StepSkipped:
		t.Requesting = false
	case *event.EffectProposed:
		t.addCall(e.Seq, b.Step, b.Call).IsEffect = true
		t.Effects++
	case *event.TurnContinued:
		t.AwaitsReply, t.Continued = true, e.Seq
	case *event.TurnOutput:
		t.Replies.AddOutput(e.Seq, b.Output)
		if t.Steps > 0 {
			t.AwaitsReply, t.Continued = false, 0
		}
	case *event.TurnState:
		t.State = e.Seq
	default:
		return false
	}
	return true
}

// cleanJSON returns a loop's value as the log has it, which is nil for none or null.
func cleanJSON(field string, value json.RawMessage, limit int) (json.RawMessage, error) {
	if len(value) == 0 {
		return nil, nil
	}
	switch value = compact(value); {
	case value == nil:
		return nil, event.ErrInvalid.Errorf("the %s is not JSON, or nests more than %d deep", field, maxNesting)
	case len(value) > limit:
		return nil, event.ErrTooLarge.Errorf("the %s has %d bytes; the limit is %d", field, len(value), limit)
	case string(value) == "null":
		return nil, nil
	}
	return value, nil
}

// End completes the turn with an output, if it has one, without asking the model again. It does
// not if the model has anything to read or to wait for; the loop then goes on with Next, and the
// output stays unless a later one replaces it. Repeating it is harmless.
type End struct {
	Fence
	Output json.RawMessage
}

func (c End) decide(d *decision, s *State) (Over, error) {
	over, err := d.checkFence(s, c.Fence)
	if err != nil || over.IsOver() {
		return over, err
	}
	output, err := cleanJSON("output", c.Output, maxTurnOutput)
	if err != nil {
		return over, err
	}
	t := s.Turn
	if t.Ending == nil && len(t.Calls) > 0 {
		return over, event.ErrStepMismatch.Errorf("call %q has no result yet; finish it before you end the turn", t.Calls[0].ID)
	}
	d.skipRequest(s)
	if t.Ending == nil {
		ends := t.Steps > 0 && s.Inbox.forNextStep() == 0 && len(t.Detached) == 0 && !t.HasLateResult
		// A turn that goes on must not ask the model again until there is news for it.
		if output != nil && !bytes.Equal(output, d.output(s, t.Replies)) || !ends && t.Steps > 0 && t.AwaitsReply {
			d.emit(s, &event.TurnOutput{Turn: t.Number, Output: output})
		}
		if ends {
			d.emit(s, &event.TurnEnded{Turn: t.Number, Outcome: event.Completed, Usage: t.Usage})
		}
	}
	d.settle()
	return d.checkFence(s, c.Fence)
}

func (d *decision) output(s *State, r Replies) json.RawMessage {
	if r.Output == 0 {
		return nil
	}
	return slices.Clone(eventAs[*event.TurnOutput](d, s, r.Output).Output)
}

// Continue has the next boundary open a step even though Step's reply would end the turn. It
// may come ahead of that reply, so that no crash can fall between the two. Repeating it is harmless.
type Continue struct {
	Fence
	Step   int
	Notice string
}

func (c Continue) decide(d *decision, s *State) (None, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() {
		return None{}, err
	}
	switch t := s.Turn; {
	case len(c.Notice) > maxQuestion:
		return None{}, event.ErrTooLarge.Errorf("the notice has %d bytes; the limit is %d", len(c.Notice), maxQuestion)
	case c.Step < 1 || c.Step > t.Steps:
		return None{}, errStepMismatch(c.Step)
	case c.Step == t.Steps && t.Continued == 0 && t.Ending == nil:
		d.emit(s, &event.TurnContinued{Turn: t.Number, Notice: prefix(c.Notice, maxQuestion)})
	}
	return None{}, nil
}

// SaveState keeps a small value with the turn, for whoever runs it after a park or a crash.
type SaveState struct {
	Fence
	State json.RawMessage
}

func (c SaveState) decide(d *decision, s *State) (None, error) {
	over, err := d.checkFence(s, c.Fence)
	if err != nil {
		return None{}, err
	}
	state, err := cleanJSON("state", c.State, maxTurnState)
	switch {
	case err != nil || over.Outcome != "":
	case over.Parked:
		// Another worker may have the turn by now.
		err = event.ErrStepMismatch.Errorf("the turn is parked, so its state was not saved; save it before you start a call that can wait")
	case !bytes.Equal(state, d.turnState(s)):
		d.emit(s, &event.TurnState{Turn: s.Turn.Number, State: state})
	}
	return None{}, err
}

// turnState returns what the open turn's loop has saved, or nil.
func (d *decision) turnState(s *State) json.RawMessage {
	if s.Turn == nil || s.Turn.State == 0 {
		return nil
	}
	return slices.Clone(eventAs[*event.TurnState](d, s, s.Turn.State).State)
}
