package machine

import (
	"slices"
	"time"

	"github.com/steerway/steerway/event"
)

// State is what the rules need to know of a session. It holds ids and seqs,
// never the bodies of messages, replies or results. Its JSON is a snapshot that
// may be thrown away: see SnapshotKey.
type State struct {
	ID string
	// Log is random and never reused. Call keys and question ids come from it.
	Log     int64
	Seq     int64
	Updated time.Time

	Settings event.Settings
	// Configured is the seq of the event that last changed Settings.
	Configured int64
	// Preview is the start of a message, which lists show if the session has no title.
	// PreviewOf is the id of that message.
	Preview   string `json:",omitempty"`
	PreviewOf string `json:",omitempty"`
	Parent    string `json:",omitempty"`
	// ParentCall is the call whose work a subagent does. Logs of format 1 lack it.
	ParentCall string `json:",omitempty"`
	ForkOf     string `json:",omitempty"`
	Children   int    `json:",omitempty"`
	Paused     bool   `json:",omitempty"`
	Closed     bool   `json:",omitempty"`
	// PausedSubagents is kept only by a root session.
	PausedSubagents []string `json:",omitempty"`

	Inbox Inbox
	// Sender is the first named sender; ManySenders says there was another.
	Sender      string `json:",omitempty"`
	ManySenders bool   `json:",omitempty"`

	Speakers speakers `json:",omitzero"`

	// Rewind is the one that has begun and not ended. Rewound has the parts of the log that
	// rewinds have taken back, and RewoundTurn is the last turn that one reached into.
	Rewind      *pendingRewind   `json:",omitempty"`
	Rewound     []event.SeqRange `json:",omitempty"`
	RewoundTurn int              `json:",omitempty"`
	// HasImports says that the session began with a conversation from elsewhere.
	HasImports bool   `json:",omitempty"`
	Aside      *Aside `json:",omitempty"`

	// Model names the model of the latest turn that the runtime itself ran.
	Model   string `json:",omitempty"`
	Context Context
	// Summaries are the latest compactions that stand, oldest first.
	Summaries []summary `json:",omitempty"`
	// Redacted is the seq of the latest redaction, and Rewritten that of the
	// latest redaction, omission, compaction or rewind.
	Redacted  int64 `json:",omitempty"`
	Rewritten int64 `json:",omitempty"`
	// Answered is the seq of the latest reply which shows that the host took its request.
	Answered int64 `json:",omitempty"`
	// LastImage is the seq at which an image last entered history, and ImagesOmitted that
	// of the latest omission of all images.
	LastImage     int64 `json:",omitempty"`
	ImagesOmitted int64 `json:",omitempty"`
	// LastPDF and PDFsOmitted say the same of PDFs alone.
	LastPDF     int64        `json:",omitempty"`
	PDFsOmitted int64        `json:",omitempty"`
	Import      importRecord `json:",omitzero"`

	Turns int
	// TurnSeq is the seq at which a turn last started or ended, or an entry was last imported.
	TurnSeq int64
	// LastEnd says how the latest ended turn ended.
	LastEnd turnEnd `json:",omitzero"`
	// LastEndLeftWork says that history has something for a retry of that turn to take up.
	LastEndLeftWork bool   `json:",omitempty"`
	Turn            *Turn  `json:",omitempty"`
	Lease           *Lease `json:",omitempty"`
	// Questions are the open ones, this session's and its descendants'.
	Questions  []OpenQuestion `json:",omitempty"`
	Background []*Background  `json:",omitempty"`
	Deferred   []Deferred     `json:",omitempty"`
	// Approvals are the standing approvals that were given in this session.
	Approvals []standingApproval `json:",omitempty"`
	// ForLead is what a subagent's lead is told when the delegation ends.
	ForLead leadReport `json:",omitzero"`
}

// SnapshotKey is where a State is kept beside its log. A change to State's
// fields or meaning needs a new key, so that older snapshots are passed over.
const SnapshotKey = "snapshot/2"

// Lease is the sole right to run a session. Its ID is random.
type Lease struct {
	ID    string
	Owner string
	// ForCompaction says that the lease was taken to compact an idle session, and runs no turn.
	ForCompaction bool
	// ForRewind says the same of a lease that was taken to carry out a rewind.
	ForRewind bool `json:",omitempty"`
}

// OpenQuestion points to the event that opened a question in this log.
type OpenQuestion struct {
	ID      string
	Session string
	Kind    event.QuestionKind
	Seq     int64
	// Expires is zero for a question with no deadline.
	Opened  time.Time
	Expires time.Time `json:",omitzero"`
}

