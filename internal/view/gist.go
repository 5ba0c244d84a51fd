package view

import (
	"encoding/json"
	"slices"
	"strings"
)

const (
	// gistSearchBytes is how much of an input is searched for its gist.
	gistSearchBytes = 64 << 10
	gistBytes       = 1 << 10
)

// gistFields are the fields of an input that can stand for its call, best first.
var gistFields = []string{"command", "pattern", "path", "task", "question", "title"}

// Gist returns the part of a call's input that stands for the call, such as its path, or
// else the start of the input.
func Gist(input []byte) string {
	if gist := gistOf(string(input)); gist != "" {
		return gist
	}
	return startOf(string(input))
}

// gistOf returns the best of gistFields that is whole in a JSON object or in its start.
func gistOf(input string) (gist string) {
	fields := json.NewDecoder(strings.NewReader(input))
	if open, _ := fields.Token(); open != json.Delim('{') {
		return ""
	}
	for best := len(gistFields); ; {
		var value any
		key, err := fields.Token()
		name, isName := key.(string)
		if err != nil || !isName || fields.Decode(&value) != nil {
			return startOf(gist)
		}
		// Of two fields with one name, the tool gets the last.
		if rank := slices.Index(gistFields, strings.ToLower(name)); rank >= 0 && rank <= best {
			if text, _ := value.(string); text != "" {
				gist, best = text, rank
			}
		}
	}
}

func startOf(text string) string {
	if len(text) <= gistBytes {
		return text
	}
	return strings.ToValidUTF8(text[:gistBytes], "") + "…"
}
