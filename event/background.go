package event

import (
	"encoding/json"
	"time"
)

var backgroundBodies = []Body{
	&BackgroundStarted{}, &BackgroundStopping{}, &BackgroundEnded{},
}

// BackgroundCall is a call whose work goes on after its result, across turns.
type BackgroundCall struct {
	// ID is that of the call. Cancel the work by it.
	ID      string          `json:"id"`
	Tool    string          `json:"tool"`
	Input   json.RawMessage `json:"input,omitempty"`
	Started time.Time       `json:"started"`
	// Stopping says that the work has been asked to end.
	Stopping bool `json:"stopping,omitempty"`
}

// BackgroundStarted says that a running call's work will go on after its result, in the
// process that Owner names.
type BackgroundStarted struct {
	Call  string `json:"call"`
	Tool  string `json:"tool"`
	Owner string `json:"owner"`
}

// Type implements [Body].
func (*BackgroundStarted) Type() string { return "background.started" }

// BackgroundStopping asks background work to end.
type BackgroundStopping struct {
	Call string `json:"call"`
	// Status is what the work will end as, if it heeds this: interrupted for a stop
	// of the session, and otherwise cancelled.
	Status CallStatus `json:"status"`
	// ByModel says that the session's own model asked for this.
	ByModel bool `json:"by_model,omitempty"`
}

// Type implements [Body].
func (*BackgroundStopping) Type() string { return "background.stopping" }

// BackgroundEnded gives background work its one result. The model reads it at the next
// step there is.
type BackgroundEnded struct {
	Call   string     `json:"call"`
	Tool   string     `json:"tool"`
	Status CallStatus `json:"status"`
	// Check, Note, Output and Survivors are as in a CallFinished.
	Check     bool     `json:"check,omitempty"`
	Note      string   `json:"note,omitempty"`
	Output    string   `json:"output,omitempty"`
	Survivors []string `json:"survivors,omitempty"`
}

// Type implements [Body].
func (*BackgroundEnded) Type() string { return "background.ended" }
