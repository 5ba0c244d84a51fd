package tui

import (
	"context"
	"errors"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// stop goes at once, ahead of any request that has stalled, and names the turn on the screen.
// The report is drawn from the view, as for anyone's stop.
func (m *model) stop() tea.Cmd {
	session, ended := m.info.ID, make(chan struct{})
	m.overtake(ended)
	if m.stopping == session || !m.turnIsOpen() && !m.info.Compacting && len(m.info.Background) == 0 {
		close(ended)
		return nil
	}
	var stop event.Stop
	if m.turnIsOpen() {
		stop.Turn = max(m.thread.turn.Turn, m.info.Turn)
	}
	m.stopping = session
	return m.requestNow(session, func(ctx context.Context, s *client.Session) error {
		_, err := s.Interrupt(ctx, stop)
		return err
	}, func(err error) {
		close(ended)
		if m.stopping = ""; errors.Is(err, event.ErrTurnMismatch) {
			m.notice = fmt.Sprintf("Turn %d had already ended, so nothing was stopped.", stop.Turn)
		} else if err != nil {
			m.notice = "The stop failed: " + err.Error()
		}
	})
}

// overtake keeps the messages that were typed before a stop from starting work after it.
// One that has not been tried yet is sent as a held follow-up.
func (m *model) overtake(stopEnded chan struct{}) {
	for _, o := range m.outbox {
		switch {
		case o.session != m.info.ID || o.Mode == event.Inject || !o.DeliverAt.IsZero() || o.stopped != nil:
		case o.abandon != nil || o.failed:
			o.stopped = stopEnded
		default:
			o.Mode, o.Urgent, o.Target, o.Wake = "", false, event.NextTurn, new(false)
		}
	}
}

// holdOvertaken applies a stop to a message that arrived behind it. It holds the message or,
// if the model has it already, stops the turn that took it and no other.
func (m *model) holdOvertaken(o *outgoing) tea.Cmd {
	if o.stopped == nil {
		return nil
	}
	return m.requestNow(o.session, func(ctx context.Context, s *client.Session) error {
		<-o.stopped
		r, err := s.Receipt(ctx, o.ID)
		if err == nil && r.State == event.MessagePending && !r.Held {
			_, err = s.Edit(ctx, o.ID, event.Edit{Held: new(true)})
			if refusal, is := errors.AsType[*event.Error](err); is && refusal.Receipt != nil {
				r, err = *refusal.Receipt, nil
			}
		}
		if err == nil && r.State == event.MessageDelivered {
			if _, err = s.Interrupt(ctx, event.Stop{Turn: r.Turn}); errors.Is(err, event.ErrTurnMismatch) {
				return nil // it has just ended
			}
		}
		return err
	}, nil)
}
