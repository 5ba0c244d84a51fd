package openai_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func TestDialectsOfStream(t *testing.T) {
	hi := delta(`"content":"hi"`)
	usage := `"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}`
	counted := event.Reply{Text: "hi", Usage: event.Usage{Input: 9, Output: 2, Cached: 4}}
	const lsA, lsB = `{"id":"a","function":{"name":"ls","arguments":{"p":1}}}`, `{"id":"b","function":{"name":"ls","arguments":{"p":2}}}`
	whole := func(fields string) string { return frame(`{"choices":[{"message":{` + fields + `}}]}`) }
	two := func(first, second string) event.Reply {
		return event.Reply{Calls: []event.Call{call(first, "ls", `{"p":1}`), call(second, "ls", `{"p":2}`)}}
	}
	for name, test := range map[string]struct {
		stream string
		want   event.Reply
	}{
		"usage after the finish": {hi + finish("stop") + frame(`{"choices":[],`+usage+`}`) + done, counted},
		"usage in the choice":    {hi + frame(`{"usage":null,"choices":[{`+usage+`}]}`) + done, counted},
		"comments and CRLF":      {strings.ReplaceAll(": wait\n\n"+frame("")+hi+done, "\n", "\r\n"), event.Reply{Text: "hi"}},
		"no DONE, no last line":  {hi + strings.TrimSpace(finish("stop")), event.Reply{Text: "hi"}},
		"nulls":                  {frame(`{"error":null,"choices":[{"delta":{"content":null,"tool_calls":null}}]}`) + finish("stop"), event.Reply{}},
		"a frame of two lines":   {strings.Replace(hi, "[", "\ndata: [", 1) + done, event.Reply{Text: "hi"}},
		"byte-order mark":        {"\ufeff" + hi + done, event.Reply{Text: "hi"}},
		"refusal":                {delta(`"content":null,"refusal":"No."`) + done, event.Reply{Text: "No."}},
		"token limit":            {hi + finish("length") + done, event.Reply{Text: "hi", Cut: event.CutByMaxTokens}},
		"both reasoning fields":  {delta(`"reasoning":"hm","reasoning_content":"hm"`) + hi + done, event.Reply{Text: "hi", Reasoning: "hm"}},
		"a message for a delta": {
			whole(`"content":"hi","reasoning":"hm","tool_calls":[`+lsA+`,`+lsB+`]`) + done,
			event.Reply{Text: "hi", Reasoning: "hm", Calls: two("a", "b").Calls},
		},
		"a message after the deltas": {
			hi + whole(`"content":"hi","tool_calls":[`+lsA+`,`+lsB+`]`) + done,
			event.Reply{Text: "hi", Calls: two("a", "b").Calls},
		},
		"calls repeated in a summary": {
			calls(lsA) + calls(lsB) + calls(lsA+","+lsB) + done,
			two("a", "b"),
		},
		"a call repeated at another index, and spelt anew": {
			calls(`{"index":0,"id":"a","function":{"name":"ls","arguments":{"p":1,"q":2}}},{"index":1,"id":"a","function":{"name":"ls","arguments":{"q": 2, "p": 1}}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", `{"p":1,"q":2}`)}},
		},
		"one ID for inputs that a float would confuse": {
			calls(`{"id":"a","function":{"name":"ls","arguments":{"p":9007199254740992}}},{"id":"a","function":{"name":"ls","arguments":{"p":9007199254740993}}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", `{"p":9007199254740992}`), call("a", "ls", `{"p":9007199254740993}`)}},
		},
		"one ID for a number and a string": {
			calls(lsA+`,{"id":"a","function":{"name":"ls","arguments":{"p":"1"}}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", `{"p":1}`), call("a", "ls", `{"p":"1"}`)}},
		},
		"equal calls with other IDs or none": {
			calls(`{"id":"a","function":{"name":"ls"}},{"id":"b","function":{"name":"ls"}},{"index":1,"function":{"name":"ls"}},{"index":2,"function":{"name":"ls"}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", "{}"), call("b", "ls", "{}"), call("", "ls", "{}"), call("", "ls", "{}")}},
		},
		"content as a list": {
			delta(`"content":[{"type":"thinking","thinking":[{"text":"hm"}]},{"type":"text","text":"hi"}]`) + done,
			event.Reply{Text: "hi", Reasoning: "hm"},
		},
		"interleaved calls that end in stop": {
			calls(`{"index":0,"id":"a","function":{"name":"ls","arguments":"{\"p\""}},{"index":1,"id":"b","function":{"name":"ls"}}`) +
				calls(`{"index":1,"function":{"arguments":"{\"p\":2}"}},{"index":0,"function":{"arguments":":1}"}}`) + finish("stop"),
			two("a", "b"),
		},
		"index always 0, objects as arguments": {
			calls(`{"index":0,"id":"a","function":{"name":"ls","arguments":{"p":1}}}`) +
				calls(`{"index":0,"id":"b","function":{"name":"ls","arguments":{"p":2}}}`) + done,
			two("a", "b"),
		},
		"no index": {
			calls(`{"id":"a","function":{"name":"ls"}},{"function":{"arguments":"{\"p\":1}"}}`) +
				calls(`{"id":"b","function":{"name":"ls"}},{"function":{"arguments":"{\"p\":2}"}}`) + done,
			two("a", "b"),
		},
		"no index and no ID": {
			calls(`{"function":{"name":"ls","arguments":"{\"p\":1}"}}`) +
				calls(`{"function":{"name":"ls"}},{"function":{"arguments":"{\"p\":2}"}}`) + done,
			two("", ""),
		},
		"ID and name in every fragment": {
			calls(`{"id":"a","function":{"name":"ls","arguments":"{\"p\":"}}`) + calls(`{"id":"a","function":{"name":"ls","arguments":"{}}"}}`) +
				calls(`{"id":"a","function":{"name":"ls","arguments":""}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", `{"p":{}}`)}},
		},
		"empty and broken arguments": {
			calls(`{"id":"a","function":{"name":"ls","arguments":""}},{"id":"b","function":{"name":"ls","arguments":"{p"}}`) + done,
			event.Reply{Calls: []event.Call{call("a", "ls", "{}"), call("b", "ls", "{p")}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := greet(t, modelAt(serve(t, streaming(test.stream))))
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

func TestBrokenStreams(t *testing.T) {
	hi := delta(`"content":"hi"`)
	var many strings.Builder
	for i := range 1025 {
		many.WriteString(calls(fmt.Sprintf(`{"index":%d,"function":{"name":"ls"}}`, i)))
	}
	for name, test := range map[string]struct {
		stream, cause string
		kind          failure
	}{
		"empty":                {"", "broke off", passing},
		"no terminal marker":   {hi, "broke off", passing},
		"half a frame":         {hi + `data: {"cho`, "broke off", passing},
		"error before DONE":    {hi + finish("stop") + frame(`{"error":{"message":"busy `+key+`","code":null}}`) + done, "busy", passing},
		"error as a string":    {frame(`{"error":"busy"}`), "busy", passing},
		"error event":          {"event: error\n" + frame("busy"), "busy", passing},
		"lasting error":        {frame(`{"error":{"message":"bad","code":400}}`), "bad", fatal},
		"error field":          {hi + `error: {"code":400,"message":"exceeds the available context size"}` + "\n\n" + done, "context window", fatal},
		"error object":         {hi + frame(`{"object":"error","message":"busy","code":500}`) + done, "busy", passing},
		"bare error":           {hi + `{"error":{"message":"bad","code":400}}` + "\n\n" + done, "bad", fatal},
		"bare error in a list": {hi + `[{"error":{"code":429}}]` + "\n\n" + done, "rate", passing},
		"nothing but DONE":     {delta(`"role":"assistant","content":""`) + done, "broke off", passing},
		"finish in error":      {hi + finish("error") + done, "gave up", passing},
		"filtered":             {hi + finish("content_filter") + done, "content filter", fatal},
		"too many calls":       {many.String() + done, "1024 calls", fatal},
		"too much text":        {strings.Repeat(delta(`"content":"`+strings.Repeat("x", 1<<20)+`"`), 9) + done, "8 MiB", fatal},
		"endless frame":        {strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", 33), "32 MiB", fatal},
		"endless line":         {strings.Repeat("x", 33<<20), "too long", fatal},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := greet(t, modelAt(serve(t, streaming(test.stream))))
			wantFailure(t, err, test.cause, test.kind)
		})
	}
}

func TestFinishReasons(t *testing.T) {
	ending := func(reason string) (event.Reply, error) {
		return greet(t, modelAt(serve(t, streaming(delta(`"content":"hi"`)+finish(reason)+done))))
	}
	for _, reason := range []string{"content_filter: PROHIBITED_CONTENT", "SAFETY"} {
		_, err := ending(reason)
		wantFailure(t, err, "content filter", fatal)
	}
	for _, reason := range []string{"function_call_filter: MALFORMED_FUNCTION_CALL", "abort", "Network_Error"} {
		_, err := ending(reason)
		wantFailure(t, err, reason, passing)
	}
	for reason, cut := range map[string]bool{"max_tokens": true, "LENGTH": true, "eos": false, "end_turn": false, "stop_sequence": false} {
		if reply, err := ending(reason); err != nil || (reply.Cut == event.CutByMaxTokens) != cut {
			t.Errorf("%s: got %+v, %v", reason, reply, err)
		}
	}
}

// The host holds each stream open, so Generate returns only if the chunk came
// early and cancelling works.
func TestChunksArriveLiveAndCancellingEndsTheRequest(t *testing.T) {
	for stream, want := range map[string]steerway.Chunk{
		": thinking\n\n":                    {},
		calls(`{"function":{"name":"ls"}}`): {},
		delta(`"content":"hi"`):             {Text: "hi"},
		delta(`"reasoning":"hm"`):           {Reasoning: "hm"},
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			streaming(stream)(w, r)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		ctx, cancel := context.WithCancel(t.Context())
		_, err := modelAt(url).Generate(ctx, steerway.Request{}, func(got steerway.Chunk) {
			if got == want {
				cancel()
			}
		})
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("after %q: %v", stream, err)
		}
	}
}
