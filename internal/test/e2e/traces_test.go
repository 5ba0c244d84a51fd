//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

const (
	spansAsJSON = "OTEL_EXPORTER_OTLP_PROTOCOL=http/json"
	spansAtOnce = "OTEL_BSP_SCHEDULE_DELAY=10"
)

// collector keeps the OTLP requests that it takes.
type collector struct {
	url string
	// heads has a line for each request, with its path and its X-Team header.
	heads, bodies output
	// busy makes it refuse the next request.
	busy atomic.Bool
}

func newCollector(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.busy.Swap(false) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		must(io.WriteString(&c.heads, r.URL.Path+" "+r.Header.Get("X-Team")+"\n"))
		must(c.bodies.Write(must(io.ReadAll(r.Body))))
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

type spanLink struct{ TraceID, SpanID string }

type span struct {
	TraceID, SpanID, ParentSpanID, Name string
	Status                              struct{ Code int }
	Start                               int64 `json:"startTimeUnixNano,string"`
	End                                 int64 `json:"endTimeUnixNano,string"`
	Links                               []spanLink
	Attributes                          []struct {
		Key   string
		Value struct{ StringValue, IntValue string }
	}
}

func (s span) attribute(key string) string {
	for _, a := range s.Attributes {
		if a.Key == key {
			return a.Value.StringValue + a.Value.IntValue
		}
	}
	return ""
}

// spans returns the spans that came as JSON.
func (c *collector) spans(t *testing.T) (spans []span) {
	for requests := json.NewDecoder(strings.NewReader(c.bodies.String())); requests.More(); {
		var request struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
		}
		if err := requests.Decode(&request); err != nil {
			t.Fatal(err)
		}
		spans = append(spans, request.ResourceSpans[0].ScopeSpans[0].Spans...)
	}
	return spans
}

func TestATurnLinksToTheRequestsOfItsMessages(t *testing.T) {
	m, collector := newModel(t, nil), newCollector(t)
	u := newUser(t).with(spansAsJSON).with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.url + "/own/path").
		with("OTEL_EXPORTER_OTLP_HEADERS=x-team=blue").with("OTEL_SERVICE_NAME=reviews")
	s := u.serve(m.flags()...)
	sender := func(digit string) spanLink { return spanLink{strings.Repeat(digit, 32), strings.Repeat(digit, 16)} }
	send := func(body string, from spanLink, status int) {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/sessions/s/messages", strings.NewReader(body)))
		r.Close = true
		r.Header.Set("Authorization", "Bearer "+u.token())
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Traceparent", "00-"+from.TraceID+"-"+from.SpanID+"-01")
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		equal(t, reply.StatusCode, status)
	}
	send(`{"text":"one"}`, sender("1"), http.StatusAccepted)
	first := m.next()
	send(`{"text":"two"}`, sender("2"), http.StatusAccepted)
	send(`{"parts":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"mode":"steer"}`, sender("3"), http.StatusAccepted)
	send(`{"text":"three","turn":9}`, sender("4"), http.StatusConflict)
	send(`{"text":"three"}`, sender("not hex"), http.StatusAccepted)
	first.answer("Done.")
	for range 3 {
		m.next().answer("Done.")
	}
	s.says(&s.stderr, `turn ended.* turn=3`)
	s.signal(syscall.SIGTERM).exits(0)

	links := map[string][]spanLink{}
	for _, span := range collector.spans(t) {
		if span.Name == "invoke_agent default" {
			links[span.attribute("steerway.turn")] = span.Links
		}
	}
	equal(t, links, map[string][]spanLink{"1": {sender("1"), sender("3")}, "2": {sender("2")}, "3": nil})
	contains(t, collector.heads.String(), "/own/path blue\n")
	contains(t, collector.bodies.String(), `"reviews"`)
}

