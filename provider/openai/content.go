package openai

import (
	"encoding/base64"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	paragraphBreak = "\n\n"
	maxToolName    = 64
)

// object is a JSON object. Its keys are written in order, so equal histories
// give equal bytes, which a host's cache needs.
type object = map[string]any

func dataURL(image event.Part) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func function(tool steerway.ToolSpec) object {
	return object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + paragraphBreak + second
}
