package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// A rewind takes two commits. The first stops the session and keeps any turn from starting.
// The session is then due, and a worker reads what has happened since, restores the files and
// makes the second. Restoring a file twice is harmless, so after a crash another worker just
// starts over, up to [MaxCrashes] times.

// maxRepeatedBytes bounds the text of the notifies that a rewind repeats. The latest that fit are kept.
const maxRepeatedBytes = 256 << 10

// pendingRewind is a rewind between its two commits. Seq points to its RewindRequested.
type pendingRewind struct {
	Seq       int64
	Requested time.Time
	// Crashes counts the workers that have died while they had it.
	Crashes int `json:",omitempty"`
}

// speakers is enough of who has spoken to tell whether one sender wrote everything since a seq.
type speakers struct {
	// Latest sent the last message of a person that was delivered, at the seq LatestAt.
	// OthersAt is that of the last one from anybody else.
	Latest             string
	LatestAt, OthersAt int64
	// RedactedAt is the highest seq at which words entered history that were then redacted.
	RedactedAt int64
}

func (p *speakers) add(sender string, seq int64) {
	if sender != p.Latest {
		p.OthersAt = p.LatestAt
	}
	p.Latest, p.LatestAt = sender, seq
}

func (p *speakers) addRemarks(remarks []event.Remark, seq int64) {
	for _, remark := range remarks {
		if remark.Message != "" {
			p.add(remark.Sender, seq)
		}
	}
}

func (p *speakers) onlyOf(sender string, from int64) bool {
	return (p.Latest == sender || p.LatestAt < from) && p.OthersAt < from && p.RedactedAt < from
}

func (s *State) applySpeakers(e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		if s.isPersonsOwn(s.Inbox.byID[b.ID]) {
			s.Speakers.add(b.Sender, e.Seq)
		}
	case *event.HistoryImported:
		if b.Entry.Role == event.UserRole {
			s.Speakers.add(b.Entry.Sender, e.Seq)
			s.noteSender(b.Entry.Sender)
		}
		s.Speakers.addRemarks(b.Entry.Remarks, e.Seq)
	case *event.CallFinished:
		s.Speakers.addRemarks(b.Remarks, e.Seq)
	case *event.HistoryRedacted:
		s.Speakers.RedactedAt = max(s.Speakers.RedactedAt, cmp.Or(b.Entered, e.Seq)) // format 1 does not say
	}
}

func (s *State) isPersonsOwn(m *Pending) bool {
	return m.Mode != event.Notify && m.Origin == event.Origin{} && (s.Parent == "" || m.ID != TaskID)
}

func (s *State) applyRewind(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.RewindRequested:
		s.Rewind = &pendingRewind{Seq: e.Seq, Requested: e.Time}
	case *event.RewindFailed:
		s.Rewind = nil
	case *event.HistoryRewound:
		s.Rewound = append(slices.DeleteFunc(s.Rewound, func(r event.SeqRange) bool { return r.From >= b.From }), event.SeqRange{From: b.From, To: e.Seq})
		s.Summaries = s.Summaries[:len(s.Summaries)-len(b.Discarded)]
		s.Rewind, s.Rewritten, s.RewoundTurn = nil, e.Seq, s.Turns
		s.Import.FailedTurn = 0
		s.Context = Context{Tokens: b.Tokens, Requested: s.Context.Requested}
	case *event.HistoryImported:
		s.HasImports, s.TurnSeq = true, e.Seq
		s.Import.From, s.Import.Through = cmp.Or(s.Import.From, e.Seq), e.Seq
	default:
		return false
	}
	return true
}

func (s *State) isRewound(seq int64) bool {
	return slices.ContainsFunc(s.Rewound, func(r event.SeqRange) bool { return r.Has(seq) })
}

// rewindDue is since when a rewind has needed a worker, or zero while it waits for background
// work that is being stopped.
func (s *State) rewindDue() time.Time {
	if s.Lease == nil && slices.ContainsFunc(s.Background, func(work *Background) bool { return !work.Stopping.IsZero() }) {
		return time.Time{}
	}
	return s.Rewind.Requested
}

// baseAt returns where history began just after a seq, as far as its summaries still stand.
func (s *State) baseAt(seq int64) history.Base {
	for _, made := range slices.Backward(s.Summaries) {
		if made.Summary <= seq {
			return made.Base
		}
	}
	return history.Base{}
}

