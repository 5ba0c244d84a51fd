package event

import "encoding/json"

// Effect is what running a tool does to the world.
type Effect string

// The effects. An empty one means Irreversible.
const (
	// Read changes nothing. Neighbouring reads run side by side, and one that
	// a crash cut short runs again.
	Read Effect = "read"
	// Write is local and can be repaired. By default it does not start over an
	// unread steer.
	Write Effect = "write"
	// Idempotent is final, but safe to repeat under the same key, as it is
	// after a crash. It never starts over an unread steer.
	Idempotent Effect = "idempotent"
	// Irreversible is final. It never starts over an unread steer, and never
	// starts twice.
	Irreversible Effect = "irreversible"
)

// Call is a model's request to run a tool.
type Call struct {
	// ID is the provider's, unless that is missing or already used in the
	// session.
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is a JSON object. If a model gives anything else, the stored call
	// has an empty object here and the model's text in Malformed.
	Input     json.RawMessage `json:"input,omitempty"`
	Malformed string          `json:"malformed,omitempty"`

	Effect Effect `json:"effect,omitempty"`
	// Approval says that a person must approve the call before it starts.
	Approval bool `json:"approval,omitempty"`
	// Detachable says that an urgent steer need not wait for it to end.
	Detachable bool `json:"detachable,omitempty"`
	// ApprovalText tells that person why the call needs approval.
	ApprovalText string `json:"approval_text,omitempty"`
	// ShowsAnswers says that the answers to its questions are meant for the model.
	ShowsAnswers bool `json:"shows_answers,omitempty"`
	// OffersAlways lets the person who approves it also approve later calls with
	// the same input.
	OffersAlways bool `json:"offers_always,omitempty"`
	// QuestionTimeout, unless zero, is how many seconds its approval and each of its
	// questions stay open. It replaces the agent's.
	QuestionTimeout float64 `json:"question_timeout,omitempty"`
}

// CallStatus is what became of a call.
type CallStatus string

// The statuses of a call that has its result.
const (
	CallCompleted   CallStatus = "completed"   // it ran to its end
	CallFailed      CallStatus = "failed"      // it ran to its end, with an error
	CallNotStarted  CallStatus = "not_started" // it never began
	CallInterrupted CallStatus = "interrupted" // it began and was stopped
	CallUnknown     CallStatus = "unknown"     // it began and no result was recorded
	CallSkipped     CallStatus = "skipped"     // a steer, a denial or an expiry kept it from starting
	CallDenied      CallStatus = "denied"      // a person refused it
	CallCancelled   CallStatus = "cancelled"   // a person or the model cancelled this one call
	CallExpired     CallStatus = "expired"     // nobody answered its question in time
	CallDeferred    CallStatus = "deferred"    // another system has it, and will send its result
)

// The statuses of a call in a turn that is still open.
const (
	CallPending CallStatus = "pending" // it waits for its place, or for a person
	CallRunning CallStatus = "running"
)

// CallReport is a call's line in the account of a turn.
type CallReport struct {
	ID     string     `json:"id"`
	Tool   string     `json:"tool"`
	Status CallStatus `json:"status"`
	// Check marks a call, other than a read, that began and did not run to its
	// end, and any call with Survivors: a person should look at what it left.
	Check bool `json:"check"`
	// Session and Calls are those of the subagent, for a delegation.
	Session string       `json:"session,omitempty"`
	Calls   []CallReport `json:"calls,omitempty"`
	// Cancelled lists the messages that the subagent had not read when it ended.
	Cancelled []string `json:"cancelled,omitempty"`
	// Background marks a line about a call's background work, and not the call itself.
	Background bool `json:"background,omitempty"`
	// Survivors names the processes that the call started and could not end.
	Survivors []string `json:"survivors,omitempty"`
}

// Remark is something that a person said to a subagent, as its lead is told.
type Remark struct {
	// Session is the subagent, or one below it.
	Session string `json:"session"`
	// Message is the ID of a message. Tool is set instead for an answer to a call's
	// question, and Approve as well for the reason of an approval or a denial.
	Message string `json:"message,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Approve *bool  `json:"approve,omitempty"`
	// Question is the start of the question that was answered.
	Question string `json:"question,omitempty"`
	Sender   string `json:"sender,omitempty"`
	// Editor is who reworded the message, if that is not its sender.
	Editor string `json:"editor,omitempty"`
	Text   string `json:"text"`
}

// Delegation is a call whose work a child session does.
type Delegation struct {
	// ID is that of the call.
	ID      string `json:"id"`
	Session string `json:"session"`
	Label   string `json:"label"`
	// Status is CallRunning until the call has its result.
	Status CallStatus `json:"status"`
}
