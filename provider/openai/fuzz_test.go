package openai

import (
	"io"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/endpoint"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func FuzzChatStream(f *testing.F) {
	m := &chatModel{client: offline(f)}
	f.Add(`{"choices":[{"delta":{"content":"hi","reasoning":"hm","reasoning_details":[{"n":1}]}}]}
{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"ls","arguments":"{"},"extra_content":{}}]}}]}
{"choices":[{"delta":{"content":[{"thinking":[{"text":"hm"}]}]},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}}
[DONE]`)
	f.Add(`{"error":{"code":429,"message":"wait"}}`)
	providertest.Protocol{
		Read: func(stream io.ReadCloser, emit func(steerway.Chunk)) (event.Reply, error) {
			return m.read(stream, shape{}, emit)
		},
		Write: func(req steerway.Request) ([]byte, error) {
			return encoded.Of(m.request(nil, shape{alternating: true}, req)).Bytes()
		},
		Calls:   "messages.1.tool_calls.#.id",
		Inputs:  "messages.1.tool_calls.#.function.arguments",
		Results: "messages.#.tool_call_id",
	}.Fuzz(f)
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
	providertest.Protocol{
		Read: func(stream io.ReadCloser, emit func(steerway.Chunk)) (event.Reply, error) {
			return m.read(stream, false, emit)
		},
		Write: func(req steerway.Request) ([]byte, error) {
			return encoded.Of(m.request(nil, extras{}, false, req)).Bytes()
		},
		Calls:   `input.#(type=="function_call")#.call_id`,
		Inputs:  `input.#(type=="function_call")#.arguments`,
		Results: `input.#(type=="function_call_output")#.call_id`,
		Check: func(t *testing.T, request gjson.Result) {
			items := request.Get("input").Array()
			for i, it := range items {
				if it.Get("type").Str == reasoningItem && items[i+1].Get("role").Str == "user" {
					t.Errorf("reasoning lacks its following item: %s", request.Raw)
				}
			}
		},
	}.Fuzz(f)
}

// offline returns a client that is never asked to send.
func offline(f *testing.F) client {
	c, err := newClient(endpoint.Vendor{}, "tiny", Options{BaseURL: "http://host.invalid"})
	if err != nil {
		f.Fatal(err)
	}
	return c
}
