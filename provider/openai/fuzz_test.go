package openai

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

func FuzzChatStream(f *testing.F) {
	m := &chatModel{client: offline(f)}
	f.Add(`{"choices":[{"delta":{"content":"hi","reasoning":"hm","reasoning_details":[{"n":1}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"ls","arguments":"{"},"extra_content":{}}]}}]}
{"choices":[{"delta":{"content":[{"thinking":[{"text":"hm"}]}]},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}}
[DONE]`)
	f.Add(`{"error":{"code":429,"message":"wait"}}`)
	fuzzStream(f,
		func(stream io.ReadCloser, emit func(steerway.Chunk)) (event.Reply, error) {
			return m.read(stream, shape{}, emit)
		},
		func(req steerway.Request) object { return m.request(shape{alternating: true}, req) })
}

func FuzzResponsesStream(f *testing.F) {
	m := &responsesModel{client: offline(f)}
	f.Add(`{"type":"response.reasoning_summary_text.delta","delta":"hm","summary_index":1}
{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","encrypted_content":"x"}}
{"type":"response.output_text.delta","delta":"hi"}
{"type":"response.output_item.done","item":{"type":"message","id":"m","content":[{"text":"hi"}]}}
{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"ls","arguments":"{"}}
{"type":"response.completed","response":{"usage":{"input_tokens":1}}}`)
	f.Add(`{"type":"response.incomplete","response":{"output":[{"type":"reasoning","summary":[{"text":"hm"}]}]}}`)
	fuzzStream(f, m.read, func(req steerway.Request) object { return m.request(extras{}, req) })
}

// offline returns a client that is never asked to send.
func offline(f *testing.F) client {
	c, err := newClient(endpoint.Vendor{}, "tiny", Options{BaseURL: "http://host.invalid"})
	if err != nil {
		f.Fatal(err)
	}
	return c
}

// fuzzStream makes each line a frame. Any reply must be the sum of its chunks,
// and must fit into the next request.
func fuzzStream(f *testing.F, read func(io.ReadCloser, func(steerway.Chunk)) (event.Reply, error), request func(steerway.Request) object) {
	f.Fuzz(func(t *testing.T, lines string) {
		var text, reasoning strings.Builder
		stream := "data: " + strings.ReplaceAll(lines, "\n", "\n\ndata: ")
		reply, err := read(io.NopCloser(strings.NewReader(stream)), func(c steerway.Chunk) {
			text.WriteString(c.Text)
			reasoning.WriteString(c.Reasoning)
		})
		if err != nil {
			return
		}
		if reply.Text != text.String() || reply.Reasoning != reasoning.String() {
			t.Errorf("emitted %q and %q for %+v", text.String(), reasoning.String(), reply)
		}
		if reply.Raw != nil && !json.Valid(reply.Raw) || min(reply.Usage.Input, reply.Usage.Output, reply.Usage.Cached) < 0 {
			t.Errorf("got %+v", reply)
		}
		entry := event.Entry{Role: event.AssistantRole, Content: event.Content{Text: reply.Text}, Calls: reply.Calls, Raw: reply.Raw}
		if _, err := json.Marshal(request(steerway.Request{History: []event.Entry{entry}})); err != nil {
			t.Error(err)
		}
	})
}
