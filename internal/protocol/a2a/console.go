package a2a

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// This file decodes the messages of protoAgent's console. They name a context and never a
// task or a question, so the log must say which of those they mean.

// consoleID matches the ids that the console gives its messages, which have no other mark.
var consoleID = regexp.MustCompile(`^web-\d{13}-[0-9a-z]{0,6}$`)

// consoleRef begins the Ref of each answer that was given with hitl_resume.
const consoleRef = "hitl:"

// taskQuestion is a question, with the message whose task asks it.
type taskQuestion struct {
	*event.QuestionView
	message string
}

// consoleState is what the log says of the questions that one caller's console has met.
type consoleState struct {
	// open has the open questions, oldest first.
	open []taskQuestion
	// shown is the id of the question at which the console's last stream ended. The console
	// shows it until its next request, even if someone else has closed it.
	shown string
	// repeated is the question that the present message has already answered, if any.
	repeated *taskQuestion
}

// readConsoleState reads the end of a session's log. ref is that of the present message.
func (h handler) readConsoleState(ctx context.Context, session string, seq int64, ref string) (consoleState, error) {
	var c consoleState
	var message string // the one that names the open turn's task
	showOldest := func() {
		if c.shown = ""; len(c.open) > 0 {
			c.shown = c.open[0].ID
		}
	}
	err := h.follow(ctx, session, max(0, seq-listedEvents), seq, func(u event.Update) bool {
		switch m, q := u.Message, u.Question; {
		case m != nil && m.Change == event.ChangeAccepted:
			if consoleID.MatchString(m.ID) && (m.Sender == h.Caller.Name || m.Sender == h.Caller.Operator()) {
				showOldest()
			}
		case m != nil && m.Change == event.ChangeDelivered:
			if canBeTask(m.Receipt) && (message == "" || m.Mode == event.Followup) {
				message = m.ID
			}
		case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
			message = ""
		case q != nil && q.Resolution == "":
			if c.open = append(c.open, taskQuestion{q, message}); c.shown == "" {
				showOldest()
			}
		case q != nil:
			c.open = slices.DeleteFunc(c.open, func(open taskQuestion) bool { return open.ID == q.ID })
			if q.Answer == nil || q.Answer.Sender != h.Caller.Operator() {
				break
			}
			if q.Answer.Ref == ref {
				c.repeated = &taskQuestion{q, message}
			}
			if q.Resolution == event.Dismissed || strings.HasPrefix(q.Answer.Ref, consoleRef) {
				showOldest()
			}
		}
		return true
	})
	return c, err
}

// contextState returns the state of a context. One that is absent or out of reach is empty.
func (h handler) contextState(ctx context.Context, session string) (event.Session, error) {
	if session == "" || !h.Caller.Reaches(session) {
		return event.Session{}, nil
	}
	state, err := h.Runtime.Session(session).Info(ctx)
	if errors.Is(err, event.ErrNotFound) {
		return event.Session{}, nil
	}
	return state, err
}

func errNoQuestion() error {
	return event.ErrQuestionClosed.Errorf("no task of this context has a question open, so nothing was stored; leave out hitl_resume to send a message")
}

// resume takes a message with hitl_resume as the answer to the question that the console
// shows, and returns that question's task.
func (h handler) resume(ctx context.Context, m *a2a.Message) (*task, error) {
	if err := h.Caller.Need("hitl_resume", event.ScopeAnswer, event.ScopeApprove); err != nil {
		return nil, err
	}
	text, isText := m.Parts[0].Content.(a2a.Text)
	if !isText || len(m.Parts) > 1 {
		return nil, event.ErrInvalidAnswer.Errorf("an answer with hitl_resume is one text part; nothing was stored")
	}
	state, err := h.contextState(ctx, m.ContextID)
	if err != nil {
		return nil, err
	} else if state.Seq == 0 {
		return nil, errNoQuestion()
	}
	// The text is part of the ref, so that only a true repeat is taken for one.
	ref := fmt.Sprintf("%s%x", consoleRef, sha256.Sum256([]byte(m.ID+"\n"+string(text))))
	c, err := h.readConsoleState(ctx, state.ID, state.Seq, ref)
	switch {
	case err != nil:
		return nil, err
	case c.repeated != nil:
		return h.load(ctx, taskID(state.ID, c.repeated.message))
	case len(c.open) == 0 || c.open[0].message == "":
		return nil, errNoQuestion()
	case c.open[0].ID != c.shown:
		return nil, event.ErrQuestionClosed.Errorf("that question was closed elsewhere, and another is open now, so this answer was not stored; send a message to see the new question")
	}
	q := c.open[0]
	if err := h.resolve(ctx, state.ID, q.Question, string(text), ref); err != nil {
		return nil, err
	}
	return h.load(ctx, taskID(state.ID, q.message))
}

// resolve dismisses or answers q. The answer has no Seen, since the console shows its
// operator's own steers and no others.
func (h handler) resolve(ctx context.Context, session string, q event.Question, text, ref string) error {
	if err := h.Caller.NeedForQuestion(q.Kind); err != nil {
		return err
	}
	if protocol.IsDismissal(text) {
		return h.Runtime.Session(session).Dismiss(ctx, q.ID, h.Caller.Operator())
	}
	answer, err := protocol.ReadConsoleAnswer(q, text)
	if err != nil {
		return err
	}
	answer.Sender, answer.Ref = h.Caller.Operator(), ref
	return h.Runtime.Session(session).Answer(ctx, q.ID, answer)
}

// sendFromConsole makes a message a steer of the task that has a question open, and returns
// that task: a console that was reloaded has no other way to get the question back. With no
// such task, the message begins one.
func (h handler) sendFromConsole(ctx context.Context, m *a2a.Message) (*task, error) {
	state, err := h.contextState(ctx, m.ContextID)
	if err != nil {
		return nil, err
	} else if len(state.Questions) == 0 {
		return h.begin(ctx, m)
	}
	if first, err := h.Runtime.Session(state.ID).Receipt(ctx, m.ID); err == nil && first.Mode == event.Followup {
		return h.begin(ctx, m) // a repeat
	}
	c, err := h.readConsoleState(ctx, state.ID, state.Seq, consoleRef)
	if err != nil {
		return nil, err
	} else if len(c.open) == 0 || c.open[0].message == "" {
		return h.begin(ctx, m)
	}
	id := taskID(state.ID, c.open[0].message)
	// A caller who may not read that task is refused, rather than taken to have seen its question.
	t, err := h.read(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := h.steerAs(ctx, h.Caller.Operator(), t, m, state.Turn); err != nil {
		return nil, err
	}
	return h.load(ctx, id)
}
