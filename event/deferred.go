package event

import "time"

var deferredBodies = []Body{
	&DeferralOpened{}, &DeferralResolved{},
}

// DeferredCall is a call that its tool has handed to another system. Nothing runs for it
// until that system sends a [Result].
type DeferredCall struct {
	// ID is that of the call, and Session is the one that made it. A subagent's deferred
	// call also shows in each of its ancestors.
	ID      string `json:"id"`
	Session string `json:"session"`
	Tool    string `json:"tool"`
	Turn    int    `json:"turn"`
	// Key names the call in its Result.
	Key string `json:"key,omitempty"`
	// Note is what the model was told meanwhile.
	Note  string    `json:"note,omitempty"`
	Since time.Time `json:"since"`
	// Expires, unless zero, is when the call becomes unknown.
	Expires time.Time `json:"expires,omitzero"`
}

// Deferral is how a worker hands a running call to another system.
type Deferral struct {
	// Note is what the model reads for now. It is cut at 4 KiB.
	Note string `json:"note"`
	// Timeout, unless zero, is how many seconds to wait for the result, up to a year.
	Timeout float64 `json:"timeout,omitempty" minimum:"0" doc:"Seconds to wait for the result, up to a year. Without it, the wait has no end."`
}

// Result is what another system has to say about a call that was handed to it.
type Result struct {
	// Key is the one that the call's tool was given.
	Key    string `json:"key"`
	Output string `json:"output,omitempty"`
	// Status is CallCompleted, the default, or CallFailed.
	Status CallStatus `json:"status,omitempty"`
	Sender string     `json:"sender,omitempty"`
}

// ResultOf says which call a notify reports on.
type ResultOf struct {
	Session string `json:"session"`
	Call    string `json:"call"`
	Tool    string `json:"tool"`
	// Status is CallUnknown if no result came in time.
	Status CallStatus `json:"status"`
	// Late says that the call had been given up on, or had ended in some other way.
	Late bool `json:"late,omitempty"`
}

// DeferralOpened opens a deferred call. It is in the log of the session that made the call,
// and of each ancestor.
type DeferralOpened struct {
	DeferredCall
}

// Type implements [Body].
func (*DeferralOpened) Type() string { return "call.deferred" }

// DeferralResolved says what became of a call that was handed to another system, in every log
// that shows it. A call that timed out or was cancelled gets a second one if its result comes.
type DeferralResolved struct {
	ResultOf
	// Check is as in a [CallReport].
	Check bool `json:"check,omitempty"`
	// Digest stands for the result, if one came. It tells a repeat from another result.
	Digest string `json:"digest,omitempty"`
	// Notice tells the model of a cancellation, at the next step there is.
	Notice string `json:"notice,omitempty"`
}

// Type implements [Body].
func (*DeferralResolved) Type() string { return "call.resolved" }
