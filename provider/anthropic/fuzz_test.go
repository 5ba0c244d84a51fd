package anthropic

import (
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func FuzzMessagesStream(f *testing.F) {
	m := &model{name: "tiny", maxOutput: 32000}
	if err := m.configure(Options{BaseURL: "http://host.invalid", APIKey: "unused"}); err != nil {
		f.Fatal(err)
	}
	first, err := m.newRequest(nil, providertest.Greeting(), false)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"type":"message_start","message":{"usage":{"input_tokens":9000000000000000000,"cache_read_input_tokens":9000000000000000000}}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}
{"type":"content_block_delta","index":0,"delta":{"thinking":"hm","signature":"s"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"hi"}}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"ls","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"partial_json":"{"}}
{"type":"content_block_start","index":3,"content_block":{"type":"redacted_thinking","data":"x"}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"}}
{"type":"message_stop"}`)
	// Blocks whose pieces arrive out of their order.
	f.Add(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"a"}}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"b"}}
{"type":"content_block_delta","index":0,"delta":{"text":"c"}}
{"type":"message_stop"}`)
	f.Add(`{"type":"error","error":{"type":"overloaded_error"}}`)
	providertest.Protocol{
		Read: func(stream io.ReadCloser, emit func(steerway.Chunk)) (event.Reply, error) {
			return m.read(stream, first.binding, emit)
		},
		Write: func(req steerway.Request) ([]byte, error) {
			sent, err := m.newRequest(nil, req, false)
			if err != nil {
				return nil, err
			}
			return sent.body.Bytes()
		},
		Calls:   `messages.1.content.#(type=="tool_use")#.id`,
		Inputs:  `messages.1.content.#(type=="tool_use")#.input`,
		Results: `messages.2.content.#.tool_use_id`,
		Check: func(t *testing.T, request gjson.Result) {
			for _, block := range request.Get("messages.1.content").Array() {
				if kind := block.Get("type").Str; kind == textType && strings.TrimSpace(block.Get("text").Str) == "" ||
					kind == thinkingType && block.Get("signature").Str == "" {
					t.Errorf("%s would be refused", block.Raw)
				}
			}
			if strings.HasSuffix(request.Get("messages.1.content|@reverse|0.type").Str, "thinking") {
				t.Errorf("a message ends in thinking: %s", request.Raw)
			}
		},
	}.Fuzz(f)
}