// startOfMessage returns the seq of the first event that goes when a message is taken back.
func (d *decision) startOfMessage(s *State, id string) (int64, error) {
	if s.Parent != "" {
		return 0, event.ErrInvalid.Errorf("%q is a subagent's session, whose history serves one call; rewind or fork its root session", s.ID)
	}
	r, at, err := d.locate(s, id)
	switch {
	case err != nil:
		return 0, err
	case r.State == event.MessagePending && r.Mode != event.Aside:
		return 0, event.ErrInvalid.Errorf("message %q is still pending, so nothing has followed it; edit or cancel it", id)
	case r.Turn == 0 && !r.Imported:
		return 0, event.ErrInvalid.Errorf("message %q never entered the conversation; name one that was delivered", id)
	case r.Rewound:
		return 0, event.ErrInvalid.Errorf("message %q has already been rewound; name one that is still in the conversation", id)
	}
	// A summary quotes messages without their modes, ahead of itself. Going back to one would
	// drop the whole summary, and with it every call that it tells of.
	if copied, is := d.event(s, at).(*event.HistoryImported); is && copied.Entry.Mode == "" {
		return 0, event.ErrInvalid.Errorf("this fork has message %q only as a summary's quote; name a later one, or fork the original session before it", id)
	}
	// The step's own notice is about what the model is about to read.
	if _, opensStep := d.event(s, at-1).(*event.StepStarted); opensStep {
		return at - 1, nil
	}
	return at, nil
}

// Rewind begins a rewind, once any other has ended. It answers with the work to do if it is
// only a dry run, and otherwise with nil; GetRewind then has the report.
type Rewind struct {
	event.Rewind
	draft *Draft
}

// NewRewind checks a rewind. It takes the spare ids where the rewind or its message has none.
func NewRewind(r event.Rewind, spareID, spareMessageID string, limits Limits) (Rewind, error) {
	r.ID = cmp.Or(r.ID, spareID)
	c := Rewind{Rewind: r}
	if r.Before == "" {
		return c, event.ErrInvalid.Errorf("before is missing; give the id of the first message to take back")
	}
	err := checkID("rewind", r.ID)
	if err != nil || r.Message == nil {
		return c, err
	}
	if c.draft, err = NewDraft(*r.Message, spareMessageID, limits); err != nil {
		return c, err
	}
	if m := c.draft; cmp.Or(m.Mode, event.Followup) != event.Followup || m.Held || m.Urgent || m.Turn != 0 || m.When != (When{}) || m.Debounce != 0 {
		return c, event.ErrInvalid.Errorf("the message of a rewind is always a follow-up that runs next; give only its id, sender and content")
	}
	c.draft.Mode = event.Followup
	return c, nil
}

func (c Rewind) decide(d *decision, s *State) (*RewindJob, error) {
	if first := keptEvent[*event.RewindRequested](d, s, rewindKey(c.ID)); first != nil {
		if first.Before != c.Before || first.Files != c.Files || c.hasNewMessage(d, s, first) {
			return nil, event.ErrIDConflict.Errorf("the id %q was first used for another rewind; use a new id", c.ID)
		}
		return nil, nil
	}
	if s.Rewind != nil {
		return nil, ErrNotYet
	}
	from, err := d.startOfMessage(s, c.Before)
	if err = cmp.Or(err, c.check(d, s, from)); err != nil {
		return nil, err
	}
	requested := &event.RewindRequested{ID: c.ID, Before: c.Before, From: from, Files: c.Files, Held: idsOf(s.Inbox.order)}
	if c.DryRun {
		return s.rewindJob(requested), nil
	}
	if c.draft != nil {
		requested.Message = c.draft.ID
	}
	d.emit(s, requested)
	if s.Turn != nil {
		d.stop(s, &event.StopRequested{ID: c.ID + "~rewind"}, false)
	}
	d.holdMessages(s, s.Inbox.order)
	d.dropCompaction(s, "the conversation is being rewound")
	if c.draft != nil {
		d.admit(s, c.draft, "")
	}
	return nil, nil
}