// Turn is the open turn.
type Turn struct {
	Number  int
	Started time.Time
	Steps   int
	// Resumes says that a retry opened the turn, to take up the work of the one before.
	Resumes bool `json:",omitempty"`
	// External says that workers outside the runtime run it.
	External bool `json:",omitempty"`
	// Requesting says that the latest step's model request is in flight.
	Requesting bool
	// Gated is when the reply being streamed began a call to which the gate applies.
	// Cutting says that a steer has since asked for the end of that reply.
	Gated   time.Time `json:",omitzero"`
	Cutting bool      `json:",omitempty"`
	// LostToSteer says that the latest step lost a call, or the end of its reply, to a steer.
	LostToSteer bool `json:",omitempty"`
	// Reply is the seq of the latest step's reply, once it has one.
	Reply int64
	// Calls are those of the latest step that have no result yet, in order.
	Calls    []*Call `json:",omitempty"`
	Detached []*Call `json:",omitempty"`
	// Parallel, unless 0, is how many of Calls may be under way at once.
	Parallel int `json:",omitempty"`

	// AwaitsReply says that the model must be asked again: its latest request got no whole
	// reply, or that reply asked for calls.
	AwaitsReply bool
	// HasLateResult says that a detached call ended since the latest step began.
	HasLateResult bool
	// EndsOnAssistant says that history ends with the model's own text, which some
	// providers refuse. The next step then begins with a notice.
	EndsOnAssistant bool
	// OwesAnswer says that the model has not answered since it last got a request or made a
	// call. EmptyReplies counts its replies in a row that then had nothing in them.
	OwesAnswer   bool `json:",omitempty"`
	EmptyReplies int  `json:",omitempty"`
	// Failures are those of the calls since something last changed.
	Failures []failure `json:",omitempty"`
	// LastCut says what cut the latest reply short, if anything did.
	LastCut event.Cut

	// Effects counts those that the loop has proposed. State is the seq of what it last saved,
	// and Continued that of its request for a step after the latest.
	Effects   int   `json:",omitempty"`
	State     int64 `json:",omitempty"`
	Continued int64 `json:",omitempty"`

	Replies     Replies
	Report      []event.CallReport `json:",omitempty"`
	Delegations []Delegation       `json:",omitempty"`
	Usage       event.Usage

	// Overflowed says that the latest step's request was too large. Overflows
	// counts those since the last reply, and Overflow is the seq of the latest.
	Overflowed bool
	Overflows  int
	Overflow   int64 `json:",omitempty"`
	// RepliesAfterOverflow counts the replies in a row that each took an overflow first.
	RepliesAfterOverflow int `json:",omitempty"`

	// Recoveries counts the crashes since the turn last made progress.
	Recoveries int
	// CrashesInChanges counts the crashes during calls other than reads, since such a call last
	// ran to its end. Replies and reads do not clear it: they are how a model tries again.
	CrashesInChanges int `json:",omitempty"`
	// Retries counts the failed requests since the last whole reply, and FailingSince is
	// when the first of them failed. RetryAt is when the present wait ends, or zero.
	Retries      int
	FailingSince time.Time `json:",omitzero"`
	RetryAt      time.Time
	// RetriedSteps counts the steps that failed and were tried again. The limit on steps
	// leaves them out.
	RetriedSteps int `json:",omitempty"`

	Ending *Ending `json:",omitempty"`
}

// Delegation labels the entry of a turn's report at index Report.
type Delegation struct {
	Report int
	Label  string
}

// Ending is how a turn will end once nothing of it is in flight.
type Ending struct {
	Outcome event.Outcome
	Reason  string
	Since   time.Time
}

type phase string

const (
	unstarted phase = ""
	running   phase = "running"
	asking    phase = "asking"
	delegated phase = "delegated"
)

// Call is a call that has no result yet.
type Call struct {
	ID     string
	Tool   string
	Step   int
	Report int // its index in the turn's report
	Effect event.Effect
	// Reply is the seq of the reply that asked for the call or, if IsEffect, of its proposal.
	Reply        int64
	IsEffect     bool `json:",omitempty"`
	Approval     bool
	OffersAlways bool `json:",omitempty"`
	Detachable   bool
	Malformed    bool `json:",omitempty"`

	Phase  phase
	Starts int
	// Lost says that an earlier run of the call ended with no result, so its effect is unknown.
	Lost bool
	// Cancelling is when the call was asked to stop, or zero.
	Cancelling time.Time
	// CancelledByModel says that the model asked for the cancellation, and not a person.
	CancelledByModel bool `json:",omitempty"`
	Child            string

	// Question is the id of the call's open question. Approving says that the question
	// is an approval.
	Question  string
	Approving bool
	// Answers are the seqs of the answers to the tool's own questions.
	Answers []int64 `json:",omitempty"`
	// ApprovedAt is the seq at which a person approved the call. Older steers do not
	// close the gate: had the person not seen one, the call would have been skipped.
	ApprovedAt int64
	// Reason is the seq of the event with the words that came with its approval.
	Reason int64 `json:",omitempty"`
}

