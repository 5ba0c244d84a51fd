package event

var turnBodies = []Body{
	&StopRequested{}, &TurnStarted{}, &TurnWoke{}, &TurnStopping{}, &TurnEnded{}, &LeaseTaken{}, &LeaseEnded{},
}

// StopRequested records a stop. Other events of its commit carry it out.
type StopRequested struct {
	ID string `json:"id"`
	// Turn is 0 if none was open.
	Turn      int      `json:"turn,omitempty"`
	Held      []string `json:"held,omitempty"`
	Cancelled []string `json:"cancelled,omitempty"`
	// Background lists the calls whose background work it ends.
	Background []string `json:"background,omitempty"`
	// Message is the ID of the message that it carries.
	Message string `json:"message,omitempty"`
}

// Type implements [Body].
func (*StopRequested) Type() string { return "stop.requested" }

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn int `json:"turn"`
	// Retry is the ID of the retry that opened it, if one did. Resumes says that it takes up
	// the work of the turn before, and so claims no follow-up.
	Retry   string `json:"retry,omitempty"`
	Resumes bool   `json:"resumes,omitempty"`
}

// Type implements [Body].
func (*TurnStarted) Type() string { return "turn.started" }

// TurnStopping says that the turn will end once what is in flight has.
type TurnStopping struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// Type implements [Body].
func (*TurnStopping) Type() string { return "turn.stopping" }

// TurnEnded closes a turn and ends its lease.
type TurnEnded struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	Usage   Usage   `json:"usage"`
	// Unless it completed, Calls accounts for the whole turn and Notice tells
	// the model the same.
	Calls  []CallReport `json:"calls,omitempty"`
	Notice string       `json:"notice,omitempty"`
}

// Type implements [Body].
func (*TurnEnded) Type() string { return "turn.ended" }

// LeaseTaken gives one owner the sole right to run the session.
type LeaseTaken struct {
	Lease string `json:"lease"`
	Owner string `json:"owner"`
	// Model names the model that the owner will ask, or is [UnnamedModel]. It is empty only in format 1.
	Model string `json:"model,omitempty"`
}

// Type implements [Body].
func (*LeaseTaken) Type() string { return "lease.taken" }

// LeaseEnd is why a lease ended before its turn did.
type LeaseEnd string

// The ends of a lease.
const (
	LeaseParked   LeaseEnd = "parked"   // there is nothing to run for now
	LeaseReleased LeaseEnd = "released" // its owner shut down
	LeaseExpired  LeaseEnd = "expired"  // its owner crashed or froze
)

// LeaseEnded leaves the open turn to whoever takes it next.
type LeaseEnded struct {
	Reason LeaseEnd `json:"reason"`
}

// Type implements [Body].
func (*LeaseEnded) Type() string { return "lease.ended" }

// TurnWoke says that a turn's wait before a retry is over, so that a worker may take it.
type TurnWoke struct {
	Turn int `json:"turn"`
}

// Type implements [Body].
func (*TurnWoke) Type() string { return "turn.woke" }
