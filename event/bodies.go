package event

import "time"

// SessionCreated is the first event of every log.
type SessionCreated struct {
	Settings
	// Parent is the session that delegated to this one.
	Parent string `json:"parent,omitempty"`
}

// SessionUpdated replaces all of the session's settings.
type SessionUpdated struct {
	Settings
}

// SessionPaused keeps further steps and turns from opening.
type SessionPaused struct{}

// SessionResumed lifts a pause.
type SessionResumed struct{}

// SessionClosed says that the session takes no more messages: its delegation has
// ended, or it is being deleted.
type SessionClosed struct{}

// Placement is where a pending message stands in the inbox.
type Placement struct {
	Mode   Mode  `json:"mode"`
	Queue  Queue `json:"queue"`
	Held   bool  `json:"held,omitempty"`
	Urgent bool  `json:"urgent,omitempty"`
}

// InboxAccepted puts a message at the end of the inbox.
type InboxAccepted struct {
	ID string `json:"id"`
	Placement
	Content
	Sender string `json:"sender,omitempty"`
	// Defaulted says that the sender named no mode.
	Defaulted bool `json:"defaulted,omitempty"`
	// Stop is the ID of the stop that carried the message.
	Stop string `json:"stop,omitempty"`
}

// InboxReworded replaces what a pending message says.
type InboxReworded struct {
	ID string `json:"id"`
	Content
}

// InboxPlaced gives a pending message another placement.
type InboxPlaced struct {
	ID string `json:"id"`
	Placement
}

// InboxMoved puts a follow-up ahead of the one named Before, or at the end.
type InboxMoved struct {
	ID     string `json:"id"`
	Before string `json:"before,omitempty"`
}

// InboxHeld keeps pending messages from starting work.
type InboxHeld struct {
	IDs []string `json:"ids"`
}

// InboxReleased lets held messages start work again.
type InboxReleased struct {
	IDs []string `json:"ids"`
}

// InboxCancelled withdraws a pending message.
type InboxCancelled struct {
	ID string `json:"id"`
}

// InboxRejected takes a message that a hook refused out of the inbox.
type InboxRejected struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// InboxDelivered moves a message from the inbox into history, as the model gets
// it. It shares its commit with the StepStarted before it.
type InboxDelivered struct {
	ID   string `json:"id"`
	Turn int    `json:"turn"`
	Step int    `json:"step"`
	Mode Mode   `json:"mode"`
	Content
	Sender string `json:"sender,omitempty"`
	// Accepted is when the message entered the inbox.
	Accepted time.Time `json:"accepted"`
	// Notices go to the model just before the message, each in its own part.
	Notices []string `json:"notices,omitempty"`
}

// StopRequested records a stop. Other events of its commit carry it out.
type StopRequested struct {
	ID string `json:"id"`
	// Turn is 0 if none was open.
	Turn      int      `json:"turn,omitempty"`
	Held      []string `json:"held,omitempty"`
	Cancelled []string `json:"cancelled,omitempty"`
	// Message is the ID of the message that it carries.
	Message string `json:"message,omitempty"`
}

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn int `json:"turn"`
}

// TurnStopping says that the turn will end once what is in flight has.
type TurnStopping struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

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

// LeaseTaken gives one owner the sole right to run the session.
type LeaseTaken struct {
	Lease string `json:"lease"`
	Owner string `json:"owner"`
}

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

// StepStarted opens a step: the model is asked once this is on disk.
type StepStarted struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
	// Notice asks the model to continue, where history would end on its words.
	Notice string `json:"notice,omitempty"`
}

// StepReplied records the model's reply.
type StepReplied struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
	Reply
}

// StepFailed says that a model request gave no whole reply.
type StepFailed struct {
	Turn   int    `json:"turn"`
	Step   int    `json:"step"`
	Reason string `json:"reason"`
	// RetryAt is set if the next step waits until then.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Overflow says that the request did not fit the model's context window.
	Overflow bool `json:"overflow,omitempty"`
}

// CallStarted lets a call run: its tool is called once this is on disk.
type CallStarted struct {
	Call string `json:"call"`
}