// hasNewMessage reports whether a repeat has a message that the first request did not send.
func (c Rewind) hasNewMessage(d *decision, s *State, first *event.RewindRequested) bool {
	if c.draft == nil {
		return false
	}
	again := *c.draft
	if again.Fresh {
		again.ID, again.Fresh = first.Message, false
	}
	sent, _ := d.firstSent(s, &again) // it is nil if the content differs
	return sent == nil || again.ID != first.Message
}

func (c Rewind) check(d *decision, s *State, from int64) error {
	switch {
	case c.OnlyOf != "" && !d.isAllOf(s, c.OnlyOf, from):
		return event.ErrForbidden.Errorf("the rewind would take back or hold a message from another sender, or one that is redacted; that needs the scope control")
	case s.Closed:
		return event.ErrSessionClosed.Errorf("session %q is being deleted", s.ID)
	case d.policy(s).Unserved:
		return event.ErrUnavailable.Errorf("no live server has the agent %q, which must carry out the rewind; start one, and try again", s.Settings.Agent)
	case c.draft == nil:
		return nil
	case !c.draft.Fresh && d.hasMessage(s, c.draft.ID):
		return event.ErrIDConflict.Errorf("the session already has a message %q; use a new id for the rewind's message", c.draft.ID)
	}
	return cmp.Or(d.checkAdmission(s, c.draft), d.checkRoom(s, event.Followup, len(c.draft.Text)))
}

// isAllOf reports whether one sender wrote everything that people have said since a seq, in a
// session and in the subagents that work for it.
func (d *decision) isAllOf(s *State, sender string, from int64) bool {
	for i, member := range d.subtree(s) {
		if i > 0 {
			from = 1
		}
		isOthers := func(m *Pending) bool { return member.isPersonsOwn(m) && m.Sender != sender }
		if !member.Speakers.onlyOf(sender, from) || slices.ContainsFunc(member.Inbox.all(), isOthers) {
			return false
		}
	}
	return true
}

// RewindJob describes the work of a rewind, on the log as of Seq.
type RewindJob struct {
	*event.RewindRequested
	Seq int64
	// Base is where history began just before From.
	Base     history.Base
	Settings event.Settings
}

func (s *State) rewindJob(requested *event.RewindRequested) *RewindJob {
	return &RewindJob{RewindRequested: requested, Seq: s.Seq, Base: s.baseAt(requested.From - 1), Settings: s.Settings}
}

func (d *decision) requestedRewind(s *State) *event.RewindRequested {
	return eventAs[*event.RewindRequested](d, s, s.Rewind.Seq)
}

// Undone is what a worker has found and done for a rewind.
type Undone struct {
	Restored, Conflicts []string
	Stands              []event.CallReport
	// EverRestored adds to Restored the files that earlier rewinds in that part put back.
	EverRestored []string
	// Told has the calls that stand, of subagents too, for the model. Ended has those that it
	// was told were still going on, and that have ended since.
	Told, Ended []PastCall
	// Lasting has the latest notices that stay true, and that no event since gives anew.
	Lasting []string
	// Messages are the IDs of those that were delivered since, and Notifies are the latest notifies
	// among them. EarlierNotifies counts the other notifies.
	Messages        []string
	Notifies        []event.Quote
	EarlierNotifies int
	// Tokens estimates the size of what is left of history.
	Tokens int
}

// PastCall is a call as a model is reminded of it.
type PastCall struct {
	event.CallReport
	Input string
}

// FinishRewind takes the conversation back. Through is the job's Seq. Repeating it is harmless.
// It does nothing if a deferred call has ended since, as the report would then be wrong about
// that call; Next then gives the job again.
type FinishRewind struct {
	Fence
	Through int64
	Undone
}

