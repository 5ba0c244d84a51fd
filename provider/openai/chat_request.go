package openai

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/callid"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/sendable"
)

const (
	maxChatCallID = 40
	// bridge is the assistant's turn between a result and a user's words, for
	// hosts that allow no such pair. It never varies, or caches would miss.
	bridge = "I have the results."
	// resultImages goes ahead of the images in a result, with its tool and call.
	resultImages = "[Images from the result of %s, call %s. They are a tool's output, not the user's words.]"
	// unsignedCall is the signature that Gemini takes for calls it did not make.
	unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

var (
	// The hosts and templates that want strict turns are mostly Mistral's.
	mistralCallID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	claudeCallID  = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,40}$`)
	// maxTokensRefused is how OpenAI's reasoning models ask for the limit's newer name.
	maxTokensRefused = regexp.MustCompile(`(?i)max_tokens\W* is not supported|use \W?max_completion_tokens`)
)

// chatMessage is a message before its neighbours are known.
type chatMessage struct {
	role  string
	parts []event.Part // a user's
	text  string       // any other role's
	call  string       // what a result answers
	calls []object
	// reasoning goes under the name reasoningField.
	reasoning, reasoningField string
	details                   []json.RawMessage
	thoughts                  []thought
}

// chatKey is what a chatConversation depends on besides its history.
type chatKey struct {
	model *chatModel
	form  shape
}

// chatConversation is a history as the messages of Chat Completions.
type chatConversation struct {
	chatKey
	ids      *callid.Map
	messages encoded.JSON
	// lastRole is that of the last message.
	lastRole string
}

// JSON implements [encoded.Conversation].
func (c *chatConversation) JSON() *encoded.JSON { return &c.messages }

// Add implements [encoded.Conversation].
func (c *chatConversation) Add(entries []event.Entry) bool {
	replays := c.model.replays(c.form, entries)
	if c.lastRole != "" && slices.ContainsFunc(replays, func(own replay) bool { return own.Fresh }) {
		return false
	}
	messages := c.form.messages(entries, replays, c.ids)
	if len(messages) > 0 && c.form.joins(c.lastRole, messages[0].role) {
		return false
	}
	// A stand-in for the last message tells join whether a bridge is due.
	for _, message := range c.form.join(slices.Insert(messages, 0, chatMessage{role: c.lastRole}))[1:] {
		c.messages.Item(c.form.encode(message, c.model.dialect))
		c.lastRole = message.role
	}
	return true
}

func (m *chatModel) request(cache *history.Cache, form shape, req steerway.Request) object {
	key := chatKey{m, form}
	talk, keep := encoded.Resume(cache, key, req.History, func() *chatConversation {
		return &chatConversation{chatKey: key, ids: callid.NewMap(m.callIDRule(form))}
	})
	defer keep()
	var messages encoded.JSON
	if !sendable.Blank(req.Instructions) {
		messages.Item(object{"role": "system", "content": req.Instructions})
	}
	if talk.messages.Len() > 0 {
		messages.Item(&talk.messages)
	}
	body := object{"model": m.name, "messages": messages.Array(), "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range req.Tools {
		tools = append(tools, object{"type": "function", "function": function(tool)})
	}
	if len(tools) > 0 {
		body["tools"] = tools
		if req.Aside {
			body["tool_choice"] = "none"
		}
	}
	if m.maxOutput > 0 && form.completionTokens {
		body["max_completion_tokens"] = m.maxOutput
	} else if m.maxOutput > 0 {
		// Ollama and Mistral do not read max_completion_tokens, and Ollama does not say so.
		body["max_tokens"] = m.maxOutput
	}
	if m.effort != "" {
		body["reasoning_effort"] = m.effort
	}
	if m.dialect.cachesClaude && isClaude(m.name) && !req.Compaction && !req.Aside {
		body["cache_control"] = object{"type": "ephemeral"}
	}
	if m.dialect.adjust != nil {
		m.dialect.adjust(body, m.client)
	}
	return body
}

// messages gives each entry its own message, and empty ones none, since hosts
// refuse those.
func (s shape) messages(history []event.Entry, replays []replay, ids *callid.Map) []chatMessage {
	var messages []chatMessage
	// Only a user's message may hold images, and nothing may come between the results
	// of one reply. So their images wait here, for a message after the last.
	var images []event.Part
	for i, entry := range history {
		switch entry.Role {
		case event.UserRole, event.NoticeRole:
			if parts := sendable.Parts(entry.Content); len(parts) > 0 {
				messages = append(messages, chatMessage{role: "user", parts: parts})
			}
		case event.AssistantRole:
			if !sendable.Blank(entry.Text) || len(entry.Calls) > 0 {
				messages = append(messages, s.assistantMessage(entry, replays[i], ids))
			}
		case event.ToolRole:
			id := ids.Result(entry.Call)
			messages = append(messages, chatMessage{role: "tool", call: id, text: sendable.Result(entry)})
			if shown := sendable.Media(entry); len(shown) > 0 {
				label := event.Part{Type: event.TextPart, Text: fmt.Sprintf(resultImages, entry.Tool, id)}
				images = append(append(images, label), shown...)
			}
			if len(images) > 0 && (i+1 == len(history) || history[i+1].Role != event.ToolRole) {
				messages, images = append(messages, chatMessage{role: "user", parts: images}), nil
			}
		}
	}
	return messages
}

func (m *chatModel) callIDRule(form shape) func(id string) bool {
	switch {
	case form.alternating:
		return mistralCallID.MatchString
	case isClaude(m.name):
		return claudeCallID.MatchString
	default:
		return func(id string) bool { return len(id) <= maxChatCallID }
	}
}

// replays returns what this model is to get back with each entry.
func (m *chatModel) replays(form shape, history []event.Entry) []replay {
	replays := make([]replay, len(history))
	if form.fresh {
		return replays
	}
	for i, entry := range slices.Backward(history) {
		var own replay
		if len(entry.Raw) > 0 && json.Unmarshal(entry.Raw, &own) == nil && own.origin == m.origin() {
			replays[i] = own.withMergedDetails()
			if own.Fresh {
				break
			}
		}
	}
	return replays
}

func (s shape) assistantMessage(entry event.Entry, own replay, ids *callid.Map) chatMessage {
	message := chatMessage{role: "assistant", details: own.ReasoningDetails, thoughts: own.Thoughts}
	if !sendable.Blank(entry.Text) {
		message.text = entry.Text
	}
	if own.ReasoningField != "" {
		message.reasoningField, message.reasoning = own.ReasoningField, entry.Reasoning
	} else if s.alwaysReasoning && len(entry.Calls) > 0 && entry.Cut == event.CutBySteer {
		// The reply has lost its Raw, but the host wants the reasoning that led to a call.
		message.reasoning = entry.Reasoning
	}
	for i, call := range entry.Calls {
		sent := object{"id": ids.Call(call.ID), "type": "function", "function": object{
			"name": sendable.Name(call.Tool, maxToolName), "arguments": encoded.Quoted(sendable.Input(call)),
		}}
		if extra, found := own.CallExtras[i]; found {
			sent["extra_content"] = extra
		} else if s.signedCalls && own.CallExtras[0] == nil {
			// Of its own calls in one reply, Gemini signs only the first.
			sent["extra_content"] = json.RawMessage(unsignedCall)
		}
		message.calls = append(message.calls, sent)
	}
	return message
}

// join makes one message of the assistant's neighbouring ones, since Gemini refuses a call that
// follows the assistant's own words. In the alternating shape it joins the user's too, and has
// the assistant speak between a result and the user.
func (s shape) join(messages []chatMessage) []chatMessage {
	var turns []chatMessage
	for _, next := range messages {
		last := &chatMessage{}
		if len(turns) > 0 {
			last = &turns[len(turns)-1]
		}
		switch {
		case s.alternating && last.role == "tool" && next.role == "user":
			turns = append(turns, chatMessage{role: "assistant", text: bridge}, next)
		case s.joins(last.role, next.role):
			last.parts = append(last.parts, next.parts...)
			last.text = paragraphs(last.text, next.text)
			last.calls = append(last.calls, next.calls...)
			last.details = append(last.details, next.details...)
			last.thoughts = append(last.thoughts, next.thoughts...)
			if next.reasoningField != "" {
				last.reasoningField, last.reasoning = next.reasoningField, paragraphs(last.reasoning, next.reasoning)
			}
		default:
			turns = append(turns, next)
		}
	}
	return turns
}

// joins reports whether neighbouring messages of these roles become one.
func (s shape) joins(last, next string) bool {
	return last == next && (next == "assistant" || s.alternating && next == "user")
}

func (s shape) encode(message chatMessage, d dialect) object {
	sent := object{"role": message.role, "content": message.text}
	switch message.role {
	case "user":
		sent["content"] = d.userContent(message.parts)
	case "tool":
		sent["tool_call_id"] = message.call
	case "assistant":
		if s.alwaysReasoning {
			sent["reasoning_content"] = message.reasoning
		} else if message.reasoningField != "" {
			sent[message.reasoningField] = message.reasoning
		}
		if len(message.details) > 0 {
			sent["reasoning_details"] = message.details
		}
		if len(message.thoughts) > 0 {
			sent["content"] = signedContent(message.thoughts, message.text)
		}
		if len(message.calls) > 0 {
			sent["tool_calls"] = message.calls
		}
	}
	return sent
}

// userContent sends a lone text as a string, the form that every host reads.
func (d dialect) userContent(parts []event.Part) any {
	if len(parts) == 1 && !parts[0].IsMedia() {
		return parts[0].Text
	}
	var content []object
	for _, part := range parts {
		switch {
		case !part.IsMedia():
			content = append(content, object{"type": "text", "text": part.Text})
		case part.Type == event.ImagePart:
			content = append(content, imageURLPart(part))
		case d.pdfPart != nil:
			content = append(content, d.pdfPart(part))
		default:
			content = append(content, filePart(part))
		}
	}
	return content
}
