package steerway

import (
	"context"
	"encoding/json"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/plainjson"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// The methods in this file are for a loop that is not "model, tools, repeat", such as a graph or
// an agent with a typed output. Like [Turn.Next], they are not for concurrent use.

// End completes the turn without asking the model again. Output, unless nil, becomes the turn's
// as JSON of at most 1 MiB, and a string also becomes its text.
//
// End reports false if the model has something to read first, such as a late steer. Go on with
// Next then: the output stays, unless a later End replaces it. After true, return from the loop.
func (t *Turn) End(ctx context.Context, output any) (isOver bool, _ error) {
	encoded, err := encodeValue("output", output)
	if err != nil {
		return false, err
	}
	over, err := command(ctx, t, machine.End{Fence: t.taken.Fence, Output: encoded}, engine.LoopStored)
	if err != nil {
		return false, err
	}
	t.skipRequest()
	return over.IsOver(), t.watchLease(ctx)
}

// skipRequest ends the open step's request, if the loop has gone on without a reply.
func (t *Turn) skipRequest() {
	if t.step != nil && !t.step.Replied() {
		t.step.setReplied(event.Reply{})
	}
}

func encodeValue(what string, value any) (json.RawMessage, error) {
	text, err := plainjson.Text(value)
	if err != nil {
		return nil, event.ErrInvalid.Errorf("the %s cannot be written as JSON: %v", what, err)
	}
	return json.RawMessage(text), nil
}

// Continue makes the next [Turn.Next] open a step even though this one's reply asked for no call.
// The model reads notice first, if it is not empty. Call it ahead of Reply if a crash between the
// two must not complete the turn.
func (s *Step) Continue(ctx context.Context, notice string) error {
	_, err := command(ctx, s.turn, machine.Continue{Fence: s.turn.taken.Fence, Step: s.number, Notice: notice}, engine.LoopRecord)
	return err
}

// SaveState keeps a value with the turn, as JSON of at most 64 KiB, and returns once that is on
// disk. Save it before anything that can park the turn. The model never sees it.
func (t *Turn) SaveState(ctx context.Context, state any) error {
	encoded, err := encodeValue("state", state)
	if err == nil {
		_, err = command(ctx, t, machine.SaveState{Fence: t.taken.Fence, State: encoded}, engine.LoopStored)
	}
	return err
}

// LoadState decodes into state what was last saved with the turn, and leaves it as it is if nothing was.
func (t *Turn) LoadState(ctx context.Context, state any) error {
	leased, err := command(ctx, t, machine.GetLease{Fence: t.taken.Fence}, engine.LoopRecord)
	if err != nil || leased.State == nil {
		return err
	}
	return json.Unmarshal(leased.State, state)
}

// Do runs a tool that no model asked for, through the gate and the tool's approval, and returns
// its status and output. The model hears of neither. Call Next first; a step that has no reply
// yet then goes without one.
//
// Name must be the same whenever the loop comes to this point of the turn: a tool that has run
// under it is not run again, and Do returns its first result. After event.CallSkipped, let the
// model read the steer with Next, and come back if the tool is still wanted. After
// event.CallPending the turn is parked: return from the loop, and come back when it is called again.
func (t *Turn) Do(ctx context.Context, name string, tool Tool, input any) (_ event.CallStatus, output string, _ error) {
	encoded, err := encodeValue("input", input)
	if err != nil {
		return "", "", err
	}
	s := t.step
	if s == nil || tool.Run == nil {
		return "", "", event.ErrInvalid.Errorf("Do needs a step and a tool with a Run; call Next first")
	}
	call := s.describe(tool, event.Call{ID: name, Tool: tool.Name, Input: encoded})
	proposed, err := command(ctx, t, machine.ProposeEffect{Fence: t.taken.Fence, Call: call}, engine.LoopRecord)
	if err != nil {
		return "", "", err
	}
	if proposed.IsOpen {
		if err := s.comeBackTo(name); err != nil {
			return "", "", err
		}
		t.skipRequest()
		if err := s.runEffect(ctx, tool, proposed); err != nil {
			return "", "", err
		}
	}
	ended, err := command(ctx, t, machine.Start{Fence: t.taken.Fence, Step: proposed.Step, Call: proposed.ID}, engine.LoopStored)
	if ended.Result == nil {
		return event.CallPending, "", err
	}
	return ended.Result.Status, history.ShownResult(ended.Result), err
}

// comeBackTo notes that the loop has come to an open effect. It refuses one that would wait for
// ever behind an effect that an earlier lease left open.
func (s *Step) comeBackTo(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.openEffects) == 0:
	case s.openEffects[0] == name:
		s.openEffects = s.openEffects[1:]
	default:
		return errEffectOpen(s.openEffects[0])
	}
	return nil
}

func errEffectOpen(name string) error {
	return event.ErrStepMismatch.Errorf("the effect %q has no result yet; call Do with that name again before Next or another Do", name)
}

// runEffect returns once the effect has its result, or the turn is parked.
func (s *Step) runEffect(ctx context.Context, tool Tool, proposed event.ProposedEffect) error {
	s.mu.Lock()
	s.effect = event.Call{ID: proposed.ID, Input: proposed.Input}
	s.mu.Unlock()
	call, err := s.Start(ctx, proposed.ID)
	if err != nil {
		return err
	}
	return s.await(ctx, machine.AwaitCalls{Fence: s.turn.taken.Fence, Effects: true}, func(spawn func(func(context.Context) error)) error {
		spawn(func(whole context.Context) error { return s.runCall(whole, tool, call) })
		return nil
	})
}
