package event

import "encoding/json"

// QuestionKind decides what answers a question.
type QuestionKind string

// The kinds of question.
const (
	ApprovalQuestion QuestionKind = "approval" // answered by Approve
	TextQuestion     QuestionKind = "question" // answered by Text
	FormQuestion     QuestionKind = "form"     // answered by Values
)

// Question is an open request to a person.
type Question struct {
	ID   string       `json:"id"`
	Kind QuestionKind `json:"kind"`
	// Session is the one that asks. A subagent's question also shows, and can
	// be answered, in each of its ancestors.
	Session string `json:"session"`
	Call    string `json:"call"`
	Tool    string `json:"tool"`
	// Input is that of the call to approve.
	Input json.RawMessage `json:"input,omitempty"`
	// Text is the question, a form's title, or a remark on why approval is
	// needed.
	Text string `json:"text,omitempty"`
	// Schema is the JSON Schema of a form.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// Answer resolves a question. It has one of Approve, Text and Values.
type Answer struct {
	Approve *bool `json:"approve,omitempty"`
	// Reason goes with Approve. The model reads that of a denial.
	Reason string          `json:"reason,omitempty"`
	Text   string          `json:"text,omitempty"`
	Values json.RawMessage `json:"values,omitempty"`
	// Sender is who answers, for the log.
	Sender string `json:"sender,omitempty"`
}

// Resolution is how a question was closed.
type Resolution string

// The ways in which a question closes.
const (
	Answered  Resolution = "answered"
	Dismissed Resolution = "dismissed"
	Withdrawn Resolution = "withdrawn" // its call was stopped or cancelled
)
