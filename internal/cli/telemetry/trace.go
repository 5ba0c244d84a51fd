package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/steerway/steerway/event"
)

const (
	// maxRemembered bounds each of a tracer's maps. An entry is left behind whenever
	// another server sees the end of what this one saw begin.
	maxRemembered = 50_000
	// maxLinks is how many senders one turn links to.
	maxLinks = 32
)

// Agent is what spans say about an agent.
type Agent struct {
	// Provider and Model are as in --model PROVIDER/NAME. They are empty for an external agent.
	Provider, Model string
	// Tools holds the names of its tools.
	Tools []string
}

// conventionalProviders holds the providers that OpenTelemetry's conventions spell differently.
var conventionalProviders = map[string]string{"gemini": "gcp.gemini", "mistral": "mistral_ai"}

// Tracer turns a runtime's events into spans that follow OpenTelemetry's conventions
// for generative AI. It is safe for concurrent use.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	agents   map[string]Agent

	mu   sync.Mutex
	open map[spanKey]*openSpan
	// sent holds the senders' spans of messages that are not stored yet.
	sent map[textKey]trace.SpanContext
	// pending holds the senders' spans of messages that are stored and unread.
	pending map[messageKey]trace.SpanContext
}

// openSpan is what is known of a span before its end. The SDK's span is made only at
// the end, since that may come on another server.
type openSpan struct {
	began time.Time
	links []trace.Link
}

// NewTracer sends spans to tracesURL until it is closed. The agents are keyed by name.
func NewTracer(tracesURL string, agents map[string]Agent, logger *slog.Logger) (*Tracer, error) {
	provider, err := newProvider(tracesURL, logger)
	if err != nil {
		return nil, err
	}
	return &Tracer{
		provider: provider, tracer: provider.Tracer("github.com/steerway/steerway"), agents: agents,
		open: map[spanKey]*openSpan{}, sent: map[textKey]trace.SpanContext{}, pending: map[messageKey]trace.SpanContext{},
	}, nil
}

// Observe is a runtime's Config.Observe. It records the span that e begins or ends.
func (t *Tracer) Observe(session, agentName string, e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	agent := t.agents[agentName]
	turn := func(number int) spanKey { return spanKey{session: session, turn: number} }
	step := func(number, step int) spanKey { return spanKey{session: session, turn: number, step: step} }
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		t.noteAccepted(session, b)
	case *event.InboxDelivered:
		t.linkDelivered(t.begin(turn(b.Turn), e.Time), messageKey{session, b.ID})
	case *event.TurnStarted:
		t.begin(turn(b.Turn), e.Time)
	case *event.StepStarted:
		t.begin(turn(b.Turn), e.Time) // the turn may have begun on another server
		t.begin(step(b.Turn, b.Step), e.Time)
	case *event.CallStarted:
		t.begin(spanKey{session: session, call: b.Call}, e.Time)
	case *event.StepReplied:
		t.end(step(b.Turn, b.Step), b.Turn, e.Time, "replied", agent.chat(tokens(b.Usage)))
	case *event.StepFailed:
		t.end(step(b.Turn, b.Step), b.Turn, e.Time, "failed", agent.chat(tokens(b.Usage)))
	case *event.CallFinished:
		t.end(spanKey{session: session, call: b.Call}, b.Turn, e.Time, string(b.Status), agent.executeTool(b))
	case *event.TurnEnded:
		t.end(turn(b.Turn), b.Turn, e.Time, string(b.Outcome), agent.invoke(agentName, b.Usage))
	}
}

// begin returns the open span with the key, and opens it if there is none.
func (t *Tracer) begin(key spanKey, now time.Time) *openSpan {
	if t.open[key] == nil {
		remember(t.open, key, &openSpan{began: now})
	}
	return t.open[key]
}

// end hands a finished span to the SDK.
func (t *Tracer) end(key spanKey, turn int, now time.Time, outcome string, op operation) {
	open := t.begin(key, now)
	delete(t.open, key)
	ctx := context.Background()
	if root := (spanKey{session: key.session, turn: turn}); key != root {
		// This copy of the turn's span is never ended, so it is never sent. It gives its
		// children their parent's IDs, and the sampler's decision for the trace.
		ctx, _ = t.tracer.Start(withKey(ctx, root), "")
	}
	_, span := t.tracer.Start(withKey(ctx, key), strings.TrimSpace(op.name+" "+op.subject),
		trace.WithTimestamp(open.began), trace.WithSpanKind(op.kind), trace.WithLinks(open.links...),
		trace.WithAttributes(op.attributes...), trace.WithAttributes(
			attribute.String("gen_ai.operation.name", op.name), attribute.String("gen_ai.conversation.id", key.session),
			attribute.String("steerway.session", key.session), attribute.String("steerway.turn", strconv.Itoa(turn)),
			attribute.String("steerway.outcome", outcome),
		))
	if outcome == "failed" || outcome == string(event.CallUnknown) {
		span.SetStatus(codes.Error, "") // the reason may quote a provider or a tool
		span.SetAttributes(attribute.String("error.type", outcome))
	}
	span.End(trace.WithTimestamp(now))
}

// operation describes a span in the terms of the conventions, which name it "NAME SUBJECT".
type operation struct {
	name, subject string
	kind          trace.SpanKind
	attributes    []attribute.KeyValue
}

func (a Agent) invoke(name string, usage event.Usage) operation {
	attributes := slices.Concat(a.model(), tokens(usage), []attribute.KeyValue{attribute.String("gen_ai.agent.name", name)})
	return operation{"invoke_agent", name, trace.SpanKindInternal, attributes}
}

func (a Agent) chat(usage []attribute.KeyValue) operation {
	return operation{"chat", a.Model, trace.SpanKindClient, append(a.model(), usage...)}
}

// executeTool names the tool only if it is known to exist. Any other name is the model's own text.
func (a Agent) executeTool(call *event.CallFinished) operation {
	op := operation{"execute_tool", "", trace.SpanKindInternal, []attribute.KeyValue{attribute.String("gen_ai.tool.call.id", call.Call)}}
	if call.Status == event.CallCompleted || slices.Contains(a.Tools, call.Tool) {
		op.subject, op.attributes = call.Tool, append(op.attributes, attribute.String("gen_ai.tool.name", call.Tool))
	}
	return op
}

func (a Agent) model() []attribute.KeyValue {
	if a.Provider == "" {
		return nil
	}
	return []attribute.KeyValue{
		attribute.String("gen_ai.provider.name", cmp.Or(conventionalProviders[a.Provider], a.Provider)),
		attribute.String("gen_ai.request.model", a.Model),
	}
}

// tokens returns nothing for a host that reported no usage, since zero would be a false count.
func tokens(usage event.Usage) []attribute.KeyValue {
	if usage.Input == 0 && usage.Output == 0 {
		return nil
	}
	return []attribute.KeyValue{
		attribute.Int("gen_ai.usage.input_tokens", usage.Input), attribute.Int("gen_ai.usage.output_tokens", usage.Output),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.Cached),
	}
}

// remember adds an entry to a map. A map that is full first forgets an arbitrary entry.
func remember[K comparable, V any](entries map[K]V, key K, value V) {
	for other := range entries {
		if len(entries) < maxRemembered {
			break
		}
		delete(entries, other)
	}
	entries[key] = value
}

// take removes an entry from a map and returns it.
func take[K comparable, V any](entries map[K]V, key K) (value V, found bool) {
	value, found = entries[key]
	delete(entries, key)
	return value, found
}
