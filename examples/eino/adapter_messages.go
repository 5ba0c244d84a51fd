package main

// Translation between Eino's messages and Steerway's log.

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway/event"
)

// raw is what a provider wants back with its reply, such as signed reasoning.
type raw struct {
	Extra map[string]any             `json:"extra,omitempty"`
	Parts []schema.MessageOutputPart `json:"parts,omitempty"`
	Calls []map[string]any           `json:"calls,omitempty"`
}

func (a *adapter) toReply(message *schema.Message) (reply event.Reply, err error) {
	reply = event.Reply{Text: message.Content, Reasoning: message.ReasoningContent}
	kept := raw{Extra: message.Extra, Parts: message.AssistantGenMultiContent}
	for _, call := range message.ToolCalls {
		reply.Calls, kept.Calls = append(reply.Calls, a.toCall(call)), append(kept.Calls, call.Extra)
	}
	reply.Usage = a.usageOf(message)
	if endingOf(finishReason(message)) == cutShort {
		reply.Cut = event.CutByMaxTokens
	}
	reply.Raw, err = json.Marshal(kept)
	return reply, err
}

func (a *adapter) usageOf(message *schema.Message) event.Usage {
	if message.ResponseMeta == nil || message.ResponseMeta.Usage == nil {
		return event.Usage{Model: a.opts.ModelName, Incomplete: true}
	}
	usage := message.ResponseMeta.Usage
	return event.Usage{Input: usage.PromptTokens, Output: usage.CompletionTokens, Cached: usage.PromptTokenDetails.CachedTokens, Model: a.opts.ModelName}
}

func (a *adapter) toCall(asked schema.ToolCall) event.Call {
	call := event.Call{ID: asked.ID, Tool: asked.Function.Name}
	input := json.RawMessage(cmp.Or(strings.TrimSpace(asked.Function.Arguments), "{}"))
	if json.Unmarshal(input, new(map[string]json.RawMessage)) != nil {
		call.Malformed = string(input)
		return call
	}
	policy := a.opts.Tools[call.Tool]
	call.Input, call.Effect, call.OffersAlways = input, policy.Effect, policy.OffersAlways
	call.ShowsAnswers = policy.ShowsAnswers
	return call
}

// toMessages copies the preamble, as handlers may change messages in place.
func toMessages(preamble []*schema.Message, instructions string, history []event.Entry) []*schema.Message {
	var messages []*schema.Message
	for _, message := range preamble {
		messages = append(messages, new(*message))
	}
	switch {
	case instructions == "":
	case len(messages) > 0 && messages[0].Role == schema.System: // some models take only one
		messages[0].Content += "\n\n" + instructions
	default:
		messages = slices.Insert(messages, 0, schema.SystemMessage(instructions))
	}
	// Many hosts take no image in a tool's message, so images follow the step's last result.
	var images []*schema.Message
	for i, entry := range history {
		switch entry.Role {
		case event.AssistantRole:
			messages = append(messages, toAssistantMessage(entry))
		case event.ToolRole:
			messages = append(messages, schema.ToolMessage(entry.Text, entry.Call, schema.WithToolName(entry.Tool)))
			images = append(images, imagesOf(entry)...)
			if i+1 == len(history) || history[i+1].Role != event.ToolRole {
				messages, images = append(messages, images...), nil
			}
		case event.UserRole, event.NoticeRole:
			messages = append(messages, toUserMessage(entry.Content))
		}
	}
	return messages
}

// imagesOf returns a user's message with the images and files of a result, if it has any.
func imagesOf(result event.Entry) []*schema.Message {
	images := slices.DeleteFunc(slices.Clone(result.Parts), func(part event.Part) bool { return part.Type == event.TextPart })
	if len(images) == 0 {
		return nil
	}
	label := event.Part{Type: event.TextPart, Text: fmt.Sprintf("[The images and files in the result of call %s:]", result.Call)}
	return []*schema.Message{toUserMessage(event.Content{Parts: slices.Insert(images, 0, label)})}
}

func toAssistantMessage(entry event.Entry) *schema.Message {
	var kept raw
	_ = json.Unmarshal(entry.Raw, &kept) // a cut reply has none
	message := schema.AssistantMessage(entry.Text, toToolCalls(entry.Calls))
	message.ReasoningContent, message.Extra, message.AssistantGenMultiContent = entry.Reasoning, kept.Extra, kept.Parts
	for i := range min(len(kept.Calls), len(entry.Calls)) {
		message.ToolCalls[i].Extra = kept.Calls[i]
	}
	return message
}

func toUserMessage(content event.Content) *schema.Message {
	if len(content.Parts) == 0 {
		return schema.UserMessage(content.Text)
	}
	message := &schema.Message{Role: schema.User}
	for _, part := range event.ForModel(content.Parts) {
		message.UserInputMultiContent = append(message.UserInputMultiContent, toInputPart(part))
	}
	return message
}

func toInputPart(part event.Part) schema.MessageInputPart {
	if !part.IsMedia() {
		return schema.MessageInputPart{Type: schema.ChatMessagePartTypeText, Text: part.Text}
	}
	media := schema.MessagePartCommon{MIMEType: part.MediaType, Base64Data: new(base64.StdEncoding.EncodeToString(part.Data))}
	if part.Type == event.FilePart {
		return schema.MessageInputPart{Type: schema.ChatMessagePartTypeFileURL, File: &schema.MessageInputFile{MessagePartCommon: media, Name: part.Name}}
	}
	return schema.MessageInputPart{Type: schema.ChatMessagePartTypeImageURL, Image: &schema.MessageInputImage{MessagePartCommon: media}}
}

func toToolCalls(calls []event.Call) (converted []schema.ToolCall) {
	for _, call := range calls {
		converted = append(converted, schema.ToolCall{ID: call.ID, Type: "function", Function: schema.FunctionCall{Name: call.Tool, Arguments: string(call.Input)}})
	}
	return converted
}

func textOf(result *schema.ToolResult) string {
	if result == nil {
		return ""
	}
	lines := make([]string, len(result.Parts))
	for i, part := range result.Parts {
		if lines[i] = part.Text; part.Type != schema.ToolPartTypeText {
			lines[i] = fmt.Sprintf("[%s left out: a result is text]", part.Type)
		}
	}
	return strings.Join(lines, "\n")
}
