package event

import (
	"encoding/json"
	"time"
)

// Status is what a session is doing.
type Status string

// The statuses of a session.
const (
	Idle     Status = "idle"
	Running  Status = "running"
	Waiting  Status = "waiting" // on a question
	Stopping Status = "stopping"
	Paused   Status = "paused"
)

// Settings describe a session.
type Settings struct {
	Agent string `json:"agent,omitempty"`
	Title string `json:"title,omitempty"`
	// Metadata is for tools. The model never sees it.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Instructions add to the agent's. Subagents have those of their root session.
	Instructions string `json:"instructions,omitempty"`
	// Workspace is the folder that workspace tools use: absolute, or relative
	// to their own.
	Workspace string `json:"workspace,omitempty"`
	// Tenant names whom the session's work counts against when turns wait for a worker.
	// Subagents have that of their root session.
	Tenant string `json:"tenant,omitempty"`
}

// SettingsEdit changes a session's [Settings]. A nil field changes nothing, and one
// that points to an empty string removes the setting.
type SettingsEdit struct {
	// Agent changes nothing if it is empty. A new session then gets the default.
	Agent string  `json:"agent,omitempty"`
	Title *string `json:"title,omitempty"`
	// Metadata is merged, and an empty value removes its key.
	Metadata     map[string]string `json:"metadata,omitempty"`
	Instructions *string           `json:"instructions,omitempty"`
	Workspace    *string           `json:"workspace,omitempty"`
	Tenant       *string           `json:"tenant,omitempty"`
	// History starts a new session with a conversation that took place elsewhere. Each entry
	// needs a Role and content, and each call the entry with its result right behind it.
	History []Entry `json:"history,omitempty" maxItems:"50000"`
	// Creator is as in a [Message].
	Creator string `json:"-"`
}

// Agents lists those that a session can be given, the default first.
type Agents struct {
	Agents []AgentInfo `json:"agents"`
}

// AgentInfo describes an agent.
type AgentInfo struct {
	Name string `json:"name"`
	// Model names its model, if the agent does.
	Model string `json:"model,omitempty"`
	// External says that workers outside the server run its turns.
	External bool `json:"external,omitempty"`
}

// UnnamedModel stands for a model whose agent gave it no name.
const UnnamedModel = "unnamed"

// Overview is a session's line in a list.
type Overview struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Title is the one that was set, or else the start of the first message.
	Title  string `json:"title,omitempty"`
	Status Status `json:"status"`
	// Model names the model that last ran the session. It is empty before any has, and
	// [UnnamedModel] if that one had no name.
	Model string `json:"model,omitempty"`
	// Turn is the number of the open turn, or else of the last; 0 before any.
	Turn int `json:"turn"`
	// Outcome is that of the last turn. It is empty while one is open, and after a rewind.
	Outcome Outcome `json:"outcome,omitempty"`
	// Held counts the messages that wait for a resume.
	Held int `json:"held"`
	// Attention says that a person should look: a question is open, messages are held,
	// the last turn failed, or a subagent is paused and its root session is not.
	Attention bool `json:"attention"`
	// Seq is that of the latest event.
	Seq     int64     `json:"seq"`
	Updated time.Time `json:"updated"`
}

// Session is all of a session's present state, as of Seq.
type Session struct {
	Overview
	Metadata     map[string]string `json:"metadata,omitempty"`
	Instructions string            `json:"instructions,omitempty"`
	Workspace    string            `json:"workspace,omitempty"`
	Tenant       string            `json:"tenant,omitempty"`
	// Parent is the session that delegated to this one.
	Parent string `json:"parent,omitempty"`
	// TurnOpen says that a turn has started and not ended. Status does not show that while the session is paused.
	TurnOpen bool `json:"turn_open"`
	// TurnSeq is the seq at which a turn last started or ended, or an entry was last imported.
	TurnSeq int64 `json:"turn_seq,omitempty"`
	// ForkOf is the session that this one was forked from.
	ForkOf string `json:"fork_of,omitempty"`
	// Closed says that it takes no more messages: its delegation has ended, or it
	// is being deleted.
	Closed bool `json:"closed,omitempty"`
	// Needs says what the session cannot go on without. It is empty if it needs nobody.
	Needs Need `json:"needs,omitempty"`
	// Compacting says that a compaction is running or has been asked for.
	Compacting bool `json:"compacting,omitempty"`
	// Rewinding says that a rewind has begun and not ended. Rewound has the parts of the log
	// that rewinds have taken back.
	Rewinding bool       `json:"rewinding,omitempty"`
	Rewound   []SeqRange `json:"rewound,omitempty"`
	// Aside is the side question that is being answered.
	Aside *Receipt `json:"aside,omitempty"`
	// Inbox holds the pending messages; the follow-ups in the order of their
	// turns, and the scheduled ones last.
	Inbox     []Receipt  `json:"inbox"`
	Questions []Question `json:"questions"`
	// Delegations are those of the open turn.
	Delegations []Delegation `json:"delegations"`
	// Background lists the calls whose work goes on in the background.
	Background []BackgroundCall `json:"background,omitempty"`
	// Deferred lists the calls, also of subagents, that wait for another system's result.
	Deferred []DeferredCall `json:"deferred,omitempty"`
	// Approvals are the standing ones that were given in this session.
	Approvals []Approval `json:"approvals,omitempty"`

	// Created is set on the reply to the request that made the session.
	Created bool `json:"-"`
}

