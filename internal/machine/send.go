package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// Send admits a message to the inbox, and creates the session if need be.
type Send struct{ *Draft }

func (Send) creates() {}

func (c Send) decide(d *decision, s *State) (event.Receipt, error) {
	first, err := d.firstSent(s, c.Draft)
	if err != nil {
		return event.Receipt{}, err
	}
	if first == nil {
		if err := c.check(d, s); err != nil {
			return event.Receipt{}, err
		}
		d.create(s, event.Settings{Tenant: c.Creator})
		d.admit(s, c.Draft, "")
		d.settle()
	}
	receipt, err := d.receipt(s, c.ID)
	receipt.Repeat = first != nil
	return receipt, err
}

func (c Send) check(d *decision, s *State) error {
	if err := d.checkAdmission(s, c.Draft); err != nil {
		return err
	}
	if err := d.checkWhen(s, c.When, c.Debounce); err != nil {
		return err
	}
	if c.Turn != 0 && (s.Turn == nil || s.Turn.Number != c.Turn || s.Turn.Ending != nil) {
		return errTurnMismatch(s, c.Turn)
	}
	return d.checkRoom(s, s.modeFor(c.Draft), len(c.Text))
}

// firstSent returns the acceptance of the message that draft repeats, or nil if
// its id is new.
func (d *decision) firstSent(s *State, draft *Draft) (*event.InboxAccepted, error) {
	if draft.Fresh {
		return nil, nil
	}
	var seq int64
	if m := s.Inbox.byID[draft.ID]; m != nil {
		seq = m.Seq
	} else if s.hasAside(draft.ID) {
		seq = s.Aside.Seq
	} else if r, found := record[messageRecord](d, s, messageKey(draft.ID)); found {
		seq = r.Seq
	} else {
		return nil, nil
	}
	first := d.acceptance(s, seq)
	if draft.Sender != "" && draft.Sender != first.Sender {
		return nil, event.ErrIDConflict.Errorf("the id %q was first used by another sender; use a new id for a new message", draft.ID)
	}
	mode := first.Mode
	if first.Stop != "" {
		mode = event.Interrupt
	}
	sameMode := draft.Mode == mode || draft.Mode == "" && (first.Defaulted || s.modeFor(draft) == mode)
	if !sameMode || draft.Text != first.Text || !slices.EqualFunc(draft.Parts, first.Parts, samePart) {
		return nil, event.ErrIDConflict.Errorf("the id %q was first sent with other content or another mode; use a new id for a new message", draft.ID)
	}
	return first, nil
}

// acceptance describes how a message came to the session, whether or not through the inbox.
func (d *decision) acceptance(s *State, seq int64) *event.InboxAccepted {
	switch b := d.event(s, seq).(type) {
	case *event.AsideAsked:
		return &event.InboxAccepted{ID: b.ID, Placement: event.Placement{Mode: event.Aside}, Content: b.Content, Sender: b.Sender}
	case *event.HistoryImported:
		return &event.InboxAccepted{ID: b.Entry.Message, Placement: event.Placement{Mode: b.Entry.Mode}, Content: b.Entry.Content, Sender: b.Entry.Sender, Defaulted: true}
	}
	return eventAs[*event.InboxAccepted](d, s, seq)
}

func samePart(a, b event.Part) bool {
	return a.Type == b.Type && a.Text == b.Text && a.Digest == b.Digest
}

func (d *decision) checkAdmission(s *State, draft *Draft) error {
	if draft.tooLarge != nil {
		return draft.tooLarge
	}
	if s.Seq == 0 && (draft.NoCreate || IsChildID(s.ID)) {
		return event.ErrNotFound.Errorf("there is no session %q", s.ID)
	}
	if s.Closed && s.Parent == "" {
		return event.ErrSessionClosed.Errorf("session %q is being deleted; if that was cut short, delete it again", s.ID)
	}
	if s.Closed {
		return event.ErrSessionClosed.Errorf("the delegation to %q has ended; send the message to %q instead", s.ID, s.Parent)
	}
	return d.checkFits(s, draft.Content)
}

