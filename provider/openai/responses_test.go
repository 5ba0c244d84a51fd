package openai_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

const (
	completed = `data: {"type":"response.completed","response":{"error":null}}` + "\n\n"
	thought   = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"secret"}`
	lsCall    = `{"type":"function_call","id":"fc_1","call_id":"a","name":"ls","arguments":"{}"}`
	bareCall  = `{"type":"function_call","call_id":"a","name":"ls","arguments":"{}"}`
)

func message(fields, text string) string {
	return `{"type":"message",` + fields + `"role":"assistant","status":"completed","content":[{"type":"output_text","text":"` + text + `","annotations":[]}]}`
}

func finished(items ...string) string {
	var stream strings.Builder
	for _, item := range items {
		stream.WriteString(frame(`{"type":"response.output_item.done","item":` + item + `}`))
	}
	return stream.String()
}

func happens(kind, fields string) string {
	return frame(`{"type":"response.` + kind + `",` + fields + `}`)
}

func responsesAt(url, name string) steerway.Model {
	return providertest.Must(openai.New(name, openai.Options{BaseURL: url, APIKey: key, MaxOutput: 50, Effort: "HIGH"}))
}

func TestResponsesRequest(t *testing.T) {
	host := record(t, completed, nil)
	req := steerway.Request{Session: "s", Instructions: "Be brief.", Tools: []steerway.ToolSpec{{Name: "ls", Description: "Lists."}}, History: []event.Entry{
		{Role: event.UserRole, Content: event.ContentOf([]event.Part{{Type: event.TextPart, Text: " "}, {Type: event.ImagePart, MediaType: "image/png", Data: []byte("png")}})},
		{Role: event.AssistantRole, Content: event.Content{Text: "\n"}, Calls: []event.Call{call("a", "ls", "{p")}}, result("a", ""),
		says(event.AssistantRole, "I s"), says(event.NoticeRole, "Continue."),
	}}
	if _, err := generate(t, responsesAt(host.url, "tiny"), req); err != nil {
		t.Fatal(err)
	}
	sameJSON(t, `{"model":"tiny","stream":true,"store":false,"instructions":"Be brief.","prompt_cache_key":"s","max_output_tokens":50,
	"include":["reasoning.encrypted_content"],"reasoning":{"effort":"high","summary":"auto"},"parallel_tool_calls":true,
	"tools":[{"type":"function","name":"ls","description":"Lists.","strict":false,"parameters":{"type":"object","properties":{}}}],
	"input":[
		{"type":"message","role":"user","content":[{"type":"input_image","image_url":"data:image/png;base64,cG5n","detail":"auto"}]},
		`+bareCall+`,{"type":"function_call_output","call_id":"a","output":"(no output)"},`+message("", "I s")+`,
		{"type":"message","role":"user","content":[{"type":"input_text","text":"Continue."}]}]}`, host.last("@this"))

	req.Session = strings.Repeat("s", 65)
	if _, err := generate(t, responsesAt(host.url, "tiny"), req); err != nil || len(host.last("prompt_cache_key")) != 64+len(`""`) {
		t.Errorf("sent the cache key %s: %v", host.last("prompt_cache_key"), err)
	}
}

func TestResponsesItemsAreReplayedOnlyWhole(t *testing.T) {
	const plain = `{"type":"reasoning","id":"rs_1","summary":[],"content":[{"type":"reasoning_text","text":"hm"}],"encrypted_content":""}`
	said, blank := message(`"id":"msg_1","phase":"commentary",`, "hi"), message(`"id":"msg_2",`, " ")
	for name, test := range map[string]struct {
		model      string
		gave, want []string
	}{
		"to the same model":     {"tiny", []string{thought, said, lsCall, said}, []string{thought, said, lsCall, said}},
		"to another model":      {"other", []string{thought, said, lsCall}, []string{message("", "hi"), bareCall}},
		"plain reasoning":       {"tiny", []string{plain, lsCall}, []string{plain, lsCall}},
		"nothing follows":       {"tiny", []string{thought, said, thought, blank}, []string{thought, said}},
		"only reasoning":        {"tiny", []string{thought}, nil},
		"a blank follower":      {"tiny", []string{thought, blank, lsCall}, []string{bareCall}},
		"reasoning on the host": {"tiny", []string{`{"type":"reasoning","id":"rs_1"}`, said}, []string{message(`"phase":"commentary",`, "hi")}},
	} {
		t.Run(name, func(t *testing.T) {
			host := record(t, finished(test.gave...)+completed, nil)
			step(t, responsesAt(host.url, test.model), says(event.UserRole, "more"), step(t, responsesAt(host.url, "tiny")), says(event.UserRole, "more"))
			const more = `{"type":"message","role":"user","content":[{"type":"input_text","text":"more"}]}`
			want := append(append([]string{more}, test.want...), more)
			sameJSON(t, "["+strings.Join(want, ",")+"]", host.last("input"))
		})
	}
}

func TestResponsesStreams(t *testing.T) {
	hi := happens("output_text.delta", `"delta":"h"`) + happens("output_text.delta", `"delta":"i"`)
	listing := func(items ...string) string {
		return happens("completed", `"response":{"output":[`+strings.Join(items, ",")+`]}`)
	}
	cut := event.Reply{Text: "hi", Cut: event.CutByMaxTokens}
	for name, test := range map[string]struct {
		stream string
		want   event.Reply
	}{
		"summaries, messages and parallel calls": {
			happens("reasoning_summary_text.delta", `"delta":"One","summary_index":0`) + happens("reasoning_summary_text.delta", `"delta":"Two","summary_index":1`) +
				finished(thought) + hi + finished(message("", "hi")) + hi + finished(message("", "hi"), lsCall, `{"type":"function_call","call_id":"b","name":"ls"}`) +
				happens("completed", `"response":{"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cached_tokens":4}}}`),
			event.Reply{Text: "hi\n\nhi", Reasoning: "One\n\nTwo", Calls: []event.Call{call("a", "ls", "{}"), call("b", "ls", "{}")}, Usage: event.Usage{Input: 9, Output: 2, Cached: 4}},
		},
		"items finished only at the end": {
			happens("reasoning_text.delta", `"delta":"hm"`) + hi + finished(`{"type":"reasoning","content":[{"text":"hm"}]}`, message("", "hi")) + completed,
			event.Reply{Text: "hi", Reasoning: "hm"},
		},
		"a call that is only in the list": {
			hi + finished(message("", "hi"), lsCall) + listing(message("", "hi"), strings.Replace(lsCall, `"a"`, `"b"`, 1), lsCall),
			event.Reply{Text: "hi", Calls: []event.Call{call("a", "ls", "{}"), call("b", "ls", "{}")}},
		},
		"a message and an input that are only in the list": {
			finished(lsCall) + listing(message("", "hi"), strings.Replace(lsCall, `"{}"`, `{"p":1}`, 1)),
			event.Reply{Text: "hi", Calls: []event.Call{call("a", "ls", `{"p":1}`)}},
		},
		"a call finished twice, and listed under a new ID": {
			finished(lsCall, lsCall) + listing(strings.Replace(lsCall, `"a"`, `"b"`, 1)),
			event.Reply{Calls: []event.Call{call("a", "ls", "{}")}},
		},
		"no deltas":   {happens("completed", `"response":{"output":[`+message("", "hi")+`]}`), event.Reply{Text: "hi"}},
		"a refusal":   {finished(`{"type":"message","content":[{"type":"refusal","refusal":"No."}]}`) + completed, event.Reply{Text: "No."}},
		"token limit": {hi + happens("incomplete", `"response":{"incomplete_details":{"reason":"max_output_tokens"}}`), cut},
		"token limit called complete": {
			hi + happens("completed", `"response":{"usage":{"output_tokens":50}}`),
			event.Reply{Text: "hi", Cut: event.CutByMaxTokens, Usage: event.Usage{Output: 50}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := greet(t, responsesAt(serve(t, streaming(test.stream)), "tiny"))
			if err != nil {
				t.Fatal(err)
			}
			got.Raw = nil
			if diff := cmp.Diff(providertest.Metered(test.want, "tiny"), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestBrokenResponses(t *testing.T) {
	failed := func(code string) string {
		return happens("failed", `"response":{"instructions":"prompt is too long","error":{"code":"`+code+`","message":"why"}}`)
	}
	deep := json.RawMessage(strings.Repeat("[", 100) + strings.Repeat("]", 100))
	for _, test := range []struct {
		stream, cause string
		kind          failure
	}{
		{finished(lsCall) + done, "broke off", passing},
		{failed("server_error"), "why", passing},
		{failed("rate_limit_exceeded"), "rate", passing},
		{failed("invalid_prompt"), "why", fatal},
		{failed("image_too_large"), "why", fatal},
		{failed("context_length_exceeded"), "context window", fatal},
		{frame(`{"type":"error","code":"insufficient_quota","message":"why"}`), "quota", fatal},
		{happens("incomplete", `"response":{"incomplete_details":{"reason":"content_filter"}}`), "content filter", fatal},
		{strings.Repeat(finished(`{"type":"function_call","name":"ls"}`), 1025) + completed, "1024 calls", fatal},
		{finished(`{"type":"reasoning","summary":`+string(deep)+`}`) + completed, "100 deep", fatal},
	} {
		_, err := greet(t, responsesAt(serve(t, streaming(test.stream)), "tiny"))
		wantFailure(t, err, test.cause, test.kind)
	}
}

func TestRefusedReasoningOptionsAreNotAskedForAgain(t *testing.T) {
	host := record(t, completed, func(body string) string {
		if gjson.Get(body, "reasoning.summary").Exists() {
			return "Your organization must be verified to generate reasoning summaries."
		}
		if gjson.Get(body, "include").Exists() {
			return "Encrypted content is not supported with this model."
		}
		return ""
	})
	model := responsesAt(host.url, "tiny")
	step(t, model)
	step(t, model)
	sameJSON(t, `{"effort":"high"}`, host.last("reasoning"))
	if host.count() != 4 {
		t.Errorf("made %d requests, want two refused and two taken", host.count())
	}
}

func TestReasoningOfAnotherAccountIsLeftOutForGood(t *testing.T) {
	var requests atomic.Int32
	bodies := make(chan string, 4)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		if strings.Contains(string(body), "sealed-1") {
			http.Error(w, `{"error":{"code":"invalid_encrypted_content","message":"The encrypted content for item rs_1 could not be verified."}}`, http.StatusBadRequest)
			return
		}
		streaming(frame(fmt.Sprintf(`{"type":"response.completed","response":{"output":[{"type":"reasoning","encrypted_content":"sealed-%d"},{"type":"message","content":[{"text":"ok"}]}]}}`, requests.Add(1))))(w, r)
	})
	req := providertest.Greeting()
	for range 3 {
		reply, err := generate(t, providertest.Must(openai.New("tiny", openai.Options{BaseURL: url, APIKey: key})), req)
		if err != nil {
			t.Fatal(err)
		}
		req.History = append(req.History, event.Entry{Role: event.AssistantRole, Content: event.Content{Text: reply.Text}, Raw: reply.Raw}, says(event.UserRole, "more"))
	}
	if _, refused, _, last := <-bodies, <-bodies, <-bodies, <-bodies; !strings.Contains(refused, "sealed-1") || !strings.Contains(last, "sealed-2") {
		t.Errorf("sent %s, and in the end %s", refused, last)
	}
}
