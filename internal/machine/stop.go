package machine

import (
	"cmp"
	"slices"

	"github.com/steerway/steerway/event"
)

// Interrupt stops the open turn and all background work, and holds what is pending. It
// answers with the id under which GetReport has its report.
type Interrupt struct {
	ID    string
	Turn  int
	Clear bool
	// Message, if any, has the mode Interrupt.
	Message *Draft
}

// NewInterrupt checks a stop. It takes the spare ids where the stop or its
// message has none.
func NewInterrupt(stop event.Stop, spareID, spareMessageID string, limits Limits) (Interrupt, error) {
	c := Interrupt{ID: cmp.Or(stop.ID, spareID), Turn: stop.Turn, Clear: stop.Clear}
	if err := checkID("stop", c.ID); err != nil || stop.Message == nil {
		return c, err
	}
	draft, err := NewDraft(*stop.Message, spareMessageID, limits)
	if err != nil {
		return c, err
	}
	if draft.When != (When{}) || draft.Debounce != 0 {
		return c, event.ErrInvalid.Errorf("a stop happens at once, so its message cannot be scheduled or debounced; leave out deliver_at, delay and debounce")
	}
	if !slices.Contains([]event.Mode{"", event.Followup, event.Interrupt}, draft.Mode) || draft.Held || draft.Urgent {
		return c, event.ErrInvalid.Errorf("the message of a stop is always a follow-up that runs next; leave out its mode, target, wake and urgent")
	}
	if c.Turn != 0 && draft.Turn != 0 && c.Turn != draft.Turn {
		return c, event.ErrInvalid.Errorf("the stop names turn %d and its message turn %d; name one", c.Turn, draft.Turn)
	}
	draft.Mode = event.Interrupt
	c.Turn, c.Message = cmp.Or(c.Turn, draft.Turn), draft
	return c, nil
}

func (Interrupt) creates() {}

// StopsWork reports whether a command is a stop, a pause or the cancelling of a call.
func StopsWork[R any](cmd Command[R]) bool {
	switch any(cmd).(type) {
	case Interrupt, Pause, CancelCall:
		return true
	}
	return false
}

// Stopped names a stop that is on disk.
type Stopped struct {
	ID     string
	Repeat bool
}

func (c Interrupt) decide(d *decision, s *State) (Stopped, error) {
	if d.record(s, stopKey(c.ID)) != nil {
		return Stopped{ID: c.ID, Repeat: true}, nil
	}
	if c.Message != nil {
		first, err := d.firstSent(s, c.Message)
		if err != nil {
			return Stopped{}, err
		}
		if first != nil {
			return Stopped{ID: first.Stop, Repeat: true}, nil
		}
	}
	if err := c.check(d, s); err != nil {
		return Stopped{}, err
	}
	if c.Message != nil {
		d.create(s, event.Settings{Tenant: c.Message.Creator})
	}

	stop := &event.StopRequested{ID: c.ID}
	if c.Message != nil {
		stop.Message = c.Message.ID
	}
	// Such a stop ends a delegation, unless a message comes meanwhile. Nothing could then release what it held.
	d.stop(s, stop, c.Clear || s.Parent != "" && c.Message == nil && !s.Paused)
	if c.Message != nil {
		d.admit(s, c.Message, c.ID)
		d.setPaused(s, false)
	}
	return Stopped{ID: c.ID}, nil
}

// stop completes and emits the event of a stop, and carries that out.
func (d *decision) stop(s *State, stop *event.StopRequested, clears bool) {
	stop.Turn = s.OpenTurn()
	// What a machine has reported stays true, and it will not say so again.
	isCleared := func(m *Pending) bool { return clears && m.isOwn() && m.Mode != event.Notify }
	cleared := filter(s.Inbox.all(), isCleared)
	stop.Cancelled, stop.Held = idsOf(cleared), idsOf(s.Inbox.where(func(m *Pending) bool { return m.isOwn() && !isCleared(m) }))
	for _, work := range s.Background {
		stop.Background = append(stop.Background, work.ID)
	}
	d.emit(s, stop)
	d.stopBackground(s)
	d.cancelPending(s, cleared) // their copies end with the subagents, which the stop closes
	d.holdMessages(s, s.Inbox.order)
	d.beginEnding(s, event.Interrupted, "")
}

