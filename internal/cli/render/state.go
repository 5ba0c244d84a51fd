package render

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

const excerptWidth = 60

var waits = map[event.WaitingOn]string{
	event.OnModel:    "the model to finish its reply",
	event.OnTool:     "the running tools to finish",
	event.OnQuestion: "an answer to the open question",
	event.OnTurn:     "the work ahead of it",
	event.OnStop:     "the stopped turn to end",
	event.OnResume:   "a resume",
	event.OnWake:     "another message to start a turn",
	event.OnWorker:   "the agent to pick it up",
}

var endings = map[event.Outcome]string{
	event.Interrupted: "was stopped",
	event.Blocked:     "was blocked",
	event.MaxTokens:   "reached the model's limit on output",
	event.MaxSteps:    "reached the limit on steps",
}

func waitsFor(r event.Receipt) string { return cmp.Or(waits[r.WaitingOn], string(r.WaitingOn)) }

func modeName(mode event.Mode, urgent, held bool) string {
	name := strings.Replace(string(mode), "followup", "follow-up", 1)
	if urgent {
		name = "urgent " + name
	}
	if held {
		name = "held " + name
	}
	return name
}

// Ending says how a turn ended, as in "turn 2 was stopped".
func Ending(turn int, outcome event.Outcome, reason string) string {
	line := fmt.Sprintf("turn %d %s", turn, cmp.Or(endings[outcome], string(outcome)))
	if reason != "" {
		line += ": " + reason
	}
	return Text(line)
}

// Receipt says on one line where a message is.
func Receipt(r event.Receipt) string {
	where := "is " + string(r.State)
	switch r.State {
	case event.MessagePending:
		where = "waits for " + waitsFor(r)
	case event.MessageDelivered:
		where = fmt.Sprintf("reached the model in turn %d, step %d", r.Turn, r.Step)
	case event.MessageCompleted:
		where = fmt.Sprintf("was answered in turn %d", r.Turn)
	case event.MessageUnanswered:
		where = "reached the model, but " + Ending(r.Turn, r.Outcome, "")
	case event.MessageRejected:
		where = "was rejected: " + r.Reason
	}
	if len(r.RelayedTo) > 0 {
		where += ", and was read by " + strings.Join(r.RelayedTo, ", ")
	}
	return Text(fmt.Sprintf("%s %s%s %s", modeName(r.Mode, r.Urgent, r.Held), r.ID, Origin(r.Session, r.ID, r.Origin), where))
}

// Status says on one line what a session is doing.
func Status(s event.Session) string {
	line := fmt.Sprintf("%s is %s", s.ID, s.Status)
	if s.Status == event.Running {
		line += fmt.Sprintf(" turn %d", s.Turn)
	}
	if len(s.Questions) > 0 && s.Status == event.Waiting {
		line += " on " + Count(len(s.Questions), "question")
	}
	if s.Compacting {
		line += " and compacting"
	}
	if n := len(s.Background); n > 0 {
		line += " and has " + Count(n, "call") + " in the background"
	}
	if len(s.Inbox) == 0 {
		return Text(line + ", with nothing pending.")
	}
	return Text(line + ", with " + Count(len(s.Inbox), "message") + " pending.")
}

// Inbox lists pending messages, with what each waits for.
func Inbox(inbox []event.Receipt) string {
	rows := []string{"ID\tMODE\tWAITS FOR\tMESSAGE"}
	for _, r := range inbox {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s",
			r.ID, modeName(r.Mode, r.Urgent, r.Held)+Origin(r.Session, r.ID, r.Origin), waitsFor(r), Line(said(r.Sender, r.Content), excerptWidth)))
	}
	return table(rows)
}

// Sessions lists sessions.
func Sessions(sessions []event.Overview) string {
	rows := []string{"SESSION\tSTATUS\tTURN\tUPDATED\tTITLE"}
	for _, s := range sessions {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s",
			s.ID, s.Status, s.Turn, s.Updated.Local().Format(time.DateTime), Line(s.Title, excerptWidth)))
	}
	return table(rows)
}

// Report says what a stop found and what it left behind. Its advice ends with
// the command that resumes the session.
func Report(r event.Report, resume string) string {
	lines := []string{"No turn was open."}
	if r.Turn != nil {
		lines[0] = "T" + Ending(*r.Turn, r.Outcome, "")[1:] + "."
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
			rows = append(rows, "\t\t"+survivors(c.Survivors))
		}
		if len(c.Cancelled) > 0 {
			rows = append(rows, "\t\t"+unread(c.Cancelled))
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

// said is a message's text, after its sender and the number of its images.
func said(sender string, content event.Content) string {
	text, images := content.Text, 0
	if text == "" && len(content.Parts) == 0 {
		text = view.NotShown
	}
	for _, part := range content.Parts {
		if part.Type == event.ImagePart {
			images++
		}
	}
	if images > 0 {
		text = "[" + Count(images, "image") + "] " + text
	}
	if sender != "" {
		text = sender + ": " + text
	}
	return text
}

func table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, Text(strings.Join(rows, "\n")))
	_ = w.Flush() // a Builder cannot fail
	return out.String()
}