// checkRoom refuses one more message of a mode, with so many bytes of text.
func (d *decision) checkRoom(s *State, mode event.Mode, bytes int) error {
	if err := d.checkBytes(s, mode, bytes); err != nil {
		return err
	}
	if mode == event.Steer {
		for _, sub := range d.subagents(s) {
			if limit := d.policy(sub).MaxPending; sub.Inbox.copies() >= limit {
				return event.ErrInboxFull.Errorf("the subagent %q has %d steers that it has not read, which is the limit; let it go on, or cancel its delegation", sub.ID, limit)
			}
		}
	}
	own := s.Inbox.count(mode)
	if mode == event.Steer && s.Parent != "" {
		own -= s.Inbox.copies()
	}
	if limit := d.policy(s).MaxPending; own >= limit {
		return event.ErrInboxFull.Errorf("session %q has %d pending messages of the mode %s, which is the limit; wait for some, or cancel them", s.ID, limit, mode)
	}
	return nil
}

// checkBytes refuses so many more bytes of text for the inbox, and for a steer also for
// the inboxes that get its copies. An empty inbox takes any one message.
func (d *decision) checkBytes(s *State, mode event.Mode, bytes int) error {
	sessions := []*State{s}
	if mode == event.Steer {
		sessions = append(sessions, d.subagents(s)...)
	}
	for _, s := range sessions {
		if limit := d.policy(s).MaxPendingBytes; bytes > 0 && s.Inbox.bytes > 0 && s.Inbox.bytes+bytes > limit {
			return event.ErrInboxFull.Errorf("session %q has %d bytes of pending text, and %d more would pass the limit of %d; wait for some to be read, or cancel them", s.ID, s.Inbox.bytes, bytes, limit)
		}
	}
	return nil
}

func (s *State) modeFor(draft *Draft) event.Mode {
	switch {
	case draft.Mode == event.Interrupt:
		return event.Followup
	case draft.Mode != "":
		return draft.Mode
	case draft.Urgent || len(s.Questions) > 0 && draft.When == When{} && draft.Debounce == 0:
		return event.Steer
	}
	return event.Followup
}

// queueFor keeps a steer or a notify out of a dying turn, which would never read it.
func (s *State) queueFor(mode event.Mode) event.Queue {
	if mode == event.Followup || mode != event.Inject && s.Status() == event.Stopping {
		return event.NextTurn
	}
	return event.NextStep
}

func (d *decision) admit(s *State, draft *Draft, stop string) {
	mode := s.modeFor(draft)
	d.keepImages(s, draft)
	d.emit(s, &event.InboxAccepted{
		ID:        draft.ID,
		Placement: event.Placement{Mode: mode, Queue: s.queueFor(mode), Held: draft.Held, Urgent: draft.Urgent, DeliverAt: d.deliverAt(draft.When), Debounce: draft.Debounce},
		Content:   draft.Content, Sender: draft.Sender, Defaulted: draft.Mode == "", Stop: stop,
		Origin: event.Origin{Author: draft.author},
	})
	d.relay(s, s.Inbox.byID[draft.ID])
}

func errTurnMismatch(s *State, turn int) error {
	switch {
	case s.Turn == nil:
		return event.ErrTurnMismatch.Errorf("turn %d is not open: no turn is. Nothing was stored; leave turn out to send regardless", turn)
	case s.Turn.Number == turn:
		return event.ErrTurnMismatch.Errorf("turn %d is stopping. Nothing was stored; leave turn out to reach the next one", turn)
	}
	return event.ErrTurnMismatch.Errorf("turn %d is not open: turn %d is. Nothing was stored; leave turn out to reach that one", turn, s.Turn.Number)
}
