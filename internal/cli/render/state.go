package render

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// TurnEnd says on one line which turn has ended, and how.
func TurnEnd(t *event.TurnView) string {
	if t.Words == "" {
		return fmt.Sprintf("turn %d completed", t.Turn)
	}
	return Text(fmt.Sprintf("turn %d · %s", t.Turn, t.Words))
}

// outcomeName follows a turn's number in a report or a receipt.
func outcomeName(outcome event.Outcome) string {
	if outcome == event.Interrupted {
		return "was stopped"
	}
	return "ended (" + string(outcome) + ")"
}

// Status says on one line what a session is doing.
func Status(s event.Session) string {
	line := fmt.Sprintf("%s is %s", s.ID, s.Status)
	if s.Needs == event.NeedResume && s.Status != event.Paused {
		line = s.ID + " waits for a paused subagent"
	} else if s.Status == event.Running {
		line += fmt.Sprintf(" turn %d", s.Turn)
	}
	if len(s.Questions) > 0 && s.Status == event.Waiting {
		line += " on " + view.Count(len(s.Questions), "question")
	}
	if s.Rewinding {
		line += " and being rewound"
	}
	if s.Compacting {
		line += " and compacting"
	}
	if n := len(s.Background); n > 0 {
		line += " and has " + view.Count(n, "call") + " in the background"
	}
	if n := len(s.Deferred); n > 0 {
		line += " and awaits " + view.Count(n, "result")
	}
	if s.Status == event.Idle && s.Outcome == event.Failed {
		line += " after a failed turn"
	}
	if len(s.Inbox) == 0 {
		return Text(line + ", with nothing pending.")
	}
	return Text(line + ", with " + view.Count(len(s.Inbox), "message") + " pending.")
}

// Inbox lists pending messages, with what each waits for.
func Inbox(inbox []event.Receipt) string {
	rows := []string{"ID\tMODE\tWAITS FOR\tMESSAGE"}
	for _, r := range inbox {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s",
			r.ID, modeName(r.Mode, r.Urgent, r.Held)+Origin(r), WaitsFor(r), Line(Message(r), excerptWidth)))
	}
	return table(rows)
}

// Sessions lists sessions.
func Sessions(sessions []event.Overview) string {
	rows := []string{"SESSION\tSTATUS\tTURN\tUPDATED\tTITLE"}
	for _, s := range sessions {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s",
			s.ID, StatusOf(s), s.Turn, localTime(s.Updated), Line(s.Title, excerptWidth)))
	}
	return table(rows)
}

// Agents lists agents, of which the first is the default.
func Agents(agents []event.AgentInfo) string {
	rows := []string{"AGENT\tMODEL"}
	for i, a := range agents {
		if a.External {
			a.Model = "(run by workers)"
		}
		if i == 0 {
			a.Name += " (default)"
		}
		rows = append(rows, a.Name+"\t"+a.Model)
	}
	return table(rows)
}

// Report says what a stop found and what it left behind. Its advice ends with
// the command that resumes the session.
func Report(r event.Report, resume string) string {
	lines := []string{"No turn was open."}
	if r.Turn != nil {
		lines[0] = fmt.Sprintf("Turn %d %s.", *r.Turn, outcomeName(r.Outcome))
		if len(r.Calls) == 0 {
			lines[0] += " It had called no tools."
		}
	}
	if len(r.Calls) > 0 {
		lines = append(lines, table(callRows(r.Calls, "  ")))
	}
	if len(r.Cancelled) > 0 {
		lines = append(lines, "Cancelled: "+strings.Join(r.Cancelled, ", "))
	}
	if len(r.Held) > 0 {
		lines = append(lines, "Held: "+strings.Join(r.Held, ", "), "To release what is held: "+resume)
	}
	if r.Message != nil {
		lines = append(lines, "Instead: "+Receipt(*r.Message))
	}
	return Text(strings.Join(lines, "\n"))
}

func callRows(calls []event.CallReport, indent string) (rows []string) {
	for _, c := range calls {
		row := fmt.Sprintf("%s%s\t%s\t%s", indent, Line(c.Tool, excerptWidth), Line(c.ID, excerptWidth), callStatus(c.Status, c.Check))
		if c.Session != "" {
			row += "  (subagent " + c.Session + ")"
		}
		if c.Background {
			row += "  (in the background)"
		}
		rows = append(rows, row)
		if len(c.Survivors) > 0 {
			rows = append(rows, "\t\tcould not be ended, and may still run: "+strings.Join(c.Survivors, ", "))
		}
		if len(c.Cancelled) > 0 {
			rows = append(rows, "\t\t"+cancelledUnread(c.Cancelled))
		}
		rows = append(rows, callRows(c.Calls, indent+"  ")...)
	}
	return rows
}

func callStatus(status event.CallStatus, check bool) string {
	name := strings.ReplaceAll(string(status), "_", " ")
	if check {
		name += "  CHECK: it may have had effects"
	}
	return name
}

func table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, Text(strings.Join(rows, "\n")))
	_ = w.Flush() // a Builder cannot fail
	return out.String()
}
