package render

import (
	"cmp"
	"strings"

	"github.com/steerway/steerway/event"
)

const (
	outputMargin = "    ┆ "
	// replayedLines bounds the output that is shown of a command that has ended.
	replayedLines = 10
	tailBytes     = 64
	noteWidth     = 140
)

// output is how much of a call's output has been shown, and how that ended.
type output struct {
	length int
	tail   string
}

func (t *Timeline) showCall(body event.Body) {
	switch b := body.(type) {
	case *event.CallStarted:
		// A call that asked a question starts again with the answer.
		if call := t.calls[b.Call]; !t.asked[b.Call] {
			input, _ := commandOf(call.Tool, call.Input)
			t.linef("  • %s %s  [%s]", call.Tool, Line(cmp.Or(input, string(call.Input)), inputWidth), b.Call)
		}
		if b.Approval != "" {
			t.linef("    under the standing approval %s", b.Approval)
		}
		delete(t.outputs, b.Call)
	case *event.Delta:
		if b.Kind == event.OutputDelta {
			t.showOutput(b)
		}
	case *event.CallDelegated:
		t.linef("    subagent %s is at work; it can be watched and steered under that id", b.Session)
	case *event.CallDetached:
		t.linef("  • %s is still running, in the background  [%s]", b.Tool, b.Call)
	case *event.CallCancelling:
		t.linef("  · cancelling %s", b.Call)
	case *event.CallFinished:
		t.showResult(b)
	case *event.QuestionOpened:
		if b.Kind != event.ApprovalQuestion && b.Session == t.session {
			t.asked[b.Call] = true
		}
		if t.Ask != nil {
			t.endLine()
			t.out.WriteString(t.Ask(b.Question) + "\n")
		}
	case *event.QuestionClosed:
		t.linef("· %s", Resolution(b))
	case *event.ApprovalCleared:
		t.linef("· %s cleared: %s", Count(len(b.IDs), "standing approval"), strings.Join(b.IDs, ", "))
	}
}

// quoteOutput spells out a colour that two deltas split.
func (t *Timeline) quoteOutput(text string) { t.quote(outputMargin, Uncoloured(text)) }

func (t *Timeline) showOutput(delta *event.Delta) {
	// A reconnection repeats the output so far, and a slow reader misses some.
	seen := t.outputs[delta.Call].length - delta.Offset
	if seen >= len(delta.Text) {
		return
	}
	if seen < 0 {
		t.linef("    (some output is left out)")
	}
	t.quoteOutput(delta.Text[max(seen, 0):])
	t.outputs[delta.Call] = output{delta.Offset + len(delta.Text), strings.Clone(delta.Text[max(len(delta.Text)-tailBytes, 0):])}
}

func (t *Timeline) showResult(result *event.CallFinished) {
	shown, detail := t.outputs[result.Call], result.Output
	delete(t.outputs, result.Call)
	if result.Tool == commandTool {
		// A result that was shortened no longer lines up with what was streamed.
		if shown.length <= len(detail) && strings.HasSuffix(detail[:shown.length], shown.tail) {
			t.showEnd(detail[shown.length:])
		}
		detail = ""
	}
	switch {
	case result.Status != event.CallCompleted:
		t.linef("  ! %s %s  %s", result.Tool, callStatus(result.Status, result.Check), Line(cmp.Or(detail, noteOf(result)), noteWidth))
	case result.Detached || len(result.Calls) > 0:
		t.linef("  • %s completed  [%s]", result.Tool, result.Call)
	}
	for _, file := range result.Files {
		t.linef("    %s", Change(file))
		t.quote(outputMargin, strings.Join(Diff(file), "\n"))
		t.endLine()
	}
	if len(result.Calls) > 0 {
		t.out.WriteString(table(callRows(result.Calls, "      ")) + "\n")
	}
	for _, line := range Remarks(result) {
		t.linef("    · %s", line)
	}
}

func (t *Timeline) showEnd(text string) {
	lines := strings.SplitAfter(strings.TrimRight(text, "\n"), "\n")
	if earlier := len(lines) - replayedLines; earlier > 0 {
		t.linef("    (%s left out)", Count(earlier, "line"))
		lines = lines[earlier:]
	}
	t.quoteOutput(strings.Join(lines, ""))
	t.endLine()
}

// Resolution says on one line how a question was closed.
func Resolution(closed *event.QuestionClosed) string {
	how := string(closed.Resolution)
	if closed.Approve != nil {
		how = map[bool]string{true: "approved", false: "denied"}[*closed.Approve]
	}
	if closed.Always {
		how += " always"
	}
	if closed.Sender != "" {
		how += " by " + closed.Sender
	}
	if words := cmp.Or(closed.Reason, closed.Text, string(closed.Values)); words != "" {
		how += ": " + words
	}
	line := Line(closed.ID+" "+how, noteWidth)
	if closed.Skipped {
		line += "; the call was skipped, because of a steer that the approver had not seen"
	}
	return line
}

// Setbacks lists a turn's calls if any was kept from running to its end, and is
// otherwise empty.
func Setbacks(calls []event.CallReport) string {
	if !hasSetback(calls) {
		return ""
	}
	return "Not every call ran to its end:\n" + table(callRows(calls, "  "))
}

func hasSetback(calls []event.CallReport) bool {
	for _, c := range calls {
		switch c.Status {
		case event.CallCompleted, event.CallFailed, event.CallPending, event.CallRunning:
			if len(c.Survivors) > 0 || hasSetback(c.Calls) {
				return true
			}
		default:
			return true
		}
	}
	return false
}

// Delegations lists the subagents of the open turn.
func Delegations(delegations []event.Delegation) string {
	rows := []string{"SUBAGENT\tCALL\tSTATUS\tTASK"}
	for _, d := range delegations {
		rows = append(rows, strings.Join([]string{d.Session, Line(d.ID, excerptWidth), callStatus(d.Status, false), Line(d.Label, excerptWidth)}, "\t"))
	}
	return table(rows)
}
