package event

import "time"

var stepBodies = []Body{
	&StepStarted{}, &StepGated{}, &StepCutting{}, &StepReplied{}, &StepFailed{},
}

// StepStarted opens a step: the model is asked once this is on disk.
type StepStarted struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
	// Notice tells the model what became of its last reply, such as that it was
	// cut short.
	Notice string `json:"notice,omitempty"`
}

// Type implements [Body].
func (*StepStarted) Type() string { return "step.started" }

// StepGated says that the reply being streamed has begun a call to which the gate
// applies. From then on, an unread steer cuts the reply.
type StepGated struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// Type implements [Body].
func (*StepGated) Type() string { return "step.gated" }

// StepCutting asks for the reply being streamed to end now, for an unread steer.
type StepCutting struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// Type implements [Body].
func (*StepCutting) Type() string { return "step.cutting" }

// StepReplied records the model's reply.
type StepReplied struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
	Reply
}

// Type implements [Body].
func (*StepReplied) Type() string { return "step.replied" }

// StepFailed says that a model request gave no whole reply.
type StepFailed struct {
	Turn   int    `json:"turn"`
	Step   int    `json:"step"`
	Reason string `json:"reason"`
	// RetryAt is set if the next step waits until then.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Overflow says that the request did not fit the model's context window.
	Overflow bool `json:"overflow,omitempty"`
}

// Type implements [Body].
func (*StepFailed) Type() string { return "step.failed" }
