package openai

import (
	"context"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/encoded"
)

// firstMarker is put before the oldest entry of a trial request, since that entry's own
// words may recur later or be changed by a template.
const firstMarker = "[oldest-7f3a9c]"

// checkOllamaKeepsAll fails a request whose oldest messages Ollama would drop. It drops as
// few as it must and does not say so, and a lost task of one line shows in no count of
// tokens. So Ollama is first asked only to render the prompt, which runs no model.
func (m *chatModel) checkOllamaKeepsAll(ctx context.Context, form shape, req steerway.Request) error {
	if !m.host.IsOllama() || len(req.History) < 2 {
		return nil
	}
	req.History = slices.Clone(req.History)
	first := &req.History[0]
	if first.Text = firstMarker + first.Text; len(first.Parts) > 0 {
		first.Parts = slices.Insert(slices.Clone(first.Parts), 0, event.Part{Type: event.TextPart, Text: firstMarker})
	}
	trial := m.request(nil, form, req)
	delete(trial, "stream_options")
	// The limit is for an Ollama that is too old to know the last field.
	trial["stream"], trial["max_tokens"], trial["_debug_render_only"] = false, 1, true
	// A token takes at least a byte, and half the window is left for what the template adds.
	if body, err := encoded.Of(trial).Bytes(); err == nil && len(body) > m.host.ContextWindow()/2 {
		if prompt := m.host.OllamaPrompt(ctx, body); prompt != "" && !strings.Contains(prompt, firstMarker) {
			return m.host.Overflowf("would drop the oldest messages of the conversation")
		}
	}
	return nil
}
