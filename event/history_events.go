package event

import "time"

var historyBodies = []Body{
	&CompactionRequested{}, &CompactionStarted{}, &CompactionFinished{}, &CompactionFailed{}, &HistoryRedacted{}, &HistoryOmitted{},
}

// CompactionRequested asks for a compaction at the next boundary, or at once if
// no turn is open.
type CompactionRequested struct{}

// Type implements [Body].
func (*CompactionRequested) Type() string { return "compaction.requested" }

// CompactionStarted says that a model is being asked for a summary.
type CompactionStarted struct{}

// Type implements [Body].
func (*CompactionStarted) Type() string { return "compaction.started" }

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

// Type implements [Body].
func (*CompactionFinished) Type() string { return "compaction.finished" }

// Quote is the text of an earlier message.
type Quote struct {
	Message string `json:"message"`
	Sender  string `json:"sender,omitempty"`
	Editor  string `json:"editor,omitempty"`
	Text    string `json:"text"`
	Origin
	// Remarks stand in place of a message, for what people said to a subagent.
	Remarks []Remark `json:"remarks,omitempty"`
	// Stopped says that this is the first or the last quote from a turn which was stopped.
	Stopped bool `json:"stopped,omitempty"`
	// Open says that it is from a turn which goes on after the summary, and may yet be stopped.
	Open bool `json:"open,omitempty"`
}

// CompactionFailed ends a compaction that has changed nothing.
type CompactionFailed struct {
	Reason string `json:"reason"`
	// Again says that it will be tried again; not before RetryAt, if that is set.
	Again   bool      `json:"again,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
	Usage   Usage     `json:"usage,omitzero"`
}

// Type implements [Body].
func (*CompactionFailed) Type() string { return "compaction.failed" }

// HistoryRedacted puts Text in place of a delivered message in later requests.
type HistoryRedacted struct {
	// ID is "SESSION/ID" for a subagent's message that a [Remark] quotes.
	ID   string `json:"id"`
	Text string `json:"text"`
	// Entered is the seq at which the words entered history, if they did.
	Entered int64 `json:"entered,omitempty"`
	// Discarded lists, by seq, the compactions whose summaries were made from the
	// message. The model gets the history that they replaced again.
	Discarded []int64 `json:"discarded,omitempty"`
}

// Type implements [Body].
func (*HistoryRedacted) Type() string { return "history.redacted" }

// HistoryOmitted keeps content that the model's host would not take out of later requests,
// so that it fails no later turn. The log and the transcript keep the content.
type HistoryOmitted struct {
	// Message or Call names the message or the call's result. With neither, the event is
	// about every image so far or, without Images, about all that the session was imported or forked with.
	Message string `json:"message,omitempty"`
	Call    string `json:"call,omitempty"`
	// Images says that only images and PDFs are left out, and the words stay. PDFs narrows
	// that to the PDFs.
	Images bool `json:"images,omitempty"`
	PDFs   bool `json:"pdfs,omitempty"`
	// Text is the placeholder that the model gets.
	Text string `json:"text"`
	// Tokens estimates how much smaller history becomes.
	Tokens int `json:"tokens,omitempty"`
}

// Type implements [Body].
func (*HistoryOmitted) Type() string { return "history.omitted" }
