package event

import "encoding/json"

// These events serve loops of other shapes than "model, tools, repeat".

var loopBodies = []Body{
	&StepSkipped{}, &EffectProposed{}, &TurnContinued{}, &TurnOutput{}, &TurnState{},
}

// StepSkipped ends a step whose loop has gone on without asking the model.
type StepSkipped struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// Type implements [Body].
func (*StepSkipped) Type() string { return "step.skipped" }

// EffectProposed adds a call that the loop makes itself. It then goes as any other call, but
// the model hears neither of it nor of its result.
type EffectProposed struct {
	Turn int  `json:"turn"`
	Step int  `json:"step"`
	Call Call `json:"call"`
}

// Type implements [Body].
func (*EffectProposed) Type() string { return "effect.proposed" }

// TurnContinued has the model asked again, though nothing new has come for it.
type TurnContinued struct {
	Turn int `json:"turn"`
	// Notice goes to the model with the next step.
	Notice string `json:"notice,omitempty"`
}

// Type implements [Body].
func (*TurnContinued) Type() string { return "turn.continued" }

// TurnOutput says that the loop needs no further reply. Output, if there is one, takes the place
// of any earlier one.
type TurnOutput struct {
	Turn   int             `json:"turn"`
	Output json.RawMessage `json:"output,omitempty"`
}

// Type implements [Body].
func (*TurnOutput) Type() string { return "turn.output" }

// TurnState replaces what the loop keeps with the turn.
type TurnState struct {
	Turn  int             `json:"turn"`
	State json.RawMessage `json:"state,omitempty"`
}

// Type implements [Body].
func (*TurnState) Type() string { return "turn.state" }