// CallRequeued says that a call whose lease ended will be started again.
type CallRequeued struct {
	Call string `json:"call"`
}

// CallDelegated hands a call's work to a child session.
type CallDelegated struct {
	Call    string `json:"call"`
	Session string `json:"session"`
	Label   string `json:"label"`
}

// CallDetached lets the turn go on beside a running call. Note is its result
// for now; the real one reaches the model later, as a notice.
type CallDetached struct {
	Call string `json:"call"`
	Tool string `json:"tool"`
	Turn int    `json:"turn"`
	Step int    `json:"step"`
	Note string `json:"note"`
}

// CallCancelling asks one running call to stop.
type CallCancelling struct {
	Call string `json:"call"`
}

// CallFinished gives a call its one result.
type CallFinished struct {
	Call   string     `json:"call"`
	Tool   string     `json:"tool"`
	Turn   int        `json:"turn"`
	Step   int        `json:"step"`
	Status CallStatus `json:"status"`
	Check  bool       `json:"check,omitempty"`
	// Note is the runtime's word on any status but completed; the model reads
	// it ahead of Output.
	Note   string `json:"note,omitempty"`
	Output string `json:"output,omitempty"`
	// Shown, unless 0, is how many bytes of Output the model gets: half from its
	// start and half from its end.
	Shown int `json:"shown,omitempty"`
	// Detached says that the call was detached before.
	Detached bool `json:"detached,omitempty"`
	// Calls and Usage are those of the subagent, for a delegation.
	Calls []CallReport `json:"calls,omitempty"`
	Usage Usage        `json:"usage,omitzero"`
}

// QuestionOpened asks a person. It is in the log of the session that asks and
// of each ancestor.
type QuestionOpened struct {
	Question
}

// QuestionClosed resolves a question, in every log that shows it.
type QuestionClosed struct {
	ID         string     `json:"id"`
	Resolution Resolution `json:"resolution"`
	Answer
	// Ancestors holds the seq of each ancestor at this moment, the parent's
	// first. It tells which of their steers are older than the answer.
	Ancestors []int64 `json:"ancestors,omitempty"`
}

// CompactionRequested asks for a compaction at the next boundary, or at once if
// no turn is open.
type CompactionRequested struct{}

// CompactionStarted says that a model is being asked for a summary.
type CompactionStarted struct{}

// CompactionFinished replaces, for the model alone, the entries of history whose
// seq is at most Through.
type CompactionFinished struct {
	Through int64 `json:"through"`
	// Kept are messages from that part which the model still gets word for word,
	// ahead of Summary.
	Kept    []Quote `json:"kept,omitempty"`
	Summary string  `json:"summary"`
	// Tokens is an estimate of the size of history afterwards.
	Tokens int   `json:"tokens"`
	Usage  Usage `json:"usage"`
}

// Quote is the text of an earlier message.
type Quote struct {
	Message string `json:"message"`
	Sender  string `json:"sender,omitempty"`
	Text    string `json:"text"`
}

// CompactionFailed ends a compaction that has changed nothing.
type CompactionFailed struct {
	Reason string `json:"reason"`
	// Again says that it will be tried again; not before RetryAt, if that is set.
	Again   bool      `json:"again,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	Usage   Usage     `json:"usage,omitzero"`
}

// HistoryRedacted puts Text in place of a delivered message in later requests.
type HistoryRedacted struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// DeltaKind is what a delta adds to.
type DeltaKind string

// The kinds of delta.
const (
	TextDelta      DeltaKind = "text"
	ReasoningDelta DeltaKind = "reasoning"
	OutputDelta    DeltaKind = "output"
)

// Delta is a live piece of a reply or of a call's output. It is not stored and
// has no seq: the StepReplied or CallFinished that follows has the whole.
type Delta struct {
	Kind DeltaKind `json:"kind"`
	Turn int       `json:"turn"`
	Step int       `json:"step"`
	Call string    `json:"call,omitempty"`
	// Offset is where Text belongs, in bytes of UTF-8. A listener that joins
	// late first gets the text so far, and may miss the start of long output.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}
