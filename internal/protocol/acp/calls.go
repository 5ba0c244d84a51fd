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

// toolCall is a call that has no result yet.
type toolCall struct {
	// diff is what an edit changes. It stays in view beside the result.
	diff []sdk.ToolCallContent
	// output is the end of what it has printed, and printed the length of all of it.
	output  string
	printed int
}

func (t *thread) showCall(body event.Body) {
	switch b := body.(type) {
	case *event.StepReplied:
		for _, call := range b.Calls {
			t.calls[call.ID] = &toolCall{diff: t.announce(sdk.ToolCallId(call.ID), "", call)}
		}
	case *event.CallStarted:
		if call := t.calls[b.Call]; call != nil {
			call.output, call.printed = "", 0
		}
		t.change(b.Call, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress))
	case *event.CallRequeued:
		t.change(b.Call, sdk.WithUpdateStatus(sdk.ToolCallStatusPending))
	case *event.CallDelegated:
		t.change(b.Call, sdk.WithUpdateContent(toolText("Subagent `"+b.Session+"` is at work.")))
	case *event.Delta:
		if call := t.calls[b.Call]; b.Kind == event.OutputDelta && call != nil && b.Offset+len(b.Text) > call.printed {
			call.output = tail(call.output+b.Text[max(call.printed-b.Offset, 0):], liveOutput)
			call.printed = b.Offset + len(b.Text)
			t.change(b.Call, sdk.WithUpdateContent(toolText(fenced(call.output))))
		}
	case *event.CallFinished:
		t.showResult(b)
	case *event.BackgroundStarted:
		t.note("A call goes on in the background. Stopping a turn ends it, as does `%s`.", t.stopHint)
	case *event.BackgroundEnded:
		result := &event.CallFinished{Status: b.Status, Check: b.Check, Note: b.Note, Survivors: b.Survivors}
		lines := append([]string{strings.TrimSpace(render.Line(b.Tool+" "+b.Call, titleWidth) + ": " + render.Result(result))}, render.Remarks(result)...)
		t.note("Work in the background has ended:\n%s", fenced(strings.Join(lines, "\n")))
	case *event.QuestionOpened:
		if b.Kind == event.ApprovalQuestion && b.Session != t.session {
			t.borrowed[b.ID] = t.callOf(b.Question)
			t.announce(t.borrowed[b.ID], "Approve for a subagent: ", event.Call{Tool: b.Tool, Input: b.Input})
		}
	case *event.QuestionClosed:
		if id, is := t.borrowed[b.ID]; is {
			delete(t.borrowed, b.ID)
			t.change(string(id), statusOf(b.Approve != nil && *b.Approve && !b.Skipped), sdk.WithUpdateContent(toolText(render.Resolution(b))))
		}
	}
}

// callOf names the call that asks. A subagent's ids may be its parent's too.
func (t *thread) callOf(q event.Question) sdk.ToolCallId {
	if q.Session == t.session {
		return sdk.ToolCallId(q.Call)
	}
	return sdk.ToolCallId(q.Session + "/" + q.ID)
}

// announce shows a call as pending, and returns its diff if it has one.
func (t *thread) announce(id sdk.ToolCallId, prefix string, call event.Call) []sdk.ToolCallContent {
	update := sdk.StartToolCall(id, prefix+render.Call(call, titleWidth),
		sdk.WithStartKind(cmp.Or(toolKinds[call.Tool], sdk.ToolKindOther)), sdk.WithStartStatus(sdk.ToolCallStatusPending))
	shown := update.ToolCall
	shown.RawInput = call.Input
	var input struct{ Path, Old, New string }
	_ = json.Unmarshal(call.Input, &input) // input of another shape names no file
	if input.Path != "" && !filepath.IsAbs(input.Path) {
		input.Path = filepath.Join(t.workspace, input.Path)
	}
	if filepath.IsAbs(input.Path) && strings.HasSuffix(call.Tool, "_file") && shown.Kind != sdk.ToolKindOther {
		shown.Locations = []sdk.ToolCallLocation{{Path: input.Path}}
		if call.Tool == "edit_file" {
			shown.Content = []sdk.ToolCallContent{sdk.ToolDiffContent(input.Path, input.New, input.Old)}
		}
	}
	t.speaking = ""
	t.update(update)
	return shown.Content
}

// showResult gives the real status in words, as the protocol has only two.
func (t *thread) showResult(result *event.CallFinished) {
	var content []sdk.ToolCallContent
	if result.Status != event.CallCompleted {
		content = toolText(strings.TrimSpace(render.Result(result)))
	} else if call := t.calls[result.Call]; call != nil {
		content = call.diff
	}
	if len(content) == 0 { // an edit has its diff in the editor's own form
		for _, file := range result.Files {
			content = append(content, toolText(fenced(render.Change(file)+"\n"+file.Diff))...)
		}
	}
	if remarks := render.Remarks(result); len(result.Survivors) > 0 {
		content = append(content, toolText(fenced(strings.Join(remarks, "\n")))...)
	}
	if result.Output != "" {
		content = append(content, toolText(fenced(tail(result.Output, finalOutput)))...)
	}
	delete(t.calls, result.Call)
	t.change(result.Call, statusOf(result.Status == event.CallCompleted), sdk.WithUpdateContent(content))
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
