package machine

import (
	"cmp"

	"github.com/steerway/steerway/event"
)

// Edit changes a pending message, in every way asked or not at all.
type Edit struct {
	ID string
	event.Edit
	MaxText int
}

func (c Edit) decide(d *decision, s *State) (event.Receipt, error) {
	m := s.Inbox.byID[c.ID]
	if s.hasAside(c.ID) {
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q is a side question that is being answered; cancel it, and ask again", c.ID)
	}
	if m == nil {
		return event.Receipt{}, d.errNotPending(s, c.ID)
	}
	if !m.isOwn() {
		return event.Receipt{}, errFollowsOriginal(m.ID, m.Original)
	}
	if m.Author != "" {
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q holds the lead's words; cancel it, and send your own", m.ID)
	}
	if m.Result != nil && c.Text != nil {
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q is the result of a call, which cannot be reworded; send a notify to correct it", m.ID)
	}
	if err := checkSender(c.Sender); err != nil {
		return event.Receipt{}, err
	}
	was := *m
	placement, err := c.placement(d, s, m)
	if err != nil {
		return event.Receipt{}, err
	}
	if err := cmp.Or(c.reschedule(d, s, &placement), c.checkMove(d, s, placement)); err != nil {
		return event.Receipt{}, err
	}
	if c.Text != nil {
		old := d.content(s, m.Body)
		content := Reworded(old, *c.Text)
		if err := cmp.Or(checkContent(content, c.MaxText), d.checkFits(s, content), d.checkBytes(s, placement.Mode, len(content.Text)-m.Bytes)); err != nil {
			return event.Receipt{}, err
		}
		if content.Text != old.Text && c.Seen > 0 && m.Body > c.Seen {
			refusal := event.ErrEditConflict.Errorf("message %q was reworded while you edited it; read it, and edit it again", m.ID)
			receipt, _ := d.receipt(s, m.ID) // a pending message always has one
			refusal.Receipt = &receipt
			return event.Receipt{}, refusal
		}
		if content.Text != old.Text {
			d.emit(s, &event.InboxReworded{ID: m.ID, Content: content, Editor: c.Sender, Notify: m.Mode == event.Notify})
		}
	}
	if placement != m.Placement {
		d.emit(s, &event.InboxPlaced{ID: m.ID, Placement: placement, Editor: c.Sender})
	}
	if c.Before != nil && *c.Before != m.ID {
		d.emit(s, &event.InboxMoved{ID: m.ID, Before: *c.Before})
	}
	d.updateCopies(s, was, m)
	d.unsettle(s) // "now" may be the very time that the message had, which changes nothing above
	d.settle()
	return d.receipt(s, c.ID)
}

func (c Edit) placement(d *decision, s *State, m *Pending) (event.Placement, error) {
	p := m.Placement
	mode, err := ParseMode(c.Mode)
	if err != nil {
		return p, err
	}
	urgent := c.Urgent != nil && *c.Urgent
	if mode == "" && urgent {
		mode = event.Steer
	}
	if mode != "" && (mode == event.Notify) != (m.Mode == event.Notify) {
		return p, event.ErrInvalid.Errorf("a notify is a machine's news and any other message is a person's words, so neither can become the other; cancel it, and send a new one")
	}
	switch mode {
	case event.Aside:
		return p, event.ErrInvalid.Errorf("a pending message cannot become a side question; cancel it, and send it again")
	case event.Interrupt:
		return p, event.ErrInvalid.Errorf("a pending message cannot become an interrupt; make it an urgent steer, or stop the turn")
	case event.Steer, event.Inject:
		p.Mode, p.Held, p.Debounce = mode, false, 0
	case event.Followup:
		p.Mode = mode
	}
	if c.Held != nil {
		p.Held = *c.Held
		// A held steer or inject would still ride along with the next step.
		if p.Held && p.Mode != event.Notify {
			p.Mode = event.Followup
		}
	}
	if urgent && p.Mode != event.Steer {
		return p, errUrgent(p.Mode)
	}
	p.Urgent = p.Mode == event.Steer && (urgent || c.Urgent == nil && p.Urgent)
	if p.Mode == m.Mode {
		return p, nil
	}
	p.Queue = s.queueFor(p.Mode)
	return p, d.checkRoom(s, p.Mode, 0)
}

