package event

import "encoding/json"

// Outcome is how a turn ended. It is empty, and null in JSON, until then.
type Outcome string

// The outcomes of a turn.
const (
	Completed   Outcome = "completed"
	Interrupted Outcome = "interrupted"
	Blocked     Outcome = "blocked" // a hook left the model nothing to work on
	Failed      Outcome = "failed"
	MaxTokens   Outcome = "max_tokens"
	MaxSteps    Outcome = "max_steps"
)

// MarshalJSON writes the empty outcome as null.
func (o Outcome) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// Cut is why a reply ended early. Such a reply loses its calls, except that
// CutBySteer keeps the whole ones ahead of the first that the gate would skip.
type Cut string

// What can cut a reply.
const (
	CutByStop      Cut = "stop"
	CutByUrgent    Cut = "urgent"
	CutBySteer     Cut = "steer"
	CutByMaxTokens Cut = "max_tokens"
	CutByError     Cut = "error" // the stream broke; the request is made again after a wait
)

// Usage counts tokens. Input includes Cached.
type Usage struct {
	Input  int `json:"input"`
	Output int `json:"output"`
	Cached int `json:"cached"`
	// Model names the model that counted them, if it is known. A total of more than one
	// model has SeveralModels.
	Model string `json:"model,omitempty"`
	// Incomplete says that more may have been spent: a request ended before its host had
	// reported all of it.
	Incomplete bool `json:"incomplete,omitempty"`
}

// SeveralModels is the Model of a [Usage] that adds up more than one. The events of each
// reply, and each subagent's own turns, have the parts.
const SeveralModels = "(several)"

// Reply is a model's answer to one request.
type Reply struct {
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	Usage     Usage  `json:"usage,omitzero"`
	// Raw is any JSON that the provider wants back with this reply in later
	// requests, such as signed reasoning. A cut reply loses it.
	Raw json.RawMessage `json:"raw,omitempty"`
	Cut Cut             `json:"cut,omitempty"`
	// Begun names the tool of each call that a steer cut off, in order.
	Begun []string `json:"begun,omitempty"`
}

// Turn is one unit of a session's work.
type Turn struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it failed.
	Reason string `json:"reason,omitempty"`
	// Text is the turn's answer: every whole reply that asked for no call, with a
	// blank line between them. If there is none, it is the last reply with text.
	Text string `json:"text"`
	// Last is the last of those replies alone.
	Last string `json:"last"`
	// Output is what the turn's loop has ended it with, if anything. One that is a string
	// takes the place of the replies before it in Text.
	Output json.RawMessage `json:"output,omitempty"`
	Calls  []CallReport    `json:"calls"`
	// Usage includes that of subagents and compactions.
	Usage Usage `json:"usage"`
}

// Stop asks a session to end its open turn and to hold what is pending.
type Stop struct {
	// ID makes the request safe to repeat: a repeat returns the first report
	// and stops nothing. One is made up if it is empty.
	ID string `json:"id,omitempty"`
	// Turn, unless zero, refuses the stop if that turn is not the open one.
	Turn int `json:"turn,omitempty"`
	// Clear cancels the pending messages instead of holding them, except those in the mode [Notify].
	Clear bool `json:"clear,omitempty"`
	// Message is what to do instead: a follow-up that is not held. It lifts a
	// pause.
	Message *Message `json:"message,omitempty"`
}

// Report is what a stop found and what it left behind.
type Report struct {
	// Turn is nil, and Outcome empty, if no turn was open.
	Turn    *int    `json:"turn"`
	Outcome Outcome `json:"outcome"`
	// Held and Cancelled are the IDs of the messages that were pending.
	Held      []string `json:"held"`
	Cancelled []string `json:"cancelled"`
	// Calls covers the whole turn, and then the background work that the stop ended.
	Calls []CallReport `json:"calls"`
	// Message is the receipt of the message that the stop carried.
	Message *Receipt `json:"message,omitempty"`
}
