package a2a

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const (
	resumeWord = "resume"
	heldNotice = `This task is held and has not begun, as happens when the one before it is stopped or fails. Send it "` + resumeWord + `" to run it, or cancel it.`
	// A client that meant to answer, and left out the taskId, is told how to.
	behindQuestionNotice = "This task waits for an earlier one, which needs input. To answer that one, send a message with its taskId. If a notification or a retry began that turn, it is no task: answer in the session itself."
)

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return event.ErrInvalid.Errorf("historyLength is %d; use 0 or more, or leave it out", *length)
	}
	return nil
}

// show encodes a task. A caller without the scope read gets only its status.
func (h handler) show(t *task, historyLength *int) *a2a.Task {
	shown := &a2a.Task{ID: t.TaskInfo().TaskID, ContextID: t.Session, Status: h.status(t)}
	if t.Turn != 0 {
		shown.SetMeta("turn", t.Turn)
	}
	if !h.Caller.Has(event.ScopeRead) {
		return shown
	}
	if text := t.reply.stored(); text != "" {
		shown.Artifacts = []*a2a.Artifact{replyArtifact(text)}
	}
	history := t.history
	if historyLength != nil {
		history = history[max(0, len(history)-*historyLength):]
	}
	for _, entry := range history {
		role := a2a.MessageRoleAgent
		if entry.Role == event.UserRole {
			role = a2a.MessageRoleUser
		}
		shown.History = append(shown.History, t.say(role, entry.ID, partsOf(entry.Content)...))
	}
	return shown
}

func replyArtifact(text string) *a2a.Artifact {
	return &a2a.Artifact{ID: "reply", Name: "reply", Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

func (h handler) status(t *task) a2a.TaskStatus {
	status := a2a.TaskStatus{State: t.state(), Timestamp: new(t.changed)}
	switch q := t.asking(); {
	case t.ended != "":
		if t.why != "" && (h.Caller.Has(event.ScopeRead) || h.began(t)) {
			status.Message = t.notice(t.why)
		}
	case t.Held:
		status.Message = t.notice(heldNotice)
	case q != nil:
		asked := q.Question
		asked.OffersAlways = false // a verdict here cannot say "always"
		if !h.Caller.Has(event.ScopeRead) && !h.Caller.Has(view.ScopeFor(q.Kind)) {
			asked = event.Question{ID: q.ID, Kind: q.Kind}
		}
		status.Message = t.say(a2a.MessageRoleAgent, q.ID, a2a.NewTextPart(view.Prompt(asked)), dataPart(asked), hitlPart(asked))
	case t.needs == event.NeedAnswer:
		status.Message = t.notice(behindQuestionNotice)
	case t.needs == event.NeedResume:
		status.Message = t.notice(t.why)
	}
	return status
}

func (t *task) notice(text string) *a2a.Message {
	return t.say(a2a.MessageRoleAgent, t.idOf("status"+string(t.needs), t.changed.UnixNano()), a2a.NewTextPart(text))
}

// idOf names a message of the agent's, the same on every read.
func (t *task) idOf(kind string, n int64) string {
	return fmt.Sprintf("%s/%s-%d", t.TaskInfo().TaskID, kind, n)
}

func (t *task) say(role a2a.MessageRole, id string, parts ...*a2a.Part) *a2a.Message {
	return &a2a.Message{ID: id, Role: role, Parts: parts, TaskID: t.TaskInfo().TaskID, ContextID: t.Session}
}

// partsOf names an image or a file by its digest, rather than repeat it on every read.
func partsOf(content event.Content) []*a2a.Part {
	if len(content.Parts) == 0 {
		return []*a2a.Part{a2a.NewTextPart(cmp.Or(content.Text, view.NotShown))}
	}
	parts := make([]*a2a.Part, len(content.Parts))
	for i, part := range content.Parts {
		if part.Type == event.TextPart {
			parts[i] = a2a.NewTextPart(part.Text)
		} else {
			parts[i] = dataPart(part)
		}
	}
	return parts
}

// dataPart holds a struct as a map, which alone 0.3 leaves unwrapped.
func dataPart(value any) *a2a.Part {
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(value) // it was read from the log's JSON
	_ = json.Unmarshal(data, &fields)
	object := map[string]any{}
	for name, field := range fields {
		object[name] = field
	}
	return a2a.NewDataPart(object)
}
