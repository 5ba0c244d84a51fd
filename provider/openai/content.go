package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	paragraphBreak = "\n\n"
	maxToolName    = 64
)

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// object is a JSON object. Its keys are written in order, so equal histories
// give equal bytes, which a host's cache needs.
type object = map[string]any

// origin says in a reply's Raw which model gave it. No other is sent it.
type origin struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
}

// filledParts returns the images and the texts that are not blank.
func filledParts(content event.Content) []event.Part {
	all := content.Parts
	if len(all) == 0 {
		all = []event.Part{{Type: event.TextPart, Text: content.Text}}
	}
	var filled []event.Part
	for _, part := range all {
		if part.Type == event.ImagePart || !blank(part.Text) {
			filled = append(filled, part)
		}
	}
	return filled
}

func dataURL(image event.Part) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func resultText(entry event.Entry) string {
	if blank(entry.Text) {
		return "(no output)"
	}
	return entry.Text
}

func function(tool steerway.ToolSpec) object {
	if len(tool.Schema) == 0 {
		// Some hosts refuse an object that lists no properties.
		tool.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
}

// callName keeps a name that a model made up from getting every later request
// refused.
func callName(call event.Call) string {
	name := notInName.ReplaceAllString(cmp.Or(call.Tool, "unknown"), "_")
	return name[:min(len(name), maxToolName)]
}

// objectOrEmpty keeps one broken call from getting every later request refused.
func objectOrEmpty(input json.RawMessage) string {
	if text := strings.TrimSpace(string(input)); strings.HasPrefix(text, "{") && json.Valid(input) {
		return text
	}
	return "{}"
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