func TestSpansOutliveABusyCollectorAndCountTokens(t *testing.T) {
	collector := newCollector(t)
	collector.busy.Store(true)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		must(io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}`+"\n\n"))
	}))
	defer model.Close()
	u := newUser(t).with(spansAsJSON).with(spansAtOnce).with("OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.url + "/").with("MISTRAL_API_KEY=unused")
	s := u.serve("--model", "mistral/small", "--base-url", model.URL)
	u.ok("send", "s", "Hello.")
	s.says(&collector.bodies, "invoke_agent default")

	step := collector.spans(t)[0]
	equal(t, step.Name, "chat small")
	for key, want := range map[string]string{
		"provider.name": "mistral_ai", "request.model": "small", "conversation.id": "s",
		"usage.input_tokens": "9", "usage.output_tokens": "2", "usage.cache_read.input_tokens": "4",
	} {
		equal(t, step.attribute("gen_ai."+key), want)
	}
	contains(t, collector.heads.String(), "/v1/traces \n")
}

func TestTracingIsTurnedOffByItsVariables(t *testing.T) {
	person := newUser(t)
	for _, variable := range []string{"OTEL_SDK_DISABLED=TRUE", "OTEL_TRACES_EXPORTER=none", "OTEL_TRACES_SAMPLER=parentbased_always_off"} {
		u, m, collector := person.with(variable), newModel(t, nil), newCollector(t)
		s := u.serve(m.flags("--otlp-endpoint", collector.url)...)
		u.ok("send", "s", "Hello.")
		m.next().answer("Hi.")
		s.says(&s.stderr, "turn ended")
		s.signal(syscall.SIGTERM).exits(0)
		equal(t, collector.heads.String(), "")
	}
}

func TestACollectorsAddressIsChecked(t *testing.T) {
	u, address := newUser(t), strings.TrimPrefix(newCollector(t).url, "http://")
	for _, given := range []string{address, "http://me:hunter2@" + address} {
		refusal := u.fails(2, "serve", "--addr", "127.0.0.1:0", "--otlp-endpoint", given)
		contains(t, refusal, "must be a URL", "OTEL_EXPORTER_OTLP_HEADERS")
		equal(t, strings.Contains(refusal, "hunter2"), false)
	}
}

func TestARecoveredTurnIsOneTraceAndIsCounted(t *testing.T) {
	c := newCluster(t)
	c.lease = shortLease
	collector := newCollector(t)
	c.user = c.with(spansAsJSON).with(spansAtOnce)
	c.flags = []string{"--otlp-endpoint", collector.url}
	running, other := c.commanding()
	running.says(&collector.bodies, `chat org/scripted`)
	running.kill()
	c.finish(other, event.CallUnknown, "[unknown]")
	c.write("release", "")

	other.says(&other.stderr, `(?s)session recovered.*turn ended`)
	_, metrics := c.ask(other, http.MethodGet, "/metrics", "")
	contains(t, metrics, "steerway_recoveries_total 1\n", `steerway_calls_total{status="unknown"} 1`)
	other.signal(syscall.SIGTERM).exits(0)

	spans := collector.spans(t)
	turn, names, ids := spans[len(spans)-1], []string{}, map[string]bool{}
	for _, s := range spans {
		names, ids[s.SpanID] = append(names, s.attribute("gen_ai.operation.name")), true
		if s.TraceID != turn.TraceID || s.SpanID != turn.SpanID && s.ParentSpanID != turn.SpanID || s.Start > s.End {
			t.Errorf("%+v is not a sound span of %+v", s, turn)
		}
	}
	equal(t, names, []string{"chat", "execute_tool", "chat", "invoke_agent"})
	equal(t, spans[1].attribute("gen_ai.tool.name"), "run_command")
	equal(t, len(ids), len(spans))
	equal(t, []int{spans[1].Status.Code, turn.Status.Code}, []int{2, 0}) // the unknown call is an error
}

func TestCommandsDoNotInheritTheCollectorsHeaders(t *testing.T) {
	u, m := newUser(t).with("OTEL_EXPORTER_OTLP_HEADERS=x-team=blue").with("OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-team=red").with("OTEL_SERVICE_NAME=reviews"), newModel(t, nil)
	u.serve(m.flags("--auto-approve")...)
	u.ok("send", "s", "go")
	m.next().call("run_command", `{"command":"echo \"<$OTEL_EXPORTER_OTLP_HEADERS|$OTEL_EXPORTER_OTLP_TRACES_HEADERS|$OTEL_SERVICE_NAME>\""}`)
	contains(t, m.next().result(), "<||reviews>")
}
