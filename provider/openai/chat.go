package openai

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// A reply that a steer cut keeps calls but has no Raw. These refusals show that a
// host without a preset demands something with every call.
var (
	reasoningMissing = regexp.MustCompile("(?i)reasoning_content`? (is missing|.*must be passed back)|missing `?reasoning_content")
	signatureMissing = regexp.MustCompile("(?i)missing a (valid )?`?thought_signature")
)

// chatModel speaks Chat Completions.
type chatModel struct {
	client
	dialect dialect
	// Each of these is set for good once the host is known to want that shape.
	alternating, alwaysReasoning, signedCalls, completionTokens atomic.Bool
}

// replay is a reply's Raw: what only the model that gave it wants back.
type replay struct {
	origin
	// ReasoningField is the name under which the reasoning came.
	ReasoningField   string            `json:"reasoning_field,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	// Thoughts is the thinking that Mistral signed.
	Thoughts []thought `json:"thoughts,omitempty"`
	// CallExtras holds each call's extra_content by its position, since its ID
	// may be replaced.
	CallExtras map[int]json.RawMessage `json:"call_extras,omitempty"`
	// Fresh says that the model was sent no earlier reasoning for this reply,
	// and so must never be again.
	Fresh bool `json:"fresh,omitempty"`
}

// shape is how a history is put to the host.
type shape struct {
	// alternating has the user and the assistant take strict turns.
	alternating bool
	// alwaysReasoning puts reasoning_content on every assistant message.
	alwaysReasoning bool
	// signedCalls gives a stand-in signature to calls that have none.
	signedCalls bool
	// completionTokens names the output limit max_completion_tokens.
	completionTokens bool
	// fresh leaves out all reasoning so far.
	fresh bool
}

func newChatModel(d dialect, name string, opts Options) (steerway.Model, error) {
	c, err := newClient(d.vendor, name, opts)
	if err != nil {
		return nil, err
	}
	m := &chatModel{client: c, dialect: d}
	m.alternating.Store(d.alternating)
	m.alwaysReasoning.Store(d.alwaysReasoning)
	m.signedCalls.Store(d.signedCalls)
	c.host.UsePreset(d.name)
	asked := c.model(m.ask)
	if d.cachesClaude && isClaude(c.name) {
		asked.generate = endpoint.WithCachedAsides(asked.generate)
	}
	return asked, nil
}

func (m *chatModel) origin() origin { return origin{Provider: m.dialect.name, Model: m.name} }

func (m *chatModel) ask(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	form := shape{alternating: m.alternating.Load(), alwaysReasoning: m.alwaysReasoning.Load(), signedCalls: m.signedCalls.Load(), completionTokens: m.completionTokens.Load()}
	wasOllama := m.host.IsOllama()
	if err := m.checkOllamaKeepsAll(ctx, form, req); err != nil {
		return event.Reply{}, err
	}
	for {
		spoke := false
		reply, err := m.askIn(ctx, form, req, func(chunk steerway.Chunk) {
			spoke = spoke || chunk != steerway.Chunk{Usage: chunk.Usage}
			emit(chunk)
		})
		switch {
		case err == nil && !wasOllama:
			// The reply may have shown that the host is Ollama.
			if err := m.checkOllamaKeepsAll(ctx, form, req); err != nil {
				return event.Reply{}, err
			}
			return reply, nil
		case err == nil || spoke:
			return reply, err
		case !form.alternating && errors.Is(err, endpoint.ErrRoleOrder):
			form.alternating = true
			// A side question always has two user messages in a row. It must not change the
			// shape of a turn's requests, which the host has taken and cached as they are.
			if !req.Aside {
				m.alternating.Store(true)
			}
		case !form.alwaysReasoning && reasoningMissing.MatchString(err.Error()):
			form.alwaysReasoning = true
			m.alwaysReasoning.Store(true)
		case !form.signedCalls && signatureMissing.MatchString(err.Error()):
			form.signedCalls = true
			m.signedCalls.Store(true)
		case !form.completionTokens && m.maxOutput > 0 && maxTokensRefused.MatchString(err.Error()):
			form.completionTokens = true
			m.completionTokens.Store(true)
		// Claude ties its reasoning to all that came before, which a compaction,
		// a redaction or a new list of tools changes.
		case !form.fresh && strings.Contains(err.Error(), "bound to a different conversation"):
			form.fresh = true
		default:
			return reply, err
		}
	}
}

func (m *chatModel) askIn(ctx context.Context, form shape, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	stream, err := m.host.Stream(ctx, "chat/completions", encoded.Of(m.request(history.CacheOf(ctx), form, req)))
	if err != nil {
		return event.Reply{}, err
	}
	defer func() { _ = stream.Close() }()
	return m.read(stream, form, emit)
}

func (m *chatModel) read(stream io.ReadCloser, form shape, emit func(steerway.Chunk)) (event.Reply, error) {
	d := draft{emit: emit, meter: m.host.Meter(emit), replay: replay{origin: m.origin(), Fresh: form.fresh}, streamed: map[string]bool{}}
	frames := m.host.Frames(stream, emit)
	for frames.Next() {
		d.add(frames.Frame)
		if err := m.host.CheckSize(d.Tally, len(d.calls), maxCalls, "calls"); err != nil {
			return event.Reply{}, err
		}
	}
	// A host that fails at once may still send [DONE].
	ended := d.finish != "" || frames.Done && d.text.Len()+len(d.calls) > 0
	if frames.Err != nil || !ended {
		return event.Reply{}, frames.Unfinished()
	}
	return m.conclude(&d)
}

func (m *chatModel) conclude(d *draft) (event.Reply, error) {
	cut, err := m.host.CheckEnding(d.finish, "")
	if err != nil {
		return event.Reply{}, err
	}
	reply := event.Reply{Text: d.text.String(), Reasoning: d.reasoning.String(), Usage: d.meter.Total(), Cut: cut}
	d.placeCalls(true)
	own := d.replay.withMergedDetails()
	own.CallExtras = map[int]json.RawMessage{}
	var calls callList
	for _, call := range d.calls {
		i := calls.add(newCall(call.id, call.name, call.input))
		if call.extra != "" {
			own.CallExtras[i] = json.RawMessage(call.extra)
		}
	}
	reply.Calls = calls.all
	if own.ReasoningField == "" && len(own.ReasoningDetails) == 0 && len(own.Thoughts) == 0 && len(own.CallExtras) == 0 && !own.Fresh {
		return reply, nil
	}
	return m.withRaw(reply, own)
}
