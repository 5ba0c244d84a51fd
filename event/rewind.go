package event

var rewindBodies = []Body{
	&RewindRequested{}, &RewindFailed{}, &HistoryRewound{}, &HistoryImported{},
}

// Rewind asks to take the conversation back to just before a message.
type Rewind struct {
	// ID makes the request safe to repeat: a repeat returns the first report. One is made
	// up if it is empty.
	ID string `json:"id,omitempty"`
	// Before is the ID of a delivered message. Later requests lack it and all that followed.
	Before string `json:"before"`
	// Files also puts back what the file tools have changed since, unless somebody else has
	// changed the same file.
	Files bool `json:"files,omitempty"`
	// Message is a follow-up that runs next.
	Message *Message `json:"message,omitempty"`
	// DryRun gives the report and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// OnlyOf, unless empty, refuses the rewind unless this sender wrote every message that it
	// takes back or holds, and none is redacted. The server sets it for a token without control.
	OnlyOf string `json:"-"`
}

// RewindReport is what a rewind took back, and what it could not.
type RewindReport struct {
	// Restored are the files that are as they were. Conflicts are those that were left alone,
	// because somebody else has changed them too or they could not be written.
	Restored  []string `json:"restored"`
	Conflicts []string `json:"conflicts"`
	// Stands lists each call since then, other than a read, whose effect remains.
	Stands []CallReport `json:"stands"`
	// Held are the IDs of the messages that were pending.
	Held []string `json:"held"`
	// Message is the receipt of the message that the rewind carried.
	Message *Receipt `json:"message,omitempty"`
}

// SeqRange is the events from the seq From up to, but without, To.
type SeqRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Has reports whether seq is in the range.
func (r SeqRange) Has(seq int64) bool { return r.From <= seq && seq < r.To }

// Fork asks for a new session with the settings and history of another.
type Fork struct {
	// ID is that of the new session.
	ID string `json:"id"`
	// Before is the ID of the first delivered message to leave out. Without it, the new session
	// has everything up to the end of the last turn that has ended.
	Before string `json:"before,omitempty"`
}

// TurnChanges is what the file tools did in one turn, and in its subagents.
type TurnChanges struct {
	// Files has one change for each file, in the order of their first changes.
	Files []FileChange `json:"files"`
}

// RewindRequested begins a rewind. No turn starts until a HistoryRewound or a RewindFailed.
type RewindRequested struct {
	ID     string `json:"id"`
	Before string `json:"before"`
	// From is the seq of the first event to take back.
	From  int64    `json:"from"`
	Files bool     `json:"files,omitempty"`
	Held  []string `json:"held,omitempty"`
	// Message is the ID of the message that it carries.
	Message string `json:"message,omitempty"`
}

// Type implements [Body].
func (*RewindRequested) Type() string { return "rewind.requested" }

// RewindFailed ends a rewind that has left the conversation as it was.
type RewindFailed struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// Type implements [Body].
func (*RewindFailed) Type() string { return "rewind.failed" }

// HistoryRewound takes out of history what entered it from the seq From up to this event.
// The log and the transcript keep all of that.
type HistoryRewound struct {
	// ID, Before and From are those of the RewindRequested.
	ID     string `json:"id"`
	Before string `json:"before"`
	From   int64  `json:"from"`
	// Through is the last event that the rewind looked at.
	Through int64 `json:"through"`
	// Messages are the IDs of those that it takes back.
	Messages []string `json:"messages"`
	// Restored, Conflicts and Stands are as in a [RewindReport].
	Restored  []string     `json:"restored,omitempty"`
	Conflicts []string     `json:"conflicts,omitempty"`
	Stands    []CallReport `json:"stands,omitempty"`
	// Discarded lists, by seq, the compactions that were made since From.
	Discarded []int64 `json:"discarded,omitempty"`
	// Notice tells the model what stands, and Repeated are the notifies that it gets again.
	Notice   string  `json:"notice,omitempty"`
	Repeated []Quote `json:"repeated,omitempty"`
	// Tokens is an estimate of the size of history afterwards.
	Tokens int `json:"tokens"`
}

// Type implements [Body].
func (*HistoryRewound) Type() string { return "history.rewound" }

// HistoryImported adds one entry of a conversation that took place elsewhere. Such events
// follow the SessionCreated of an import or a fork, in its commit.
type HistoryImported struct {
	// Entry has no ID, Seq, Turn or Step of its own.
	Entry Entry `json:"entry"`
	// Notices go ahead of a message that a fork has copied, as they did when it was delivered.
	Notices []string `json:"notices,omitempty"`
}

// Type implements [Body].
func (*HistoryImported) Type() string { return "history.imported" }
