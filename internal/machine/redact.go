package machine

import (
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Redact hides a message from later requests, in every session whose model has read
// it. Repeating it is harmless.
type Redact struct{ ID string }

func (c Redact) decide(d *decision, s *State) (event.Receipt, error) {
	r, err := d.receipt(s, c.ID)
	switch {
	case err != nil || r.Redacted:
		return r, err
	case r.Original != nil:
		return event.Receipt{}, errFollowsOriginal(c.ID, r.Original)
	case r.State == event.MessagePending:
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q is not in history yet; cancel or reword it instead", c.ID)
	}
	copies := d.readCopies(s, c.ID)
	if r.Turn == 0 && len(copies) == 0 {
		return event.Receipt{}, event.ErrInvalid.Errorf("message %q was %s, so the model never saw it", c.ID, r.State)
	}
	d.redact(s, c.ID)
	left, _ := record[messageRecord](d, s, messageKey(c.ID))
	d.cancelCopies(s, copyID(s, c.ID, left.Version))
	for _, read := range copies {
		if sub := d.Session(read.Session); sub.Seq > 0 {
			d.redact(sub, read.ID)
		}
	}
	// The result of a subagent that has ended quotes the message to its lead.
	for sub := s; sub.Closed && sub.Parent != "" && isFromPerson(c.ID, r.Origin); {
		sub = d.Session(sub.Parent)
		d.redact(sub, history.RemarkID(s.ID, c.ID))
	}
	r.Redacted = true
	return r, nil
}

func (d *decision) redact(s *State, id string) {
	d.emit(s, &event.HistoryRedacted{ID: id, Text: redactedText})
}
