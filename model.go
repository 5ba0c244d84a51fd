package steerway

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/steerway/steerway/event"
)

// Model is a language model behind some provider. It is called for many
// sessions at once.
type Model interface {
	// Generate asks for one reply, passes its pieces to emit as they come, and
	// returns the whole. It returns promptly once ctx ends. After any error,
	// what was emitted stays in history as a reply that was cut short.
	Generate(ctx context.Context, req Request, emit func(Chunk)) (event.Reply, error)
}

// WindowReporter is a [Model] that learns its context window from its host. The runtime
// uses that window if it is smaller than [Agent.ContextWindow], or than its default.
type WindowReporter interface {
	// ContextWindow returns the window in tokens, or 0 while it is not known. It is
	// called often, and must not wait.
	ContextWindow() int
}

// Request is everything that a model is told for one step. A model must not
// change it: its slices are shared with later requests.
type Request struct {
	// Session is the session's ID, which makes a good cache key.
	Session string
	// Tenant is the session's. At a host that limits the rate of requests, tenants take turns.
	Tenant       string
	Instructions string
	// History repeats that of the request before and adds to it, unless there
	// was a compaction, a redaction, an omission or a rewind between them. Every call in it is
	// followed by its result, in the model's order, and it never ends on the assistant.
	History []event.Entry
	Tools   []ToolSpec
	// Compaction marks a request for a summary, which is no step: its History
	// is one entry that holds the conversation as text, and it has no Tools.
	Compaction bool
	// Aside marks a side question, which is no step either. The model must not call a tool:
	// Tools is there only so that the host can use what it has cached. Any call is ignored.
	Aside bool
}

// ToolSpec is what a model knows of a tool.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the tool's input, an object.
	Schema json.RawMessage
}

// Chunk is a piece of a reply. An empty one only shows that the model is still
// at work.
type Chunk struct {
	Text      string
	Reasoning string
	// Call is a piece of a call. Watchers see it, and it lets a steer cut a reply
	// whose remaining calls would be skipped anyway.
	Call *CallChunk
	// Usage is all that the host has reported of this request so far. The latest is
	// kept if the request is stopped or fails.
	Usage *event.Usage
}

// CallChunk is a piece of a call that the model is writing. Emit the first as soon
// as the tool is known.
type CallChunk struct {
	// Index is the call's place in the reply's Calls, from 0.
	Index int
	// ID and Tool are needed only once for each call.
	ID   string
	Tool string
	// Input is the next piece of the call's JSON.
	Input string
	// Effect is for a loop whose tools are not the agent's. It goes with Tool.
	Effect event.Effect
}

// ErrOverflow is what a model's error wraps when the request does not fit its
// context window. History is then compacted, and the model asked again.
var ErrOverflow = errors.New("the request does not fit the model's context window")

// A model's error wraps one of these when its host will not take a request's words, as
// with a content filter, its images and PDFs, or only its PDFs. The turn fails, and later
// requests have a placeholder for what the host had not taken before.
var (
	ErrContentRefused = errors.New("the model's host refused the content")
	ErrImageRefused   = errors.New("the model's host refused an image")
	ErrPDFRefused     = errors.New("the model's host refused a PDF")
)

// RetryError marks a model's error as passing, so that the turn tries a new
// step after a wait. Any other error fails the turn.
type RetryError struct {
	Err error
	// After is the wait that the provider asked for, if it did.
	After time.Duration
}

func (e *RetryError) Error() string {
	if e.Err == nil {
		return "the model asked to be tried again"
	}
	return e.Err.Error()
}

// Unwrap returns the model's error.
func (e *RetryError) Unwrap() error { return e.Err }
