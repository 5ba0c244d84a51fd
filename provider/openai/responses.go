package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// Nothing but a refusal tells whether a model reasons, or whether an account
// may read summaries of that.
var (
	summaryRefused    = regexp.MustCompile(`(?i)reasoning[. ]summar|unsupported parameter: 'reasoning`)
	encryptionRefused = regexp.MustCompile(`(?i)encrypted content is not supported`)
)

// staleReasoning is how the host refuses what it encrypted for another account.
var staleReasoning = regexp.MustCompile(`(?i)encrypted content.* could not be (verified|decrypted)`)

// responsesModel speaks the Responses API.
type responsesModel struct {
	client
	noSummary, noEncryption atomic.Bool
}

// output is a reply's Raw: its items in the order in which they came.
type output struct {
	origin
	Items []item `json:"items"`
	// Fresh says that the host refused the reasoning before this reply, so it is
	// never sent again.
	Fresh bool `json:"fresh,omitempty"`
}

// item is one of a reply's reasoning items, messages or calls. The nth call is
// described by the reply's nth.
type item struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Text      string          `json:"text,omitempty"`
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
}

const (
	reasoningItem = "reasoning"
	messageItem   = "message"
	callItem      = "function_call"
)

// extras are what a request asks for beyond the reply itself.
type extras struct{ summary, encryption bool }

func (m *responsesModel) origin() origin { return origin{Provider: "openai", Model: m.name} }

func (m *responsesModel) ask(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	fresh := false
	for {
		asked := extras{summary: !m.noSummary.Load() && m.effort != "none", encryption: !m.noEncryption.Load()}
		stream, err := m.host.Stream(ctx, "responses", encoded.Of(m.request(history.CacheOf(ctx), asked, fresh, req)))
		switch {
		case err == nil:
			return m.read(stream, fresh, emit)
		case asked.summary && summaryRefused.MatchString(err.Error()):
			m.noSummary.Store(true)
		case asked.encryption && encryptionRefused.MatchString(err.Error()):
			m.noEncryption.Store(true)
		case !fresh && staleReasoning.MatchString(err.Error()):
			fresh = true
		default:
			return event.Reply{}, err
		}
	}
}

func (m *responsesModel) read(stream io.ReadCloser, fresh bool, emit func(steerway.Chunk)) (event.Reply, error) {
	defer func() { _ = stream.Close() }()
	d := responseDraft{emit: emit, meter: m.host.Meter(emit)}
	frames := m.host.Frames(stream, emit)
	for frames.Next() {
		frame, kind := frames.Frame, frames.Type
		response := frame.Get("response")
		d.count(response)
		switch kind {
		case "response.completed", "response.incomplete", "response.failed", "response.cancelled":
			return m.conclude(&d, fresh, kind, response)
		}
		d.add(kind, frame)
		if err := m.host.CheckSize(d.Tally, len(d.calls.all)+max(len(d.open), len(d.begun)), maxCalls, "calls"); err != nil {
			return event.Reply{}, err
		}
	}
	return event.Reply{}, frames.Unfinished()
}

func (m *responsesModel) conclude(d *responseDraft, fresh bool, kind string, response gjson.Result) (event.Reply, error) {
	status := strings.TrimPrefix(kind, "response.")
	if status == "completed" {
		status = cmp.Or(strings.ToLower(response.Get("status").Str), status)
	}
	switch reason := response.Get("incomplete_details.reason").Str; {
	case status == "failed":
		return event.Reply{}, m.host.StreamError([]byte(given(response.Get("error"))))
	case endpoint.EndingOf(reason) != endpoint.Whole:
		status = reason
	case status == "incomplete":
		status = "max_output_tokens"
	}
	cut, err := m.host.CheckEnding(status, "")
	if err != nil {
		return event.Reply{}, err
	}
	d.addRest(response.Get("output").Array())
	if err := m.host.CheckSize(d.Tally, len(d.calls.all), maxCalls, "calls"); err != nil {
		return event.Reply{}, err
	}
	reply := event.Reply{Text: d.text.String(), Reasoning: d.reasoning.String(), Calls: d.calls.all, Usage: d.meter.Total()}
	// llama.cpp calls a reply complete even if the limit ended it.
	if cut != "" || d.cut || m.maxOutput > 0 && reply.Usage.Output == m.maxOutput {
		reply.Cut = event.CutByMaxTokens
		return reply, nil
	}
	if len(d.items) == 0 {
		return reply, nil
	}
	return m.withRaw(reply, output{origin: m.origin(), Items: d.items, Fresh: fresh})
}
