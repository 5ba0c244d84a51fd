package openai

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/callid"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/sendable"
)

const maxCacheKey = 64

var responsesCallID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// request leaves out the reasoning of every earlier reply if fresh is set.
func (m *responsesModel) request(cache *history.Cache, asked extras, fresh bool, req steerway.Request) object {
	key := responsesKey{m, fresh}
	talk, keep := encoded.Resume(cache, key, req.History, func() *responsesConversation {
		return &responsesConversation{responsesKey: key, ids: callid.NewMap(responsesCallID.MatchString)}
	})
	defer keep()
	body := object{"model": m.name, "input": talk.input.Array(), "stream": true, "store": false}
	if !sendable.Blank(req.Instructions) {
		body["instructions"] = req.Instructions
	}
	var tools []object
	for _, tool := range req.Tools {
		flat := function(tool)
		flat["type"], flat["strict"] = "function", false
		tools = append(tools, flat)
	}
	if len(tools) > 0 {
		body["tools"], body["parallel_tool_calls"] = tools, true
		if req.Aside {
			body["tool_choice"] = "none"
		}
	}
	if req.Session != "" && !req.Compaction {
		body["prompt_cache_key"] = cacheKey(req.Session)
	}
	if m.maxOutput > 0 {
		body["max_output_tokens"] = m.maxOutput
	}
	if asked.encryption {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	reasoning := object{}
	if m.effort != "" {
		reasoning["effort"] = m.effort
	}
	if asked.summary {
		reasoning["summary"] = "auto"
	}
	if len(reasoning) > 0 {
		body["reasoning"] = reasoning
	}
	return body
}

func cacheKey(session string) string {
	if len(session) <= maxCacheKey {
		return session
	}
	sum := sha256.Sum256([]byte(session))
	return hex.EncodeToString(sum[:])
}

// responsesKey is what a responsesConversation depends on besides its history.
type responsesKey struct {
	model *responsesModel
	fresh bool
}

// responsesConversation is a history as the input of the Responses API.
type responsesConversation struct {
	responsesKey
	ids   *callid.Map
	input encoded.JSON
}

// JSON implements [encoded.Conversation].
func (c *responsesConversation) JSON() *encoded.JSON { return &c.input }

// Add implements [encoded.Conversation].
func (c *responsesConversation) Add(history []event.Entry) bool {
	items, fresh := make([][]item, len(history)), c.fresh
	for i, entry := range slices.Backward(history) {
		if entry.Role == event.AssistantRole {
			own := c.model.outputOf(entry, fresh)
			items[i], fresh = own.Items, fresh || own.Fresh
		}
	}
	if fresh != c.fresh && c.input.Len() > 0 {
		return false
	}
	for i, entry := range history {
		switch entry.Role {
		case event.UserRole, event.NoticeRole:
			if content := inputContent(entry.Content); len(content) > 0 {
				c.input.Item(object{"type": messageItem, "role": "user", "content": content})
			}
		case event.AssistantRole:
			for _, sent := range encodeItems(replayable(items[i]), entry.Calls, c.ids) {
				c.input.Item(sent)
			}
		case event.ToolRole:
			c.input.Item(object{"type": "function_call_output", "call_id": c.ids.Result(entry.Call), "output": callOutput(entry)})
		}
	}
	return true
}

// callOutput sends a result without images or PDFs as a string, the form that every host reads.
func callOutput(entry event.Entry) any {
	if len(sendable.Media(entry)) > 0 {
		return inputContent(entry.Content)
	}
	return sendable.Result(entry)
}

func inputContent(content event.Content) []object {
	var parts []object
	for _, part := range sendable.Parts(content) {
		switch part.Type {
		case event.ImagePart:
			parts = append(parts, object{"type": "input_image", "image_url": dataURL(part), "detail": "auto"})
		case event.FilePart:
			parts = append(parts, object{"type": "input_file", "filename": pdfName(part), "file_data": dataURL(part)})
		default:
			parts = append(parts, object{"type": "input_text", "text": part.Text})
		}
	}
	return parts
}

// outputOf returns the items that this model gave for an entry, or else, and
// always if bare is set, plain ones that say the same.
func (m *responsesModel) outputOf(entry event.Entry, bare bool) output {
	var own output
	if !bare && json.Unmarshal(entry.Raw, &own) == nil && own.origin == m.origin() && describes(own.Items, entry) {
		shareBytes(own.Items, entry)
		return own
	}
	return output{Items: append([]item{{Type: messageItem, Text: entry.Text}}, slices.Repeat([]item{{Type: callItem}}, len(entry.Calls))...)}
}

// shareBytes points decoded items at the entry's own bytes, so that a conversation keeps no copy of them.
func shareBytes(items []item, entry event.Entry) {
	for i, it := range items {
		if it.Text == entry.Text {
			items[i].Text = entry.Text
		}
		if at := bytes.Index(entry.Raw, it.Reasoning); at >= 0 && len(it.Reasoning) > 0 {
			items[i].Reasoning = entry.Raw[at : at+len(it.Reasoning)]
		}
	}
}

func describes(items []item, entry event.Entry) bool {
	var text prose
	calls := 0
	for _, it := range items {
		text.open = false
		text.write(it.Text)
		if it.Type == callItem {
			calls++
		}
	}
	return text.String() == entry.Text && calls == len(entry.Calls)
}

// replayable leaves out blank messages, and keeps the host's two rules: reasoning
// needs the item that followed it, and an item's ID needs the reasoning before
// it. If one piece of reasoning in the middle has to go, all of it and all IDs do.
func replayable(items []item) []item {
	isBlank := func(it item) bool { return it.Type == messageItem && sendable.Blank(it.Text) }
	for len(items) > 0 && (items[len(items)-1].Type == reasoningItem || isBlank(items[len(items)-1])) {
		items = items[:len(items)-1]
	}
	whole := true
	for i, it := range items {
		if it.Type == reasoningItem && (!selfContained(it.Reasoning) || isBlank(items[i+1])) {
			whole = false
		}
	}
	var kept []item
	for _, it := range items {
		if !whole {
			it.ID = ""
		}
		if !isBlank(it) && (whole || it.Type != reasoningItem) {
			kept = append(kept, it)
		}
	}
	return kept
}

// selfContained says whether a host that stores nothing can read the reasoning.
// OpenAI's is encrypted, and llama.cpp's is plain.
func selfContained(reasoning json.RawMessage) bool {
	return gjson.GetBytes(reasoning, "encrypted_content").Str != "" || gjson.GetBytes(reasoning, "content.0.text").Str != ""
}

func encodeItems(items []item, calls []event.Call, ids *callid.Map) []any {
	var input []any
	for _, it := range items {
		sent := object{"type": it.Type}
		if it.ID != "" {
			sent["id"] = it.ID
		}
		switch it.Type {
		case reasoningItem:
			input = append(input, it.Reasoning)
		case messageItem:
			sent["role"], sent["status"] = "assistant", "completed"
			sent["content"] = []object{{"type": "output_text", "text": it.Text, "annotations": []object{}}}
			if it.Phase != "" {
				sent["phase"] = it.Phase
			}
			input = append(input, sent)
		case callItem:
			sent["call_id"], sent["name"], sent["arguments"] = ids.Call(calls[0].ID), sendable.Name(calls[0].Tool, maxToolName), encoded.Quoted(sendable.Input(calls[0]))
			input, calls = append(input, sent), calls[1:]
		}
	}
	return input
}
