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
	// Replaces is set on a reply that was asked to continue a broken one and said some of it
	// again. It is how many bytes at the end of the broken text this reply takes the place of.
	Replaces int `json:"replaces,omitempty"`
	// Parallel is how many of its calls may be under way at once, if it has more than that.
	Parallel int `json:"parallel,omitempty"`
	// Empty says that the reply has neither text nor a call, so the model is asked again.
	Empty bool `json:"empty,omitempty"`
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
	// Refused says what in the request the model's host would not take.
	Refused Refused `json:"refused,omitempty"`
	// Usage is what the request spent, unless a reply that broke off has that.
	Usage Usage `json:"usage,omitzero"`
}

// Refused is what a model's host objects to in a request.
type Refused string

// What a host may refuse.
const (
	RefusedContent Refused = "content" // the words, as by a content filter
	RefusedImages  Refused = "images"  // images and PDFs
	RefusedPDFs    Refused = "pdfs"
)

// Type implements [Body].
func (*StepFailed) Type() string { return "step.failed" }
