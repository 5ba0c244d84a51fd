package openai_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

// recorder is a host that keeps its requests, and refuses those that refuse
// gives a reason for.
type recorder struct {
	url    string
	mu     sync.Mutex
	bodies []string
}

func record(t *testing.T, stream string, refuse func(body string) string) *recorder {
	t.Helper()
	host := &recorder{}
	host.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		// A lookup of the context window comes at any time, and asks for no reply.
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		host.mu.Lock()
		host.bodies = append(host.bodies, string(body))
		host.mu.Unlock()
		if refuse != nil && refuse(string(body)) != "" {
			http.Error(w, refuse(string(body)), http.StatusBadRequest)
			return
		}
		streaming(stream)(w, r)
	})
	return host
}

func (h *recorder) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.bodies)
}

// last returns part of the latest request.
func (h *recorder) last(path string) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return []byte(gjson.Get(h.bodies[len(h.bodies)-1], path).Raw)
}

func preset(t *testing.T, host, name string, opts openai.Options) steerway.Model {
	t.Helper()
	model, err := openai.Preset(host, name, opts)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// step returns the model's reply to a history, as an entry.
func step(t *testing.T, model steerway.Model, history ...event.Entry) event.Entry {
	t.Helper()
	reply, err := generate(t, model, steerway.Request{History: history})
	if err != nil {
		t.Fatal(err)
	}
	entry := says(event.AssistantRole, reply.Text)
	entry.Reasoning, entry.Calls, entry.Raw = reply.Reasoning, reply.Calls, reply.Raw
	return entry
}

var steered = []event.Entry{
	says(event.UserRole, "go"),
	says(event.AssistantRole, "Well."),
	{Role: event.AssistantRole, Content: event.Content{Text: "\n"}, Calls: []event.Call{call("abcdefghi", "ls", "{}"), call("call_2", "ls", "{}")}},
	result("abcdefghi", "ok"), result("call_2", "ok"),
	says(event.AssistantRole, " "),
	says(event.NoticeRole, "A steer follows."), says(event.UserRole, "stop"),
}

func TestStrictShapeForMistralAndForHostsThatAskForIt(t *testing.T) {
	for _, refusal := range []string{"", "Conversation roles must alternate", "Unexpected role 'user' after role 'tool'"} {
		host := record(t, silence, func(body string) string {
			if gjson.Get(body, "messages.#(role==\"user\")#|#").Int() > 2 {
				return refusal
			}
			return ""
		})
		model, requests := modelAt(host.url), 3
		if refusal == "" {
			model, requests = preset(t, " Mistral", "tiny", openai.Options{BaseURL: host.url}), 2
		}
		step(t, model, steered...)
		step(t, model, steered...)
		if host.count() != requests {
			t.Errorf("made %d requests after %q, want %d", host.count(), refusal, requests)
		}
		id := string(host.last("messages.3.tool_call_id"))
		if len(id) != len(`"123456789"`) {
			t.Errorf("sent the ID %s", id)
		}
		const ls = `"type":"function","function":{"name":"ls","arguments":"{}"}}`
		sameJSON(t, `[{"role":"user","content":"go"},
			{"role":"assistant","content":"Well.","tool_calls":[{"id":"abcdefghi",`+ls+`,{"id":`+id+`,`+ls+`]},
			{"role":"tool","tool_call_id":"abcdefghi","content":"ok"},{"role":"tool","tool_call_id":`+id+`,"content":"ok"},
			{"role":"assistant","content":"I have the results."},
			{"role":"user","content":[{"type":"text","text":"A steer follows."},{"type":"text","text":"stop"}]}]`, host.last("messages"))
	}
}

func TestStrictShapeIsTriedOnce(t *testing.T) {
	host := record(t, silence, func(string) string { return "roles must alternate" })
	_, err := greet(t, modelAt(host.url))
	wantFailure(t, err, "chat template", fatal)
	if host.count() != 2 {
		t.Errorf("made %d requests", host.count())
	}
}

func TestPresetsSendTheirOwnFields(t *testing.T) {
	const usage = `"stream_options":{"include_usage":true},`
	want := map[string]string{
		"deepseek":   usage + `"thinking":{"type":"disabled"}`,
		"gemini":     usage + `"reasoning_effort":"none"`,
		"mistral":    `"reasoning_effort":"none"`,
		"ollama":     usage + `"reasoning_effort":"none"`,
		"openrouter": usage + `"reasoning":{"effort":"none"},"cache_control":{"type":"ephemeral"}`,
	}
	for _, name := range openai.Presets() {
		host := record(t, silence, nil)
		step(t, preset(t, name, "claude", openai.Options{BaseURL: host.url, MaxOutput: 50, Effort: "None"}), says(event.UserRole, "hi"))
		sameJSON(t, `{"model":"claude","messages":[{"role":"user","content":"hi"}],"stream":true,"max_tokens":50,`+want[name]+`}`, host.last("@this"))
	}
	if _, err := openai.Preset("acme", "tiny", openai.Options{}); err == nil || !strings.Contains(err.Error(), "ollama") {
		t.Errorf("an unknown host gave %v", err)
	}
}

func TestEachVendorGetsOnlyItsOwnVariable(t *testing.T) {
	for _, name := range append(openai.Presets(), "openai") {
		t.Setenv(strings.ToUpper(name)+"_API_KEY", name+"\n")
	}
	for _, name := range append(openai.Presets(), "openai") {
		want := "Bearer " + name
		opts := openai.Options{BaseURL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization"); got != want {
				t.Errorf("%s got %q", name, got)
			}
			streaming(completed+silence)(w, r)
		})}
		if name == "openai" {
			step(t, providertest.Must(openai.New("tiny", opts)))
		} else {
			step(t, preset(t, name, "tiny", opts))
		}
	}
}

