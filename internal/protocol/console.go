package protocol

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
)

// Operator names the caller in the steers and answers of protoAgent's console, which sends
// the first to the chat routes and the second over A2A. The server's token has no name, so it
// is given one: an approval overrides the steers of its own sender only if that has a name.
func (c Caller) Operator() string { return cmp.Or(c.Name, "owner via chat") }

// IsDismissal reports whether text is what the console sends to close a question unanswered.
func IsDismissal(text string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "[dismissed]")
}

// ReadConsoleAnswer reads text as the console's answer to q.
func ReadConsoleAnswer(q event.Question, text string) (event.Answer, error) {
	answer, err := ReadAnswer(q.Kind, text)
	if err == nil && q.Kind == event.FormQuestion {
		answer.Values = restoreValues(q.Schema, answer.Values)
	}
	return answer, err
}

// formField is the part of a JSON Schema that the console draws a form from.
type formField struct {
	Type       any
	Enum       []json.RawMessage
	OneOf      []struct{ Const json.RawMessage }
	Items      *formField
	Properties map[string]json.RawMessage
	Required   []string
}

// restoreValues undoes what the console's form does to values: it leaves out a required
// checkbox that was never ticked, and sends every choice as a string. Whatever cannot be
// read here is left for the runtime to judge.
func restoreValues(schema, sent json.RawMessage) json.RawMessage {
	var form formField
	var values map[string]json.RawMessage
	if json.Unmarshal(schema, &form) != nil || json.Unmarshal(sent, &values) != nil || values == nil {
		return sent
	}
	restored := false
	for name, property := range form.Properties {
		var field formField
		if json.Unmarshal(property, &field) != nil {
			continue
		}
		if values[name] == nil && field.Type == "boolean" && slices.Contains(form.Required, name) {
			values[name], restored = json.RawMessage("false"), true
		} else if choice, changed := field.restoreChoice(values[name]); changed {
			values[name], restored = choice, true
		}
	}
	if !restored {
		return sent
	}
	text, _ := plainjson.Text(values) // they were read from JSON
	return json.RawMessage(text)
}

// restoreChoice returns the option, or the list of options, that value spells as strings.
func (f *formField) restoreChoice(value json.RawMessage) (_ json.RawMessage, changed bool) {
	var list []json.RawMessage
	if f.Items != nil && json.Unmarshal(value, &list) == nil {
		for i, item := range list {
			if choice, itemChanged := f.Items.restoreChoice(item); itemChanged {
				list[i], changed = choice, true
			}
		}
		text, _ := plainjson.Text(list) // it was read from JSON
		return json.RawMessage(text), changed
	}
	options := slices.Clone(f.Enum)
	for _, option := range f.OneOf {
		options = append(options, option.Const)
	}
	offers := func(text string) bool {
		return slices.ContainsFunc(options, func(option json.RawMessage) bool { return string(option) == text })
	}
	var spelt string
	if json.Unmarshal(value, &spelt) != nil || spelt == "" || offers(string(value)) || !offers(spelt) {
		return value, false
	}
	return json.RawMessage(spelt), true
}
