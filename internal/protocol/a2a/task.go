package a2a

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/words"
)

const maxHistory = 1000

// task is what a log says of one message and of the turn that takes it, as far
// as the caller may see. It is named for the message, since the turn's number is
// not known until then.
type task struct {
	session, message string
	sender           string
	// seq is that of the last event applied, and changed the time of the last
	// one that changed the status.
	seq     int64
	changed time.Time

	// turn is 0 until the message is delivered.
	turn int
	held bool
	// ended is the terminal state, and why explains any but completed.
	ended a2a.TaskState
	why   string

	questions []*question
	history   []event.Entry
	replies   replies
}

type question struct {
	event.Question
	closed bool
	answer event.Answer
}

// No id holds a slash.
func taskID(session, message string) a2a.TaskID { return a2a.TaskID(session + "/" + message) }

func (t *task) TaskInfo() a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: taskID(t.session, t.message), ContextID: t.session}
}

// load reads a task up to the present.
func (h handler) load(ctx context.Context, id a2a.TaskID) (*task, error) {
	// One reply for a task that is absent, malformed or out of reach.
	absent := event.ErrNotFound.Errorf("there is no task %.300q; use the id that a send returned", id)
	name, message, _ := strings.Cut(string(id), "/")
	if !h.reaches(name) {
		return nil, absent
	}
	session := h.Runtime.Session(name)
	receipt, err := session.Receipt(ctx, message)
	if errors.Is(err, event.ErrNotFound) || errors.Is(err, event.ErrInvalid) || receipt.Origin != (event.Origin{}) {
		return nil, absent
	} else if err != nil {
		return nil, err
	}
	now, err := session.Info(ctx)
	if err != nil {
		return nil, err
	}
	t := &task{session: name, message: message}
	return t, h.follow(ctx, name, receipt.Seq-1, func(e event.Event) bool {
		t.apply(e)
		return t.ended == "" && t.seq < now.Seq
	})
}

// follow visits what the caller may see of the events after seq, until visit
// returns false.
func (h handler) follow(ctx context.Context, session string, seq int64, visit func(event.Event) bool) error {
	for e, err := range h.Runtime.Session(session).Events(ctx, seq) {
		if err != nil {
			return err
		}
		if e, shown := h.Caller.Event(session, e); shown && !visit(e) {
			break
		}
	}
	return nil
}

// apply takes the next event, and reports whether it changed the task's status.
func (t *task) apply(e event.Event) bool {
	if e.Seq == 0 {
		return false
	}
	t.seq = e.Seq
	state, asked := t.state(), t.asking()
	if t.turn == 0 {
		t.applyPending(e)
	} else {
		t.applyBegun(e)
	}
	changed := t.changed.IsZero() || t.state() != state || t.asking() != asked
	if changed {
		t.changed = e.Time
	}
	return changed
}

func (t *task) applyPending(e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		if b.ID == t.message {
			t.sender, t.held = b.Sender, b.Held
			t.history = []event.Entry{{Role: event.UserRole, ID: b.ID, Content: b.Content}}
		}
	case *event.InboxReworded:
		if b.ID == t.message {
			t.history = []event.Entry{{Role: event.UserRole, ID: b.ID, Content: b.Content}}
		}
	case *event.InboxPlaced:
		if b.ID == t.message {
			t.held = b.Held
		}
	case *event.InboxHeld:
		t.held = t.held || slices.Contains(b.IDs, t.message)
	case *event.InboxReleased:
		t.held = t.held && !slices.Contains(b.IDs, t.message)
	case *event.InboxCancelled:
		if b.ID == t.message {
			t.ended, t.why = a2a.TaskStateCanceled, "The message was withdrawn before the model saw it."
		}
	case *event.InboxRejected:
		if b.ID == t.message {
			t.ended, t.why = a2a.TaskStateRejected, words.Rejection(b.Reason)
		}
	case *event.InboxDelivered:
		if b.ID == t.message {
			t.turn, t.held, t.history = b.Turn, false, nil
			t.applyBegun(e)
		}
	}
}

func (t *task) applyBegun(e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		t.replies.broken = ""
		if b.Origin == (event.Origin{}) { // no user sent any other to this context
			t.remember(event.Entry{Role: event.UserRole, ID: b.ID, Content: b.Content})
		}
	case *event.StepReplied:
		if b.Text != "" {
			t.remember(event.Entry{Role: event.AssistantRole, ID: t.idOf("reply", e.Seq), Content: event.Content{Text: b.Text}})
		}
		t.replies.add(b.Reply)
	case *event.QuestionOpened:
		t.questions = append(t.questions, &question{Question: b.Question})
	case *event.QuestionClosed:
		if q := t.question(b.ID); q != nil {
			q.closed, q.answer = true, b.Answer
		}
	case *event.TurnEnded:
		t.ended, t.why = endState(b.Outcome), words.Ending(b.Outcome, b.Reason)
	}
}

func (t *task) remember(entry event.Entry) {
	t.history = append(t.history[max(0, len(t.history)+1-maxHistory):], entry)
}

func endState(outcome event.Outcome) a2a.TaskState {
	switch outcome {
	case event.Completed:
		return a2a.TaskStateCompleted
	case event.Interrupted:
		return a2a.TaskStateCanceled
	case event.Blocked:
		return a2a.TaskStateRejected
	}
	return a2a.TaskStateFailed
}

func (t *task) state() a2a.TaskState {
	switch {
	case t.ended != "":
		return t.ended
	case t.held, t.asking() != nil:
		return a2a.TaskStateInputRequired
	case t.turn == 0:
		return a2a.TaskStateSubmitted
	}
	return a2a.TaskStateWorking
}

// atRest says that the task will not move again, or not without a person.
func (t *task) atRest() bool { return t.ended != "" || t.state() == a2a.TaskStateInputRequired }

// asking returns the oldest open question, if any.
func (t *task) asking() *question {
	return t.find(func(q *question) bool { return !q.closed })
}

func (t *task) question(id string) *question {
	return t.find(func(q *question) bool { return q.ID == id })
}

func (t *task) find(match func(*question) bool) *question {
	if i := slices.IndexFunc(t.questions, match); i >= 0 {
		return t.questions[i]
	}
	return nil
}
