package a2a

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const maxHistory = 1000

// task is what the view says of one message and of the turn that takes it. It is named for
// the message, since the turn's number is not known until then.
type task struct {
	// Receipt is the message. Its Turn is 0 until it is delivered.
	event.Receipt
	// read is the seq up to which the view has been applied.
	read int64
	// changed is when the status last changed.
	changed time.Time

	// ended is the terminal state, once there is one.
	ended a2a.TaskState
	// needs is what the session cannot go on without.
	needs event.Need
	// why explains a pause, or any end but completed.
	why string

	questions []*event.QuestionView
	// delegations are the calls whose subagents are working.
	delegations []*event.CallView
	history     []event.Entry
	reply       reply
}

// canBeTask reports whether a person sent the message to its session, for a turn to take. A notify
// asks for nothing.
func canBeTask(m event.Receipt) bool {
	return m.Origin == (event.Origin{}) && m.Mode != event.Notify && m.Mode != event.Aside && !m.Imported
}

// taskID joins two ids with a slash, which neither can hold.
func taskID(session, message string) a2a.TaskID { return a2a.TaskID(session + "/" + message) }

func (t *task) TaskInfo() a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: taskID(t.Session, t.ID), ContextID: t.Session}
}

// load reads a task up to the present.
func (h handler) load(ctx context.Context, id a2a.TaskID) (*task, error) {
	// One reply for a task that is absent, malformed or out of reach.
	absent := event.ErrNotFound.Errorf("there is no task %.300q; use the id that a send returned", id)
	name, message, _ := strings.Cut(string(id), "/")
	if !h.Caller.Reaches(name) {
		return nil, absent
	}
	receipt, err := h.Runtime.Session(name).Receipt(ctx, message)
	if errors.Is(err, event.ErrNotFound) || errors.Is(err, event.ErrInvalid) || err == nil && !canBeTask(receipt) {
		return nil, absent
	} else if err != nil {
		return nil, err
	}
	t := &task{Receipt: event.Receipt{ID: message, Session: name}}
	return t, h.follow(ctx, name, receipt.Seq-1, 0, func(u event.Update) bool {
		t.apply(u)
		return t.ended == "" && u.Session == nil
	})
}

// follow visits the caller's view of the events above after, until visit returns false. Unless
// until is 0, it ends with that event.
func (h handler) follow(ctx context.Context, session string, after, until int64, visit func(event.Update) bool) error {
	query := event.ViewQuery{After: strconv.FormatInt(after, 10), Until: until}
	for frame, err := range view.Follow(ctx, h.Runtime.Session(session), h.Caller.Reader(session), query) {
		for _, u := range frame.Updates {
			if !visit(u) {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply takes the next update, and reports whether it changed the task's status.
func (t *task) apply(u event.Update) bool {
	t.read = u.Seq
	state, asked, needs := t.state(), t.asking(), t.needs
	switch {
	case u.Session != nil:
		if t.needs, t.why = u.Session.Needs, ""; t.needs == event.NeedResume {
			t.why = view.Pause(*u.Session)
		}
	case t.Turn != 0:
		t.applyBegun(u)
	case u.Message != nil && u.Message.ID == t.ID:
		t.Receipt, t.history = u.Message.Receipt, []event.Entry{{Role: event.UserRole, ID: t.ID, Content: u.Message.Content}}
		t.ended, t.why = unreadStates[t.State], view.Unread(t.Receipt)
	}
	changed := t.state() != state || t.asking() != asked
	if changed || t.changed.IsZero() {
		t.changed = u.Time
	}
	return changed || t.needs != needs
}

// applyBegun takes an update from the task's turn.
func (t *task) applyBegun(u event.Update) {
	t.reply.apply(u)
	switch {
	case u.Message != nil && u.Message.Change == event.ChangeDelivered && u.Message.From == "":
		t.remember(event.Entry{Role: event.UserRole, ID: u.Message.ID, Content: u.Message.Content})
	case u.Reply != nil && u.Reply.Text != "" && !isEmpty(u.Reply):
		if last := len(t.history) - 1; u.Reply.Continues && last >= 0 && t.history[last].Role == event.AssistantRole {
			t.history = t.history[:last]
		}
		t.remember(event.Entry{Role: event.AssistantRole, ID: t.idOf("reply", u.Seq), Content: event.Content{Text: t.reply.latest}})
	case changesDelegation(u):
		t.delegations = slices.DeleteFunc(t.delegations, func(c *event.CallView) bool { return c.ID == u.Call.ID })
		if u.Call.Change == event.ChangeDelegated {
			t.delegations = append(t.delegations, u.Call)
		}
	case u.Question != nil:
		t.questions = append(slices.DeleteFunc(t.questions, func(q *event.QuestionView) bool { return q.ID == u.Question.ID }), u.Question)
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded:
		t.ended, t.why = cmp.Or(endStates[u.Turn.Outcome], a2a.TaskStateFailed), u.Turn.Words
	}
}

func (t *task) remember(entry event.Entry) {
	t.history = append(t.history[max(0, len(t.history)+1-maxHistory):], entry)
}

var unreadStates = map[event.MessageState]a2a.TaskState{
	event.MessageCancelled: a2a.TaskStateCanceled,
	event.MessageRejected:  a2a.TaskStateRejected,
}

// endStates leaves out the outcomes that count as failed.
var endStates = map[event.Outcome]a2a.TaskState{
	event.Completed:   a2a.TaskStateCompleted,
	event.Interrupted: a2a.TaskStateCanceled,
	event.Blocked:     a2a.TaskStateRejected,
}

func (t *task) state() a2a.TaskState {
	switch {
	case t.ended != "":
		return t.ended
	case t.Held, t.asking() != nil:
		return a2a.TaskStateInputRequired
	case t.Turn == 0:
		return a2a.TaskStateSubmitted
	}
	return a2a.TaskStateWorking
}

// atRest reports whether a wait for the task is over: the protocol ends one at a terminal or
// an interrupted state, and nothing moves while the session needs a person.
func (t *task) atRest() bool {
	return t.ended != "" || t.state() == a2a.TaskStateInputRequired || t.needs != ""
}

// asking returns the oldest open question, if any.
func (t *task) asking() *event.QuestionView {
	return t.find(func(q *event.QuestionView) bool { return q.Resolution == "" })
}

func (t *task) question(id string) *event.QuestionView {
	return t.find(func(q *event.QuestionView) bool { return q.ID == id })
}

func (t *task) find(match func(*event.QuestionView) bool) *event.QuestionView {
	if i := slices.IndexFunc(t.questions, match); i >= 0 {
		return t.questions[i]
	}
	return nil
}
