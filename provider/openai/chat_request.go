package openai

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/callid"
)

const (
	chatProvider = "openai-compatible"
	maxCallID    = 40
	emptyResult  = "(no output)"
	// Some hosts refuse an object that lists no properties.
	anyObject = `{"type":"object","properties":{}}`
)

// object is a JSON object. Its keys are written in order, so equal histories
// give equal bytes, which a host's cache needs.
type object = map[string]any

// replay is a reply's Raw: what only the model that gave it wants back.
type replay struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// ReasoningField is the name under which the reasoning came.
	ReasoningField   string            `json:"reasoning_field,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	// CallExtras holds each call's extra_content by its position, since its ID
	// may be replaced.
	CallExtras map[int]json.RawMessage `json:"call_extras,omitempty"`
}

func newChatRequest(model string, req steerway.Request) object {
	body := object{
		"model":          model,
		"messages":       chatMessages(model, req),
		"stream":         true,
		"stream_options": object{"include_usage": true},
	}
	var tools []object
	for _, tool := range req.Tools {
		if len(tool.Schema) == 0 {
			tool.Schema = json.RawMessage(anyObject)
		}
		tools = append(tools, object{"type": "function", "function": object{
			"name": tool.Name, "description": tool.Description, "parameters": tool.Schema,
		}})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	return body
}

func chatMessages(model string, req steerway.Request) []object {
	var messages, parts []object
	if !blank(req.Instructions) {
		messages = append(messages, object{"role": "system", "content": req.Instructions})
	}
	endUserMessage := func() {
		if len(parts) > 0 {
			messages, parts = append(messages, userMessage(parts)), nil
		}
	}
	ids := callid.NewMap(func(id string) bool { return len(id) <= maxCallID })
	for _, entry := range req.History {
		switch entry.Role {
		case event.UserRole, event.NoticeRole:
			parts = append(parts, userParts(entry.Content)...)
		case event.AssistantRole:
			// Hosts refuse an empty message. Its neighbours become one.
			if !blank(entry.Text) || len(entry.Calls) > 0 {
				endUserMessage()
				messages = append(messages, assistantMessage(model, entry, ids))
			}
		case event.ToolRole:
			if blank(entry.Text) {
				entry.Text = emptyResult
			}
			messages = append(messages, object{"role": "tool", "tool_call_id": ids.Result(entry.Call), "content": entry.Text})
		}
	}
	endUserMessage()
	return messages
}

// userMessage sends a lone text as a string, the form that every host reads.
func userMessage(parts []object) object {
	if text, isText := parts[0]["text"]; isText && len(parts) == 1 {
		return object{"role": "user", "content": text}
	}
	return object{"role": "user", "content": parts}
}

func userParts(content event.Content) []object {
	given := content.Parts
	if len(given) == 0 {
		given = []event.Part{{Type: event.TextPart, Text: content.Text}}
	}
	var parts []object
	for _, part := range given {
		if part.Type == event.ImagePart {
			url := "data:" + part.MediaType + ";base64," + base64.StdEncoding.EncodeToString(part.Data)
			parts = append(parts, object{"type": "image_url", "image_url": object{"url": url}})
		} else if !blank(part.Text) {
			parts = append(parts, object{"type": "text", "text": part.Text})
		}
	}
	return parts
}

func assistantMessage(model string, entry event.Entry, ids *callid.Map) object {
	var own replay
	if json.Unmarshal(entry.Raw, &own) != nil || own.Provider != chatProvider || own.Model != model {
		own = replay{}
	}
	message := object{"role": "assistant", "content": entry.Text}
	if own.ReasoningField != "" {
		message[own.ReasoningField] = entry.Reasoning
	}
	if len(own.ReasoningDetails) > 0 {
		message["reasoning_details"] = own.ReasoningDetails
	}
	var calls []object
	for i, call := range entry.Calls {
		sent := object{"id": ids.Call(call.ID), "type": "function", "function": object{
			"name": call.Tool, "arguments": objectOrEmpty(call.Input),
		}}
		if extra, found := own.CallExtras[i]; found {
			sent["extra_content"] = extra
		}
		calls = append(calls, sent)
	}
	if len(calls) > 0 {
		message["tool_calls"] = calls
	}
	return message
}

// objectOrEmpty keeps one broken call from getting every later request refused.
func objectOrEmpty(input json.RawMessage) string {
	if text := strings.TrimSpace(string(input)); strings.HasPrefix(text, "{") && json.Valid(input) {
		return text
	}
	return "{}"
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
