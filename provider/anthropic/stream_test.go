package anthropic_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func TestStreamsBecomeReplies(t *testing.T) {
	for name, c := range map[string]struct {
		stream string
		want   event.Reply
	}{
		"parallel calls": {
			thought(0, "hm", "") + frame("ping", "") + text(1, "On it.") + use(2, "a", "", `{"x":`, `1}`) + use(3, "b", "") + stop("tool_use"),
			event.Reply{Text: "On it.", Reasoning: "hm", Calls: []event.Call{call("a", "look", `{"x":1}`), call("b", "look", "{}")}},
		},
		"usage": {
			frame("message_start", `"message":{"usage":{"input_tokens":5,"cache_read_input_tokens":100,"cache_creation_input_tokens":20,"output_tokens":1}}`) +
				frame("message_delta", `"usage":{"input_tokens":null,"output_tokens":9}`) + stop("end_turn"),
			event.Reply{Usage: event.Usage{Input: 125, Output: 9, Cached: 100}},
		},
		"unknown types":   {frame("news", "") + block(0, `"type":"novel"`, `"text":"x"`) + text(1, "ok") + stop("end_turn"), event.Reply{Text: "ok"}},
		"CRLF and no end": {strings.TrimSpace(strings.ReplaceAll(text(0, "ok")+stop("end_turn"), "\n", "\r\n")), event.Reply{Text: "ok"}},
		"output limit":    {thought(0, "", "s") + text(1, "So") + use(2, "a", `{"x`) + stop("max_tokens"), event.Reply{Text: "So", Cut: event.CutByMaxTokens}},
		"full window":     {text(0, "So") + stop("model_context_window_exceeded"), event.Reply{Text: "So", Cut: event.CutByMaxTokens}},
		"pause at a call": {use(0, "a") + stop("pause_turn"), event.Reply{Calls: []event.Call{call("a", "look", "{}")}}},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := generate(t, modelAt(serve(t, streaming(c.stream))), providertest.Greeting())
			if diff := cmp.Diff(providertest.Metered(c.want, "tiny"), reply); err != nil || diff != "" {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestFailuresSayWhatCanMendThem(t *testing.T) {
	inStream := func(kind string) http.HandlerFunc {
		return streaming(text(0, "So") + frame("error", `"error":{"type":"`+kind+`","message":"no luck"}`))
	}
	for name, c := range map[string]struct {
		host         http.HandlerFunc
		remedy, says string
	}{
		"overloaded":           {refusing(529, "overloaded_error", "Overloaded"), "retry", "Overloaded"},
		"too long":             {refusing(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"), "compaction", "too long"},
		"bad key":              {refusing(401, "authentication_error", "invalid x-api-key "+key), "api_key", "API key"},
		"unknown model":        {refusing(404, "not_found_error", "model: tiny"), "model", "tiny"},
		"no credit":            {refusing(400, "invalid_request_error", "Your credit balance is too low"), "", "credit"},
		"no thinking to drop":  {refusing(400, "invalid_request_error", "bound to a different conversation"), "", "bound"},
		"overloaded in stream": {inStream("overloaded_error"), "retry", "no luck"},
		"refused in stream":    {inStream("invalid_request_error"), "", "no luck"},
		"no message_stop":      {streaming(use(0, "a") + frame("message_delta", `"delta":{"stop_reason":"tool_use"}`)), "retry", "broke off"},
		"half a frame":         {streaming(`data: {"type":"mess`), "retry", "broke off"},
		"stray delta":          {streaming(frame("content_block_delta", `"index":3,"delta":{"text":"x"}`)), "retry", "not begun"},
		"pause":                {streaming(text(0, "So") + stop("pause_turn")), "retry", "paused"},
		"refusal": {
			streaming(use(0, "a") + frame("message_delta", `"delta":{"stop_details":{"explanation":"not that"}}`) + stop("refusal")), "", "not that",
		},
		"huge reply":      {streaming(strings.Repeat(text(0, strings.Repeat("x", 1<<20)), 9)), "", "8 MiB"},
		"too many blocks": {streaming(strings.Repeat(use(0, "a"), 4097)), "", "4096 blocks"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := generate(t, modelAt(serve(t, c.host)), providertest.Greeting())
			if err == nil || remedy(err) != c.remedy || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), key) {
				t.Errorf("got %v, with the remedy %q", err, remedy(err))
			}
		})
	}
}

func remedy(err error) string {
	var setting interface{ Setting() string }
	switch _, passing := errors.AsType[*steerway.RetryError](err); {
	case passing:
		return "retry"
	case errors.Is(err, steerway.ErrOverflow):
		return "compaction"
	case errors.As(err, &setting):
		return setting.Setting()
	default:
		return ""
	}
}

func TestAPingIsASignOfLifeAndCancellingEndsTheStream(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		streaming(frame("ping", ""))(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := modelAt(url).Generate(ctx, providertest.Greeting(), func(steerway.Chunk) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
