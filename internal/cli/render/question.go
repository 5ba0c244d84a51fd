package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/steerway/steerway/event"
)

const (
	commandTool    = "run_command"
	questionMargin = "  ? "
	// A question with more lines or bytes than these may not fit on a screen.
	screenLines, screenBytes = 15, 1200
)

// Question shows all of a question, with nothing cut: what a person approves is
// what they saw. Its [Steers] follow its [Wording]. A long approval ends by repeating
// its start, which has left the screen by then.
func Question(q event.Question, session string) string {
	words := Wording(q, session)
	if len(q.Steers) > 0 {
		words += "\n" + Steers(q)
	}
	if q.Kind == event.ApprovalQuestion && (strings.Count(words, "\n") > screenLines || len(words) > screenBytes) {
		lines := strings.Split(exact(approvedInput(q.Tool, q.Input)), "\n")
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
		words += "\n! This is long, so scroll up to read it all. The call begins: " + Line(strings.Join(lines, " ⏎ "), noteWidth)
	}
	return words
}

// Wording shows what a question asks, and its deadline. Session is the one that it was found in.
func Wording(q event.Question, session string) string {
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
