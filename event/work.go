package event

import (
	"encoding/json"
	"time"
)

// WorkQuery asks for a turn of an external agent. It needs Agents or Session.
type WorkQuery struct {
	Agents  []string
	Session string
	// Prefix, unless empty, leaves out the sessions whose id does not begin with it.
	Prefix string
	// Wait is how long to wait if there is no such turn yet.
	Wait time.Duration
}

// Work is a turn that a worker has taken.
type Work struct {
	// Lease is the sole right to run the turn, on any node.
	Lease    string            `json:"lease"`
	Session  string            `json:"session"`
	Agent    string            `json:"agent"`
	Turn     int               `json:"turn"`
	Metadata map[string]string `json:"metadata"`
	// Instructions are the agent's, followed by the session's.
	Instructions string `json:"instructions,omitempty"`
	Workspace    string `json:"workspace,omitempty"`
	// State is what an earlier worker saved with the turn, if anything.
	State json.RawMessage `json:"state,omitempty"`
	// TTL is how many seconds the lease outlasts the worker's latest request.
	TTL float64 `json:"ttl"`
}

// Boundary tells a worker what comes next. It has one of Step, Outcome and Parked,
// or none if it answers a request to end the turn that was refused.
type Boundary struct {
	Step int `json:"step,omitempty"`
	// History holds the entries that the worker lacks, and Seq is how far they
	// reach. With Reset they replace all that it has.
	Seq     int64   `json:"seq,omitempty"`
	History []Entry `json:"history,omitzero"`
	Reset   bool    `json:"reset,omitempty"`
	// Reply is set if the step already has one. The model is then not asked.
	Reply *Reply `json:"reply,omitempty"`
	// Effects names the step's effects that have no result. Propose and start each again, or
	// finish it as not_started: until then there is no next step.
	Effects []string `json:"effects,omitempty"`
	// Instructions, unless nil, replace those of the [Work]. They come with the
	// first step of a lease, and whenever they may have changed.
	Instructions *string `json:"instructions,omitempty"`

	// Outcome, Reason, Text, Last and Output are those of the turn, which has ended.
	Outcome Outcome         `json:"outcome,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Text    string          `json:"text,omitempty"`
	Last    string          `json:"last,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`

	// Parked says that the lease is over and the turn is not. It is offered again
	// once a person has acted, or with Retry after a wait.
	Parked bool `json:"parked,omitempty"`
	Retry  bool `json:"retry,omitempty"`
}

// ProposedEffect says under which step and call ID to start an effect.
type ProposedEffect struct {
	ID   string `json:"id"`
	Step int    `json:"step"`
	// IsOpen says that it has no result yet. Otherwise its start gives that result.
	IsOpen bool `json:"is_open"`
	// Input is the one to run an open effect with. It is that of its first proposal, which
	// is what a person may have approved.
	Input json.RawMessage `json:"input,omitempty"`
}

// Start tells a worker what to do about a call. It has one of Run, Status and Parked.
type Start struct {
	// Run says to run the call, once for each Key and number of Answers.
	Run bool   `json:"run"`
	Key string `json:"key,omitempty"`
	// Answers are those to the questions that the call has asked, in order.
	Answers []Answer `json:"answers,omitempty"`
	// Steered comes with Run on a repeated start, if a steer has closed the gate since
	// the first. Unless the tool has begun, finish the call as not_started.
	Steered bool `json:"steered,omitempty"`

	// Status and Output are the call's result, as the model reads it.
	Status CallStatus `json:"status,omitempty"`
	Output *string    `json:"output,omitempty"`

	// Parked says that the call, or one ahead of it, waits on a person.
	Parked bool `json:"parked,omitempty"`
}

// Piece is the next part of a step's reply, of the input of a call that the model
// is writing, or of a call's output.
type Piece struct {
	Text string `json:"text"`
	Call string `json:"call,omitempty"`
	// Kind is text if empty, or output if there is a Call.
	Kind DeltaKind `json:"kind,omitempty"`
	// Tool makes it a piece of the input of the reply's call at Index, from 0. Send
	// the first as soon as the tool is known, with or without Text. Effect is that
	// call's, and tells whether a steer cuts the reply.
	Tool   string `json:"tool,omitempty" doc:"Makes it a piece of the input of a call that the model is writing."`
	Index  int    `json:"index,omitempty" minimum:"0" maximum:"127" doc:"That call's place in the reply, from 0."`
	Effect Effect `json:"effect,omitempty" doc:"That call's; irreversible if left out."`
	// Offset counts the bytes that came before. Without it the piece goes at the
	// end, which is right only if none is repeated and all reach one node.
	Offset *int `json:"offset,omitempty" minimum:"0" maximum:"2147483647" doc:"Bytes of UTF-8 that came before. It makes a repeat harmless, and lets each piece reach another node."`
}

// Ask is a question from a worker's running call.
type Ask struct {
	// Kind may be left out: it is a form if there is a Schema.
	Kind   QuestionKind    `json:"kind,omitempty"`
	Text   string          `json:"text"`
	Schema json.RawMessage `json:"schema,omitempty"`
	// Answered counts the answers that the call was started with. It tells a late
	// repeat from a new question.
	Answered *int `json:"answered,omitempty"`
	// Timeout, unless zero, is how many seconds the question stays open.
	Timeout float64 `json:"timeout,omitempty" minimum:"0" doc:"Seconds until the question expires, in place of the call's or the agent's."`
}

// Failure says that a worker cannot go on as it was. It fails the turn, unless
// Retry or Overflow mends that.
type Failure struct {
	Reason string `json:"reason,omitempty"`
	// Step is that of the model request that failed. It makes a late repeat harmless.
	Step int `json:"step,omitempty" doc:"That of the model request that failed. It makes a late repeat harmless."`
	// Text and Reasoning are what that request had streamed, which stays in history.
	Text      string `json:"text,omitempty" doc:"What the request had streamed. Without it, the deltas that reached this node are kept."`
	Reasoning string `json:"reasoning,omitempty"`
	// Retry leads to a new step after a wait. If no request is open, it ends the
	// lease as a crash would.
	Retry bool `json:"retry,omitempty"`
	// Overflow says that the request did not fit the model's context window.
	Overflow bool `json:"overflow,omitempty" doc:"The request did not fit the model's context window."`
	// Refused says what in the request the model's host would not take.
	Refused Refused `json:"refused,omitempty" doc:"What the model's host would not take. Later history has a placeholder for it."`
	// Usage is what the host had reported of the request.
	Usage Usage `json:"usage,omitzero" doc:"What the host had reported of the request."`
}

// Signal is what a worker must act on. It stays so until the worker has.
type Signal struct {
	// Signal is CutByStop for the model request and every call, CutByUrgent or
	// CutBySteer for the model request of Step, or nil.
	Signal *Cut `json:"signal"`
	Step   int  `json:"step,omitempty"`
	// Cancel lists the calls that a person has cancelled.
	Cancel []string `json:"cancel,omitempty"`
	// Seq is how far the session's log reached.
	Seq int64 `json:"seq"`
	// Outcome or Parked says that the lease is over.
	Outcome Outcome `json:"outcome,omitempty"`
	Parked  bool    `json:"parked,omitempty"`
}
