package endpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// ollamaFingerprint is the system_fingerprint in each of Ollama's Chat Completions frames.
const ollamaFingerprint = "fp_ollama"

// IsOllama reports whether the host is taken for an Ollama that runs the model itself.
func (e *Endpoint) IsOllama() bool {
	if e.base.Port() == ollamaPort {
		e.window.suspect(ollamaHost)
	}
	e.window.mu.Lock()
	defer e.window.mu.Unlock()
	return e.window.kind == ollamaHost && !e.window.ollamaSilent
}

// prepareOllama learns the window before a request. Ollama chooses it when it loads a
// model, so one that is not loaded is loaded here, which the request would do anyway.
func (e *Endpoint) prepareOllama(ctx context.Context) {
	tokens, running := e.lookUpWindow(ctx)
	mayPass := running.status == 0 || running.status >= http.StatusInternalServerError && running.status != http.StatusNotImplemented
	silent := !mayPass && !running.Get("models").IsArray()
	if tokens == 0 && running.Get("models").IsArray() {
		body, _ := json.Marshal(map[string]any{"model": e.model, "stream": false})
		// If the model cannot be loaded, the request itself brings the host's reason.
		if loaded := e.fetch(ctx, http.MethodPost, "api/generate", bytes.NewReader(body)); loaded.status == http.StatusOK {
			if silent = loaded.Get("remote_host").Exists() || strings.HasSuffix(strings.ToLower(e.model), "cloud"); !silent {
				e.findLoaded(ctx)
			}
		}
	}
	if silent {
		e.window.mu.Lock()
		defer e.window.mu.Unlock()
		e.window.ollamaSilent = true
	}
}

// findLoaded learns the window of a model that was just loaded. Ollama lists models that
// share their weights under the name that came first, so a lone one is taken for this.
func (e *Endpoint) findLoaded(ctx context.Context) {
	tokens, running := e.lookUpWindow(ctx)
	if models := running.Get("models").Array(); tokens == 0 && len(models) == 1 {
		e.window.mu.Lock()
		defer e.window.mu.Unlock()
		e.window.ollamaAlias, e.window.tokens = models[0].Get("name").Str, Tokens(models[0], "context_length")
	}
}

// ollamaWindow finds a model in the answer of /api/ps, which gives names in their shortest form with a tag.
func (e *Endpoint) ollamaWindow(running gjson.Result) (tokens int) {
	e.window.mu.Lock()
	defer e.window.mu.Unlock()
	short := func(name string) string {
		name = strings.TrimSuffix(strings.ToLower(name), ":latest")
		return strings.TrimPrefix(strings.TrimPrefix(name, "registry.ollama.ai/"), "library/")
	}
	for _, loaded := range running.Get("models").Array() {
		if name := loaded.Get("name").Str; short(name) == short(e.model) {
			e.window.ollamaAlias = ""
			return Tokens(loaded, "context_length")
		} else if name == e.window.ollamaAlias {
			tokens = Tokens(loaded, "context_length")
		}
	}
	return tokens
}

// OllamaPrompt returns the prompt that Ollama makes of a Chat Completions request with
// _debug_render_only set, or "" if it does not tell. One that ignores that field is asked
// only once, since it then reads the whole prompt twice for each request.
func (e *Endpoint) OllamaPrompt(ctx context.Context, body []byte) string {
	e.window.mu.Lock()
	useless := e.window.ollamaRunsTrials
	e.window.mu.Unlock()
	if useless {
		return ""
	}
	answer := e.fetch(ctx, http.MethodPost, "v1/chat/completions", bytes.NewReader(body))
	if answer.status == http.StatusOK && !answer.Get("_debug_info").Exists() {
		e.window.mu.Lock()
		defer e.window.mu.Unlock()
		e.window.ollamaRunsTrials = true
	}
	return answer.Get("_debug_info.rendered_template").Str
}
