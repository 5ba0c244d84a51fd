package event

import "time"

// SessionCreated is the first event of every log.
type SessionCreated struct {
	Settings
	// Parent is the session that delegated to this one.
	Parent string `json:"parent,omitempty"`
	// Call is the parent's call whose work this session does.
	Call string `json:"call,omitempty"`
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
	Origin
}

// InboxReworded replaces what a pending message says.
type InboxReworded struct {
	ID string `json:"id"`
	Content
	// Editor is who changed it.
	Editor string `json:"editor,omitempty"`
}

// InboxPlaced gives a pending message another placement.
type InboxPlaced struct {
	ID string `json:"id"`
	Placement
	// Editor is who changed it.
	Editor string `json:"editor,omitempty"`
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
	Origin
}

// InboxRelayed says that a subagent has read its copy of a steer. It is in the log
// of the session that the steer was sent to.
type InboxRelayed struct {
	ID string `json:"id"`
	// Copies lists every copy that has been read, this one last. Some may be of
	// an earlier wording.
	Copies []MessageRef `json:"copies"`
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
	// Model names the model that the owner will ask, if its agent gives a name.
	Model string `json:"model,omitempty"`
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
	// Notice tells the model what became of its last reply, such as that it was
	// cut short.
	Notice string `json:"notice,omitempty"`
}

// StepGated says that the reply being streamed has begun a call to which the gate
// applies. From then on, an unread steer cuts the reply.
type StepGated struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// StepCutting asks for the reply being streamed to end now, for an unread steer.
type StepCutting struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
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
	// Approval is the ID of the standing approval that lets it run, if one does.
	// Reason is what the person who gave that approval said.
	Approval string `json:"approval,omitempty"`
	Reason   string `json:"reason,omitempty"`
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
	// ByModel says that the session's own model asked for this, and not a person.
	ByModel bool `json:"by_model,omitempty"`
}

// CallFinished gives a call its one result.
type CallFinished struct {
	Call   string     `json:"call"`
	Tool   string     `json:"tool"`
	Turn   int        `json:"turn"`
	Step   int        `json:"step"`
	Status CallStatus `json:"status"`
	Check  bool       `json:"check,omitempty"`
	// Note explains any status but completed, and quotes the reason that came
	// with an approval. The model reads it ahead of Output.
	Note   string `json:"note,omitempty"`
	Output string `json:"output,omitempty"`
	// Shown, unless 0, is how many bytes of Output the model gets: half from its
	// start and half from its end.
	Shown int `json:"shown,omitempty"`
	// Steered says that an unread steer kept the call from running.
	Steered bool `json:"steered,omitempty"`
	// Detached says that the call was detached before.
	Detached bool `json:"detached,omitempty"`
	// Calls and Usage are those of the subagent, for a delegation.
	Calls []CallReport `json:"calls,omitempty"`
	Usage Usage        `json:"usage,omitzero"`
	// Remarks are what people said to the subagent. The model reads them after
	// Output.
	Remarks []Remark `json:"remarks,omitempty"`
	// Cancelled lists the messages that the subagent had not read when it ended.
	Cancelled []string `json:"cancelled,omitempty"`
	// Files are those that the call changed.
	Files []FileChange `json:"files,omitempty"`
	// Survivors names the processes that the call started and could not end.
	Survivors []string `json:"survivors,omitempty"`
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
	// Ancestors is only in logs of format 1. It holds the seq of each ancestor at
	// this moment, the parent's first.
	Ancestors []int64 `json:"ancestors,omitempty"`
	// Skipped says that the call was approved and does not run, because of a steer
	// that the approver had not seen.
	Skipped bool `json:"skipped,omitempty"`
}

// ApprovalGranted adds a standing approval to the session.
type ApprovalGranted struct {
	Approval
}

// ApprovalCleared ends standing approvals.
type ApprovalCleared struct {
	IDs []string `json:"ids"`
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
	// Notice follows the summary, and lists the calls and subagents that have not
	// ended.
	Notice string `json:"notice,omitempty"`
}

// Quote is the text of an earlier message.
type Quote struct {
	Message string `json:"message"`
	Sender  string `json:"sender,omitempty"`
	Text    string `json:"text"`
	Origin
	// Remarks stand in place of a message, for what people said to a subagent.
	Remarks []Remark `json:"remarks,omitempty"`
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
	// ID is "SESSION/ID" for a subagent's message that a [Remark] quotes.
	ID   string `json:"id"`
	Text string `json:"text"`
	// Discarded lists, by seq, the compactions whose summaries were made from the
	// message. The model gets the history that they replaced again.
	Discarded []int64 `json:"discarded,omitempty"`
}
