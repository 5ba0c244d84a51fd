// Package openai connects Steerway to models that speak OpenAI's protocols:
// Responses with [New], and Chat Completions with [Compatible] and [Preset].
//
// A model's Generate returns a [*steerway.RetryError] if another attempt is
// worth making. A reply may hold 8 MiB and 1,024 calls, in a stream of at most
// 128 MiB.
//
// While a host fails for many sessions, Generate waits for a place in a queue, and may
// return a [*steerway.RetryError] without making a request.
package openai

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
	"github.com/steerway/steerway/provider/internal/sendable"
)

// Options say where a model is and how it replies.
type Options struct {
	// BaseURL is the root of the API, such as http://127.0.0.1:8080/v1. If it is
	// empty, the vendor's variable is read, or else its own is used; [Compatible] has neither.
	BaseURL string
	// APIKey goes to the host of BaseURL only, whatever that redirects to, and
	// appears in no error. If it is empty, [New] and [Preset] read the vendor's
	// variable. A host other than the vendor's may need no key.
	APIKey string
	// MaxOutput limits the tokens of one reply. Zero leaves that to the host.
	MaxOutput int
	// Effort is how hard the model reasons: none, minimal, low, medium, high,
	// xhigh or max, of which a model may know only some. Empty leaves that to
	// the host.
	Effort string
	// Headers go with every request, to the same host as the key, and replace any
	// of the same name. Errors hide each value of 8 bytes or more.
	Headers map[string]string
	// Logger is told of each tool, or image from a tool, that is left out because
	// the host does not take it. It is [slog.Default] if nil.
	Logger *slog.Logger
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// New returns the named model of OpenAI, or of another host that speaks the
// Responses API. Like OpenAI's SDK, it reads OPENAI_API_KEY, OPENAI_BASE_URL,
// OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS. The host is asked to
// store nothing, so each request holds the whole conversation.
//
// If the host refuses to summarize or to encrypt the model's reasoning, the
// request is repeated without asking for that, and so are all later ones. If it
// refuses earlier reasoning, as it does after a change of account, the session
// goes on without that.
func New(name string, opts Options) (steerway.Model, error) {
	vendor := endpoint.Vendor{
		BaseURL: "https://api.openai.com/v1", BaseURLVariable: "OPENAI_BASE_URL",
		KeyVariable: "OPENAI_API_KEY", HeadersVariable: "OPENAI_CUSTOM_HEADERS",
		HeaderVariables: map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
	}
	c, err := newClient(vendor, name, opts)
	if err != nil {
		return nil, err
	}
	return c.model((&responsesModel{client: c}).ask), nil
}

// Compatible returns the named model of a host that speaks the Chat Completions
// API, such as llama.cpp or vLLM. It reads nothing from the environment.
//
// If the host answers that roles must alternate, the request is repeated in a
// shape where they do, and all later ones have that shape. Likewise, a host that
// refuses max_tokens gets max_completion_tokens.
func Compatible(name string, opts Options) (steerway.Model, error) {
	return newChatModel(dialect{name: "openai-compatible"}, name, opts)
}

// model is what both protocols do around a request.
type model struct {
	host     *endpoint.Endpoint
	generate sendable.Ask
}

// model fits each request first, so that the checks on the window count only what is sent.
func (c client) model(ask endpoint.Ask) model {
	return model{host: c.host, generate: c.fitter.Wrap(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		return c.host.Generate(ctx, req, emit, ask)
	})}
}

func (m model) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	return m.generate(ctx, req, emit)
}

// ContextWindow implements [steerway.WindowReporter].
func (m model) ContextWindow() int { return m.host.ContextWindow() }

// client holds a model's checked options.
type client struct {
	host      *endpoint.Endpoint
	fitter    *sendable.Fitter
	name      string
	effort    string
	maxOutput int
}

func newClient(vendor endpoint.Vendor, name string, opts Options) (client, error) {
	c := client{name: strings.TrimSpace(name), effort: strings.ToLower(strings.TrimSpace(opts.Effort)), maxOutput: opts.MaxOutput}
	var err error
	if c.host, err = endpoint.New(vendor.WithHeaders(opts.Headers), opts.BaseURL, c.name, opts.APIKey); err != nil {
		return client{}, err
	}
	if c.effort != "" && !slices.Contains(efforts, c.effort) {
		return client{}, fmt.Errorf("model %q has the unknown effort %q: use one of %s", c.name, c.effort, strings.Join(efforts, ", "))
	}
	if c.maxOutput < 0 {
		return client{}, fmt.Errorf("model %q has the output limit %d: give a number of tokens, or 0 for the host's own", c.name, c.maxOutput)
	}
	limits := sendable.Limits{ToolName: maxToolName, Image: sendable.OtherImages}
	if isClaude(c.name) {
		limits.Image = sendable.ClaudeImages
	}
	c.fitter = sendable.NewFitter(c.name, limits, opts.Logger)
	return c, nil
}
