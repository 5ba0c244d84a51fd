package strict

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
)

// formats has one host for each wire format.
var formats = []string{"claude", "responses", "plain"}

// said is a reply in no particular format. An input of 0 leaves out all usage.
type said struct {
	pieces        []string
	ending        string
	input, cached int
}

func (s said) in(format string) (stream string) {
	send := func(frame object) { stream += "data: " + encode(frame) + "\n\n" }
	counts := func(usage object) object {
		if s.input == 0 {
			return nil
		}
		return usage
	}
	switch format {
	case "claude":
		send(object{"type": "message_start", "message": object{"model": "dated", "usage": counts(object{"input_tokens": s.input, "cache_read_input_tokens": s.cached})}})
		send(object{"type": "content_block_start", "content_block": object{"type": "text"}})
		for _, piece := range s.pieces {
			send(object{"type": "content_block_delta", "delta": object{"text": piece}})
		}
		send(object{"type": "message_delta", "delta": object{"stop_reason": s.ending}})
		send(object{"type": "message_stop"})
	case "responses":
		for _, piece := range s.pieces {
			send(object{"type": "response.output_text.delta", "delta": piece})
		}
		usage := counts(object{"input_tokens": s.input, "input_tokens_details": object{"cached_tokens": s.cached}})
		send(object{"type": "response.completed", "response": object{"model": "dated", "status": s.ending, "usage": usage}})
	default:
		for _, piece := range s.pieces {
			send(object{"choices": []object{{"delta": object{"content": piece}}}})
		}
		usage := counts(object{"prompt_tokens": s.input, "prompt_tokens_details": object{"cached_tokens": s.cached}})
		send(object{"model": "dated", "choices": []object{{"finish_reason": s.ending}}, "usage": usage})
	}
	return stream
}

func modelServing(t *testing.T, host string, handler http.HandlerFunc) steerway.Model {
	return providertest.Must(modelOf(host, providertest.Serve(t, handler)+"/v1"))
}

func hear(t *testing.T, format string, s said, req steerway.Request) (event.Reply, error) {
	t.Helper()
	return providertest.Generate(t, modelServing(t, format, providertest.Streaming(s.in(format))), req)
}

func refusedWith(t *testing.T, format string, status int, body string, req steerway.Request) error {
	t.Helper()
	_, err := providertest.Generate(t, modelServing(t, format, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }), req)
	return err
}

// outcome is what the runtime makes of a reply or an error.
func outcome(reply event.Reply, err error) string {
	_, retry := errors.AsType[*steerway.RetryError](err)
	overflows, image := errors.Is(err, steerway.ErrOverflow), errors.Is(err, steerway.ErrImageRefused)
	switch {
	case retry:
		return "retry"
	case overflows && image:
		return "overflow and image"
	case overflows:
		return "overflow"
	case image:
		return "image"
	case errors.Is(err, steerway.ErrContentRefused):
		return "content"
	case err != nil:
		return "fatal"
	case reply.Cut != "":
		return "cut"
	}
	return "whole"
}

func TestOnlyKnownEndingsAreSuccess(t *testing.T) {
	for want, endings := range map[string]string{
		"whole":   "stop end_turn completed EOS tool-calls",
		"cut":     "length max_output_tokens token_limit",
		"content": "blocklist SPII refusal content_filter content-filter",
		"retry":   "timeout cancelled other in_progress",
		"fatal":   "novel",
	} {
		for ending := range strings.FieldsSeq(endings) {
			for _, format := range formats {
				reply, err := hear(t, format, said{pieces: []string{"Half a"}, ending: ending}, providertest.Greeting())
				if got := outcome(reply, err); got != want || err != nil && !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(ending)) {
					t.Errorf("%s, %s: got %s (%v), want %s", format, ending, got, err, want)
				}
			}
		}
	}
}

func TestTheWordNullIsNoFinishReason(t *testing.T) {
	const begun = `data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"null"}]}` + "\n\n"
	for stream, want := range map[string]string{begun: "retry", begun + `data: {"choices":[{"finish_reason":"stop"}]}`: "whole"} {
		if got := outcome(providertest.Generate(t, modelServing(t, "plain", providertest.Streaming(stream)), providertest.Greeting())); got != want {
			t.Errorf("%s: got %s, want %s", stream, got, want)
		}
	}
}

