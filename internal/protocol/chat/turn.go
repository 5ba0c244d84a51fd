package chat

import (
	"context"
	"errors"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
	"github.com/steerway/steerway/internal/view"
)

// unfinished is the response of a wait that was cut short. A chat message has no id, so an
// error after it is stored would invite a second.
const unfinished = "The message is stored, and its turn has not ended. There is no need to send it again."

// Chat sends a message or an answer, and waits until its turn ends, the session needs a
// person, or waiting ends.
func (s Session) Chat(ctx, waiting context.Context, req Request) (Response, error) {
	if err := checkNotBlank("message", req.Message); err != nil {
		return Response{}, err
	}
	store := s.send
	if req.Resume {
		store = s.answer
	}
	what, err := store(ctx, req.Message)
	if err != nil {
		return Response{}, err
	}
	text, err := s.await(waiting, what)
	if err != nil && waiting.Err() != nil || errors.Is(err, event.ErrUnavailable) {
		text, err = unfinished, nil
	}
	return Response{Response: text, Session: s.Session.ID()}, err
}

// awaited is what a request waits for: a turn, or the turn that will take a message.
type awaited struct {
	// after is a seq from before the request stored anything.
	after   int64
	message string
	turn    int
}

func (s Session) send(ctx context.Context, text string) (awaited, error) {
	if err := s.Caller.Need("a message", event.ScopeSend); err != nil {
		return awaited{}, err
	}
	receipt, err := s.Session.Send(ctx, event.Message{Text: text, Sender: s.Caller.Name, Creator: s.Caller.Tenant})
	return awaited{after: receipt.Seq - 1, message: receipt.ID}, err
}

// answer answers or dismisses the oldest open question.
func (s Session) answer(ctx context.Context, text string) (awaited, error) {
	if err := s.Caller.Need("hitl_resume", event.ScopeAnswer, event.ScopeApprove); err != nil {
		return awaited{}, err
	}
	state, err := s.state(ctx)
	if err != nil {
		return awaited{}, err
	}
	if len(state.Questions) == 0 {
		return awaited{}, event.ErrQuestionClosed.Errorf("no question is open, so nothing was stored; leave out hitl_resume to send a message")
	}
	q := state.Questions[0]
	if err := s.Caller.NeedForQuestion(q.Kind); err != nil {
		return awaited{}, err
	}
	what, asker := awaited{after: state.Seq, turn: state.Turn}, s.Runtime.Session(q.Session)
	if protocol.IsDismissal(text) {
		return what, asker.Dismiss(ctx, q.ID, s.Caller.Name)
	}
	answer, err := protocol.ReadConsoleAnswer(q, text)
	if err != nil {
		return awaited{}, err
	}
	answer.Sender = s.Caller.Name
	if answer.Approve != nil && *answer.Approve {
		if err := s.checkNoneExpired(ctx, state.Seq); err != nil {
			return awaited{}, err
		}
	}
	// The operator has seen every steer, if the token can read them. Only an answer in
	// the session that asks also covers the steers that were sent to a subagent.
	if q.Kind == event.ApprovalQuestion && s.Caller.Has(event.ScopeRead) {
		now, err := asker.Info(ctx)
		if err != nil {
			return awaited{}, err
		}
		answer.Seen = now.Seq
	}
	return what, asker.Answer(ctx, q.ID, answer)
}

// expiryLookBack is how many events are searched for a question that expired.
const expiryLookBack = 10_000

// checkNoneExpired refuses an approval if a question has expired since the caller's last
// message or answer. An answer names no question, and the caller may still be showing that one.
func (s Session) checkNoneExpired(ctx context.Context, seq int64) error {
	var expired bool
	for frame, err := range s.follow(ctx, max(0, seq-expiryLookBack)) {
		if err != nil {
			return err
		}
		for _, u := range frame.Updates {
			switch m, q := u.Message, u.Question; {
			case q != nil && q.Resolution != "":
				expired = q.Resolution == event.Expired || expired && q.Answer.Sender != s.Caller.Name
			case m != nil && m.Change == event.ChangeAccepted && m.From == "" && m.Sender == s.Caller.Name:
				expired = false
			}
		}
		if frame.Seq >= seq {
			break
		}
	}
	if expired {
		return event.ErrQuestionClosed.Errorf("that question has expired, and another is open now, so this answer was not stored; send a message to see the new question")
	}
	return nil
}

// await follows the view, and returns the turn's text or what keeps the turn from ending.
func (s Session) await(ctx context.Context, what awaited) (string, error) {
	for frame, err := range s.follow(ctx, what.after) {
		if err != nil {
			return "", err
		}
		for _, u := range frame.Updates {
			switch {
			case u.Message != nil && u.Message.ID == what.message:
				if why := view.Unread(u.Message.Receipt); why != "" {
					return why, nil
				}
				what.turn = u.Message.Turn
			case u.Turn != nil && u.Turn.Turn == what.turn && u.Turn.Change == event.ChangeEnded:
				return s.wordEnd(u.Turn), nil
			case u.Session != nil && u.Session.Needs == event.NeedAnswer:
				return view.Prompt(u.Session.Questions[0]), nil
			case u.Session != nil && u.Session.Needs == event.NeedResume:
				return view.Pause(*u.Session), nil
			}
		}
	}
	return unfinished, nil
}

func (s Session) wordEnd(turn *event.TurnView) string {
	switch {
	case !s.Caller.Has(event.ScopeRead):
		return turn.Words
	case turn.Words == "":
		return turn.Text
	}
	return strings.TrimSpace(turn.Text + "\n\n" + turn.Words)
}
