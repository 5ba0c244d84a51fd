package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// prompt is a session/prompt that waits for its response. That comes from the view, so
// it follows all of its turn's updates.
type prompt struct {
	// message is the id of the message that it sent, and question that of the one it answers.
	message, question string
	// stored says that the view has shown the message or the answer. An earlier state says
	// nothing about the prompt.
	stored bool
	// turn is 0 until the message is delivered, unless the prompt is an answer.
	turn      int
	cancelled bool

	done   chan struct{}
	reason sdk.StopReason
	err    error
}

var stopReasons = map[event.Outcome]sdk.StopReason{
	event.Interrupted: sdk.StopReasonCancelled,
	event.MaxTokens:   sdk.StopReasonMaxTokens,
	event.MaxSteps:    sdk.StopReasonMaxTurnRequests,
	// A refusal would say that the prompt has left history.
	event.Blocked: sdk.StopReasonEndTurn,
}

var unreadReasons = map[event.MessageState]sdk.StopReason{
	event.MessageCancelled: sdk.StopReasonCancelled,
	event.MessageRejected:  sdk.StopReasonRefusal,
}

func (a *agent) prompt(call *call, params sdk.PromptRequest) (any, error) {
	s, err := a.session(params.SessionId)
	if err != nil {
		return nil, err
	}
	parts, err := partsOf(params.Prompt)
	if err != nil {
		return nil, err
	}
	p := s.take(parts)
	call.release()
	select {
	case <-p.done:
	case <-s.ctx.Done():
		s.locked(func() { s.respond(p, "", context.Cause(s.ctx)) })
	}
	return sdk.PromptResponse{StopReason: p.reason}, p.err
}

// take makes parts the answer to the question that the thread ends with, if it
// does, and otherwise a message.
func (s *session) take(parts []event.Part) *prompt {
	p := &prompt{message: newID("m-"), done: make(chan struct{})}
	var q *question
	s.locked(func() {
		if len(s.prompts) == 0 {
			s.thread.userSpoke()
		}
		s.prompts = append(s.prompts, p)
		if q = s.shownQuestion(); q != nil {
			p.turn, p.question = s.turn, q.ID
		}
	})
	if q == nil {
		s.send(p, parts)
	} else {
		s.reply(p, q.Question, parts)
	}
	return p
}

// send names no mode, so the message is a follow-up, or a steer while a question
// is open.
func (s *session) send(p *prompt, parts []event.Part) {
	err := s.deliver(event.Message{ID: p.message, Parts: parts})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.respond(p, "", err)
	}
	s.askAll() // any prompt, even a refused one, brings back an approval that was put aside
}

// deliver sends what was typed in the editor.
func (s *session) deliver(m event.Message) error {
	if m.Turn == 0 { // a steer is for the model of the open turn
		if err := s.storeChoice(); err != nil {
			return err
		}
	}
	var receipt event.Receipt
	m.Create = new(false)
	s.locked(func() { s.typed[m.ID] = true })
	err := s.use(func(ctx context.Context, remote *client.Session) (err error) {
		receipt, err = remote.Send(ctx, m)
		return err
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		delete(s.typed, m.ID)
		return err
	}
	s.sent[m.ID] = receipt.Seq
	return nil
}

func (s *session) hasPrompts() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.prompts) > 0
}

// respond ends a prompt, unless it has ended.
func (s *session) respond(p *prompt, reason sdk.StopReason, err error) {
	i := slices.Index(s.prompts, p)
	if i < 0 {
		return
	}
	s.prompts = slices.Delete(s.prompts, i, i+1)
	if p.reason, p.err = reason, err; p.cancelled {
		p.reason, p.err = sdk.StopReasonCancelled, nil
	}
	close(p.done)
}

func (s *session) respondToAll(reason sdk.StopReason) {
	for len(s.prompts) > 0 {
		s.respond(s.prompts[0], reason, nil)
	}
}

// advancePrompts responds to the prompts that an update ends.
func (s *session) advancePrompts(u event.Update) {
	for _, p := range slices.Clone(s.prompts) {
		switch {
		case u.Message != nil && u.Message.ID == p.message:
			p.stored, p.turn = true, u.Message.Turn
			if reason, isUnread := unreadReasons[u.Message.State]; isUnread {
				s.respond(p, reason, nil)
			}
		case u.Question != nil && u.Question.ID == p.question:
			p.stored = true
		case u.Turn != nil && u.Turn.Turn == p.turn && u.Turn.Outcome == event.Completed:
			s.respond(p, sdk.StopReasonEndTurn, nil)
		case u.Session != nil:
			s.respondIfAtRest(p)
		}
	}
	if u.Session != nil {
		s.unfinished = nil
	}
}

// respondIfAtRest ends a prompt whose turn was unfinished, or that cannot go on without a resume.
func (s *session) respondIfAtRest(p *prompt) {
	var cause string
	for _, turn := range s.unfinished {
		switch reason, known := stopReasons[turn.Outcome]; {
		case turn.Turn != p.turn:
			cause = " (" + turn.Words + ")"
		case turn.Refused:
			s.respond(p, sdk.StopReasonRefusal, nil)
		case known:
			s.respond(p, reason, nil)
		default:
			s.respond(p, "", errors.New(turn.Words))
		}
	}
	// A message is held before its cause, the end of the turn ahead, is known.
	isHeld := slices.ContainsFunc(s.state.Inbox, func(m event.Receipt) bool { return m.ID == p.message && m.Held })
	if isHeld && (s.turn == 0 || cause != "") {
		s.respond(p, "", fmt.Errorf("this prompt has not run%s. It is stored and held: `%s` runs it", cause, s.agent.Hint("resume", string(s.id))))
	} else if p.stored && s.state.Needs == event.NeedResume {
		s.respond(p, sdk.StopReasonEndTurn, nil)
	}
}

// cancel stops the turn, which holds all that is pending. It then withdraws the
// messages of open prompts, which the editor is told are cancelled.
func (a *agent) cancel(_ *call, params sdk.CancelNotification) (any, error) {
	s, err := a.session(params.SessionId)
	if err != nil {
		return nil, err
	}
	var pending []string
	var asked []*question
	s.locked(func() {
		asked = slices.DeleteFunc(slices.Clone(s.questions), func(q *question) bool { return !q.inThread })
		for _, p := range s.prompts {
			if p.cancelled = true; p.turn == 0 {
				pending = append(pending, p.message)
			}
		}
	})
	stop := event.Stop{ID: newID("s-")}
	err = s.use(func(ctx context.Context, remote *client.Session) error {
		if _, err := remote.Interrupt(ctx, stop); err != nil {
			return err
		}
		for _, id := range pending {
			if _, err := remote.Cancel(ctx, id); err != nil && !errors.Is(err, event.ErrNotPending) {
				return err
			}
		}
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.thread.note("The stop may not have been stored, so the work may go on: %v", err)
		s.respondToAll(sdk.StopReasonCancelled)
		return nil, err
	}
	// The stop has closed them, and the next prompt may come before the view says so.
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool { return slices.Contains(asked, q) })
	return nil, nil
}
