// Package openai connects Steerway to models that speak OpenAI's protocols:
// Responses with [New], and Chat Completions with [Compatible] and [Preset].
//
// A model's Generate returns a [*steerway.RetryError] if another attempt is
// worth making. A reply may hold 8 MiB and 1,024 calls, in a stream of at most
// 128 MiB.
package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// Options say where a model is and how it replies.
type Options struct {
	// BaseURL is the root of the API, such as http://127.0.0.1:8080/v1. If it is
	// empty, the vendor's own is used; [Compatible] has none.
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
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// New returns the named model of OpenAI, or of another host that speaks the
// Responses API. The key defaults to OPENAI_API_KEY. The host is asked to store
// nothing, so each request holds the whole conversation.
//
// If the host refuses to summarize or to encrypt the model's reasoning, the
// request is repeated without asking for that, and so are all later ones. If it
// refuses earlier reasoning, as it does after a change of account, the session
// goes on without that.
func New(name string, opts Options) (steerway.Model, error) {
	vendor := endpoint.Vendor{BaseURL: "https://api.openai.com/v1", KeyVariable: "OPENAI_API_KEY"}
	c, err := newClient(vendor, name, opts)
	if err != nil {
		return nil, err
	}
	return model{host: c.host, ask: (&responsesModel{client: c}).ask}, nil
}

// Compatible returns the named model of a host that speaks the Chat Completions
// API, such as llama.cpp or vLLM. It reads nothing from the environment.
//
// If the host answers that roles must alternate, the request is repeated in a
// shape where they do, and all later ones have that shape.
func Compatible(name string, opts Options) (steerway.Model, error) {
	return newChatModel(dialect{name: "openai-compatible"}, name, opts)
}

// model is what both protocols do around a request.
type model struct {
	host *endpoint.Endpoint
	ask  endpoint.Ask
}

func (m model) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	return m.host.Generate(ctx, req, emit, m.ask)
}

// ContextWindow implements [steerway.WindowReporter].
func (m model) ContextWindow() int { return m.host.ContextWindow() }

// client holds a model's checked options.
type client struct {
	host      *endpoint.Endpoint
	name      string
	effort    string
	maxOutput int
}

func newClient(vendor endpoint.Vendor, name string, opts Options) (client, error) {
	c := client{name: strings.TrimSpace(name), effort: strings.ToLower(strings.TrimSpace(opts.Effort)), maxOutput: opts.MaxOutput}
	var err error
	if c.host, err = endpoint.New(vendor, opts.BaseURL, c.name, opts.APIKey); err != nil {
		return client{}, err
	}
	if c.effort != "" && !slices.Contains(efforts, c.effort) {
		return client{}, fmt.Errorf("model %q has the unknown effort %q: use one of %s", c.name, c.effort, strings.Join(efforts, ", "))
	}
	if c.maxOutput < 0 {
		return client{}, fmt.Errorf("model %q has the output limit %d: give a number of tokens, or 0 for the host's own", c.name, c.maxOutput)
	}
	return c, nil
}

func (c client) post(ctx context.Context, path string, body object) (io.ReadCloser, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, c.host.Fatalf("cannot be sent this request; check that each tool's schema is JSON: %v", err)
	}
	return c.host.Stream(ctx, path, encoded)
}