// reschedule gives a scheduled message the time that the edit has, if it has one.
func (c Edit) reschedule(d *decision, s *State, p *event.Placement) error {
	if c.DeliverAt.IsZero() && c.Delay == nil {
		return nil
	}
	when := When{At: c.DeliverAt, Delay: *cmp.Or(c.Delay, new(0.0))}
	if err := cmp.Or(when.check(), d.checkWhen(s, when, 0)); err != nil {
		return err
	}
	switch at := d.deliverAt(when); {
	case !p.DeliverAt.IsZero():
		p.DeliverAt = cmp.Or(at, d.now)
	case !at.IsZero():
		return event.ErrInvalid.Errorf("message %q is not scheduled, or has fallen due; cancel it, and schedule a new one", c.ID)
	}
	return nil
}

func (c Edit) checkMove(d *decision, s *State, p event.Placement) error {
	if c.Before == nil {
		return nil
	}
	if p.Mode != event.Followup {
		return event.ErrInvalid.Errorf("only a follow-up can be moved, and %q has the mode %s", c.ID, p.Mode)
	}
	if !p.DeliverAt.IsZero() {
		return event.ErrInvalid.Errorf("message %q is scheduled, so it has no place in the queue yet; change its time instead", c.ID)
	}
	if *c.Before == "" || *c.Before == c.ID {
		return nil
	}
	if other := s.Inbox.byID[*c.Before]; other == nil || other.Mode != event.Followup || other.isScheduled() {
		if _, err := d.receipt(s, *c.Before); err != nil {
			return err
		}
		return event.ErrInvalid.Errorf("before names %q, which is not a pending follow-up; read the inbox again", *c.Before)
	}
	return nil
}

// Cancel withdraws a pending message. Repeating it is harmless.
type Cancel struct{ ID string }

func (c Cancel) decide(d *decision, s *State) (event.Receipt, error) {
	if s.hasAside(c.ID) {
		d.dropAside(s, event.MessageCancelled, "")
	}
	if m := s.Inbox.byID[c.ID]; m != nil {
		if !m.isOwn() {
			return event.Receipt{}, errFollowsOriginal(m.ID, m.Original)
		}
		d.emit(s, &event.InboxCancelled{ID: c.ID})
		d.retract(s, *m, retractedNotice)
	}
	receipt, err := d.receipt(s, c.ID)
	if err == nil && receipt.State != event.MessageCancelled {
		return event.Receipt{}, d.errNotPending(s, c.ID)
	}
	// A subagent that closes cancels its unread results, but only after it has passed them up.
	if receipt.Result != nil && s.Closed {
		if moved, err := d.resultReceipt(s, c.ID); err == nil && moved.Session != s.ID {
			refusal := event.ErrNotPending.Errorf("message %q went to session %q when this subagent ended; cancel it there", c.ID, moved.Session)
			refusal.Receipt = &moved
			return event.Receipt{}, refusal
		}
	}
	return receipt, err
}

// errNotPending tells the loser of a race where the message is.
func (d *decision) errNotPending(s *State, id string) error {
	r, err := d.receipt(s, id)
	if err != nil {
		return err
	}
	refusal := event.ErrNotPending.Errorf("message %q was %s; send a new one", id, r.State)
	if r.Turn != 0 {
		refusal = event.ErrNotPending.Errorf("message %q was delivered in turn %d, step %d; send a steer to correct it", id, r.Turn, r.Step)
	}
	refusal.Receipt = &r
	return refusal
}
