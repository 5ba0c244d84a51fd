package render

import (
	"cmp"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

func (t *Timeline) showCall(c *event.CallView) {
	switch c.Change {
	case event.ChangeStarted:
		if !c.Resumed {
			t.showCallLine(c.Call)
		}
		if c.StandingApproval != "" {
			t.linef("    under the standing approval %s", c.StandingApproval)
		}
		delete(t.streamedCalls, c.ID)
	case event.ChangeDelegated:
		t.linef("    subagent %s is at work; it can be watched and steered under that id", c.Subagent)
	case event.ChangeDetached:
		t.linef("  • %s is still running, in the background  [%s]", c.Tool, c.ID)
	case event.ChangeStopping:
		t.linef("  · cancelling %s", c.ID)
	case event.ChangeEnded:
		if c.Turn == 0 && c.Step > 0 { // it was imported, and never started here
			t.showCallLine(c.Call)
		}
		t.showResult(c)
	}
}

// showOutput drops colours, but for a code that two updates split, which is spelled out.
func (t *Timeline) showOutput(output *event.TextView) {
	if output.Gap {
		t.linef("    (some output is left out)")
	}
	t.quote(outputMargin, Uncoloured(output.Text))
	t.streamedCalls[output.Call] = true
}

func (t *Timeline) showResult(c *event.CallView) {
	detail := c.Output
	if c.Tool == commandTool {
		if !t.streamedCalls[c.ID] {
			t.showLastLines(c.Output)
		}
		detail = ""
	}
	delete(t.streamedCalls, c.ID)
	t.endLine()
	switch {
	case c.Status == event.CallDeferred:
		t.linef("  • %s is deferred: %s  [%s]", c.Tool, Line(cmp.Or(detail, c.Words), noteWidth), c.ID)
	case c.Words != "":
		t.linef("  ! %s: %s %s", c.Tool, c.Words, Line(detail, noteWidth))
	case c.Detached || len(c.Calls) > 0:
		t.linef("  • %s completed  [%s]", c.Tool, c.ID)
	}
	for _, file := range c.Files {
		t.linef("    %s", Change(file))
		t.quote(outputMargin, strings.Join(Diff(file), "\n"))
		t.endLine()
	}
	if len(c.Calls) > 0 {
		t.out.WriteString(table(callRows(c.Calls, "      ")) + "\n")
	}
	for _, line := range SubagentMessages(c) {
		t.linef("    · %s", line)
	}
}

func (t *Timeline) showLastLines(output string) {
	lines := strings.SplitAfter(strings.TrimRight(output, "\n"), "\n")
	if earlier := len(lines) - outputLines; earlier > 0 {
		t.linef("    (%s left out)", view.Count(earlier, "line"))
		lines = lines[earlier:]
	}
	t.quote(outputMargin, Uncoloured(strings.Join(lines, "")))
	t.endLine()
}

// SubagentMessages returns a line for each thing that people said to a delegation's subagent,
// and one for the messages that it never read.
func SubagentMessages(c *event.CallView) (lines []string) {
	for _, r := range c.Remarks {
		lines = append(lines, Line(cmp.Or(view.Writer(event.Receipt{Sender: r.Sender, Editor: r.Editor}), "someone")+" told "+r.Session+": "+r.Text, noteWidth))
	}
	if len(c.Cancelled) > 0 {
		lines = append(lines, cancelledUnread(c.Cancelled))
	}
	return lines
}

func cancelledUnread(ids []string) string {
	return Text("cancelled unread: " + strings.Join(ids, ", "))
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
		case event.CallCompleted, event.CallFailed, event.CallPending, event.CallRunning, event.CallDeferred:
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

// Deferred lists the calls that wait for a result. Session is the one that they were found in.
func Deferred(calls []event.DeferredCall, session string) string {
	rows := []string{"DEFERRED\tCALL\tKEY\tTIMES OUT\tNOTE"}
	for _, c := range calls {
		id, expires := Line(c.ID, excerptWidth), "never"
		if c.Session != session {
			id += " (subagent " + c.Session + ")"
		}
		if !c.Expires.IsZero() {
			expires = Time(c.Expires)
		}
		rows = append(rows, strings.Join([]string{Line(c.Tool, excerptWidth), id, cmp.Or(c.Key, "(not shown)"), expires, Line(c.Note, excerptWidth)}, "\t"))
	}
	return table(rows)
}
