package event

var deltaBodies = []Body{
	&Delta{}, &CallDelta{}, &AsideDelta{},
}

// DeltaKind is what a delta adds to.
type DeltaKind string

// The kinds of delta.
const (
	TextDelta      DeltaKind = "text"
	ReasoningDelta DeltaKind = "reasoning"
	OutputDelta    DeltaKind = "output"
	// AnswerDelta is the kind of a [TextView] that adds to the answer to a side question.
	AnswerDelta DeltaKind = "answer"
)

// Delta is a live piece of a reply or of a call's output. It is not stored and
// has no seq: the StepReplied or CallFinished that follows has the whole.
type Delta struct {
	Kind DeltaKind `json:"kind"`
	Turn int       `json:"turn"`
	Step int       `json:"step"`
	Call string    `json:"call,omitempty"`
	// Offset is where Text belongs, in bytes of UTF-8. A listener that joins
	// late first gets the text so far, and may miss the start of long output.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}

// Type implements [Body].
func (*Delta) Type() string { return "delta" }

// CallDelta is a live piece of the input of a call that the model is still
// writing. Like a [Delta], it is not stored and has no seq. The first for a call
// may have no input. The call is only a proposal until the StepReplied lists it.
type CallDelta struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
	// Index is the call's place in the reply, from 0.
	Index int    `json:"index"`
	Tool  string `json:"tool"`
	// Offset is where Input belongs in the call's JSON, in bytes of UTF-8. A
	// listener that joins late first gets the input so far.
	Offset int    `json:"offset"`
	Input  string `json:"input"`
}

// Type implements [Body].
func (*CallDelta) Type() string { return "call.delta" }
