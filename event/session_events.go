package event

var sessionBodies = []Body{
	&SessionCreated{}, &SessionUpdated{}, &SessionPaused{}, &SessionResumed{}, &SessionClosed{}, &SubagentPause{},
}

// SessionCreated is the first event of every log.
type SessionCreated struct {
	Settings
	// Parent is the session that delegated to this one.
	Parent string `json:"parent,omitempty"`
	// Call is the parent's call whose work this session does.
	Call string `json:"call,omitempty"`
	// ForkOf is the session that this one was forked from.
	ForkOf string `json:"fork_of,omitempty"`
	// Model names the model that last ran that session, which a fork remembers as its own.
	Model string `json:"model,omitempty"`
	// Source stands for the fork or import that made it, so that a repeat of that is harmless.
	Source string `json:"source,omitempty"`
}

// Type implements [Body].
func (*SessionCreated) Type() string { return "session.created" }

// SessionUpdated replaces all of the session's settings.
type SessionUpdated struct {
	Settings
}

// Type implements [Body].
func (*SessionUpdated) Type() string { return "session.updated" }

// SessionPaused keeps further steps and turns from opening.
type SessionPaused struct{}

// Type implements [Body].
func (*SessionPaused) Type() string { return "session.paused" }

// SessionResumed lifts a pause.
type SessionResumed struct{}

// Type implements [Body].
func (*SessionResumed) Type() string { return "session.resumed" }

// SessionClosed says that the session takes no more messages: its delegation has
// ended, or it is being deleted.
type SessionClosed struct{}

// Type implements [Body].
func (*SessionClosed) Type() string { return "session.closed" }

// SubagentPause says, in a root session's log, that a subagent was paused or resumed.
type SubagentPause struct {
	Session string `json:"session"`
	Paused  bool   `json:"paused"`
}

// Type implements [Body].
func (*SubagentPause) Type() string { return "subagent.pause" }
