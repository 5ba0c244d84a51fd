package event

import (
	"encoding/json"
	"time"
)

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
	// Text is the question, a form's title, or why a call needs approval.
	Text string `json:"text,omitempty"`
	// Schema is the JSON Schema of a form.
	Schema json.RawMessage `json:"schema,omitempty"`
	// OffersAlways says that the approval may be answered with Always.
	OffersAlways bool `json:"offers_always,omitempty"`
	// Opened is when it was asked. Expires, unless zero, is when it closes unanswered.
	Opened  time.Time `json:"opened,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Steers are those that the asking session has not read and that would keep the
	// call from starting. Show them beside the approval, and answer with Seen. They
	// are listed in a [Session], and not in events.
	Steers []WaitingSteer `json:"steers,omitempty"`
}

// WaitingSteer is an unread steer that stands against an approval.
type WaitingSteer struct {
	// MessageRef names it where it was sent.
	MessageRef
	Text   string `json:"text"`
	Sender string `json:"sender,omitempty"`
	// Editor is who reworded it, if that is not its sender.
	Editor string `json:"editor,omitempty"`
	Author Author `json:"author,omitempty"`
	// Seq is the lowest [Answer.Seen] that covers it. It is 0 for a steer that was
	// sent to a subagent, which only an answer given there can cover.
	Seq int64 `json:"seq"`
}

// Approval is a standing approval. It approves every call of Tool with this Input
// by Agent, in the session that lists it and in that session's subagents, for as
// long as the workspace stays the same. Such calls are still gated.
type Approval struct {
	// ID is that of the question which was answered with Always.
	ID        string          `json:"id"`
	Agent     string          `json:"agent"`
	Workspace string          `json:"workspace,omitempty"`
	Tool      string          `json:"tool"`
	Input     json.RawMessage `json:"input,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Sender    string          `json:"sender,omitempty"`
}

// Answer resolves a question. It has one of Approve, Text and Values.
type Answer struct {
	Approve *bool `json:"approve,omitempty"`
	// Reason goes with Approve. The model reads it with the call's result.
	Reason string          `json:"reason,omitempty"`
	Text   string          `json:"text,omitempty"`
	Values json.RawMessage `json:"values,omitempty"`
	// Sender is who answers, for the log.
	Sender string `json:"sender,omitempty"`
	// Seen is the Seq of the session as the person saw it. An approval overrides the
	// steers that were last changed at or before it, and those that Sender last
	// changed. If any other steer is unread, the call is skipped.
	Seen int64 `json:"seen,omitempty"`
	// Always makes an approval a standing one, if the question offers that. It
	// trusts whatever the same input comes to run later.
	Always bool `json:"always,omitempty"`
	// Ref is the sender's own name for the answer, of at most 256 bytes. It is kept in
	// the log, and the model never sees it.
	Ref string `json:"ref,omitempty"`
}

// Resolution is how a question was closed.
type Resolution string

// The ways in which a question closes.
const (
	Answered  Resolution = "answered"
	Dismissed Resolution = "dismissed"
	Withdrawn Resolution = "withdrawn" // its call was stopped or cancelled
	Expired   Resolution = "expired"   // nobody answered in time
)
