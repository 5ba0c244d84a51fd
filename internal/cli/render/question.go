package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/steerway/steerway/event"
)

const (
	commandTool    = "run_command"
	questionMargin = "  ? "
)

// Question shows all of a question, with nothing cut: what a person approves is
// what they saw. It ends with its [Steers]. Session is the one that it was found in.
func Question(q event.Question, session string) string {
	head := fmt.Sprintf("? %s %s", q.Kind, q.ID)
	if q.Session != session {
		head += ", from subagent " + q.Session
	}
	var body []string
	if q.Text != "" {
		body = append(body, Text(q.Text))
	}
	switch q.Kind {
	case event.ApprovalQuestion:
		head += ": allow this " + Line(q.Tool, excerptWidth) + " call?"
		body = append(body, exact(approvedInput(q.Tool, q.Input)))
	case event.FormQuestion:
		for _, field := range Fields(q.Schema) {
			body = append(body, "- "+field.String())
		}
	}
	words := Text(head) + "\n" + questionMargin + strings.ReplaceAll(strings.Join(body, "\n"), "\n", "\n"+questionMargin)
	if !q.Expires.IsZero() {
		words += "\n  Unanswered, it expires at " + Time(q.Expires) + "."
	}
	if len(q.Steers) > 0 {
		words += "\n" + Steers(q)
	}
	return words
}

// commandOf returns the command of a call whose input has nothing else.
func commandOf(tool string, input json.RawMessage) (command string, is bool) {
	var fields map[string]string
	if tool != commandTool || json.Unmarshal(input, &fields) != nil || len(fields) != 1 {
		return "", false
	}
	command, is = fields["command"]
	return command, is
}

func approvedInput(tool string, input json.RawMessage) string {
	if command, is := commandOf(tool, input); is {
		return "$ " + command
	}
	var indented bytes.Buffer
	if json.Indent(&indented, input, "", "  ") != nil {
		return string(input)
	}
	return indented.String()
}

// exact is like [Text], but it drops nothing and spells out all that is invisible.
func exact(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
