// Package sendable gives the pieces of a history a form that every host takes.
// History only grows, so one piece that a host refuses would get every later
// request refused too.
package sendable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/steerway/steerway/event"
)

var unfitInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// Blank reports whether hosts would refuse text as empty.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// Parts returns the images and PDFs, and the texts that are not blank.
func Parts(content event.Content) []event.Part {
	all := content.Parts
	if len(all) == 0 {
		all = []event.Part{{Type: event.TextPart, Text: content.Text}}
	}
	var filled []event.Part
	for _, part := range all {
		if part.IsMedia() || !Blank(part.Text) {
			filled = append(filled, part)
		}
	}
	return filled
}

// Name returns the name of a tool, which a model may have made up, in at
// most limit bytes.
func Name(tool string, limit int) string {
	name := unfitInName.ReplaceAllString(cmp.Or(tool, "unnamed"), "_")
	return name[:min(len(name), limit)]
}

// Input returns a call's input, or an empty object if it is no JSON object.
func Input(call event.Call) json.RawMessage {
	if input := bytes.TrimSpace(call.Input); bytes.HasPrefix(input, []byte("{")) && json.Valid(input) {
		return input
	}
	return json.RawMessage("{}")
}

// Result returns the text of a call's result, which is never blank. [Media] has the rest.
func Result(entry event.Entry) string {
	var texts []string
	for _, part := range Parts(entry.Content) {
		if !part.IsMedia() {
			texts = append(texts, part.Text)
		}
	}
	if len(texts) == 0 && len(Media(entry)) > 0 {
		return "(only images)"
	}
	return cmp.Or(strings.Join(texts, "\n\n"), "(no output)")
}