// Status is what the session is doing.
func (s *State) Status() event.Status {
	switch {
	case s.Turn != nil && s.Turn.Ending != nil:
		return event.Stopping
	case s.Paused:
		return event.Paused
	case len(s.Questions) > 0:
		return event.Waiting
	case s.Turn != nil:
		return event.Running
	}
	return event.Idle
}

// Due is since when the session has needed a worker, or zero. A leased session stays due,
// so that it is found if its owner dies.
func (s *State) Due() time.Time {
	switch t := s.Turn; {
	case t == nil && s.Rewind != nil:
		return s.rewindDue()
	case t == nil:
		return s.Context.Requested
	case s.Lease == nil && (!s.hasWork() || !t.RetryAt.IsZero()):
		return time.Time{}
	default:
		return t.Started
	}
}

// isBusy reports whether the session needs a worker, now or after the wait before a retry.
func (s *State) isBusy() bool { return !s.Due().IsZero() || !s.retryWakeAt().IsZero() }

// Schedule is what the nodes must know to find a session that needs one of them.
type Schedule struct {
	Due, WakeAt time.Time
	// Owner is at work on the session, if anyone is.
	Owner string
}

// Schedule keeps a session with background work or a side question due under its owner, so
// that it is found if the owner dies.
func (s *State) Schedule() Schedule {
	schedule := Schedule{Due: s.Due(), WakeAt: s.WakeAt()}
	switch {
	case s.Lease != nil:
		schedule.Owner = s.Lease.Owner
	case schedule.Due.IsZero() && len(s.Background) > 0:
		schedule.Due, schedule.Owner = s.Background[0].Started, s.Background[0].Owner
	case schedule.Due.IsZero() && s.Aside != nil:
		schedule.Due, schedule.Owner = s.Aside.Asked, s.Aside.Owner
	}
	return schedule
}

// OpenTurn is the number of the open turn, or 0.
func (s *State) OpenTurn() int {
	if s.Turn == nil {
		return 0
	}
	return s.Turn.Number
}

// Weight counts the entries in the state's lists, as a measure of what a snapshot costs.
func (s *State) Weight() int {
	weight := len(s.Inbox.byID) + len(s.Deferred) + len(s.Rewound)
	if s.Turn == nil {
		return weight
	}
	return weight + len(s.Turn.Report) + len(s.Turn.Replies.Answers)
}

// runnable reports whether some message would start a turn now.
func (s *State) runnable() bool {
	return !s.Paused && !s.Closed && s.Rewind == nil && s.Inbox.startsWork()
}

// hasWork reports whether a worker could do something in the open turn, now or
// after a retry wait.
func (s *State) hasWork() bool {
	t := s.Turn
	switch {
	case t.Ending != nil:
		return false
	case len(t.Calls) > 0 && t.External && t.Calls[0].Phase == asking:
		return false // a worker that takes calls one at a time stops at this one
	case len(t.Calls) > 0:
		return slices.ContainsFunc(t.Calls, t.mayStart)
	case s.needsStep():
		return !s.Paused
	default:
		return len(t.Detached) == 0 || t.LastCut == event.CutByMaxTokens
	}
}

// needsStep reports whether the model has something to see at this boundary.
func (s *State) needsStep() bool {
	t := s.Turn
	if t.takesFollowups() {
		return s.Inbox.startsWork() // the message that opened the turn may have been withdrawn or held since
	}
	return t.AwaitsReply || t.HasLateResult || s.Inbox.forNextStep() > 0
}

// takesFollowups reports whether the next boundary is the one that claims the turn's follow-ups.
func (t *Turn) takesFollowups() bool { return t.Steps == 0 && !t.Resumes }

// mayStart says whether the order of calls lets c start: reads go beside the
// reads next to them, up to a limit, and any other call goes alone.
func (t *Turn) mayStart(c *Call) bool {
	if c.Phase != unstarted {
		return false
	}
	for i, earlier := range t.Calls {
		if earlier == c {
			break
		}
		if earlier.Effect != event.Read || c.Effect != event.Read || i+1 == t.Parallel {
			return false
		}
	}
	return true
}

// open returns the calls that have no result, oldest first, in a slice that
// stays as it is while they get one.
func (t *Turn) open() []*Call {
	return slices.Concat(t.Detached, t.Calls)
}

func (t *Turn) call(id string) *Call {
	if t == nil {
		return nil
	}
	for _, calls := range [][]*Call{t.Calls, t.Detached} {
		if i := slices.IndexFunc(calls, func(c *Call) bool { return c.ID == id }); i >= 0 {
			return calls[i]
		}
	}
	return nil
}

// inFlight reports whether the lease's owner is waiting on a model or a tool.
func (t *Turn) inFlight() bool {
	return t.Requesting || slices.ContainsFunc(t.Calls, isRunning) || slices.ContainsFunc(t.Detached, isRunning)
}

func isRunning(c *Call) bool { return c.Phase == running }
