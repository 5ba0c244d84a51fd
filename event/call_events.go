package event

var callBodies = []Body{
	&CallStarted{}, &CallRequeued{}, &CallDelegated{}, &CallDetached{}, &CallCancelling{}, &CallFinished{},
}

// CallStarted lets a call run: its tool is called once this is on disk.
type CallStarted struct {
	Call string `json:"call"`
	// Approval is the ID of the standing approval that lets it run, if one does.
	// Reason is what the person who gave that approval said.
	Approval string `json:"approval,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Type implements [Body].
func (*CallStarted) Type() string { return "call.started" }

// CallRequeued says that a call whose lease ended will be started again.
type CallRequeued struct {
	Call string `json:"call"`
}

// Type implements [Body].
func (*CallRequeued) Type() string { return "call.requeued" }

// CallDelegated hands a call's work to a child session.
type CallDelegated struct {
	Call    string `json:"call"`
	Session string `json:"session"`
	Label   string `json:"label"`
}

// Type implements [Body].
func (*CallDelegated) Type() string { return "call.delegated" }

// CallDetached lets the turn go on beside a running call. Note is its result
// for now; the real one reaches the model later, as a notice.
type CallDetached struct {
	Call string `json:"call"`
	Tool string `json:"tool"`
	Turn int    `json:"turn"`
	Step int    `json:"step"`
	Note string `json:"note"`
}

// Type implements [Body].
func (*CallDetached) Type() string { return "call.detached" }

// CallCancelling asks one running call to stop.
type CallCancelling struct {
	Call string `json:"call"`
	// ByModel says that the session's own model asked for this, and not a person.
	ByModel bool `json:"by_model,omitempty"`
}

// Type implements [Body].
func (*CallCancelling) Type() string { return "call.cancelling" }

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
	// IsEffect says that the loop made the call itself, so the result enters no history.
	IsEffect bool `json:"is_effect,omitempty"`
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
	// Images are those that the tool shows the model after Output.
	Images []Part `json:"images,omitempty"`
	// Failure is a digest of a failed call's tool, input and output. It tells whether the
	// model repeats a call that fails in the same way.
	Failure string `json:"failure,omitempty"`
}

// Type implements [Body].
func (*CallFinished) Type() string { return "call.finished" }
