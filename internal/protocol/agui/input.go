package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// maxItems bounds the messages and the answers of a request, and the parts of a message, so
// that a body of many tiny items cannot grow in memory.
const maxItems = 20_000

// The parts of a request that are read. The blank fields tell the OpenAPI document that
// others are allowed.
type (
	// Request is AG-UI's RunAgentInput.
	Request struct {
		_        struct{}  `additionalProperties:"true"`
		Thread   string    `json:"threadId"`
		Run      string    `json:"runId"`
		Messages []Message `json:"messages,omitempty"`
		Resume   []Resume  `json:"resume,omitempty"`
	}
	// Message is one of the page's history.
	Message struct {
		_       struct{}        `additionalProperties:"true"`
		ID      string          `json:"id"`
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content,omitempty"`
		// raw is all of it, for a snapshot to give back.
		raw json.RawMessage
	}
	// Resume answers or dismisses a question.
	Resume struct {
		_         struct{}        `additionalProperties:"true"`
		Interrupt string          `json:"interruptId"`
		Status    string          `json:"status"`
		Payload   json.RawMessage `json:"payload,omitempty"`
	}
)

// Decode reads a request's body.
func Decode(body []byte) (Request, error) {
	var req Request
	if !json.Valid(body) {
		return req, protocol.ErrMalformed.Errorf("the body is not valid JSON; send AG-UI's RunAgentInput")
	}
	if gjson.GetBytes(body, "messages").Get("#").Int() > maxItems || gjson.GetBytes(body, "resume").Get("#").Int() > maxItems {
		return req, event.ErrTooLarge.Errorf("messages or resume has over %d items; post only the newest messages, since the session has the rest", maxItems)
	}
	fields := gjson.ParseBytes(body)
	if !fields.IsObject() {
		return req, event.ErrInvalid.Errorf("the body must be a JSON object")
	}
	var messages []json.RawMessage
	err := cmp.Or(
		readField(fields, "threadId", "a string", &req.Thread), readField(fields, "runId", "a string", &req.Run),
		readField(fields, "messages", "an array", &messages), readField(fields, "resume", "an array of {interruptId, status, payload}", &req.Resume),
	)
	if err != nil {
		return req, err
	}
	if req.Thread == "" || req.Run == "" {
		return req, event.ErrInvalid.Errorf("the body needs a threadId, which is the session, and a runId")
	}
	for i, raw := range messages {
		m := Message{raw: raw}
		if json.Unmarshal(raw, &m) != nil || m.ID == "" || m.Role == "" {
			return req, event.ErrInvalid.Errorf("messages[%d] must be an object with an id and a role", i)
		}
		m.Role = strings.ToLower(strings.TrimSpace(m.Role))
		req.Messages = append(req.Messages, m)
	}
	return req, nil
}

func readField(fields gjson.Result, name, want string, into any) error {
	if field := fields.Get(name); field.Exists() && json.Unmarshal([]byte(field.Raw), into) != nil {
		return event.ErrInvalid.Errorf("%s must be %s", name, want)
	}
	return nil
}

func (m Message) isUser() bool { return m.Role == "user" }

// text returns a user message's words, without its attachments.
func (m Message) text() string {
	content := gjson.ParseBytes(m.Content)
	if !content.IsArray() {
		return content.Str
	}
	var texts []string
	content.ForEach(func(_, part gjson.Result) bool {
		if part.Get("type").Str == "text" {
			texts = append(texts, part.Get("text").Str)
		}
		return true
	})
	return strings.Join(texts, "\n")
}

// toSend returns a user message as the session takes it.
func (m Message) toSend() (event.Message, error) {
	sent, content := event.Message{ID: m.ID}, gjson.ParseBytes(m.Content)
	switch {
	case content.Type == gjson.String:
		sent.Text = content.Str
		return sent, nil
	case !content.IsArray():
		return sent, event.ErrInvalid.Errorf("the content of message %.100q must be a string or an array of parts", m.ID)
	case content.Get("#").Int() > maxItems:
		return sent, event.ErrTooLarge.Errorf("message %.100q has over %d parts; send fewer", m.ID, maxItems)
	}
	for i, posted := range content.Array() {
		part, err := readPart(posted)
		if err != nil {
			return sent, event.ErrInvalid.Errorf("part %d of message %.100q %v", i+1, m.ID, err)
		}
		sent.Parts = append(sent.Parts, part)
	}
	return sent, nil
}

func readPart(posted gjson.Result) (part event.Part, err error) {
	switch posted.Get("type").Str {
	case "text":
		return event.Part{Type: event.TextPart, Text: posted.Get("text").Str}, nil
	case "image":
		part.Type = event.ImagePart
	case "document":
		part.Type, part.Name = event.FilePart, cmp.Or(posted.Get("metadata.filename").Str, "document")
	default:
		return part, errors.New("is not text, an image or a document; leave it out")
	}
	source := posted.Get("source")
	if source.Get("type").Str != "data" {
		return part, errors.New(`needs a source of the type "data": the server fetches nothing`)
	}
	part.MediaType = source.Get("mimeType").Str
	if part.Data, err = base64.StdEncoding.DecodeString(source.Get("value").Str); err != nil {
		return part, errors.New("has a value that is not base64")
	}
	return part, nil
}
