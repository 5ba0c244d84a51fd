package event

import "time"

// The types of a [FleetChange]. All but FleetSessionDeleted and FleetCheckpoint are named
// for the event that causes them.
const (
	FleetSessionCreated = "session.created"
	// FleetSessionDeleted stands for the session's subagents too.
	FleetSessionDeleted = "session.deleted"
	FleetTurnStarted    = "turn.started"
	FleetTurnEnded      = "turn.ended"
	FleetQuestionOpened = "question.opened"
	FleetQuestionClosed = "question.closed"
	FleetCallDeferred   = "call.deferred"

	// FleetCheckpoint is no change, and has only a Cursor. A reader gets one first, and
	// another at most once a second while changes that it did not ask for go by. Keep its
	// Cursor like any other, so that resuming misses nothing and the cursor does not expire.
	FleetCheckpoint = "checkpoint"
)

// FleetTypes returns the types that a [ChangeQuery] can ask for.
func FleetTypes() []string {
	return []string{
		FleetSessionCreated, FleetSessionDeleted, FleetTurnStarted, FleetTurnEnded, FleetQuestionOpened, FleetQuestionClosed, FleetCallDeferred,
	}
}

// FleetChange is one entry in the stream of all sessions' changes. It holds ids, states
// and figures, and never what anybody said.
type FleetChange struct {
	// Cursor is opaque. As [ChangeQuery.After], it resumes just after this change.
	Cursor  string `json:"-"`
	Session string `json:"session"`
	// Log is opaque. It differs for a session that was deleted and made again.
	Log string `json:"log"`
	// Seq is that of the event which caused the change; for a deletion, it is one more than
	// the last. Log and Seq together identify a change.
	Seq  int64     `json:"seq"`
	Type string    `json:"type"`
	Time time.Time `json:"time"`

	Agent string `json:"agent,omitempty"`
	// Parent is set if Session is a subagent's.
	Parent string `json:"parent,omitempty"`

	// Turn is set when a turn starts or ends, and Outcome, Usage and Model when it ends.
	// Usage includes that of the turn's subagents.
	Turn    int     `json:"turn,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	Usage   Usage   `json:"usage,omitzero"`
	Model   string  `json:"model,omitempty"`

	// Question is the id of a question. Kind is set when it opens, and Resolution when it closes.
	Question   string       `json:"question,omitempty"`
	Kind       QuestionKind `json:"kind,omitempty"`
	Resolution Resolution   `json:"resolution,omitempty"`
	// Expires is the deadline of a question or a deferred call, if it has one.
	Expires time.Time `json:"expires,omitzero"`

	// Call and Tool name the call that asks, or that was deferred.
	Call string `json:"call,omitempty"`
	Tool string `json:"tool,omitempty"`
	// Key names a deferred call to whoever delivers its result. A scoped token sees it only
	// with inspect or notify.
	Key string `json:"key,omitempty"`
}

// FromStart, as [ChangeQuery.After], begins at the oldest change that is kept.
const FromStart = "start"

// ChangeQuery selects from the stream of all sessions' changes.
type ChangeQuery struct {
	// After is a change's Cursor, or [FromStart]. If it is empty, the stream begins now.
	After string
	// Prefix keeps the sessions whose id begins with it.
	Prefix string
	// Types, unless empty, keeps the changes of these types.
	Types []string
}

// QuestionQuery selects a page of the open questions of all sessions.
type QuestionQuery struct {
	// Prefix keeps the questions whose asking session's id begins with it.
	Prefix string
	// Kinds, unless empty, keeps the questions of these kinds.
	Kinds []QuestionKind
	// After is the Next of the page before.
	After string
	// Limit is 100 if zero, and at most 1,000.
	Limit int
}

// QuestionPage is one page of open questions, oldest first.
type QuestionPage struct {
	Questions []Question `json:"questions"`
	// Next is empty on the last page.
	Next string `json:"next"`
}