func (c Interrupt) check(d *decision, s *State) error {
	if c.Message == nil && s.Seq == 0 {
		return noSession(s)
	}
	if c.Message != nil {
		if err := d.checkAdmission(s, c.Message); err != nil {
			return err
		}
	}
	if c.Turn != 0 && (s.Turn == nil || s.Turn.Number != c.Turn) {
		return errTurnMismatch(s, c.Turn)
	}
	if c.Message != nil && !c.Clear && d.checkRoom(s, event.Followup, len(c.Message.Text)) != nil {
		return event.ErrInboxFull.Errorf("nothing was stopped, as session %q has no room for the stop's message; stop without one, or with clear", s.ID)
	}
	return nil
}

// EnsureStopped stops a turn unless it has ended or is ending. It is for a turn whose work was
// ended for a stop that the log may yet refuse, or take for a repeat.
type EnsureStopped struct {
	// ID is for the stop, if one is needed.
	ID   string
	Turn int
}

func (c EnsureStopped) decide(d *decision, s *State) (Stopped, error) {
	if s.Turn == nil || s.Turn.Number != c.Turn || s.Turn.Ending != nil {
		return Stopped{}, nil
	}
	return Interrupt{ID: c.ID}.decide(d, s)
}

// GetReport waits for what a stop has stopped to end, and reports on it.
type GetReport struct{ Stopped }

func (q GetReport) decide(d *decision, s *State) (event.Report, error) {
	stop := keptEvent[*event.StopRequested](d, s, stopKey(q.ID))
	if stop == nil {
		return event.Report{}, event.ErrNotFound.Errorf("session %q was deleted while it stopped", s.ID)
	}
	report := event.Report{Held: orEmpty(stop.Held), Cancelled: orEmpty(stop.Cancelled), Calls: []event.CallReport{}}
	if stop.Turn != 0 {
		turn := d.endedTurn(s, stop.Turn)
		if turn.Outcome == "" {
			return event.Report{}, ErrNotYet
		}
		report.Turn, report.Outcome, report.Calls = new(stop.Turn), turn.Outcome, orEmpty(d.withResolutions(s, turn.Calls))
	}
	for _, id := range stop.Background {
		if s.background(id) != nil {
			return event.Report{}, ErrNotYet
		}
		report.Calls = append(report.Calls, BackgroundReport(keptEvent[*event.BackgroundEnded](d, s, backgroundKey(id))))
	}
	if stop.Message == "" {
		return report, nil
	}
	receipt, err := d.receipt(s, stop.Message)
	receipt.Repeat = q.Repeat
	report.Message = &receipt
	return report, err
}

// Pause keeps a session and its descendants from opening a step or a turn.
type Pause struct{}

func (Pause) decide(d *decision, s *State) (event.Session, error) {
	for _, sub := range d.subtree(s) {
		if !sub.Closed {
			d.setPaused(sub, true)
		}
	}
	return d.describe(s), nil
}

// Resume lifts a pause and releases held messages, in descendants too.
type Resume struct{}

func (Resume) decide(d *decision, s *State) (event.Session, error) {
	for _, sub := range d.subtree(s) {
		d.setPaused(sub, false)
		if held := filter(sub.Inbox.all(), func(m *Pending) bool { return m.Held }); len(held) > 0 {
			d.emit(sub, &event.InboxReleased{IDs: idsOf(held)})
		}
	}
	return d.describe(s), nil
}

// holdMessages keeps pending messages from starting a turn until they are released.
func (d *decision) holdMessages(s *State, messages []*Pending) {
	var ids []string
	for _, m := range messages {
		if !m.Held && m.isOwn() {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) > 0 {
		d.emit(s, &event.InboxHeld{IDs: ids})
	}
}

func (d *decision) cancelPending(s *State, messages []*Pending) {
	for _, id := range idsOf(messages) {
		d.emit(s, &event.InboxCancelled{ID: id})
	}
}
