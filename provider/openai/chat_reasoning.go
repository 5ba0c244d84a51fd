package openai

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// mergeDetails joins each run of OpenRouter's reasoning.text fragments into one detail, as
// its own client does. Claude and Gemini refuse such a detail without a signature, so those
// are left out.
func mergeDetails(fragments []json.RawMessage) []json.RawMessage {
	var details []json.RawMessage
	for len(fragments) > 0 {
		fields, length := mergeText(fragments)
		format := gjson.ParseBytes(fields["format"]).Str
		signed := gjson.ParseBytes(fields["signature"]).Str != ""
		if length == 0 {
			details = append(details, fragments[0])
		} else if signed || format != "anthropic-claude-v1" && format != "google-gemini-v1" {
			merged, _ := json.Marshal(fields) // each field was read as JSON
			details = append(details, merged)
		}
		fragments = fragments[max(length, 1):]
	}
	return details
}

// mergeText returns the fields of the text that the fragments begin with, and how many of
// them it takes. A signed text ends where one with another index begins.
func mergeText(fragments []json.RawMessage) (fields map[string]json.RawMessage, length int) {
	fields = map[string]json.RawMessage{}
	var text strings.Builder
	for _, fragment := range fragments {
		var next map[string]json.RawMessage
		if json.Unmarshal(fragment, &next) != nil || gjson.ParseBytes(next["type"]).Str != "reasoning.text" {
			break
		}
		piece := gjson.ParseBytes(next["text"]).Str
		if gjson.ParseBytes(fields["signature"]).Str != "" && piece != "" && string(next["index"]) != string(fields["index"]) {
			break
		}
		text.WriteString(piece)
		for name, value := range next {
			if gjson.ParseBytes(fields[name]).String() == "" {
				fields[name] = value
			}
		}
		length++
	}
	fields["text"], _ = json.Marshal(text.String())
	return fields, length
}

// withMergedDetails returns the replay as its host takes it back. Reasoning whose details
// are all left out goes with them, or OpenRouter would make an unsigned block of it.
func (r replay) withMergedDetails() replay {
	if len(r.ReasoningDetails) > 0 {
		if r.ReasoningDetails = mergeDetails(r.ReasoningDetails); len(r.ReasoningDetails) == 0 {
			r.ReasoningField = ""
		}
	}
	return r
}

// thought is a piece of thinking that Mistral has signed.
type thought struct {
	Text      string `json:"text"`
	Signature string `json:"signature"`
}

// signedContent returns an assistant's content in Mistral's form, with its thoughts first.
func signedContent(thoughts []thought, text string) []object {
	content := make([]object, 0, len(thoughts)+1)
	for _, t := range thoughts {
		content = append(content, object{"type": "thinking", "thinking": []object{{"type": "text", "text": t.Text}}, "signature": t.Signature})
	}
	if text != "" {
		content = append(content, object{"type": "text", "text": text})
	}
	return content
}
