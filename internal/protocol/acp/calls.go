package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const (
	titleWidth = 100
	// liveOutput is how much of a running call's output is shown. Each update
	// replaces the last, so it is sent again with every delta.
	liveOutput  = 4 << 10
	finalOutput = 64 << 10
)

var toolKinds = map[string]sdk.ToolKind{
	"read_file": sdk.ToolKindRead, "list_files": sdk.ToolKindRead, "search_files": sdk.ToolKindSearch,
	"write_file": sdk.ToolKindEdit, "edit_file": sdk.ToolKindEdit, "run_command": sdk.ToolKindExecute,
}

func title(tool, gist string) string { return render.Line(tool+" "+gist, titleWidth) }

func (t *thread) showCall(c *event.CallView) {
	switch c.Change {
	case event.ChangeProposed:
		t.announce(sdk.ToolCallId(c.ID), title(c.Tool, c.Gist), c.Call)
	case event.ChangeStarted:
		t.outputs[c.ID] = ""
		t.change(c.ID, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress))
	case event.ChangeWaiting:
		if _, wasRunning := t.outputs[c.ID]; wasRunning {
			delete(t.outputs, c.ID)
			t.change(c.ID, sdk.WithUpdateStatus(sdk.ToolCallStatusPending))
		}
	case event.ChangeDelegated:
		t.change(c.ID, sdk.WithUpdateContent(toolText("Subagent `"+c.Subagent+"` is at work.")))
	case event.ChangeEnded:
		delete(t.outputs, c.ID)
		t.showResult(c)
	}
}

func (t *thread) showOutput(piece *event.TextView) {
	if piece.Gap {
		t.outputs[piece.Call] += "…"
	}
	t.outputs[piece.Call] = tail(t.outputs[piece.Call]+piece.Text, liveOutput)
	t.change(piece.Call, sdk.WithUpdateContent(toolText(fenced(t.outputs[piece.Call]))))
}

// showApproval shows a subagent's approval as a call, since a permission request must name one.
func (t *thread) showApproval(q *event.QuestionView) {
	switch id := t.callOf(q.Question); {
	case q.Session == t.session:
	case q.Resolution == "":
		t.announce(id, title("Approve for a subagent: "+q.Tool, q.Gist), event.Call{Tool: q.Tool, Input: q.Input})
	default:
		t.change(string(id), statusOf(q.Answer.Approve != nil && *q.Answer.Approve && !q.Skipped), sdk.WithUpdateContent(toolText(q.Words)))
	}
	if q.Skipped {
		t.note("It was %s.", q.Words)
	}
}

// callOf names the call that asks. A subagent's ids may be its parent's too.
func (t *thread) callOf(q event.Question) sdk.ToolCallId {
	if q.Session == t.session {
		return sdk.ToolCallId(q.Call)
	}
	return sdk.ToolCallId(q.Session + "/" + q.ID)
}

// announce shows a call as pending.
func (t *thread) announce(id sdk.ToolCallId, title string, call event.Call) {
	update := sdk.StartToolCall(id, title,
		sdk.WithStartKind(cmp.Or(toolKinds[call.Tool], sdk.ToolKindOther)), sdk.WithStartStatus(sdk.ToolCallStatusPending))
	update.ToolCall.RawInput = call.Input
	update.ToolCall.Locations, update.ToolCall.Content = t.fileOf(call)
	t.speaking = ""
	t.update(update)
}

// fileOf returns the file that a call of a file tool names, and the diff of an edit.
func (t *thread) fileOf(call event.Call) (_ []sdk.ToolCallLocation, diff []sdk.ToolCallContent) {
	var input struct{ Path, Old, New string }
	_ = json.Unmarshal(call.Input, &input) // input of another shape names no file
	if input.Path != "" && !filepath.IsAbs(input.Path) {
		input.Path = filepath.Join(t.workspace, input.Path)
	}
	if !filepath.IsAbs(input.Path) || !strings.HasSuffix(call.Tool, "_file") || toolKinds[call.Tool] == "" {
		return nil, nil
	}
	if call.Tool == "edit_file" {
		diff = []sdk.ToolCallContent{sdk.ToolDiffContent(input.Path, input.New, input.Old)}
	}
	return []sdk.ToolCallLocation{{Path: input.Path}}, diff
}

// showResult gives the real status in words, as the protocol has only two.
func (t *thread) showResult(c *event.CallView) {
	var content []sdk.ToolCallContent
	if c.Status == event.CallCompleted {
		_, content = t.fileOf(c.Call)
	}
	if len(content) == 0 { // an edit has its diff in the editor's own form
		for _, file := range c.Files {
			content = append(content, toolText(fenced(title(string(file.Change), file.Path)+"\n"+file.Diff))...)
		}
	}
	if c.Words != "" {
		content = append(toolText(c.Words), content...)
	}
	if c.Output != "" {
		content = append(content, toolText(fenced(tail(c.Output, finalOutput)))...)
	}
	// A deferred call has done its part in this turn, and its result comes as a note.
	t.change(c.ID, statusOf(c.Status == event.CallCompleted || c.Status == event.CallDeferred), sdk.WithUpdateContent(content))
}

func (t *thread) change(call string, changes ...sdk.ToolCallUpdateOpt) {
	t.update(sdk.UpdateToolCall(sdk.ToolCallId(call), changes...))
}

func statusOf(completed bool) sdk.ToolCallUpdateOpt {
	if completed {
		return sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted)
	}
	return sdk.WithUpdateStatus(sdk.ToolCallStatusFailed)
}

func toolText(text string) []sdk.ToolCallContent {
	return []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(text))}
}

func tail(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-size:], "")
}
