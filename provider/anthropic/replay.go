package anthropic

import (
	"encoding/json"
	"slices"

	"github.com/steerway/steerway/event"
)

const provider = "anthropic"

// The types of block that a reply is made of.
const (
	textType     = "text"
	callType     = "tool_use"
	thinkingType = "thinking"
	redactedType = "redacted_thinking"
)

// binding says where a reply's thinking is valid. The host refuses thinking
// that follows anything but what it followed when it was made.
type binding struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Prefix is a digest of the request's system prompt, tools and messages.
	Prefix string `json:"prefix"`
	// Afresh says that the host refused the thinking before this reply, so it is
	// never sent again.
	Afresh bool `json:"afresh,omitempty"`
}

// replay is a reply's Raw.
type replay struct {
	binding
	Blocks []keptBlock `json:"blocks,omitempty"`
}

// keptBlock is a whole block of thinking, or the place of a text or a call,
// which the entry holds.
type keptBlock struct {
	Type      string `json:"type"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
	// Length is that of a text, in bytes.
	Length int `json:"length,omitempty"`
}

// ownReplays returns, for each entry, what this model may be given back.
func ownReplays(history []event.Entry, model string) []replay {
	replays := make([]replay, len(history))
	for i, entry := range slices.Backward(history) {
		var own replay
		if json.Unmarshal(entry.Raw, &own) != nil || own.Provider != provider || own.Model != model {
			continue
		}
		if replays[i] = own; own.Afresh {
			break
		}
	}
	return replays
}

// restore puts a reply's thinking back between its text and calls. It returns
// nothing if they are no longer those that came with the thinking.
func (r replay) restore(text string, calls []object) []object {
	var blocks []object
	for _, kept := range r.Blocks {
		switch {
		case kept.Type == thinkingType:
			blocks = append(blocks, object{"type": thinkingType, "thinking": kept.Thinking, "signature": kept.Signature})
		case kept.Type == redactedType:
			blocks = append(blocks, object{"type": redactedType, "data": kept.Data})
		case kept.Type == textType && kept.Length >= 0 && kept.Length <= len(text):
			blocks, text = append(blocks, textBlocks(text[:kept.Length])...), text[kept.Length:]
		case kept.Type == callType && len(calls) > 0:
			blocks, calls = append(blocks, calls[0]), calls[1:]
		default:
			return nil
		}
	}
	if text != "" || len(calls) > 0 {
		return nil
	}
	// No message may end in thinking.
	for len(blocks) > 0 && isThinking(blocks[len(blocks)-1]) {
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}

func isThinking(block object) bool {
	return block["type"] == thinkingType || block["type"] == redactedType
}
