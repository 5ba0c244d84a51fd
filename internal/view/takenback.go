package view

import "github.com/steerway/steerway/event"

// The log keeps words that were withdrawn, reworded, rejected or redacted. Only their
// sender, and a reader with the scope inspect, may read them afterwards.

// Lookup returns a message's present receipt, with nothing left out.
type Lookup func(id string) (event.Receipt, error)

func isTakenBack(m event.Receipt) bool {
	return m.State == event.MessageCancelled || m.State == event.MessageRejected || m.Redacted || m.Retracted
}

// PresentWords returns what the reader may read of a message whose words were once these.
func (r Reader) PresentWords(lookup Lookup, id string, once event.Content) (event.Content, error) {
	if r.seesAll() {
		return once, nil
	}
	m, err := lookup(id)
	switch {
	case err != nil || isTakenBack(m) && !r.isSenderOf(m):
		return event.Content{}, err
	case r.isSenderOf(m):
		return once, nil
	}
	return m.Content, nil
}

// Replayed returns an event from the past with the words that the reader may read now.
// Bodies are shared among listeners, so it changes none.
func (r Reader) Replayed(lookup Lookup, e event.Event) (_ event.Event, err error) {
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		shown := *b
		shown.Content, err = r.PresentWords(lookup, b.ID, b.Content)
		e.Body = &shown
	case *event.AsideAsked:
		shown := *b
		shown.Content, err = r.PresentWords(lookup, b.ID, b.Content)
		e.Body = &shown
	case *event.HistoryImported:
		if shown := *b; b.Entry.Message != "" {
			shown.Entry.Content, err = r.PresentWords(lookup, b.Entry.Message, b.Entry.Content)
			e.Body = &shown
		}
	case *event.InboxReworded:
		shown := *b
		shown.Content, err = r.PresentWords(lookup, b.ID, b.Content)
		e.Body = &shown
	case *event.InboxDelivered:
		shown := *b
		shown.Content, err = r.PresentWords(lookup, b.ID, b.Content)
		e.Body = &shown
	}
	return e, err
}
