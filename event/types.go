package event

// Bodies returns an empty body of each type that this version knows.
func Bodies() []Body {
	return []Body{
		&SessionCreated{}, &SessionUpdated{}, &SessionPaused{}, &SessionResumed{}, &SessionClosed{},
		&InboxAccepted{}, &InboxReworded{}, &InboxPlaced{}, &InboxMoved{}, &InboxHeld{},
		&InboxReleased{}, &InboxCancelled{}, &InboxRejected{}, &InboxDelivered{}, &InboxRelayed{},
		&StopRequested{},
		&TurnStarted{}, &TurnStopping{}, &TurnEnded{},
		&LeaseTaken{}, &LeaseEnded{},
		&StepStarted{}, &StepGated{}, &StepCutting{}, &StepReplied{}, &StepFailed{},
		&CallStarted{}, &CallRequeued{}, &CallDelegated{}, &CallDetached{}, &CallCancelling{},
		&CallFinished{},
		&BackgroundStarted{}, &BackgroundStopping{}, &BackgroundEnded{},
		&FileSaved{}, &FileKnown{},
		&QuestionOpened{}, &QuestionClosed{}, &ApprovalGranted{}, &ApprovalCleared{},
		&CompactionRequested{}, &CompactionStarted{}, &CompactionFinished{}, &CompactionFailed{},
		&HistoryRedacted{},
		&Delta{}, &CallDelta{},
	}
}

// Type implements [Body].
func (*SessionCreated) Type() string { return "session.created" }

// Type implements [Body].
func (*SessionUpdated) Type() string { return "session.updated" }

// Type implements [Body].
func (*SessionPaused) Type() string { return "session.paused" }

// Type implements [Body].
func (*SessionResumed) Type() string { return "session.resumed" }

// Type implements [Body].
func (*SessionClosed) Type() string { return "session.closed" }

// Type implements [Body].
func (*InboxAccepted) Type() string { return "inbox.accepted" }

// Type implements [Body].
func (*InboxReworded) Type() string { return "inbox.reworded" }

// Type implements [Body].
func (*InboxPlaced) Type() string { return "inbox.placed" }

// Type implements [Body].
func (*InboxMoved) Type() string { return "inbox.moved" }

// Type implements [Body].
func (*InboxHeld) Type() string { return "inbox.held" }

// Type implements [Body].
func (*InboxReleased) Type() string { return "inbox.released" }

// Type implements [Body].
func (*InboxCancelled) Type() string { return "inbox.cancelled" }

// Type implements [Body].
func (*InboxRejected) Type() string { return "inbox.rejected" }

// Type implements [Body].
func (*InboxDelivered) Type() string { return "inbox.delivered" }

// Type implements [Body].
func (*InboxRelayed) Type() string { return "inbox.relayed" }

// Type implements [Body].
func (*StopRequested) Type() string { return "stop.requested" }

// Type implements [Body].
func (*TurnStarted) Type() string { return "turn.started" }

// Type implements [Body].
func (*TurnStopping) Type() string { return "turn.stopping" }

// Type implements [Body].
func (*TurnEnded) Type() string { return "turn.ended" }

// Type implements [Body].
func (*LeaseTaken) Type() string { return "lease.taken" }

// Type implements [Body].
func (*LeaseEnded) Type() string { return "lease.ended" }

// Type implements [Body].
func (*StepStarted) Type() string { return "step.started" }

// Type implements [Body].
func (*StepGated) Type() string { return "step.gated" }

// Type implements [Body].
func (*StepCutting) Type() string { return "step.cutting" }

// Type implements [Body].
func (*StepReplied) Type() string { return "step.replied" }

// Type implements [Body].
func (*StepFailed) Type() string { return "step.failed" }

// Type implements [Body].
func (*CallStarted) Type() string { return "call.started" }

// Type implements [Body].
func (*CallRequeued) Type() string { return "call.requeued" }

// Type implements [Body].
func (*CallDelegated) Type() string { return "call.delegated" }

// Type implements [Body].
func (*CallDetached) Type() string { return "call.detached" }

// Type implements [Body].
func (*CallCancelling) Type() string { return "call.cancelling" }

// Type implements [Body].
func (*CallFinished) Type() string { return "call.finished" }

// Type implements [Body].
func (*BackgroundStarted) Type() string { return "background.started" }

// Type implements [Body].
func (*BackgroundStopping) Type() string { return "background.stopping" }

// Type implements [Body].
func (*BackgroundEnded) Type() string { return "background.ended" }

// Type implements [Body].
func (*FileSaved) Type() string { return "file.saved" }

// Type implements [Body].
func (*FileKnown) Type() string { return "file.known" }

// Type implements [Body].
func (*QuestionOpened) Type() string { return "question.opened" }

// Type implements [Body].
func (*QuestionClosed) Type() string { return "question.closed" }

// Type implements [Body].
func (*ApprovalGranted) Type() string { return "approval.granted" }

// Type implements [Body].
func (*ApprovalCleared) Type() string { return "approval.cleared" }

// Type implements [Body].
func (*CompactionRequested) Type() string { return "compaction.requested" }

// Type implements [Body].
func (*CompactionStarted) Type() string { return "compaction.started" }

// Type implements [Body].
func (*CompactionFinished) Type() string { return "compaction.finished" }

// Type implements [Body].
func (*CompactionFailed) Type() string { return "compaction.failed" }

// Type implements [Body].
func (*HistoryRedacted) Type() string { return "history.redacted" }

// Type implements [Body].
func (*Delta) Type() string { return "delta" }

// Type implements [Body].
func (*CallDelta) Type() string { return "call.delta" }
