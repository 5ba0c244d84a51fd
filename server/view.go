package server

import (
	"fmt"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol/chat"
	"github.com/steerway/steerway/internal/view"
)

// reader is the caller as it looks at the request's session.
func (x *exchange) reader() view.Reader {
	return x.caller.Reader(x.session.ID())
}

func (x *exchange) lookup(id string) (event.Receipt, error) { return x.session.Receipt(x.ctx, id) }

// filter returns the part of a reply's body that the caller may see. It refuses a type
// that it has no rule for, so that a new route shows nothing by accident.
func (x *exchange) filter(body any) (any, error) {
	r := x.reader()
	if session, is := body.(event.Session); is {
		return r.Session(session), nil
	}
	if r.Has(event.ScopeInspect) {
		return body, nil
	}
	switch b := body.(type) {
	case health, event.Grant, event.SessionPage:
		return body, nil
	case event.Work, event.Boundary, event.ProposedEffect, event.Start, event.Signal, replied, parked, empty:
		return body, nil // a worker runs the model, so it sees what the model does
	case chat.Response, chat.Steered, chat.Steers, chat.Removed, chat.Delegations, chat.Cancelled, chat.Deleted, chat.Compacted:
		return body, nil // these are made from what the caller may see
	case problem:
		if b.Receipt != nil {
			b.Receipt = new(r.Receipt(*b.Receipt))
		}
		return b, nil
	case event.Receipt:
		return r.Receipt(b), nil
	case event.QuestionPage:
		shown := event.QuestionPage{Questions: []event.Question{}, Next: b.Next}
		for _, q := range b.Questions {
			shown.Questions = append(shown.Questions, r.Question(q))
		}
		return shown, nil
	case event.Report:
		return r.Report(b), nil
	case event.RewindReport:
		return r.RewindReport(b), nil
	case event.Turn:
		return r.Turn(b), nil
	case event.Transcript:
		shown := event.Transcript{Entries: []event.Entry{}, Next: b.Next, Seq: b.Seq}
		for _, e := range b.Entries {
			shown.Entries = append(shown.Entries, r.Entry(e))
		}
		return shown, nil
	}
	return nil, fmt.Errorf("no rule says what a scoped token may see of a %T", body)
}
