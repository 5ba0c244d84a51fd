package event

import (
	"encoding/json"
	"time"
)

// ViewQuery selects a part of a session's view: what a person sees of it. The zero value
// selects all of it, and then follows it live.
type ViewQuery struct {
	// After is the Cursor of the last frame already seen, or the seq of an event.
	After string
	// Last, if After is empty, begins that many events before the present.
	Last int64
	// Until, unless 0, ends the view once it has covered the event with this seq.
	Until int64
}

// Frame is a piece of a session's view. Resuming from its Cursor misses nothing and
// repeats nothing, not even streamed text.
type Frame struct {
	Cursor string `json:"cursor"`
	// From and Seq say that the frame covers the events above From, up to Seq.
	From    int64    `json:"from"`
	Seq     int64    `json:"seq"`
	Updates []Update `json:"updates"`
}

// Update is one change to what a person sees. It has exactly one of the fields after Time,
// or none that this version knows. All but Text and Note give the whole of their subject,
// so each replaces the last one about that subject.
type Update struct {
	// Seq is that of the event behind the update, or else of the last event before it.
	Seq int64 `json:"seq"`
	// Time is that of the event. It is zero for what is being streamed.
	Time time.Time `json:"time,omitzero"`

	Message  *MessageView  `json:"message,omitempty"`
	Text     *TextView     `json:"text,omitempty"`
	Draft    *DraftView    `json:"draft,omitempty"`
	Reply    *ReplyView    `json:"reply,omitempty"`
	Call     *CallView     `json:"call,omitempty"`
	Question *QuestionView `json:"question,omitempty"`
	Turn     *TurnView     `json:"turn,omitempty"`
	Stop     *StopView     `json:"stop,omitempty"`
	Rewind   *RewindView   `json:"rewind,omitempty"`
	Aside    *AsideView    `json:"aside,omitempty"`
	Note     *NoteView     `json:"note,omitempty"`
	// Session is the present state, with the inbox, the open questions and what the session
	// needs. The first comes once the view has caught up, and another whenever it changes.
	Session *Session `json:"session,omitempty"`
	// Waits comes only beside Session. It says to a person what each message of that inbox
	// waits for, by the message's ID.
	Waits map[string]string `json:"waits,omitempty"`
}

// Change says what has just happened to a message, a call or a turn.
type Change string

// The changes of a message.
const (
	ChangeAccepted  Change = "accepted"
	ChangeReworded  Change = "reworded"
	ChangePlaced    Change = "placed"
	ChangeDue       Change = "due"
	ChangeMoved     Change = "moved"
	ChangeHeld      Change = "held"
	ChangeReleased  Change = "released"
	ChangeCancelled Change = "cancelled"
	ChangeRejected  Change = "rejected"
	ChangeDelivered Change = "delivered"
	ChangeRelayed   Change = "relayed"
	ChangeRedacted  Change = "redacted"
	ChangeOmitted   Change = "omitted"
	ChangeRewound   Change = "rewound"
)

// The changes of a call or a turn. ChangeEnded is also that of a message whose turn ends.
const (
	ChangeProposed  Change = "proposed"  // the model has asked for the call
	ChangeStarted   Change = "started"   // the call runs, or the turn is open
	ChangeWaiting   Change = "waiting"   // the call waits for a person or to run again, or the turn for a worker or a retry
	ChangeWorking   Change = "working"   // the turn has a worker, or a new step
	ChangeDelegated Change = "delegated" // a subagent does the call's work
	ChangeDetached  Change = "detached"  // the turn goes on beside the call
	ChangeStopping  Change = "stopping"
	ChangeEnded     Change = "ended"
)

// MessageView is a message as it now stands. What a pending one waits on is in the
// inbox of [Update.Session].
type MessageView struct {
	Receipt
	Change Change `json:"change"`
	// From says who wrote a message that no person sent to this session, as in "from the
	// lead agent". Such a message is not a person's to edit.
	From string `json:"from,omitempty"`
}

// TextView is text to append to a step's reply or reasoning, to a call's output, or to the
// answer to the open side question.
type TextView struct {
	Kind DeltaKind `json:"kind"`
	Turn int       `json:"turn"`
	Step int       `json:"step"`
	Call string    `json:"call,omitempty"`
	Text string    `json:"text"`
	// Gap says that some output was left out ahead of Text.
	Gap bool `json:"gap,omitempty"`
}

// DraftView is a call that the model is still writing. It comes when the tool is known and
// again when Gist is, and is over with the step's reply.
type DraftView struct {
	Turn  int    `json:"turn"`
	Step  int    `json:"step"`
	Index int    `json:"index"`
	Tool  string `json:"tool"`
	Gist  string `json:"gist,omitempty"`
}

// ReplyView ends a step's reply, and has all of it. An imported reply, like its calls, has the
// Turn 0 and a Step that no other has.
type ReplyView struct {
	Turn      int    `json:"turn"`
	Step      int    `json:"step"`
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	// Appended says that the step's text updates add up to Text and Reasoning. If it is
	// false, show these in their place: a reply that was never streamed has had no such
	// update, and one that was cut may have had more.
	Appended bool `json:"appended,omitempty"`
	// Lost says that the step gave no reply, so that what was streamed is not in the log.
	Lost bool `json:"lost,omitempty"`
	// Continues says that it carries on the reply before, which broke off. Answers says
	// that, together with what it continues, it is a part of the turn's text.
	Continues bool `json:"continues,omitempty"`
	Answers   bool `json:"answers,omitempty"`
	// Replaces is how many bytes at the end of the broken text it says again. Drop them
	// before you join the two.
	Replaces int `json:"replaces,omitempty"`
	// Cut is why it ended early, and Words says so to a person.
	Cut   Cut    `json:"cut,omitempty"`
	Words string `json:"words,omitempty"`
}

