package view

import (
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

func (f *Fold) addMessage(body event.Body) error {
	switch b := body.(type) {
	case *event.InboxAccepted:
		m := &event.Receipt{
			ID: b.ID, Session: f.reader.SessionID, Seq: f.at.seq, Content: b.Content, Sender: b.Sender, Editor: b.Editor, Origin: b.Origin, State: event.MessagePending,
		}
		place(m, b.Placement)
		f.messages[b.ID] = m
		f.emitMessage(*m, event.ChangeAccepted)
		f.keep(m)
	case *event.InboxReworded:
		return f.change(event.ChangeReworded, func(m *event.Receipt) {
			m.Content, m.TextLeftOut, m.RelayedTo, m.Editor = b.Content, 0, nil, machine.OtherEditor(m.Sender, b)
		}, b.ID)
	case *event.InboxPlaced:
		return f.change(event.ChangePlaced, func(m *event.Receipt) { place(m, b.Placement) }, b.ID)
	case *event.InboxDue:
		return f.change(event.ChangeDue, func(m *event.Receipt) { m.Queue, m.DeliverAt = b.Queue, time.Time{} }, b.ID)
	case *event.InboxMoved:
		return f.change(event.ChangeMoved, func(*event.Receipt) {}, b.ID)
	case *event.InboxHeld:
		return f.change(event.ChangeHeld, func(m *event.Receipt) { m.Held = true }, b.IDs...)
	case *event.InboxReleased:
		return f.change(event.ChangeReleased, func(m *event.Receipt) { m.Held = false }, b.IDs...)
	case *event.InboxCancelled:
		defer f.forget(b.ID)
		return f.change(event.ChangeCancelled, func(m *event.Receipt) { leave(m, event.MessageCancelled) }, b.ID)
	case *event.InboxRejected:
		defer f.forget(b.ID)
		return f.change(event.ChangeRejected, func(m *event.Receipt) {
			leave(m, event.MessageRejected)
			m.Reason = b.Reason
		}, b.ID)
	case *event.InboxDelivered:
		f.delivered = append(f.delivered, b.ID)
		return f.change(event.ChangeDelivered, func(m *event.Receipt) {
			leave(m, event.MessageDelivered)
			m.Mode, m.Content, m.TextLeftOut, m.Editor, m.Turn, m.Step = b.Mode, b.Content, 0, b.Editor, b.Turn, b.Step
		}, b.ID)
	case *event.InboxRelayed:
		reader := b.Copies[len(b.Copies)-1].Session
		return f.change(event.ChangeRelayed, func(m *event.Receipt) {
			if !slices.Contains(m.RelayedTo, reader) {
				m.RelayedTo = append(slices.Clip(m.RelayedTo), reader)
			}
		}, b.ID)
	case *event.HistoryRedacted:
		return f.redact(b.ID)
	case *event.HistoryOmitted:
		return f.omit(b)
	case *event.HistoryRewound:
		return f.rewind(b)
	case *event.TurnEnded:
		f.endMessages(b.Outcome)
	}
	return nil
}

func place(m *event.Receipt, p event.Placement) {
	if p.Mode != m.Mode {
		m.RelayedTo = nil
	}
	m.Mode, m.Queue, m.Held, m.Urgent, m.DeliverAt, m.Debounce = p.Mode, p.Queue, p.Held, p.Urgent, p.DeliverAt, p.Debounce
}

func leave(m *event.Receipt, state event.MessageState) {
	m.State, m.Queue, m.Held, m.Urgent, m.DeliverAt, m.Debounce = state, "", false, false, time.Time{}, 0
}

// change applies a change to messages that are pending, or that the open turn has read.
func (f *Fold) change(change event.Change, apply func(*event.Receipt), ids ...string) error {
	for _, id := range ids {
		if f.messages[id] == nil {
			// It was accepted ahead of the fold's first event, and so is still pending here.
			now, err := f.lookup(id)
			if err != nil {
				return err
			}
			now = f.reader.Receipt(now)
			now.State, now.WaitingOn, now.Turn, now.Step, now.Outcome = event.MessagePending, "", 0, 0, ""
			now.Reason, now.Redacted, now.Retracted, now.Rewound, now.Omitted = "", false, false, false, ""
			f.messages[id] = &now
			f.keep(&now)
		}
		apply(f.messages[id])
		f.emitMessage(*f.messages[id], change)
		f.keep(f.messages[id])
	}
	return nil
}

func (f *Fold) redact(id string) error {
	if strings.Contains(id, "/") {
		return nil // a subagent's message, which its own view shows
	}
	return f.changeDelivered(event.ChangeRedacted, func(m *event.Receipt) { m.Redacted = true }, id)
}

func (f *Fold) rewind(b *event.HistoryRewound) error {
	for _, id := range b.Messages {
		m, err := f.lookup(id)
		if err != nil {
			return err
		}
		if len(m.Text) > keptText/len(b.Messages) {
			m.Content, m.TextLeftOut = event.Content{}, len(m.Text)
		}
		f.emitMessage(m, event.ChangeRewound)
	}
	f.emit(event.Update{Rewind: &event.RewindView{
		Before: b.Before, From: b.From, Restored: b.Restored, Conflicts: b.Conflicts, Stands: b.Stands, Words: Rewound(b.Restored, b.Conflicts, b.Stands),
	}})
	return nil
}

func (f *Fold) omit(b *event.HistoryOmitted) error {
	if b.Call != "" {
		return nil // a note tells of it
	}
	what := event.RefusedContent
	if b.PDFs {
		what = event.RefusedPDFs
	} else if b.Images {
		what = event.RefusedImages
	}
	mark := func(m *event.Receipt) { m.Omitted = what }
	if b.Message != "" {
		return f.changeDelivered(event.ChangeOmitted, mark, b.Message)
	}
	ids, err := f.omittedBy(b, f.at.seq)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = f.changeDelivered(event.ChangeOmitted, mark, ids[i])
	}
	return err
}

// changeDelivered is change for a message whose turn may have ended long ago.
func (f *Fold) changeDelivered(change event.Change, apply func(*event.Receipt), id string) error {
	if f.messages[id] != nil {
		return f.change(change, apply, id)
	}
	m, err := f.lookup(id)
	if err == nil {
		f.emitMessage(m, change)
	}
	return err
}

func (f *Fold) endMessages(outcome event.Outcome) {
	for _, id := range f.delivered {
		m := f.messages[id]
		if m.State, m.Outcome = event.MessageUnanswered, outcome; outcome == event.Completed {
			m.State = event.MessageCompleted
		}
		f.emitMessage(*m, event.ChangeEnded)
		f.forget(id)
	}
	f.delivered = nil
}

func (f *Fold) emitMessage(m event.Receipt, change event.Change) {
	f.emit(event.Update{Message: &event.MessageView{Receipt: f.reader.Receipt(m), Change: change, From: From(m)}})
}