func (c FinishRewind) decide(d *decision, s *State) (None, error) {
	if over, err := d.checkFence(s, c.Fence); err != nil || over.IsOver() {
		return None{}, err
	}
	for seq := c.Through + 1; seq <= s.Seq; seq++ {
		if resolved, is := d.event(s, seq).(*event.DeferralResolved); is && !resolved.Late {
			return None{}, nil
		}
	}
	requested := d.requestedRewind(s)
	for _, call := range slices.Clone(s.Deferred) {
		if call.Seq >= requested.From {
			d.dropDeferred(call, "") // the rewind's own notice lists it
		}
	}
	rewound := &event.HistoryRewound{
		ID: requested.ID, Before: requested.Before, From: requested.From, Through: c.Through,
		Messages: c.Messages, Restored: c.Restored, Conflicts: c.Conflicts, Stands: c.Stands,
	}
	for _, made := range s.Summaries {
		if made.Summary >= requested.From {
			rewound.Discarded = append(rewound.Discarded, made.Summary)
		}
	}
	room, leftOut := maxRepeatedBytes, c.EarlierNotifies
	for _, notify := range slices.Backward(c.Notifies) {
		if s.Redacted > 0 && d.record(s, redactionKey(notify.Message)) != nil {
			continue
		}
		if omitted := keptEvent[*event.HistoryOmitted](d, s, omissionKey(notify.Message)); omitted != nil && !omitted.Images {
			notify.Text = omitted.Text // its own words would fail the next request too
		}
		if len(notify.Text) > room {
			leftOut++
		} else {
			room -= len(notify.Text)
			rewound.Repeated = append(rewound.Repeated, notify)
			rewound.Tokens += history.Tokens(notify.Text)
		}
	}
	slices.Reverse(rewound.Repeated)
	rewound.Notice = rewindNotice(c.Undone, rewound.Repeated, leftOut)
	rewound.Tokens += c.Tokens + history.Tokens(rewound.Notice)
	d.emit(s, rewound)
	d.emit(s, &event.LeaseEnded{Reason: event.LeaseParked})
	return None{}, nil
}

// failRewind gives a rewind up. What was sent meanwhile is held, since it was meant for a
// conversation that does not come to be.
func (d *decision) failRewind(s *State, reason string) {
	d.holdMessages(s, s.Inbox.order)
	d.emit(s, &event.RewindFailed{ID: d.requestedRewind(s).ID, Reason: prefix(reason, maxReason)})
	if s.Lease != nil {
		d.emit(s, &event.LeaseEnded{Reason: event.LeaseParked})
	}
}

// GetRewind waits for a rewind to end, and reports on it.
type GetRewind struct{ ID string }

func (q GetRewind) decide(d *decision, s *State) (report event.RewindReport, err error) {
	requested := keptEvent[*event.RewindRequested](d, s, rewindKey(q.ID))
	if requested == nil {
		return report, event.ErrNotFound.Errorf("session %q was deleted while it was rewound", s.ID)
	}
	switch end := keptEvent[event.Body](d, s, rewindEndKey(q.ID)).(type) {
	case *event.RewindFailed:
		return report, event.ErrInternal.Errorf("the conversation was not rewound, though some files may have been restored; try again under a new id. The cause: %s", end.Reason)
	case *event.HistoryRewound:
		report = RewindReport(requested, Undone{Restored: end.Restored, Conflicts: end.Conflicts, Stands: end.Stands})
	default:
		return report, ErrNotYet
	}
	if requested.Message != "" {
		receipt, err := d.receipt(s, requested.Message)
		report.Message = &receipt
		return report, err
	}
	return report, nil
}

// RewindReport returns a report that shares no memory with the log.
func RewindReport(requested *event.RewindRequested, undone Undone) event.RewindReport {
	return event.RewindReport{
		Restored: orEmpty(undone.Restored), Conflicts: orEmpty(undone.Conflicts), Stands: orEmpty(cloneReports(undone.Stands)), Held: orEmpty(requested.Held),
	}
}

// GetRewound returns the parts of the log that rewinds have taken back.
type GetRewound struct{}

func (GetRewound) decide(_ *decision, s *State) ([]event.SeqRange, error) {
	return slices.Clone(s.Rewound), nil
}

// TurnCalls says where in a log the calls of a turn are.
type TurnCalls struct {
	// Within is the seq of some event of the turn, or 0 if it has made no call.
	Within   int64
	Settings event.Settings
}

// GetTurnCalls finds a turn in the log.
type GetTurnCalls struct{ Number int }

func (q GetTurnCalls) decide(d *decision, s *State) (TurnCalls, error) {
	turn, err := GetTurn(q).decide(d, s)
	found := TurnCalls{Settings: s.Settings}
	switch {
	case len(turn.Calls) == 0:
	case s.OpenTurn() == q.Number:
		found.Within = s.TurnSeq
	default:
		found.Within, _ = record[int64](d, s, callKey(turn.Calls[0].ID))
	}
	return found, err
}
