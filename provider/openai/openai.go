// Package openai connects Steerway to models that speak OpenAI's protocols.
package openai

import (
	"context"
	"encoding/json"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// Options say where a model is. No field is filled in from the environment.
type Options struct {
	// BaseURL is the root of the API, such as http://127.0.0.1:8080/v1.
	BaseURL string
	// APIKey may be empty. It goes to the host of BaseURL only, whatever that
	// redirects to, and appears in no error.
	APIKey string
}

// Compatible returns the named model of a host that speaks the Chat Completions
// API, such as llama.cpp, Ollama or vLLM.
//
// Each Generate makes one attempt, and returns a [*steerway.RetryError] if
// another is worth making. It also reports options that are not valid. A reply
// may hold 8 MiB and 1,024 calls, in a stream of at most 128 MiB.
func Compatible(name string, opts Options) steerway.Model {
	host, err := endpoint.New(endpoint.Vendor{}, opts.BaseURL, name, opts.APIKey)
	return &chatModel{name: name, host: host, invalid: err}
}

type chatModel struct {
	name    string
	host    *endpoint.Endpoint
	invalid error
}

func (m *chatModel) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	if m.invalid != nil {
		return event.Reply{}, m.invalid
	}
	reply, err := m.ask(ctx, req, emit)
	if err != nil && ctx.Err() != nil {
		return event.Reply{}, ctx.Err()
	}
	return reply, err
}

func (m *chatModel) ask(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	body, err := json.Marshal(newChatRequest(m.name, req))
	if err != nil {
		return event.Reply{}, m.host.Fatalf("cannot be sent this request; check that each tool's schema is JSON: %v", err)
	}
	stream, err := m.host.Stream(ctx, "chat/completions", body)
	if err != nil {
		return event.Reply{}, err
	}
	defer func() { _ = stream.Close() }()
	return m.read(stream, emit)
}
