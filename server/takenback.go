package server

import (
	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// The log keeps words that were withdrawn, reworded, rejected or redacted. Only their
// sender, and a token with the scope inspect, may read them afterwards.

func isTakenBack(r event.Receipt) bool {
	return r.State == event.MessageCancelled || r.State == event.MessageRejected || r.Redacted || r.Retracted
}

// presentWords returns what the caller may read of a message whose words were once these.
func (x *exchange) presentWords(session *steerway.Session, id string, once event.Content) (event.Content, error) {
	if x.caller.has(event.ScopeInspect) {
		return once, nil
	}
	r, err := session.Receipt(x.ctx, id)
	switch {
	case err != nil || isTakenBack(r) && !x.caller.isSenderOf(r):
		return event.Content{}, err
	case x.caller.isSenderOf(r):
		return once, nil
	}
	return r.Content, nil
}

// replayed returns an event from the past with the words that the caller may read now.
// Bodies are shared among listeners, so it changes none.
func (x *exchange) replayed(session *steerway.Session, e event.Event) (_ event.Event, err error) {
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		shown := *b
		shown.Content, err = x.presentWords(session, b.ID, b.Content)
		e.Body = &shown
	case *event.InboxReworded:
		shown := *b
		shown.Content, err = x.presentWords(session, b.ID, b.Content)
		e.Body = &shown
	case *event.InboxDelivered:
		shown := *b
		shown.Content, err = x.presentWords(session, b.ID, b.Content)
		e.Body = &shown
	}
	return e, err
}
