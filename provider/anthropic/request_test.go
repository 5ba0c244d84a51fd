package anthropic_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func TestSteersAndNoticesFollowResultsAsBlocksOfTheirOwn(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.Instructions = "Be brief."
	s.Tools = []steerway.ToolSpec{{Name: "look", Description: "Looks.", Schema: json.RawMessage(`{"type":"object"}`)}, {Name: "wait"}}
	s.History = []event.Entry{
		{Role: event.UserRole, Content: event.ContentOf([]event.Part{
			{Type: event.TextPart, Text: " "}, {Type: event.ImagePart, MediaType: "image/png", Data: []byte("png")},
		})},
		says(event.AssistantRole, "\n"),
		says(event.UserRole, ""),
		{Role: event.AssistantRole, Calls: []event.Call{call("a", "look", `{"at":1}`), call("b", "no.such", `[`), call("c", "", "")}},
		result("a", " ", event.CallCompleted), result("b", "skipped", event.CallSkipped), result("c", "goes on", event.CallRunning),
		says(event.NoticeRole, "[notice]"), says(event.UserRole, "turn left"),
	}
	sameJSON(t, `{"model":"tiny","max_tokens":32000,"stream":true,"cache_control":{"type":"ephemeral"},
		"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],
		"tools":[{"name":"look","description":"Looks.","input_schema":{"type":"object","properties":{}}},
			{"name":"wait","input_schema":{"type":"object","properties":{}}}],
		"messages":[
		{"role":"user","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}},
			{"type":"text","text":"(empty message)"}]},
		{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"look","input":{"at":1}},
			{"type":"tool_use","id":"b","name":"no_such","input":{}},{"type":"tool_use","id":"c","name":"unnamed","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"(no output)"},
			{"type":"tool_result","tool_use_id":"b","content":"skipped","is_error":true},
			{"type":"tool_result","tool_use_id":"c","content":"goes on"},
			{"type":"text","text":"[notice]"},{"type":"text","text":"turn left"}]}]}`, s.step(text(0, "ok")))
}

func TestForeignCallIDsAreMappedAlikeInEveryRequest(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	const id = "functions.look:0"
	s.History = append(s.History, event.Entry{Role: event.AssistantRole, Calls: []event.Call{call(id, "look", "{}")}}, result(id, "x", event.CallCompleted))
	first := s.step(text(0, "ok"))
	sent := first.Get("messages.1.content.0.id").Str
	if !regexp.MustCompile(`^\w+$`).MatchString(sent) || first.Get("messages.2.content.0.tool_use_id").Str != sent {
		t.Errorf("sent %s", first.Get("messages"))
	}
	extends(t, first, s.step(text(0, "ok")))
}

func TestASummaryRequestIsNotCached(t *testing.T) {
	s := newSession(t, "tiny", anthropic.Options{})
	s.Instructions, s.Compaction = "Sum up.", true
	if body := s.step(text(0, "ok")).Raw; strings.Contains(body, "cache_control") {
		t.Errorf("sent %s", body)
	}
}

func TestEffortIsAskedForInTheModelsOwnTerms(t *testing.T) {
	const adaptive = `"thinking":{"type":"adaptive","display":"summarized"}`
	for _, c := range []struct {
		model, effort string
		maxOutput     int
		want          string
	}{
		{"claude-opus-4-8", "", 0, ``},
		{"claude-opus-5-5", "", 0, adaptive},
		{"claude-opus-4-6", " High", 0, adaptive + `,"output_config":{"effort":"high"}`},
		{"claude-fable-5-2", "minimal", 0, adaptive + `,"output_config":{"effort":"low"}`},
		{"claude-haiku-5-5", "none", 0, `"thinking":{"type":"disabled"}`},
		{"claude-sonnet-5-5", "none", 0, `"thinking":{"type":"between_tools"}`},
		{"claude-haiku-4-5-20251001", "low", 0, `"thinking":{"type":"enabled","budget_tokens":2048}`},
		{"claude-sonnet-4-20250514", "max", 4000, `"thinking":{"type":"enabled","budget_tokens":3000}`},
		{"claude-opus-4-5", "max", 1025, `"thinking":{"type":"enabled","budget_tokens":1024}`},
	} {
		t.Run(c.model+" "+c.effort, func(t *testing.T) {
			body := newSession(t, c.model, anthropic.Options{Effort: c.effort, MaxOutput: c.maxOutput}).step(text(0, "ok"))
			sameJSON(t, "{"+c.want+"}", body.Get("{thinking,output_config}"))
			if c.maxOutput != 0 && body.Get("max_tokens").Int() != int64(c.maxOutput) {
				t.Errorf("sent %s", body)
			}
		})
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, opts := range map[string]anthropic.Options{
		"is not an effort": {Effort: "much"},
		"above zero":       {MaxOutput: -1},
		"above 1024":       {Effort: "low", MaxOutput: 1024},
	} {
		opts.APIKey = key
		if _, err := anthropic.New("claude-haiku-4-5", opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v", opts, err)
		}
	}
}

func TestBaseURLWorksWithOrWithoutV1AndTheKeyComesFromTheEnvironment(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", key)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/messages" || r.Header.Get("X-Api-Key") != key ||
			r.Header.Get("Anthropic-Version") != "2023-06-01" || r.Header.Get("Authorization") != "" {
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		}
		streaming(stop("end_turn"))(w, r)
	})
	for _, path := range []string{"", "/", "/v1", "/v1/"} {
		if _, err := generate(t, providertest.Must(anthropic.New("tiny", anthropic.Options{BaseURL: url + path})), providertest.Greeting()); err != nil {
			t.Error(err)
		}
	}
}
