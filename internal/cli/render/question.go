package render

import (
	"bytes"
	"cmp"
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

// Field is one property of a form.
type Field struct {
	Name     string
	Required bool
	// Type is empty unless the schema names exactly one.
	Type    string
	Choices []json.RawMessage
	about   string
}

// Fields returns the properties of a form's schema, in the order written.
func Fields(schema json.RawMessage) (fields []Field) {
	var form struct {
		Properties json.RawMessage
		Required   []string
	}
	// The server has checked the schema; a part of another shape is only not shown.
	_ = json.Unmarshal(schema, &form)
	properties := json.NewDecoder(bytes.NewReader(form.Properties))
	if _, err := properties.Token(); err != nil {
		return nil
	}
	for properties.More() {
		key, err := properties.Token()
		name, isName := key.(string)
		if err != nil || !isName {
			break
		}
		var property struct {
			Type, Title, Description string
			Enum                     []json.RawMessage
		}
		_ = properties.Decode(&property)
		fields = append(fields, Field{
			Name: name, Required: slices.Contains(form.Required, name), Type: property.Type, Choices: property.Enum,
			about: strings.Trim(property.Title+". "+property.Description, ". "),
		})
	}
	return fields
}

// String describes the field on one line.
func (f Field) String() string {
	kind := cmp.Or(f.Type, "JSON")
	if len(f.Choices) > 0 {
		kind = "one of " + string(bytes.Join(rawBytes(f.Choices), []byte(", ")))
	}
	if f.Required {
		kind += "; required"
	}
	return Text(strings.Join(strings.Fields(fmt.Sprintf("%s (%s) %s", f.Name, kind, f.about)), " "))
}

func rawBytes(values []json.RawMessage) (all [][]byte) {
	for _, value := range values {
		all = append(all, value)
	}
	return all
}

// YesOrNo reads a typed answer, and says whether it was either.
func YesOrNo(typed string) (yes, clear bool) {
	switch strings.ToLower(strings.TrimSpace(typed)) {
	case "y", "yes", "true":
		return true, true
	case "n", "no", "false":
		return false, true
	}
	return false, false
}

// Value gives typed text the field's type. The server refuses a misfit.
func (f Field) Value(typed string) any {
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && word == typed {
			return word
		}
	}
	for _, choice := range f.Choices {
		var word string
		if json.Unmarshal(choice, &word) == nil && strings.EqualFold(word, typed) {
			return word
		}
	}
	if yes, clear := YesOrNo(typed); clear && f.Type == "boolean" {
		return yes
	}
	if f.Type != "string" && json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	return typed
}