func TestAGatewayCannotHideABadEnding(t *testing.T) {
	for _, test := range []struct{ format, stream, want string }{
		{"plain", `{"choices":[{"finish_reason":"length"}]}|{"choices":[{"finish_reason":"stop"}]}`, "cut"},
		{"plain", `{"choices":[{"finish_reason":"stop","native_finish_reason":"SPII"}]}`, "content"},
		{"plain", `{"choices":[{"finish_reason":"stop","native_finish_reason":"novel"}]}`, "whole"},
		{"responses", `{"type":"response.cancelled","response":{}}`, "retry"},
		{"responses", `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"stop"}}}`, "cut"},
		{"responses", `{"type":"response.completed","response":{"output":[{"type":"message","status":"incomplete"}]}}`, "cut"},
	} {
		stream := "data: " + strings.ReplaceAll(test.stream, "|", "\n\ndata: ")
		if got := outcome(providertest.Generate(t, modelServing(t, test.format, providertest.Streaming(stream)), providertest.Greeting())); got != test.want {
			t.Errorf("%s: got %s, want %s", test.stream, got, test.want)
		}
	}
}

func TestLeadingThinkingIsReasoningHoweverItIsSplit(t *testing.T) {
	for whole, want := range map[string][2]string{
		"\n<think>3 < 4, </thin é</think>\n\nSeven. <think>": {"3 < 4, </thin é", "Seven. <think>"},
		"<think>Never closed</th":                            {"Never closed</th", ""},
		"<think></think>":                                    {"", ""},
		"Use <think>x</think>.":                              {"", "Use <think>x</think>."},
		" <thinker>":                                         {"", " <thinker>"},
		" <thi":                                              {"", " <thi"},
	} {
		for _, format := range formats {
			for _, pieces := range [][]string{{whole}, strings.Split(whole, ""), strings.SplitAfter(whole, "h")} {
				reply, err := hear(t, format, said{pieces: pieces, ending: "stop"}, providertest.Greeting())
				if got := [2]string{reply.Reasoning, reply.Text}; err != nil || got != want {
					t.Errorf("%s, %q: got %q, %v", format, pieces, got, err)
				}
			}
		}
	}
}

func TestUsageOutlastsAFailureAndNamesItsModel(t *testing.T) {
	for _, format := range formats {
		var last event.Usage
		model := modelServing(t, format, providertest.Streaming(said{pieces: []string{"So"}, ending: "timeout", input: 900}.in(format)))
		_, err := model.Generate(t.Context(), providertest.Greeting(), func(c steerway.Chunk) {
			if c.Usage != nil {
				last = *c.Usage
			}
		})
		if want := (event.Usage{Input: 900, Model: "dated"}); err == nil || last != want {
			t.Errorf("%s: emitted %+v before %v", format, last, err)
		}
		reply, err := hear(t, format, said{pieces: []string{"So"}, ending: "stop"}, providertest.Greeting())
		if want := (event.Usage{Model: "dated", Incomplete: true}); err != nil || reply.Usage != want {
			t.Errorf("%s, with no usage: got %+v, %v", format, reply.Usage, err)
		}
	}
}

