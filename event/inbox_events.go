package event

import "time"

var inboxBodies = []Body{
	&InboxAccepted{}, &InboxReworded{}, &InboxPlaced{}, &InboxMoved{}, &InboxHeld{}, &InboxReleased{}, &InboxCancelled{}, &InboxRejected{}, &InboxDelivered{}, &InboxRelayed{},
	&InboxDue{}, &InboxDebounced{},
}

// Placement is where a pending message stands in the inbox.
type Placement struct {
	Mode   Mode  `json:"mode"`
	Queue  Queue `json:"queue"`
	Held   bool  `json:"held,omitempty"`
	Urgent bool  `json:"urgent,omitempty"`
	// DeliverAt, unless zero, keeps the message out of its queue until an InboxDue.
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	// Debounce is as in a [Message].
	Debounce float64 `json:"debounce,omitempty"`
}

// InboxAccepted puts a message at the end of the inbox.
type InboxAccepted struct {
	ID string `json:"id"`
	Placement
	Content
	Sender string `json:"sender,omitempty"`
	// Editor is set on a subagent's copy of a steer that somebody other than its sender has reworded.
	Editor string `json:"editor,omitempty"`
	// Defaulted says that the sender named no mode.
	Defaulted bool `json:"defaulted,omitempty"`
	// Stop is the ID of the stop that carried the message.
	Stop string `json:"stop,omitempty"`
	Origin
}

// Type implements [Body].
func (*InboxAccepted) Type() string { return "inbox.accepted" }

// InboxReworded replaces what a pending message says.
type InboxReworded struct {
	ID string `json:"id"`
	Content
	// Editor is who changed it.
	Editor string `json:"editor,omitempty"`
	// Notify says that the message is one, whose text not everybody may read.
	Notify bool `json:"notify,omitempty"`
}

// Type implements [Body].
func (*InboxReworded) Type() string { return "inbox.reworded" }

// InboxPlaced gives a pending message another placement.
type InboxPlaced struct {
	ID string `json:"id"`
	Placement
	// Editor is who changed it.
	Editor string `json:"editor,omitempty"`
}

// Type implements [Body].
func (*InboxPlaced) Type() string { return "inbox.placed" }

// InboxMoved puts a follow-up ahead of the one named Before, or at the end.
type InboxMoved struct {
	ID     string `json:"id"`
	Before string `json:"before,omitempty"`
}

// Type implements [Body].
func (*InboxMoved) Type() string { return "inbox.moved" }

// InboxHeld keeps pending messages from starting work.
type InboxHeld struct {
	IDs []string `json:"ids"`
}

// Type implements [Body].
func (*InboxHeld) Type() string { return "inbox.held" }

// InboxReleased lets held messages start work again.
type InboxReleased struct {
	IDs []string `json:"ids"`
}

// Type implements [Body].
func (*InboxReleased) Type() string { return "inbox.released" }

// InboxCancelled withdraws a pending message.
type InboxCancelled struct {
	ID string `json:"id"`
}

// Type implements [Body].
func (*InboxCancelled) Type() string { return "inbox.cancelled" }

// InboxRejected takes a message that a hook refused out of the inbox.
type InboxRejected struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	// Notify is as in an InboxReworded.
	Notify bool `json:"notify,omitempty"`
}

// Type implements [Body].
func (*InboxRejected) Type() string { return "inbox.rejected" }

// InboxDelivered moves a message from the inbox into history, as the model gets
// it. It shares its commit with the StepStarted before it.
type InboxDelivered struct {
	ID   string `json:"id"`
	Turn int    `json:"turn"`
	Step int    `json:"step"`
	Mode Mode   `json:"mode"`
	Content
	Sender string `json:"sender,omitempty"`
	// Editor is who reworded it, if that is not its sender.
	Editor string `json:"editor,omitempty"`
	// Accepted is when the message entered the inbox.
	Accepted time.Time `json:"accepted"`
	// Notices go to the model just before the message, each in its own part.
	Notices []string `json:"notices,omitempty"`
	Origin
}

// Type implements [Body].
func (*InboxDelivered) Type() string { return "inbox.delivered" }

// InboxRelayed says that a subagent has read its copy of a steer. It is in the log
// of the session that the steer was sent to.
type InboxRelayed struct {
	ID string `json:"id"`
	// Copies lists every copy that has been read, this one last. Some may be of
	// an earlier wording.
	Copies []MessageRef `json:"copies"`
}

// Type implements [Body].
func (*InboxRelayed) Type() string { return "inbox.relayed" }

// InboxDue puts a scheduled message at the end of a queue, as if it had just been sent.
type InboxDue struct {
	ID    string `json:"id"`
	Queue Queue  `json:"queue"`
}

// Type implements [Body].
func (*InboxDue) Type() string { return "inbox.due" }

// InboxDebounced says that follow-ups have waited long enough for more from their sender.
type InboxDebounced struct {
	IDs []string `json:"ids"`
}

// Type implements [Body].
func (*InboxDebounced) Type() string { return "inbox.debounced" }
