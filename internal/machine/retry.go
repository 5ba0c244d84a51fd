package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// Retry opens a turn on history as it stands, after one that failed or reached a limit, and
// releases what that turn held. Repeating it under its ID is harmless.
type Retry struct{ ID string }

func (c Retry) decide(d *decision, s *State) (event.Session, error) {
	if err := checkID("retry", c.ID); err != nil {
		return event.Session{}, err
	}
	if opened := keptEvent[*event.TurnStarted](d, s, retryKey(c.ID)); opened != nil {
		// Its caller reads the answer from the reply's turn, and others may have followed that one.
		reply := d.describe(s)
		if opened.Turn != reply.Turn {
			reply.Turn, reply.TurnOpen, reply.Outcome = opened.Turn, false, d.turnEnd(s, opened.Turn).Outcome
		}
		return reply, nil
	}
	held := s.Inbox.where(func(m *Pending) bool { return m.Held && m.HeldIn == s.Turns })
	switch {
	case s.Closed:
		return event.Session{}, event.ErrSessionClosed.Errorf("session %q is closed, and runs no more turns", s.ID)
	case s.Turn != nil:
		return event.Session{}, event.ErrNothingToRetry.Errorf("turn %d is still open; wait for its end", s.Turns)
	case s.Paused:
		return event.Session{}, event.ErrNothingToRetry.Errorf("session %q is paused, so no turn can open; resume it first", s.ID)
	case s.Turns == 0:
		return event.Session{}, event.ErrNothingToRetry.Errorf("session %q has had no turn; send it a message", s.ID)
	case !slices.Contains([]event.Outcome{event.Failed, event.MaxTokens, event.MaxSteps}, s.outcome()):
		return event.Session{}, event.ErrNothingToRetry.Errorf("turn %d neither failed nor reached a limit, or was rewound; send a message instead", s.Turns)
	case !s.LastEndLeftWork && len(held) == 0:
		return event.Session{}, event.ErrNothingToRetry.Errorf("turn %d failed before the model read anything, and its messages are gone; send them again", s.Turns)
	}
	if len(held) > 0 {
		d.emit(s, &event.InboxReleased{IDs: idsOf(held)})
	}
	d.emit(s, &event.TurnStarted{Turn: s.Turns + 1, Retry: c.ID, Resumes: s.LastEndLeftWork})
	return d.describe(s), nil
}
