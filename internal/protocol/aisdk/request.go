// Package aisdk speaks the UI message stream of the AI SDK, for pages that use its useChat.
//
// A reply is one assistant message. It begins with the first step of a turn, or with a step
// that reads one of the caller's own steers, and its id has the seq at which that step started.
//
// Begin at [Chat.Post], which stores what a request brings and says which reply to stream.
package aisdk

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// Request is what the SDK's DefaultChatTransport posts.
type Request struct {
	ID        string    `json:"id"`
	Messages  []Message `json:"messages"`
	Trigger   string    `json:"trigger"`
	MessageID string    `json:"messageId"`
}

// Message is the SDK's UIMessage.
type Message struct {
	ID    string  `json:"id"`
	Role  string  `json:"role"`
	Parts []*Part `json:"parts"`
}

// Part is a piece of a message. Its Type says which of the other fields it has.
type Part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	State string `json:"state,omitempty"`
	Data  any    `json:"data,omitempty"`

	URL       string `json:"url,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Filename  string `json:"filename,omitempty"`

	ToolCallID       string          `json:"toolCallId,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        string          `json:"errorText,omitempty"`
	ProviderExecuted bool            `json:"providerExecuted,omitempty"`
	Approval         *approval       `json:"approval,omitempty"`

	// In a history, seq is that of the update which added the part, and bytes is its size.
	seq   int64
	bytes int
}

type approval struct {
	ID       string `json:"id"`
	Approved *bool  `json:"approved,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// questionInput is the input of a tool part while it asks a question or shows a form.
type questionInput struct {
	QuestionID string             `json:"questionId"`
	Kind       event.QuestionKind `json:"kind"`
	Text       string             `json:"text"`
	Schema     json.RawMessage    `json:"schema,omitempty"`
}

const (
	user       = "user"
	assistant  = "assistant"
	regenerate = "regenerate-message"
)

// ReadRequest decodes a body, and ignores the fields that a page has added to it.
func ReadRequest(body []byte) (req Request, _ error) {
	if err := json.Unmarshal(body, &req); err != nil {
		return req, protocol.ErrMalformed.Errorf("the body is not what the AI SDK's chat posts (%.200v); send {id, messages, trigger}", err)
	}
	if req.ID == "" || len(req.Messages) == 0 {
		return req, event.ErrInvalid.Errorf("the body needs the chat's id and at least one message")
	}
	for _, m := range req.Messages {
		if m.Role == user && m.ID == "" {
			return req, event.ErrInvalid.Errorf("a user message has no id; each needs one, which tells the new from the old")
		}
		for _, part := range m.Parts {
			if part == nil {
				return req, event.ErrInvalid.Errorf("message %.140q has a part that is null; leave it out", m.ID)
			}
		}
	}
	return req, nil
}

func (r Request) users() []Message {
	return slices.DeleteFunc(slices.Clone(r.Messages), func(m Message) bool { return !m.isUser() })
}

func (r Request) userIDs() (ids []string) {
	for _, m := range r.users() {
		ids = append(ids, m.ID)
	}
	return ids
}

func (m Message) isUser() bool { return m.Role == user }

// text returns all of a message's text, as the log would have it.
func (m Message) text() string {
	var texts []string
	for _, part := range m.Parts {
		if part.Type == "text" && strings.TrimSpace(part.Text) != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// content returns a user message's text and files. Its other parts are the page's own.
func (m Message) content() (event.Message, error) {
	message := event.Message{ID: m.ID}
	for _, part := range m.Parts {
		switch {
		case part.Type == "text" && strings.TrimSpace(part.Text) != "":
			message.Parts = append(message.Parts, event.Part{Type: event.TextPart, Text: part.Text})
		case part.Type == "file":
			head, encoded, _ := strings.Cut(part.URL, ";base64,")
			data, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil || encoded == "" || !strings.HasPrefix(head, "data:") {
				return message, event.ErrInvalid.Errorf("the file %.100q is not a data URL in base64; the server fetches no address, so send the file itself", part.Filename)
			}
			file := event.PartOf(part.MediaType, data, "")
			if file.Type == event.FilePart {
				file.Name = part.Filename
			}
			message.Parts = append(message.Parts, file)
		}
	}
	return message, nil
}

// question returns the id of the question that a tool part asks or has asked, if any.
func (p *Part) question() string {
	var input questionInput
	if p.ToolCallID != "" && !p.ProviderExecuted && json.Unmarshal(p.Input, &input) == nil {
		return input.QuestionID
	}
	if p.Approval != nil {
		return p.Approval.ID
	}
	return ""
}

// hasResult reports whether the server has ended a tool part.
func (p *Part) hasResult() bool { return p.ProviderExecuted && strings.HasPrefix(p.State, "output-") }

// isAnswered reports whether a person has answered a tool part on the page.
func (p *Part) isAnswered() bool {
	return p.State == "approval-responded" || !p.ProviderExecuted && strings.HasPrefix(p.State, "output-")
}

// answer reads what a person has put in a tool part.
func (p *Part) answer(kind event.QuestionKind) (answer event.Answer, _ error) {
	switch {
	case kind == event.ApprovalQuestion && p.Approval != nil:
		answer.Approve, answer.Reason = p.Approval.Approved, p.Approval.Reason
	case kind == event.FormQuestion:
		answer.Values = p.Output
	case json.Unmarshal(p.Output, &answer.Text) != nil:
		return answer, event.ErrInvalidAnswer.Errorf("the output that answers a question must be a string. The question is still open")
	}
	return answer, nil
}
