package endpoint

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/sendable"
)

const (
	// mostBytesPerToken caps the lower bound on a text's tokens. Prose has about 4.
	mostBytesPerToken = 5
	// leastShortfall is how many tokens, besides a fifth of the request, must be missing.
	leastShortfall = 256
	// No real count is below leastCount, and no real window below leastWindow.
	leastCount, leastWindow = 32, 1000
)

// checkFit refuses a request that plainly cannot fit the host's window.
func (e *Endpoint) checkFit(ctx context.Context, req steerway.Request) error {
	if e.IsOllama() {
		e.prepareOllama(ctx)
	}
	window := e.ContextWindow()
	if window == 0 || roughBound(req) <= window || measure(req, mostBound) <= window {
		return nil
	}
	least := measure(req, leastTokens)
	if least <= window || !e.exceedsWindow(ctx, least) {
		return nil
	}
	return e.Overflowf("cannot fit a request of at least %d tokens", least)
}

// checkRead fails a reply if its usage shows that the host dropped part of the request.
func (e *Endpoint) checkRead(ctx context.Context, req steerway.Request, usage event.Usage) error {
	// These two hosts make room by forgetting, also in the middle of a reply.
	if kind := e.window.hostKind(); (kind == ollamaHost || kind == lmStudioHost) && e.exceedsWindow(ctx, usage.Input+usage.Output) {
		return e.Overflowf("lost the start of the conversation, since the request and its reply took %d tokens", usage.Input+usage.Output)
	}
	// Some hosts leave cached tokens out of the input.
	read := usage.Input + usage.Cached
	fallsShortOf := func(sent int) bool { return sent-read >= max(sent/5, leastShortfall) }
	if !fallsShortOf(roughBound(req)) || !fallsShortOf(measure(req, mostBound)) {
		e.window.notePlausible(read)
		return nil
	}
	if read < leastCount || e.window.isFixedCount(read) {
		return nil
	}
	// A host that drops text keeps the instructions and the last entry, or fills its
	// window with them. A lower count is a placeholder.
	kept := steerway.Request{Instructions: req.Instructions, History: req.History[max(len(req.History)-1, 0):]}
	if sent := measure(req, leastTokens); fallsShortOf(sent) && read >= min(measure(kept, leastTokens), leastWindow) {
		return e.Overflowf("read only %d tokens of a request of at least %d, so its host dropped part of the conversation", usage.Input, sent)
	}
	return nil
}

// notePlausible keeps the count of a request that showed no loss.
func (w *window) notePlausible(count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.plausibleCount = count
}

// isFixedCount reports whether the host gave the same count to a smaller request, as a mock
// does. So does a host that cuts requests to its window, but its count is larger.
func (w *window) isFixedCount(count int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return count == w.plausibleCount && count < leastWindow
}

// Overflowf is like [Endpoint.Fatalf], for a request that does not fit. It adds the setting to change.
func (e *Endpoint) Overflowf(format string, args ...any) error {
	return &kindError{kind: steerway.ErrOverflow, error: e.Fatalf("%s; %s", fmt.Sprintf(format, args...), e.windowAdvice())}
}

// adviceForOwnHost is empty unless the host is a program whose window its user sets.
func (e *Endpoint) adviceForOwnHost() string {
	if kind := e.window.hostKind(); kind != ollamaHost && kind != llamaCppHost {
		return ""
	}
	return "; " + e.windowAdvice()
}

func (e *Endpoint) windowAdvice() string {
	advice := "raise the host's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or set context_window to it"
	window := e.ContextWindow()
	switch kind := e.window.hostKind(); {
	case kind == ollamaHost:
		advice = "restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768, or raise num_ctx if the model sets it"
	case kind == llamaCppHost:
		advice = "restart llama.cpp with a larger --ctx-size"
	case kind == lmStudioHost && window > 0:
		advice = "load the model with a larger context length"
	case window > 0:
		advice = "raise the host's context length, or use a model with a larger one"
	}
	if window > 0 {
		return fmt.Sprintf("its window holds %d tokens: %s", window, advice)
	}
	return advice
}

// measure adds up the texts of a request that every chat template shows to its model.
// That leaves out images, reasoning, schemas, and what the assistant said beside a call.
func measure(req steerway.Request, count func(string) int) int {
	total := count(req.Instructions)
	for _, entry := range req.History {
		for _, call := range entry.Calls {
			for _, value := range gjson.ParseBytes(sendable.Input(call)).ForEach {
				total += count(value.Str)
			}
		}
		switch {
		case entry.Role == event.UserRole || entry.Role == event.NoticeRole:
			for _, part := range sendable.Parts(entry.Content) {
				total += count(part.Text)
			}
		case len(entry.Calls) == 0 && (entry.Role == event.ToolRole || !strings.Contains(entry.Text, thinkClose)):
			total += count(entry.Text)
		}
	}
	return total
}

// roughBound is at least what measure returns, and is found without parsing any call's input.
func roughBound(req steerway.Request) int {
	size := len(req.Instructions)
	for i := range req.History {
		entry, inParts := &req.History[i], 0
		for _, part := range entry.Parts {
			inParts += len(part.Text)
		}
		size += max(len(entry.Text), inParts)
		for j := range entry.Calls {
			size += len(entry.Calls[j].Input)
		}
	}
	return size / mostBytesPerToken
}

// mostBound is the most that leastTokens can return, found without reading the text.
func mostBound(text string) int { return len(text) / mostBytesPerToken }

// leastTokens is a lower bound on a text's tokens: its runs of letters and digits, since
// tokenizers split between words. Anything beyond ASCII counts as a letter, which can only join runs.
func leastTokens(text string) int {
	runs, inRun := 0, false
	for i := range len(text) {
		c := text[i]
		letter := c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if letter && !inRun {
			runs++
		}
		inRun = letter
	}
	return min(runs, mostBound(text))
}