func TestDeepSeekGetsReasoningOnEveryAssistantMessage(t *testing.T) {
	host := record(t, delta(`"reasoning_content":"hm","content":"hi"`)+done, nil)
	model := preset(t, "deepseek", "tiny", openai.Options{BaseURL: host.url})
	step(t, model, append(slices.Clone(steered), step(t, model, steered...), says(event.UserRole, "more"))...)
	sameJSON(t, `["","hm"]`, host.last(`messages.#(role=="assistant")#.reasoning_content`))
}

func TestGeminiGetsItsSignaturesAndTheSkipValueForForeignCalls(t *testing.T) {
	host := record(t, calls(`{"id":"a","function":{"name":"ls"},"extra_content":{"google":{"thought_signature":"s"}}}`)+
		calls(`{"id":"b","function":{"name":"ls"}}`)+done, nil)
	model := preset(t, "gemini", "tiny", openai.Options{BaseURL: host.url})
	step(t, model, append(slices.Clone(steered), step(t, model, steered...), result("a", "ok"), result("b", "ok"))...)
	sameJSON(t, `[["skip_thought_signature_validator","skip_thought_signature_validator"],["s"]]`,
		host.last(`messages.#.tool_calls.#.extra_content.google.thought_signature`))
}

func TestARepeatedCallKeepsItsSignature(t *testing.T) {
	host := record(t, calls(`{"index":0,"id":"a","function":{"name":"ls"}}`)+
		calls(`{"index":1,"id":"a","function":{"name":"ls"},"extra_content":{"google":{"thought_signature":"s"}}}`)+done, nil)
	model := preset(t, "gemini", "tiny", openai.Options{BaseURL: host.url})
	step(t, model, says(event.UserRole, "go"), step(t, model), result("a", "ok"))
	sameJSON(t, `["s"]`, host.last(`messages.1.tool_calls.#.extra_content.google.thought_signature`))
}

func TestReasoningBoundToAnotherConversationIsDroppedForGood(t *testing.T) {
	host := record(t, delta(`"content":"hi","reasoning_details":["new"]`)+done, func(body string) string {
		if strings.Contains(body, `"old"`) {
			return `{"error":{"message":"Provider returned error","metadata":{"raw":"block is bound to a different conversation"}}}`
		}
		return ""
	})
	model, more := preset(t, "openrouter", "claude", openai.Options{BaseURL: host.url}), says(event.UserRole, "more")
	stale := step(t, model, more)
	stale.Raw = json.RawMessage(strings.Replace(string(stale.Raw), "new", "old", 1))
	step(t, model, more, stale, more, step(t, model, more, stale, more), more)
	sameJSON(t, `[["new"]]`, host.last("messages.#.reasoning_details"))
	if host.count() != 4 {
		t.Errorf("made %d requests, want one refused and three taken", host.count())
	}
}

func TestAHostThatDemandsMoreWithACutReplysCallsGetsIt(t *testing.T) {
	req := providertest.Greeting()
	req.History = append(req.History,
		event.Entry{Role: event.AssistantRole, Cut: event.CutBySteer, Reasoning: "Look first.", Calls: []event.Call{call("a", "ls", "{}")}},
		event.Entry{Role: event.ToolRole, Call: "a"}, says(event.UserRole, "stop"))
	for _, c := range []struct{ refusal, path, want string }{
		{"thinking is enabled but reasoning_content is missing in assistant tool call message at index 1", "reasoning_content", `"Look first."`},
		{"The `reasoning_content` in the thinking mode must be passed back to the API.", "reasoning_content", `"Look first."`},
		{"Function call is missing a thought_signature in functionCall parts.", "tool_calls.0.extra_content.google.thought_signature", `"skip_thought_signature_validator"`},
	} {
		path := `messages.#(role=="assistant").` + c.path
		host := record(t, silence, func(body string) string {
			if gjson.Get(body, path).Exists() {
				return ""
			}
			return c.refusal
		})
		model := modelAt(host.url)
		for range 2 {
			if _, err := generate(t, model, req); err != nil {
				t.Fatal(err)
			}
		}
		sameJSON(t, c.want, host.last(path))
		if host.count() != 3 {
			t.Errorf("%q: made %d requests, want one refusal and two replies", c.refusal, host.count())
		}
	}
}
