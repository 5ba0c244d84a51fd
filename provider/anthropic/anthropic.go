// Package anthropic connects Steerway to models that speak Anthropic's Messages
// API.
package anthropic

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/endpoint"
	"github.com/steerway/steerway/provider/internal/sendable"
)

var vendor = endpoint.Vendor{
	BaseURL:     "https://api.anthropic.com/v1",
	KeyVariable: "ANTHROPIC_API_KEY",
	KeyHeader:   "X-Api-Key",
	Headers:     map[string]string{"Anthropic-Version": "2023-06-01"},

	BaseURLVariable: "ANTHROPIC_BASE_URL",
	TokenVariable:   "ANTHROPIC_AUTH_TOKEN",
	HeadersVariable: "ANTHROPIC_CUSTOM_HEADERS",
}

// refusedThinking is how the host refuses thinking that it was sent back.
var refusedThinking = regexp.MustCompile("(?i)bound to a different|invalid `?(signature|data)`? in `?(redacted_)?thinking|thinking`? blocks .* cannot be modified")

// Options say where a model is and how it answers. All are optional.
type Options struct {
	// BaseURL is the root of the API, with or without /v1. If it is empty,
	// ANTHROPIC_BASE_URL is read, or else Anthropic's own is used.
	BaseURL string
	// APIKey is ANTHROPIC_API_KEY if empty. Without either, ANTHROPIC_AUTH_TOKEN is
	// sent as a bearer token. It goes to the host of BaseURL only,
	// whatever that redirects to, and appears in no error.
	APIKey string
	// MaxOutput limits a reply and its thinking, in tokens. If it is zero, the limit
	// is 32,000, or 64,000 at the efforts xhigh and max (but not for Claude 3, or Opus up to 4.1).
	MaxOutput int
	// Effort is how hard the model thinks: none, minimal, low, medium, high, xhigh
	// or max. Empty leaves that to the model. Some models refuse none.
	Effort string
	// Headers go with every request, to the same host as the key, and replace any
	// of the same name. Errors hide each value of 8 bytes or more.
	// They add to those in ANTHROPIC_CUSTOM_HEADERS.
	Headers map[string]string
	// Logger is told of each tool, or image from a tool, that is left out because
	// the host does not take it. It is [slog.Default] if nil.
	Logger *slog.Logger
}

// New returns the named model, with prompt caching on. A reply's thinking is
// sent back to the same model for as long as nothing before it has changed.
//
// Each Generate makes one attempt, and returns a [*steerway.RetryError] if
// another is worth making. But if the host refuses earlier thinking, as it may
// after a change of account, Generate asks again at once and the session goes on
// without that thinking. A reply may hold 8 MiB and 4,096 blocks, in a stream of
// at most 128 MiB.
//
// While the host fails for many sessions, Generate waits for a place in a queue, and may
// return a [*steerway.RetryError] without making a request.
func New(name string, opts Options) (steerway.Model, error) {
	m := &model{name: strings.TrimSpace(name), maxOutput: cmp.Or(opts.MaxOutput, defaultMaxOutput(name, opts.Effort))}
	if err := m.configure(opts); err != nil {
		return nil, err
	}
	return m, nil
}

type model struct {
	name      string
	maxOutput int
	thinking  thinking
	host      *endpoint.Endpoint
	path      string
	fitter    *sendable.Fitter
}

func (m *model) configure(opts Options) (err error) {
	if m.host, err = endpoint.New(vendor.WithHeaders(opts.Headers), opts.BaseURL, m.name, opts.APIKey); err != nil {
		return err
	}
	m.fitter = sendable.NewFitter(m.name, sendable.Limits{ToolName: maxToolName, Image: sendable.ClaudeImages}, opts.Logger)
	m.path = "v1/messages"
	if strings.HasSuffix(m.host.BasePath(), "/v1") {
		m.path = "messages"
	}
	if m.maxOutput < 0 {
		return fmt.Errorf("the output limit is %d: give a number of tokens above zero", m.maxOutput)
	}
	m.thinking, err = newThinking(m.name, opts.Effort, m.maxOutput)
	return err
}

func (m *model) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	return endpoint.WithCachedAsides(m.fitter.Wrap(m.askFitted))(ctx, req, emit)
}

func (m *model) askFitted(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	return m.host.Generate(ctx, req, emit, func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		return m.ask(ctx, req, false, emit)
	})
}

// ContextWindow implements [steerway.WindowReporter].
func (m *model) ContextWindow() int { return m.host.ContextWindow() }

func (m *model) ask(ctx context.Context, req steerway.Request, afresh bool, emit func(steerway.Chunk)) (event.Reply, error) {
	sent, err := m.newRequest(history.CacheOf(ctx), req, afresh)
	if err != nil {
		return event.Reply{}, m.host.Fatalf("cannot be sent this request: %v", err)
	}
	stream, err := m.host.Stream(ctx, m.path, sent.body)
	if err != nil {
		// Otherwise every later request of the session would be refused alike.
		if sent.replays && refusedThinking.MatchString(err.Error()) {
			return m.ask(ctx, req, true, emit)
		}
		return event.Reply{}, err
	}
	defer func() { _ = stream.Close() }()
	return m.read(stream, sent.binding, emit)
}
