package openai_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

func sentBody(t *testing.T, name string, req steerway.Request) []byte {
	t.Helper()
	bodies := make(chan []byte, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		streaming(silence)(w, r)
	})
	if _, err := generate(t, providertest.Must(openai.Compatible(name, openai.Options{BaseURL: url})), req); err != nil {
		t.Fatal(err)
	}
	return <-bodies
}

func result(id, text string) event.Entry {
	return event.Entry{Role: event.ToolRole, Call: id, Content: event.Content{Text: text}}
}

func TestSteeredHistoryBecomesValidMessages(t *testing.T) {
	got := sentBody(t, "tiny", steerway.Request{
		Instructions: "Be brief.",
		Tools:        []steerway.ToolSpec{{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"type":"object"}`)}, {Name: "ls"}},
		History: []event.Entry{
			says(event.UserRole, "go"),
			{Role: event.AssistantRole, Calls: []event.Call{call("a", "read", `{"p":1}`), call("b", "ls", `{"p`)}},
			result("a", "text"), result("b", ""),
			says(event.NoticeRole, "A steer follows."),
			says(event.UserRole, " <stop>\r\n"),
			{Role: event.AssistantRole, Reasoning: "hm", Cut: event.CutByUrgent},
			{Role: event.UserRole, Content: event.ContentOf([]event.Part{
				{Type: event.TextPart, Text: "see"}, {Type: event.TextPart, Text: " "},
				{Type: event.ImagePart, MediaType: "image/png", Data: []byte("png")},
			})},
			{Role: event.AssistantRole, Content: event.Content{Text: "I s"}, Cut: event.CutByError},
			says(event.NoticeRole, "Continue."),
		},
	})
	sameJSON(t, `{"model":"tiny","stream":true,"stream_options":{"include_usage":true},
	"tools":[
		{"type":"function","function":{"name":"read","description":"Reads.","parameters":{"type":"object","properties":{}}}},
		{"type":"function","function":{"name":"ls","description":"","parameters":{"type":"object","properties":{}}}}],
	"messages":[
		{"role":"system","content":"Be brief."},
		{"role":"user","content":"go"},
		{"role":"assistant","content":"","tool_calls":[
			{"id":"a","type":"function","function":{"name":"read","arguments":"{\"p\":1}"}},
			{"id":"b","type":"function","function":{"name":"ls","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"text"},
		{"role":"tool","tool_call_id":"b","content":"(no output)"},
		{"role":"user","content":"A steer follows."},
		{"role":"user","content":" <stop>\r\n"},
		{"role":"user","content":[{"type":"text","text":"see"},
			{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}]},
		{"role":"assistant","content":"I s"},
		{"role":"user","content":"Continue."}]}`, got)
}

func TestOverlongCallIDIsReplacedInCallAndResult(t *testing.T) {
	long := strings.Repeat("x", 41)
	body := sentBody(t, "tiny", steerway.Request{History: []event.Entry{
		says(event.UserRole, "go"), {Role: event.AssistantRole, Calls: []event.Call{call(long, "ls", "{}")}}, result(long, "ok"),
	}})
	id := gjson.GetBytes(body, "messages.1.tool_calls.0.id").Str
	if len(id) != 9 || gjson.GetBytes(body, "messages.2.tool_call_id").Str != id {
		t.Errorf("sent %s", body)
	}
}

func TestReasoningIsReplayedOnlyToItsOwnModel(t *testing.T) {
	for _, field := range []string{"reasoning", "reasoning_content"} {
		reply, err := greet(t, modelAt(serve(t, streaming(
			delta(`"`+field+`":"hm","reasoning_details":[{"n":1}]`)+delta(`"reasoning_details":[{"n":2}]`)+
				calls(`{"id":"a","function":{"name":"ls"},"extra_content":{"sig":"s"}}`)+done))))
		if err != nil {
			t.Fatal(err)
		}
		replayed := func(model, raw string) []byte {
			body := sentBody(t, model, steerway.Request{History: []event.Entry{
				says(event.UserRole, "go"), {Role: event.AssistantRole, Reasoning: reply.Reasoning, Calls: reply.Calls, Raw: json.RawMessage(raw)}, result("a", "ok"),
			}})
			return []byte(gjson.GetBytes(body, "messages.1").Raw)
		}
		const start = `{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"ls","arguments":"{}"}`
		raw := string(reply.Raw)
		sameJSON(t, start+`,"extra_content":{"sig":"s"}}],"`+field+`":"hm","reasoning_details":[{"n":1},{"n":2}]}`, replayed("tiny", raw))
		sameJSON(t, start+`}]}`, replayed("other", raw))
		sameJSON(t, start+`}]}`, replayed("tiny", strings.Replace(raw, "openai-compatible", "other", 1)))
	}
}

func TestOnlyTheGivenKeyIsSent(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_BASE_URL"} {
		t.Setenv(name, "ambient")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Custom: ambient")
	for given, want := range map[string]string{"": "", key + "\r\n": "Bearer " + key} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			var headers strings.Builder
			_ = r.Header.Write(&headers)
			if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != want || strings.Contains(headers.String(), "ambient") {
				t.Errorf("got %s with\n%s", r.URL, headers.String())
			}
			streaming(silence)(w, r)
		})
		for _, path := range []string{"/v1", "/v1/", "/v1// "} {
			if _, err := greet(t, providertest.Must(openai.Compatible("tiny", openai.Options{BaseURL: url + path, APIKey: given}))); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestRedirectIsFollowedOnlyOnTheSameHost(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other host was contacted") })
	mux := http.NewServeMux()
	mux.Handle("/away/", http.RedirectHandler(other, http.StatusTemporaryRedirect))
	mux.Handle("/old/", http.RedirectHandler("/new", http.StatusPermanentRedirect))
	mux.Handle("POST /new", streaming(silence))
	url := serve(t, mux.ServeHTTP)
	if _, err := greet(t, modelAt(url+"/old")); err != nil {
		t.Error(err)
	}
	_, err := greet(t, modelAt(url+"/away"))
	wantFailure(t, err, other, fatal)
}

func TestMadeUpToolNamesAreReplayedInAValidForm(t *testing.T) {
	made := event.Entry{Role: event.AssistantRole, Calls: []event.Call{call("a", "tools.ls", "{}"), call("b", "", "{}"), call("c", strings.Repeat("é", 65), "{}")}}
	want := `["tools_ls","unnamed","` + strings.Repeat("_", 64) + `"]`
	host := record(t, completed+silence, nil)
	step(t, modelAt(host.url), says(event.UserRole, "go"), made)
	sameJSON(t, want, host.last("messages.1.tool_calls.#.function.name"))
	step(t, responsesAt(host.url, "tiny"), made)
	sameJSON(t, want, host.last("input.#.name"))
}
