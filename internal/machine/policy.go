package machine

import (
	"time"

	"github.com/steerway/steerway/event"
)

// Policy is the part of an agent's settings that the rules depend on.
type Policy struct {
	Agent string
	// Model names the agent's model, if the agent does.
	Model string
	// Gated lists the effects that may not start over an unread steer.
	Gated []event.Effect
	// CutOnSteer lets an unread steer end a reply that has begun such a call.
	CutOnSteer bool
	// BuiltInLoop says that the agent's turns are run by Steerway's own loop.
	BuiltInLoop bool
	// HasHooks says that the agent's messages need a verdict before their claim.
	HasHooks bool
	// AutoApprove waives the approvals that tools ask for.
	AutoApprove bool
	// ContinueOnFailure leaves pending messages runnable when a turn goes wrong.
	ContinueOnFailure bool
	// The advisories precede a message of their mode. Empty is none.
	SteerAdvisory  string
	InjectAdvisory string

	// Window is how many tokens requests are kept within, or 0 if the agent has no
	// model to compact with. Prompt is how much instructions and tools take of it.
	Window, Prompt int
	// MorePrompt, unless nil, returns how much more a session's own tools take.
	MorePrompt func(session string) int
	// KnownWindow is the window that was set or that the host gave, or 0. It may exceed Window.
	KnownWindow int

	// RetryFor is how long a model's passing errors are retried, from the first of a run.
	RetryFor time.Duration
	// QuestionTimeout, unless 0, is how long a question stays open.
	QuestionTimeout time.Duration
	// NoTimers says that the store cannot keep a time at which to wake a session.
	NoTimers bool
	// Unserved says that no live node has the agent.
	Unserved bool

	MaxPending      int // of each mode
	MaxPendingBytes int
	MaxParallel     int // calls of one step
	MaxSteps        int
	MaxDepth        int
}

// StopGrace is how long a call or a model request may ignore a stop before the
// turn goes on without it.
const StopGrace = 5 * time.Second

// SteerGrace is how long a reply may go on once an unread steer has made the rest
// of it useless. A reply that ends by then keeps its usage and its signatures.
const SteerGrace = 500 * time.Millisecond

// Limits on what a model or a tool can put in the log.
const (
	MaxCalls      = 128
	MaxReplyBytes = 32 << 20
	MaxOutput     = 256 << 10
	maxReason     = 4 << 10
	maxModelName  = 256
)

const (
	maxEmptyReplies = 3

	// leastRetryWait bounds how fast a provider's tiny waits can make a log grow.
	leastRetryWait = 100 * time.Millisecond
	firstRetryWait = 500 * time.Millisecond
	longestBackoff = 30 * time.Second
)
