package a2a

import (
	"cmp"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// protoAgent's console finds a question by this media type, and a call by this extension.
const (
	hitlMediaType     = "application/vnd.protolabs.hitl-v1+json"
	toolCallExtension = "https://proto-labs.ai/a2a/ext/tool-call-v1"
)

// hitlPart encodes a question so that the console draws its buttons or its form. One that
// the caller may not see gets neither.
func hitlPart(q event.Question) *a2a.Part {
	fields := map[string]any{"question": view.Prompt(q)}
	switch {
	case q.Kind == event.ApprovalQuestion && q.Input != nil:
		fields = map[string]any{"kind": "approval", "title": "May " + q.Tool + " run with this input?", "description": q.Text, "detail": string(q.Input)}
	case q.Kind == event.FormQuestion && q.Schema != nil:
		fields = map[string]any{"kind": "form", "title": q.Text, "steps": []any{map[string]any{"schema": q.Schema}}}
	}
	part := a2a.NewDataPart(fields)
	part.SetMeta("mimeType", hitlMediaType)
	return part
}

// delegationUpdate says that a subagent works or has ended. The console offers to cancel a
// running call only if it is named "task".
func (t *task) delegationUpdate(call *event.CallView) *a2a.TaskStatusUpdateEvent {
	fields, words := map[string]any{"toolCallId": call.ID, "name": "task", "phase": "started"}, "A subagent is working."
	if call.Change == event.ChangeEnded {
		fields["phase"], words = "completed", "A subagent has ended."
		if call.Status != event.CallCompleted {
			fields["phase"], fields["error"] = "failed", cmp.Or(call.Words, string(call.Status))
		}
	}
	message := t.say(a2a.MessageRoleAgent, t.idOf("call-"+call.ID, t.read), a2a.NewTextPart(words))
	message.SetMeta(toolCallExtension, fields)
	status := a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: new(t.changed), Message: message}
	return &a2a.TaskStatusUpdateEvent{TaskID: t.TaskInfo().TaskID, ContextID: t.Session, Status: status}
}

// changesDelegation reports whether an update begins or ends a delegation.
func changesDelegation(u event.Update) bool {
	return u.Call != nil && u.Call.Subagent != "" && (u.Call.Change == event.ChangeDelegated || u.Call.Change == event.ChangeEnded)
}
