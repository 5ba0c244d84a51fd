package machine

import (
	"fmt"
	"slices"

	"github.com/steerway/steerway/event"
)

// An effect is a call that a loop makes without a model having asked for it, as when a graph's
// last node sends mail. The loop names it, and the name finds it again after a park or a crash.
// That is what keeps it from running twice when the loop starts over.

const (
	maxEffects    = 1000 // of one turn
	maxEffectName = 64
)

// ProposeEffect adds an effect to the latest step, unless the turn already has one with the
// call's ID as its name. One that never ran, and after which the model has had a new step, is
// proposed anew. If the step's model request is open, the step goes without it.
type ProposeEffect struct {
	Fence
	event.Call
}

func (cmd ProposeEffect) decide(d *decision, s *State) (event.ProposedEffect, error) {
	over, err := d.checkFence(s, cmd.Fence)
	if err != nil {
		return event.ProposedEffect{}, err
	}
	call, err := cmd.check(d, s)
	if err != nil {
		return event.ProposedEffect{}, err
	}
	for try := 1; ; try++ {
		call.ID = fmt.Sprintf("effect.%d.%d.%s", cmd.Turn, try, cmd.ID)
		open, result, _ := d.findCall(s, call.ID) // its only error is that there is none
		if open != nil {
			first := d.storedCall(s, open)
			if first.Tool != call.Tool { // a person may have approved that one
				return event.ProposedEffect{}, errOtherTool(cmd.ID, first.Tool)
			}
			return event.ProposedEffect{ID: call.ID, Step: open.Step, IsOpen: true, Input: first.Input}, nil
		}
		if result == nil {
			break
		}
		neverRan := result.Status == event.CallSkipped || result.Status == event.CallNotStarted
		if !neverRan || over.IsOver() || result.Step == s.Turn.Steps {
			if result.Tool != call.Tool {
				return event.ProposedEffect{}, errOtherTool(cmd.ID, result.Tool)
			}
			return event.ProposedEffect{ID: call.ID, Step: result.Step}, nil
		}
	}
	switch t := s.Turn; {
	case over.IsOver():
		return event.ProposedEffect{}, event.ErrStepMismatch.Errorf("the turn is no longer open under this lease")
	case t.Steps == 0 || slices.ContainsFunc(t.Calls, func(c *Call) bool { return !c.IsEffect }):
		return event.ProposedEffect{}, event.ErrStepMismatch.Errorf("an effect needs a step whose model's calls all have their results; ask for the next step, or finish those calls")
	case t.Effects >= maxEffects || len(t.Calls) >= MaxCalls:
		return event.ProposedEffect{}, event.ErrTooLarge.Errorf("a turn may have %d effects, and %d of them open", maxEffects, MaxCalls)
	}
	d.skipRequest(s)
	d.emit(s, &event.EffectProposed{Turn: s.Turn.Number, Step: s.Turn.Steps, Call: call})
	return event.ProposedEffect{ID: call.ID, Step: s.Turn.Steps, IsOpen: true, Input: call.Input}, nil
}

func errOtherTool(name, tool string) error {
	return event.ErrInvalid.Errorf("the effect %q is a call of %q in this turn; give another tool's effect another name", name, tool)
}

func (cmd ProposeEffect) check(d *decision, s *State) (event.Call, error) {
	call, err := cleanCall(cmd.Call)
	switch {
	case err != nil:
		return call, err
	case !validID(cmd.ID) || len(cmd.ID) > maxEffectName:
		return call, event.ErrInvalid.Errorf(`an effect needs an id that is the same whenever the loop comes to it: 1 to %d letters, digits and "._:@-"`, maxEffectName)
	case call.Tool == "" || call.Malformed != "":
		return call, event.ErrInvalid.Errorf("an effect needs a tool, and an input that is a JSON object")
	case len(call.Input) > MaxOutput:
		return call, event.ErrTooLarge.Errorf("the effect's input has %d bytes; the limit is %d", len(call.Input), MaxOutput)
	}
	call.Detachable = false // the loop waits for it
	return call, d.checkQuestionTimeout(s, call.QuestionTimeout)
}

// skipRequest ends the latest step's wait for a reply, if it has one.
func (d *decision) skipRequest(s *State) {
	if t := s.Turn; t.Requesting {
		d.emit(s, &event.StepSkipped{Turn: t.Number, Step: t.Steps})
	}
}

// openEffects returns the effects that have no result, as the loop named them.
func (t *Turn) openEffects() (names []string) {
	for _, c := range t.Calls {
		if c.IsEffect {
			var turn, try int
			var name string
			_, _ = fmt.Sscanf(c.ID, "effect.%d.%d.%s", &turn, &try, &name) // ProposeEffect made it
			names = append(names, name)
		}
	}
	return names
}
