package event

var asideBodies = []Body{
	&AsideAsked{}, &AsideEnded{},
}

// AsideAsked opens a side question, which the process that Owner names puts to the model.
// It never enters the inbox or history.
type AsideAsked struct {
	ID string `json:"id"`
	Content
	Sender string `json:"sender,omitempty"`
	Owner  string `json:"owner,omitempty"`
}

// Type implements [Body].
func (*AsideAsked) Type() string { return "aside.asked" }

// AsideEnded closes a side question.
type AsideEnded struct {
	ID string `json:"id"`
	// State is completed, unanswered, cancelled or rejected.
	State  MessageState `json:"state"`
	Answer string       `json:"answer,omitempty"`
	Reason string       `json:"reason,omitempty"`
	Usage  Usage        `json:"usage,omitzero"`
}

// Type implements [Body].
func (*AsideEnded) Type() string { return "aside.ended" }

// AsideDelta is a live piece of the answer to a side question. Like a [Delta], it is not
// stored and has no seq.
type AsideDelta struct {
	ID string `json:"id"`
	// Offset is where Text belongs, in bytes of UTF-8.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}

// Type implements [Body].
func (*AsideDelta) Type() string { return "aside.delta" }