// CallView is a call as it now stands.
type CallView struct {
	Call
	Turn   int        `json:"turn"`
	Step   int        `json:"step"`
	Change Change     `json:"change"`
	Status CallStatus `json:"status"`
	// Gist is the part of the input that stands for the call, such as its path or command.
	Gist string `json:"gist,omitempty"`
	// Asking says that it waits on a question, and Resumed that it runs again with an answer.
	Asking   bool `json:"asking,omitempty"`
	Resumed  bool `json:"resumed,omitempty"`
	Detached bool `json:"detached,omitempty"`
	Stopping bool `json:"stopping,omitempty"`
	// IsEffect says that the loop made the call itself, and no model asked for it.
	IsEffect bool `json:"is_effect,omitempty"`
	// StandingApproval is the ID of the one under which it runs.
	StandingApproval string `json:"standing_approval,omitempty"`
	// Subagent is the session that does a delegation's work, and Label the start of its task.
	Subagent string `json:"subagent,omitempty"`
	Label    string `json:"label,omitempty"`

	// Once it has ended, these are as in a [CallFinished].
	Check     bool         `json:"check,omitempty"`
	Output    string       `json:"output,omitempty"`
	Files     []FileChange `json:"files,omitempty"`
	Calls     []CallReport `json:"calls,omitempty"`
	Remarks   []Remark     `json:"remarks,omitempty"`
	Cancelled []string     `json:"cancelled,omitempty"`
	Survivors []string     `json:"survivors,omitempty"`
	// Appended says that the call's text updates since it last started add up to Output.
	Appended bool `json:"appended,omitempty"`
	// Words explains any status but completed to a person.
	Words string `json:"words,omitempty"`
}

// QuestionView is a question, of the session or of a subagent. The steers that wait behind
// an approval are in the questions of [Update.Session].
type QuestionView struct {
	Question
	// Gist stands for the call that is to be approved.
	Gist string `json:"gist,omitempty"`
	// Once it is closed, these are as in a [QuestionClosed], and Words says so to a person.
	Resolution Resolution `json:"resolution,omitempty"`
	Answer     *Answer    `json:"answer,omitempty"`
	Skipped    bool       `json:"skipped,omitempty"`
	Words      string     `json:"words,omitempty"`
}

// TurnView is a turn as it now stands.
type TurnView struct {
	Turn   int    `json:"turn"`
	Step   int    `json:"step"`
	Change Change `json:"change"`
	// Taken says that a server or a worker has the turn.
	Taken    bool `json:"taken,omitempty"`
	Stopping bool `json:"stopping,omitempty"`
	// Retry says that a retry opened it.
	Retry bool `json:"retry,omitempty"`
	// RetryAt is set while the turn waits to ask the model again.
	RetryAt time.Time `json:"retry_at,omitzero"`

	// Once it has ended, these are as in a [Turn], but Calls is empty if it completed.
	Outcome Outcome         `json:"outcome,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Text    string          `json:"text,omitempty"`
	Last    string          `json:"last,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	Calls   []CallReport    `json:"calls,omitempty"`
	Usage   Usage           `json:"usage,omitzero"`
	// Refused says that it failed because the model or its host declined the content.
	Refused bool `json:"refused,omitempty"`
	// Stop is the first stop that the turn met.
	Stop *StopView `json:"stop,omitempty"`
	// Words says to a person how it ended, unless it completed.
	Words string `json:"words,omitempty"`
}

// StopView is a stop, with what became of the messages that were pending.
type StopView struct {
	// Turn is 0 if none was open.
	Turn      int      `json:"turn,omitempty"`
	Held      []string `json:"held,omitempty"`
	Cancelled []string `json:"cancelled,omitempty"`
	// Background has the calls whose background work it stops. A note says how each ended.
	Background []string `json:"background,omitempty"`
}

// RewindView is a rewind that has ended. What the updates from the seq From up to this one put
// in the conversation is no longer a part of it. A message is put there when it is delivered.
type RewindView struct {
	Before string `json:"before"`
	From   int64  `json:"from"`
	// Restored, Conflicts and Stands are as in a [RewindReport], and Words sums them up.
	Restored  []string     `json:"restored,omitempty"`
	Conflicts []string     `json:"conflicts,omitempty"`
	Stands    []CallReport `json:"stands,omitempty"`
	Words     string       `json:"words"`
}

// AsideView is a side question as it now stands. Once it has ended, its Answer takes the place
// of the text that was appended.
type AsideView struct {
	Receipt
	// Words says to a person why it has no answer.
	Words string `json:"words,omitempty"`
}

// NoteView is a line from Steerway to a person, about anything that has no view of its own.
// A front end that shows Text and Detail needs to know no Topic.
type NoteView struct {
	// Topic is the type of the event behind it, such as "compaction.finished".
	Topic string `json:"topic"`
	Text  string `json:"text"`
	// Detail is longer text that a model or a tool wrote, such as a summary.
	Detail string `json:"detail,omitempty"`
	// Warning marks something that went wrong.
	Warning bool `json:"warning,omitempty"`
	// Turn and Step are those of a failed request, and RetryAt is when it is made again.
	Turn    int       `json:"turn,omitempty"`
	Step    int       `json:"step,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Background is how background work ended.
	Background *CallReport `json:"background,omitempty"`
	// Deferred is what became of a deferred call.
	Deferred *ResultOf `json:"deferred,omitempty"`
}