// AbridgedInbox is the most text, in bytes, that the inbox has in the view's [Session] and in
// one that answers a change. See [Receipt.TextLeftOut].
const AbridgedInbox = 64 << 10

// Need is what a session waits for that only a person can give.
type Need string

// The needs.
const (
	// NeedAnswer is for an open question, of the session or of a subagent.
	NeedAnswer Need = "answer"
	// NeedResume is for a pause, of the session or of a subagent, under which all work
	// has come to rest.
	NeedResume Need = "resume"
)

// Order is that of a list of sessions.
type Order string

// The orders. An empty one means ByID.
const (
	ByID Order = "id"
	// ByRecency puts the latest change first. A session that changes while its pages
	// are read moves ahead of them, and so is on none of the later ones.
	ByRecency Order = "recent"
)

// SessionQuery selects a page of root sessions.
type SessionQuery struct {
	Order  Order
	Status Status
	Prefix string
	// Attention keeps the sessions that have [Overview.Attention].
	Attention bool
	// Search keeps the sessions that have each of its words in their title or id, in any
	// letter case. It has at most 512 bytes.
	Search string
	// After is the Next of the page before.
	After string
	// Limit is 100 if zero, and at most 1,000.
	Limit int
}

// SessionPage is one page of a list of sessions.
type SessionPage struct {
	Sessions []Overview `json:"sessions"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

// Role is who speaks in an entry.
type Role string

// The roles.
const (
	UserRole      Role = "user"
	AssistantRole Role = "assistant"
	ToolRole      Role = "tool"
	// NoticeRole is the runtime speaking to the model. A provider sends a
	// notice in a part of its own, never joined to a user's words.
	NoticeRole Role = "notice"
)

// Entry is one item of a conversation: of the history that a model is sent, or
// of the transcript that a person reads.
type Entry struct {
	// ID is unique in the session and never changes.
	ID   string `json:"id"`
	Seq  int64  `json:"seq"`
	Role Role   `json:"role"`
	Turn int    `json:"turn"`
	Step int    `json:"step,omitempty"`
	Content
	// Time is only on an imported entry that was given one.
	Time time.Time `json:"time,omitzero"`
	// Rewound marks, in a transcript, an entry that a rewind has taken out of history.
	Rewound bool `json:"rewound,omitempty"`

	// For a user:
	Message string `json:"message,omitempty"`
	Mode    Mode   `json:"mode,omitempty"`
	Sender  string `json:"sender,omitempty"`
	// Editor is who reworded the message, if that is not its sender.
	Editor string `json:"editor,omitempty"`
	Origin

	// For the assistant:
	Reasoning string          `json:"reasoning,omitempty"`
	Calls     []Call          `json:"calls,omitempty"`
	Raw       json.RawMessage `json:"raw,omitempty"`
	Cut       Cut             `json:"cut,omitempty"`

	// For a tool's result:
	Call   string     `json:"call,omitempty"`
	Tool   string     `json:"tool,omitempty"`
	Status CallStatus `json:"status,omitempty"`
	// Remarks are those with which Text ends, for a delegation.
	Remarks []Remark `json:"remarks,omitempty"`
	// Files is only in a transcript.
	Files []FileChange `json:"files,omitempty"`

	// Outcome is on the notice of a turn that did not complete.
	Outcome Outcome `json:"outcome,omitempty"`
}

// TranscriptQuery selects a page of a transcript. The zero value selects the
// latest.
type TranscriptQuery struct {
	// Before is the Next of the page that was read last.
	Before int64
	// Limit is 200 entries if zero, and at most 1,000. A page also ends once
	// it holds 8 MiB.
	Limit int
}

// Transcript is one page of a conversation, oldest entry first.
type Transcript struct {
	Entries []Entry `json:"entries"`
	// Next leads to the page of earlier entries. It is 0 if there are none.
	Next int64 `json:"next"`
	// Seq is the last event that this page covers: follow events after it.
	Seq int64 `json:"seq"`
}
