package strict

import (
	"net/http"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

// checkToolChoice takes the format's own way to say "none".
func checkToolChoice(body object, none string) string {
	switch {
	case !body.has("tool_choice"):
		return ""
	case !body.has("tools"):
		return "'tool_choice' is only allowed when 'tools' are specified."
	case encode(body["tool_choice"]) != none:
		return "Invalid value for 'tool_choice'."
	}
	return ""
}

func (r *request) isAside() bool { return strings.Contains(r.raw, "the next message on the side") }

// The same turn is played with and without a side question in the middle of its call.
func TestAnAsideLeavesTheTurnsRequestsAsTheyWere(t *testing.T) {
	together(t, hosts, func(t *testing.T, i int) {
		nextRequest := func(withAside bool) string {
			w := newWorld(t, 0, hosts[i])
			w.must(w.session.Followup(w.ctx, "Build it."))
			first := w.request()
			first.reply(answer{reasoning: "Hm.", text: "Building.", calls: []call{{tool: "work", arguments: "{}"}}})
			end := <-w.held
			if withAside {
				w.askAside(first)
			}
			end <- nil
			return w.request().raw
		}
		if with, without := nextRequest(true), nextRequest(false); with != without {
			t.Errorf("after a side question the request is\n%s\nand otherwise\n%s", with, without)
		}
	})
}

func (w *world) askAside(last *exchange) {
	w.must(w.session.Send(w.ctx, event.Message{ID: "q", Mode: event.Aside, Text: "How far along?"}))
	x := w.request()
	isClaude := strings.Contains(x.body.text("model"), "claude")
	if x.body.has("tool_choice") == isClaude {
		w.t.Errorf("tool_choice should forbid calls, unless that misses the cache: %s", x.raw)
	}
	if !x.isAside() || !strings.HasPrefix(x.prompt, last.prompt) || x.body.text("prompt_cache_key") != last.body.text("prompt_cache_key") {
		w.t.Errorf("the side question does not begin as the turn's request does:\n%s\n%s", x.raw, last.raw)
	}
	if x.body.has("cache_control") != last.body.has("cache_control") || encode(x.body["system"]) != encode(last.body["system"]) {
		w.t.Errorf("the side question should have the turn's marks for caching: %s", x.raw)
	}
	x.reply(answer{reasoning: "Let me see.", text: "Halfway."})
	receipt, err := w.session.Wait(w.ctx, "q", event.UntilDone)
	if w.must(nil, err); receipt.Answer != "Halfway." {
		w.t.Errorf("the receipt is %+v", receipt)
	}
}

func TestClaudeIsForbiddenCallsInAnAsideOnlyOnceItHasMadeOne(t *testing.T) {
	for format, calling := range map[string]string{
		"claude": `data: {"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":90}}}

data: {"type":"content_block_start","content_block":{"type":"tool_use","id":"c","name":"look"}}

data: {"type":"message_stop"}`,
		"plain": `data: {"choices":[{"delta":{"tool_calls":[{"id":"c","function":{"name":"look"}}]},"finish_reason":"tool_calls"}],` +
			`"usage":{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":90}}}`,
	} {
		url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch body := decodeBody(r); {
			case body.has("tool_choice") && !body.has("cache_control"):
				providertest.Streaming(said{pieces: []string{"Halfway."}, ending: "stop", input: 100}.in(format))(w, r)
			case body.has("cache_control") && !body.has("tool_choice"):
				providertest.Streaming(calling)(w, r)
			}
		})
		model := providertest.Must(modelOf("claude", url))
		if format == "plain" {
			model = providertest.Must(openai.Preset("openrouter", "anthropic/claude-opus-5.5", openai.Options{BaseURL: url, APIKey: apiKey}))
		}
		req := chatOf("How far along?")
		req.Aside, req.Tools = true, []steerway.ToolSpec{{Name: "look", Schema: []byte(`{"type":"object"}`)}}
		var emitted event.Usage
		reply, err := model.Generate(t.Context(), req, func(chunk steerway.Chunk) {
			if chunk.Usage != nil {
				emitted = *chunk.Usage
			}
		})
		if err != nil || reply.Text != "Halfway." || reply.Usage.Input != 200 || reply.Usage.Cached != 90 || emitted != reply.Usage {
			t.Errorf("%s: got %+v, %v, after emitting %+v", format, reply, err, emitted)
		}
	}
}
