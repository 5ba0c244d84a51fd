package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
)

// FleetChange is one line for an entry in the stream of all sessions' changes.
func FleetChange(c event.FleetChange) string {
	words := []string{localTime(c.Time), c.Session, c.Type}
	if c.Turn != 0 {
		words = append(words, fmt.Sprint("turn ", c.Turn))
	}
	for _, word := range []string{string(c.Outcome), c.Model, c.Question, string(c.Kind), string(c.Resolution), c.Tool, c.Key} {
		if word != "" {
			words = append(words, Line(word, maxNameWidth))
		}
	}
	if c.Usage.Input+c.Usage.Output > 0 {
		words = append(words, fmt.Sprintf("%d tokens in, %d out", c.Usage.Input, c.Usage.Output))
	}
	if !c.Expires.IsZero() {
		words = append(words, "expires "+localTime(c.Expires))
	}
	return Text(strings.Join(words, "  "))
}

// maxNameWidth leaves whole any name or key that a person would type again.
const maxNameWidth = 200

// OpenQuestions is a table of the open questions of many sessions.
func OpenQuestions(questions []event.Question) string {
	rows := []string{"SESSION\tQUESTION\tKIND\tOPENED\tEXPIRES\tABOUT"}
	for _, q := range questions {
		expires, about := "never", cmp.Or(q.Text, q.Tool)
		if !q.Expires.IsZero() {
			expires = localTime(q.Expires)
		}
		if q.Kind == event.ApprovalQuestion {
			about = q.Tool + " " + string(q.Input)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s", q.Session, q.ID, q.Kind, localTime(q.Opened), expires, Line(about, excerptWidth)))
	}
	return Text(table(rows))
}

// endings has the outcomes whose own names do not say what happened.
var endings = map[event.Outcome]string{event.Interrupted: "stopped", event.MaxSteps: "reached a limit", event.MaxTokens: "reached a limit"}

// attentionCauses has the statuses that leave one cause for attention, if nothing is held or has failed.
var attentionCauses = map[event.Status]string{event.Running: "a subagent is paused", event.Paused: "a question is open"}

// StatusOf is a session's status, and whatever else a person should know from a list.
func StatusOf(s event.Overview) string {
	var notes []string
	if s.Outcome != "" && s.Outcome != event.Completed {
		notes = append(notes, "last turn: "+cmp.Or(endings[s.Outcome], string(s.Outcome)))
	}
	if s.Held > 0 {
		notes = append(notes, fmt.Sprint(s.Held, " held"))
	}
	if len(notes) == 0 && s.Attention && s.Status != event.Waiting {
		notes = append(notes, cmp.Or(attentionCauses[s.Status], "needs attention"))
	}
	if len(notes) == 0 {
		return string(s.Status)
	}
	return fmt.Sprintf("%s (%s)", s.Status, strings.Join(notes, ", "))
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }
