package strict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/store/sqlite"
)

func decodeBody(r *http.Request) (body object) {
	_ = json.NewDecoder(r.Body).Decode(&body) // a test that needs the body fails without it
	return body
}

// chatOf returns a request in which the user and the assistant say these texts in turn.
func chatOf(texts ...string) steerway.Request {
	req := steerway.Request{Instructions: "Be brief."}
	for i, text := range texts {
		req.History = append(req.History, providertest.Says([]event.Role{event.UserRole, event.AssistantRole}[i%2], text))
	}
	return req
}

func words(n int) string { return strings.Repeat("word ", n) }

func TestAHostThatReadsFarLessThanItWasSentHasOverflowed(t *testing.T) {
	unseen := chatOf("Go.", "Well.", "On.")
	unseen.History[1].Reasoning = words(9000)
	unseen.Tools = []steerway.ToolSpec{{Name: "look", Description: words(9000)}}
	for name, test := range map[string]struct {
		req           steerway.Request
		input, cached int
		want          string
	}{
		"oldest messages dropped": {chatOf(words(5000), "OK.", "On."), 60, 0, "overflow"},
		"one prompt cut":          {chatOf(words(9000)), 4096, 0, "overflow"},
		"all read":                {chatOf(words(5000)), 5010, 0, "whole"},
		"a small shortfall":       {chatOf(words(5000)), 4200, 0, "whole"},
		"cached tokens apart":     {chatOf(words(5000), "OK.", "On."), 60, 5000, "whole"},
		"no count":                {chatOf(words(5000), "OK.", "On."), 0, 0, "whole"},
		"a count of 10":           {chatOf(words(5000), "OK.", "On."), 10, 0, "whole"},
		"less than the last":      {chatOf(words(5000)), 100, 0, "whole"},
		"text of few tokens":      {chatOf(strings.Repeat(" -", 9000)+strings.Repeat("a", 9000), "OK.", "On."), 60, 0, "whole"},
		"reasoning and schemas":   {unseen, 60, 0, "whole"},
	} {
		for _, format := range formats {
			reply, err := hear(t, format, said{pieces: []string{"OK."}, ending: "stop", input: test.input, cached: test.cached}, test.req)
			if got := outcome(reply, err); got != test.want || err != nil && !strings.Contains(err.Error(), "context_window") {
				t.Errorf("%s, %s: got %s (%v), want %s", name, format, got, err, test.want)
			}
		}
	}
}

func answered(t *testing.T, model steerway.Model, req steerway.Request) {
	t.Helper()
	if _, err := providertest.Generate(t, model, req); err != nil {
		t.Fatal(err)
	}
}

func TestACountThatNeverChangesShowsNoLoss(t *testing.T) {
	for input, want := range map[int]string{900: "whole", 2048: "overflow"} {
		for _, format := range formats {
			model := modelServing(t, format, providertest.Streaming(said{pieces: []string{"OK."}, ending: "stop", input: input}.in(format)))
			answered(t, model, chatOf(words(input/2)))
			answered(t, model, chatOf(words(input)))
			if got := outcome(providertest.Generate(t, model, chatOf(words(5000), "OK.", "On."))); got != want {
				t.Errorf("%s, always %d: got %s, want %s", format, input, got, want)
			}
		}
	}
}

func TestTokensThatAGatewayCountsAsClaudesCacheWereRead(t *testing.T) {
	for _, usage := range []string{
		`{"prompt_tokens":2004,"prompt_tokens_details":{"cached_tokens":2000},"cache_creation_input_tokens":7000}`,
		`{"prompt_tokens":40,"cache_read_input_tokens":2000,"cache_creation_input_tokens":7000}`,
		`{"prompt_tokens":9000,"cache_read_input_tokens":2000,"cache_creation_input_tokens":6996}`,
	} {
		stream := `data: {"choices":[{"delta":{"content":"OK."},"finish_reason":"stop"}],"usage":` + usage + `}`
		reply, err := providertest.Generate(t, modelServing(t, "plain", providertest.Streaming(stream)), chatOf(words(8000), "OK.", "On."))
		if err != nil || reply.Usage.Input != 9000 || reply.Usage.Cached != 2000 {
			t.Errorf("%s: got %+v, %v", usage, reply.Usage, err)
		}
	}
}

func TestThinkingThatIsOnlyInTheTotalIsOutput(t *testing.T) {
	for usage, want := range map[string]int{
		`{"prompt_tokens":20,"completion_tokens":198,"total_tokens":623}`:                              603,
		`{"prompt_tokens":20,"completion_tokens":198,"total_tokens":218}`:                              198,
		`{"completion_tokens":198,"total_tokens":218}`:                                                 198,
		`{"prompt_tokens":20,"cache_read_input_tokens":10,"completion_tokens":198,"total_tokens":228}`: 198,
	} {
		stream := `data: {"choices":[{"delta":{"content":"OK."},"finish_reason":"stop"}],"usage":` + usage + `}`
		reply, err := providertest.Generate(t, modelServing(t, "gemini", providertest.Streaming(stream)), chatOf("Hi."))
		if err != nil || reply.Usage.Output != want {
			t.Errorf("%s: got %+v, %v", usage, reply.Usage, err)
		}
	}
}

func TestAHostThatCannotAnswerAsOllamaDoesIsNotAskedAgain(t *testing.T) {
	for name, test := range map[string]struct{ status, posts, gets int }{
		"it takes no GET":          {http.StatusNotImplemented, 3, 1},
		"it runs the trial prompt": {http.StatusOK, 4, 3},
	} {
		var posts, gets atomic.Int32
		model := modelServing(t, "ollama", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				gets.Add(1)
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, `{"models":[{"name":"ollama-model","context_length":1000}]}`)
				return
			}
			posts.Add(1)
			providertest.Streaming(said{pieces: []string{"OK."}, ending: "stop"}.in("plain"))(w, r)
		})
		for range 3 {
			answered(t, model, chatOf(words(200), "OK.", "On."))
		}
		if int(posts.Load()) != test.posts || int(gets.Load()) != test.gets {
			t.Errorf("%s: %d POSTs and %d GETs, want %d and %d", name, posts.Load(), gets.Load(), test.posts, test.gets)
		}
	}
}

func TestTheWindowIsLearnedFromAHostThatTells(t *testing.T) {
	for _, test := range []struct{ host, header, value, path, answer string }{
		{"plain", "Server", "llama.cpp", "/props", `{"default_generation_settings":{"n_ctx":%d}}`},
		{"claude", "Server", "llama.cpp", "/props", `{"default_generation_settings":{"n_ctx":%d}}`},
		{"responses", "Server", "uvicorn", "/v1/models", `{"data":[{"id":"gpt-5.6","max_model_len":%d},{"id":"other","max_model_len":9}]}`},
		{"plain", "X-Powered-By", "Express", "/api/v0/models", `{"data":[{"id":"plain-model","max_context_length":99999,"loaded_context_length":%d}]}`},
		{"openrouter", "Server", "cloudflare", "/v1/models", `{"data":[{"id":"openrouter-model","context_length":%d}]}`},
	} {
		var window, posts atomic.Int32
		window.Store(2048)
		model := modelServing(t, test.host, func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set(test.header, test.value); r.URL.Path == test.path {
				_, _ = fmt.Fprintf(w, test.answer, window.Load())
				return
			}
			posts.Add(1)
			providertest.Streaming(said{pieces: []string{"OK."}, ending: "stop"}.in(test.host))(w, r)
		})
		if _, err := providertest.Generate(t, model, chatOf("Hi.")); err != nil {
			t.Fatal(err)
		}
		for model.(steerway.WindowReporter).ContextWindow() != 2048 {
			runtime.Gosched() // the lookup is in the background
		}
		if _, err := providertest.Generate(t, model, chatOf(words(3000))); !errors.Is(err, steerway.ErrOverflow) || posts.Load() != 1 {
			t.Errorf("%s: %v after %d requests", test.value, err, posts.Load())
		}
		window.Store(8192)
		if _, err := providertest.Generate(t, model, chatOf(words(3000))); err != nil {
			t.Errorf("%s, with a larger window: %v", test.value, err)
		}
	}
}

// forgetful is an Ollama with a window of 1,000 tokens, each a byte. As the real one does,
// it drops the oldest messages that do not fit, but never the last.
type forgetful struct {
	mu     sync.Mutex
	loaded bool
	output int
	// listedAs is the name of another model with the same weights.
	listedAs string
	prompts  []string
}

func (o *forgetful) serve(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	body := decodeBody(r)
	if r.URL.Path == "/api/ps" {
		running := map[bool]string{true: `{"name":"` + cmp.Or(o.listedAs, "ollama-model:latest") + `","context_length":1000}`}[o.loaded]
		_, _ = io.WriteString(w, `{"models":[`+running+`]}`)
		return
	}
	if o.loaded = true; r.URL.Path == "/api/generate" {
		return
	}
	var prompt string
	for list := body.list("messages"); len(list) > 0; list = list[:len(list)-1] {
		last := list[len(list)-1]
		if last.text("role") == "system" || prompt != "" && len(prompt+last.text("content")) > 1000 {
			break
		}
		prompt = last.text("content") + prompt
	}
	if body["_debug_render_only"] == true {
		_, _ = io.WriteString(w, encode(object{"_debug_info": object{"rendered_template": prompt}}))
		return
	}
	o.prompts = append(o.prompts, prompt)
	usage := object{"prompt_tokens": min(len(prompt), 1000), "completion_tokens": 1 + o.output}
	providertest.Streaming("data: "+encode(object{"choices": []object{{"delta": object{"content": "OK."}, "finish_reason": "stop"}}, "usage": usage, "system_fingerprint": "fp_ollama"}))(w, r)
}

func TestOllamaDropsNothingUnnoticed(t *testing.T) {
	digits := func(n int) string { return strings.Repeat("7", n) }
	for name, test := range map[string]struct {
		req          steerway.Request
		output, runs int
		want         string
	}{
		"all fits":              {chatOf("Fix it.", "OK.", digits(900)), 0, 1, "whole"},
		"only the task is lost": {chatOf("Fix it.", "OK.", "Fix it."+digits(987)), 0, 0, "overflow"},
		"one message is cut":    {chatOf(digits(1500)), 0, 1, "overflow"},
		"the reply pushes out":  {chatOf(digits(900)), 200, 1, "overflow"},
		"plainly too long":      {chatOf(words(2000)), 0, 0, "overflow"},
	} {
		host := &forgetful{output: test.output}
		model := modelServing(t, "ollama", host.serve)
		reply, err := providertest.Generate(t, model, test.req)
		if got := outcome(reply, err); got != test.want || len(host.prompts) != test.runs || err != nil && !strings.Contains(err.Error(), "OLLAMA_CONTEXT_LENGTH") {
			t.Errorf("%s: got %s (%v) after %d runs", name, got, err, len(host.prompts))
		}
		if window := model.(steerway.WindowReporter).ContextWindow(); window != 1000 {
			t.Errorf("%s: the window is %d", name, window)
		}
	}
}

func TestTheReplyThatRevealsOllamaIsCheckedToo(t *testing.T) {
	digits := func(n int) string { return strings.Repeat("7", n) }
	for name, test := range map[string]struct {
		req  steerway.Request
		want string
	}{
		"all fits":              {chatOf("Fix it.", "OK.", digits(900)), "whole"},
		"only the task is lost": {chatOf("Fix it.", "OK.", "Fix it."+digits(987)), "overflow"},
		"one message is cut":    {chatOf(digits(1500)), "overflow"},
	} {
		model := modelServing(t, "plain", (&forgetful{}).serve)
		reply, err := providertest.Generate(t, model, test.req)
		if got := outcome(reply, err); got != test.want || err != nil && !strings.Contains(err.Error(), "OLLAMA_CONTEXT_LENGTH") {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, test.want)
		}
		if window := model.(steerway.WindowReporter).ContextWindow(); window != 1000 {
			t.Errorf("%s: the window is %d", name, window)
		}
	}
}

func TestOllamaMayListAModelUnderAnotherName(t *testing.T) {
	host := &forgetful{listedAs: "original:latest"}
	if _, err := providertest.Generate(t, modelServing(t, "ollama", host.serve), chatOf(words(2000))); !errors.Is(err, steerway.ErrOverflow) || len(host.prompts) > 0 {
		t.Errorf("got %v after %d runs", err, len(host.prompts))
	}
}

func TestATurnThatOllamaCannotHoldFailsWithTheSettingToChange(t *testing.T) {
	ctx, host := t.Context(), &forgetful{}
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "sessions.db"))
	must(err)
	rt, err := steerway.New(steerway.Config{Store: store, Agents: []steerway.Agent{{Name: "a", Model: modelServing(t, "ollama", host.serve)}}})
	must(err)
	defer func() { must(rt.Close()) }()
	session := rt.Session("s")
	var turn event.Turn
	for _, text := range []string{"Never touch main.", strings.Repeat("7", 995)} {
		receipt, err := session.Followup(ctx, text)
		must(err)
		receipt, err = session.Wait(ctx, receipt.ID, event.UntilDone)
		must(err)
		turn, err = session.Turn(ctx, receipt.Turn)
		must(err)
	}
	if turn.Outcome != event.Failed || !strings.Contains(turn.Reason, "OLLAMA_CONTEXT_LENGTH") {
		t.Errorf("the turn is %s (%s) after the prompts %q", turn.Outcome, turn.Reason, host.prompts)
	}
}
