package event

var questionBodies = []Body{
	&QuestionOpened{}, &QuestionClosed{}, &ApprovalGranted{}, &ApprovalCleared{},
}

// QuestionOpened asks a person. It is in the log of the session that asks and
// of each ancestor.
type QuestionOpened struct {
	Question
}

// Type implements [Body].
func (*QuestionOpened) Type() string { return "question.opened" }

// QuestionClosed resolves a question, in every log that shows it.
type QuestionClosed struct {
	ID         string     `json:"id"`
	Resolution Resolution `json:"resolution"`
	// Session is the subagent that asked. It is set only in the logs of its ancestors.
	Session string `json:"session,omitempty"`
	Answer
	// Ancestors is only in logs of format 1. It holds the seq of each ancestor at
	// this moment, the parent's first.
	Ancestors []int64 `json:"ancestors,omitempty"`
	// Skipped says that the call was approved and does not run, because of a steer
	// that the approver had not seen.
	Skipped bool `json:"skipped,omitempty"`
}

// Type implements [Body].
func (*QuestionClosed) Type() string { return "question.closed" }

// ApprovalGranted adds a standing approval to the session.
type ApprovalGranted struct {
	Approval
}

// Type implements [Body].
func (*ApprovalGranted) Type() string { return "approval.granted" }

// ApprovalCleared ends standing approvals.
type ApprovalCleared struct {
	IDs []string `json:"ids"`
}

// Type implements [Body].
func (*ApprovalCleared) Type() string { return "approval.cleared" }