func TestRefusalsAreKnownInEachHostsWords(t *testing.T) {
	withImage := steerway.Request{History: []event.Entry{{Role: event.UserRole, Content: event.ContentOf([]event.Part{picture})}}}
	for _, test := range []struct {
		status     int
		words      string
		want       string
		hasNoImage bool
	}{
		{400, "the prompt is longer than the context length currently available to the model", "overflow", false},
		{400, "the input length exceeds the context length", "overflow", false},
		{400, "Trying to keep the first 111490 tokens when context the overflows. However, the model is loaded with context length of only 32768 tokens", "overflow", false},
		{400, "The number of tokens to keep from the initial prompt is greater than the context length", "overflow", false},
		{500, "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", "overflow", false},
		{400, "Input is too long for requested model.", "overflow", false},
		{400, "Please reduce the length of the messages or completion.", "overflow", false},
		{400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens.", "overflow", false},
		{400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", "overflow", false},
		{422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097.", "overflow", false},
		{400, "The prompt triggered Azure OpenAI's content management policy.", "content", false},
		{400, "Output blocked by content filtering policy", "content", false},
		{403, "Your input was flagged for violence", "content", false},
		{400, "Content Exists Risk", "content", false},
		{503, "The moderation service is down", "retry", false},
		{404, "No endpoints available matching your guardrail restrictions and content policy", "fatal", false},
		{400, "Invalid schema for function 'moderation_of_image'", "fatal", false},
		{400, "messages.0.content.4.image.source.base64: image exceeds 5 MB maximum", "image", false},
		{500, "this model is missing data required for image input", "image", false},
		{500, "image: unknown format", "image", false},
		{400, "Could not process image", "fatal", true},
		{400, "max allowed size for many-image requests: 2000 pixels", "overflow and image", false},
		{413, "Request exceeds the maximum size", "overflow and image", false},
		{413, "Request exceeds the maximum size", "overflow", true},
	} {
		req := withImage
		if test.hasNoImage {
			req = providertest.Greeting()
		}
		for _, format := range formats {
			err := refusedWith(t, format, test.status, encode(object{"error": object{"message": test.words}}), req)
			if got := outcome(event.Reply{}, err); got != test.want || !strings.Contains(err.Error(), test.words) {
				t.Errorf("%s: got %s, want %s: %v", format, got, test.want, err)
			}
		}
	}
}

// These refusals are not about a schema, so leaving the tool out is not tried.
func TestARefusalNamesTheToolAtAPosition(t *testing.T) {
	req := providertest.Greeting()
	for i := range 11 {
		req.Tools = append(req.Tools, steerway.ToolSpec{Name: fmt.Sprint("tool_", i)})
	}
	for words, named := range map[string]bool{
		"tools.9.custom.strict: not permitted": true, "Invalid 'tools[9].function.name'": true,
		"tools[0].function_declarations[9].name": true, "tools.99.name": false,
	} {
		for _, format := range formats {
			err := refusedWith(t, format, 400, encode(object{"error": object{"message": words}}), req)
			if strings.Contains(err.Error(), `"tool_9"`) != named || strings.Contains(err.Error(), "that is the tool") != named {
				t.Errorf("%s: %v", format, err)
			}
		}
	}
}

func TestSignedReasoningGoesBackAsItsHostTakesIt(t *testing.T) {
	const text = `"type":"reasoning.text","format":"anthropic-claude-v1"`
	for _, test := range []struct {
		host   string
		deltas []string
		want   string
	}{
		{
			"openrouter",
			[]string{
				`"reasoning_details":[{` + text + `,"index":0,"text":"A","signature":""}]`, `"reasoning_details":[{` + text + `,"index":0,"text":"b"}]`,
				`"reasoning_details":[{` + text + `,"index":0,"signature":"s1"}]`, `"reasoning_details":[{` + text + `,"index":1,"text":"C","signature":"s2"}]`,
				`"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]`,
			},
			`{"content":"Hi.","reasoning_details":[{"format":"anthropic-claude-v1","index":0,"signature":"s1","text":"Ab","type":"reasoning.text"},` +
				`{"format":"anthropic-claude-v1","index":1,"signature":"s2","text":"C","type":"reasoning.text"},{"data":"x","type":"reasoning.encrypted"}],"role":"assistant"}`,
		},
		{"openrouter", []string{`"reasoning":"A","reasoning_details":[{` + text + `,"text":"A"}]`}, `{"content":"Hi.","role":"assistant"}`},
		{
			"mistral",
			[]string{`"content":[{"type":"thinking","thinking":[{"text":"A"}]}]`, `"content":[{"type":"thinking","thinking":[{"text":"b"}],"signature":"s"}]`},
			`{"content":[{"signature":"s","thinking":[{"text":"Ab","type":"text"}],"type":"thinking"},{"text":"Hi.","type":"text"}],"role":"assistant"}`,
		},
	} {
		const start, end = `data: {"choices":[{"delta":{`, "}}]}\n\n"
		stream := start + strings.Join(append(test.deltas, `"content":"Hi."`), end+start) + end
		bodies := make(chan object, 2)
		model := modelServing(t, test.host, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				bodies <- decodeBody(r)
				providertest.Streaming(stream+"data: [DONE]\n\n")(w, r)
			}
		})
		req := providertest.Greeting()
		for range 2 {
			reply, err := providertest.Generate(t, model, req)
			if err != nil {
				t.Fatal(err)
			}
			own := event.Entry{Role: event.AssistantRole, Content: event.Content{Text: reply.Text}, Reasoning: reply.Reasoning, Raw: reply.Raw}
			req.History = append(req.History, own, providertest.Says(event.UserRole, "More."))
		}
		<-bodies
		if got := encode((<-bodies).list("messages")[1]); got != test.want {
			t.Errorf("%s got\n%s, want\n%s", test.host, got, test.want)
		}
	}
}
