package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	maxStreamBytes = 128 << 20
	maxReplyBytes  = 8 << 20
	maxCalls       = 1024
)

// read turns a stream into a reply. Frames are read field by field, because
// hosts disagree on the types of several.
func (m *chatModel) read(stream io.ReadCloser, emit func(steerway.Chunk)) (event.Reply, error) {
	// The decoder drops a last frame that no blank line follows.
	frames := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(
		liveReader{http.MaxBytesReader(nil, stream, maxStreamBytes), emit},
		strings.NewReader("\n\n"),
	))})
	reply := draft{replay: replay{Provider: chatProvider, Model: m.name}}
	for frames.Next() {
		data := bytes.TrimSpace(frames.Event().Data)
		if len(data) == 0 {
			continue
		}
		if string(data) == "[DONE]" {
			return m.conclude(&reply)
		}
		if frames.Event().Type == "error" {
			return event.Reply{}, m.host.StreamError(data)
		}
		// The frame is not quoted: it may end in the middle of the key.
		if !json.Valid(data) {
			return event.Reply{}, m.host.Passingf("sent a frame that is not JSON, or broke off inside one")
		}
		frame := gjson.ParseBytes(data)
		if failure := cmp.Or(given(frame.Get("error")), given(frame.Get("choices.0.error"))); failure != "" {
			return event.Reply{}, m.host.StreamError([]byte(failure))
		}
		chunk := reply.add(frame)
		if reply.size > maxReplyBytes || len(reply.calls) > maxCalls {
			return event.Reply{}, m.host.Fatalf("gave a reply of over %d MiB or %d calls; limit its output on the server", maxReplyBytes>>20, maxCalls)
		}
		if chunk != (steerway.Chunk{}) {
			emit(chunk)
		}
	}
	var tooLong *http.MaxBytesError
	switch err := frames.Err(); {
	case errors.As(err, &tooLong), errors.Is(err, bufio.ErrTooLong):
		return event.Reply{}, m.host.Fatalf("sent a stream or a line that is too long; limit its output on the server")
	case reply.finish != "":
		return m.conclude(&reply)
	default:
		return event.Reply{}, m.host.Passingf("broke off before the end of its reply: %v", cmp.Or(err, io.ErrUnexpectedEOF))
	}
}

func (m *chatModel) conclude(d *draft) (event.Reply, error) {
	reply := event.Reply{Text: d.text.String(), Reasoning: d.reasoning.String(), Usage: d.usage}
	switch d.finish {
	case "length", "model_length":
		reply.Cut = event.CutByMaxTokens
	case "content_filter":
		return event.Reply{}, m.host.Fatalf("had its reply stopped by the host's content filter; reword the request")
	case "error", "insufficient_system_resource":
		return event.Reply{}, m.host.Passingf("gave up on its reply: %s", d.finish)
	}
	own := d.replay
	own.CallExtras = map[int]json.RawMessage{}
	for i, call := range d.calls {
		if len(bytes.TrimSpace(call.input)) == 0 {
			call.input = []byte("{}")
		}
		reply.Calls = append(reply.Calls, event.Call{ID: call.id, Tool: call.name, Input: call.input})
		if call.extra != "" {
			own.CallExtras[i] = json.RawMessage(call.extra)
		}
	}
	if own.ReasoningField == "" && len(own.ReasoningDetails) == 0 && len(own.CallExtras) == 0 {
		return reply, nil
	}
	var err error
	reply.Raw, err = json.Marshal(own)
	return reply, err
}

// liveReader counts any bytes as a sign of life, comment lines included, which
// the decoder keeps to itself.
type liveReader struct {
	stream io.Reader
	emit   func(steerway.Chunk)
}

func (r liveReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	if n > 0 {
		r.emit(steerway.Chunk{})
	}
	return n, err
}

// given returns a field's JSON, or nothing if it is absent or null.
func given(field gjson.Result) string {
	if field.Type == gjson.Null {
		return ""
	}
	return field.Raw
}
