package endpoint

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
)

const (
	lookupTimeout = 5 * time.Second
	lookupEvery   = 10 * time.Minute
	// maxLookupBytes has room for OpenRouter's list of models.
	maxLookupBytes = 16 << 20
	ollamaPort     = "11434"
)

// hostKind is a server program that can be asked for its context window.
type hostKind string

const (
	otherHost      hostKind = ""
	ollamaHost     hostKind = "ollama"
	openRouterHost hostKind = "openrouter"
	llamaCppHost   hostKind = "llama.cpp"
	lmStudioHost   hostKind = "lmstudio"
	vLLMHost       hostKind = "vllm"
)

// window is what is known of a host's context window. A host is asked only if a preset,
// its port or its own responses say what it is, so others get no extra request.
type window struct {
	mu     sync.Mutex
	kind   hostKind
	tokens int
	// askedAt is when the latest lookup in the background began.
	askedAt time.Time
	// ollamaAlias is the name under which Ollama lists the model, if that is not its own.
	ollamaAlias string
	// ollamaSilent says that the host is no Ollama after all, or runs this model elsewhere.
	ollamaSilent bool
	// ollamaRunsTrials says that the host ran the model when it was asked only to render a prompt.
	ollamaRunsTrials bool
	// plausibleCount is the reported input of the latest request that showed no loss.
	plausibleCount int
}

func (w *window) hostKind() hostKind {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.kind
}

// suspect keeps the first guess, except that the signs of Ollama are the surest.
func (w *window) suspect(kind hostKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.kind == otherHost || kind == ollamaHost && w.kind != openRouterHost {
		w.kind = kind
	}
}

// UsePreset tells the endpoint the name of its provider, which may say what the host is.
func (e *Endpoint) UsePreset(name string) {
	if kind := hostKind(name); kind == ollamaHost || kind == openRouterHost {
		e.window.suspect(kind)
	}
}

// recognise guesses the host's program from the headers of its response.
func (e *Endpoint) recognise(header http.Header) {
	switch {
	case header.Get("Server") == "llama.cpp":
		e.window.suspect(llamaCppHost)
	case header.Get("Server") == "uvicorn":
		e.window.suspect(vLLMHost)
	case header.Get("X-Powered-By") == "Express":
		e.window.suspect(lmStudioHost)
	}
}

// ContextWindow returns the window that the host last gave, in tokens, or 0.
func (e *Endpoint) ContextWindow() int {
	e.window.mu.Lock()
	defer e.window.mu.Unlock()
	return e.window.tokens
}

// exceedsWindow asks the host again before it says yes, since a restart may have raised the window.
func (e *Endpoint) exceedsWindow(ctx context.Context, tokens int) bool {
	if window := e.ContextWindow(); window == 0 || tokens <= window {
		return false
	}
	window, _ := e.lookUpWindow(ctx)
	return window > 0 && tokens > window
}

// followWindow starts a lookup, which no request waits for, after a request that ended with err.
func (e *Endpoint) followWindow(ctx context.Context, err error) {
	w := &e.window
	w.mu.Lock()
	defer w.mu.Unlock()
	due := err == nil && time.Since(w.askedAt) > lookupEvery || errors.Is(err, steerway.ErrOverflow)
	// Ollama is asked before each request.
	if due && w.kind != otherHost && w.kind != ollamaHost {
		w.askedAt = time.Now()
		go e.lookUpWindow(context.WithoutCancel(ctx))
	}
}

// lookUpWindow asks the host, and keeps a window that it gives. It returns that window, or 0,
// and the whole answer.
func (e *Endpoint) lookUpWindow(ctx context.Context) (tokens int, answer fetched) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	listed := func(path, field string) {
		answer = e.fetch(ctx, http.MethodGet, path, nil)
		for _, model := range answer.Get("data").Array() {
			if strings.EqualFold(model.Get("id").Str, e.model) {
				tokens = Tokens(model, field)
			}
		}
	}
	switch e.window.hostKind() {
	case ollamaHost:
		answer = e.fetch(ctx, http.MethodGet, "api/ps", nil)
		tokens = e.ollamaWindow(answer.Result)
	case llamaCppHost:
		answer = e.fetch(ctx, http.MethodGet, "props", nil)
		tokens = Tokens(answer.Result, "default_generation_settings.n_ctx")
	case lmStudioHost:
		listed("api/v0/models", "loaded_context_length")
	case vLLMHost:
		listed("v1/models", "max_model_len")
	case openRouterHost:
		listed("v1/models", "context_length")
	case otherHost:
	}
	if tokens > 0 {
		e.window.mu.Lock()
		defer e.window.mu.Unlock()
		e.window.tokens = tokens
	}
	return tokens, answer
}

// fetched is the JSON of a response with the status 200, and empty for any other.
type fetched struct {
	gjson.Result
	// status is 0 if the host did not answer.
	status int
}

// fetch makes a request at a path that starts beside the base URL's /v1.
func (e *Endpoint) fetch(ctx context.Context, method, path string, body io.Reader) fetched {
	root := *e.base
	root.Path = strings.TrimSuffix(root.Path, "/v1")
	req, err := http.NewRequestWithContext(ctx, method, root.JoinPath(path).String(), body)
	if err != nil {
		return fetched{}
	}
	resp, err := e.send(req)
	if err != nil {
		return fetched{}
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxLookupBytes))
	switch {
	case err != nil:
		return fetched{}
	case resp.StatusCode != http.StatusOK:
		return fetched{status: resp.StatusCode}
	}
	return fetched{Result: gjson.ParseBytes(data), status: resp.StatusCode}
}
