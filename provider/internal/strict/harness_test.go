package strict

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/openai"
	"github.com/steerway/steerway/store/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// together runs more subtests at once than t.Parallel would, since they mostly
// sit out the runtime's wait after a broken stream.
func together(t *testing.T, names []string, test func(t *testing.T, i int)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, 12)
	for i, name := range names {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(t, i) })
		})
	}
	running.Wait()
}

// Each host is a server, and an agent of the same name that talks to it.
var hosts = []string{"claude", "older-claude", "responses", "plain", "template", "ollama", "mistral", "deepseek", "gemini", "openrouter"}

func wireOf(host string) wire {
	switch host {
	case "claude", "older-claude":
		return newMessages(host == "older-claude")
	case "responses":
		return newResponses()
	}
	return newChat(host)
}

func modelOf(host, url string) (steerway.Model, error) {
	options := openai.Options{BaseURL: url, APIKey: apiKey, MaxOutput: 8000}
	switch host {
	case "claude":
		return anthropic.New("claude-opus-5-5", anthropic.Options{BaseURL: url, APIKey: apiKey})
	case "older-claude":
		return anthropic.New("claude-haiku-4-5", anthropic.Options{BaseURL: url, APIKey: apiKey, Effort: "low"})
	case "responses":
		options.Effort = "low"
		return openai.New("gpt-5.6", options)
	case "plain", "template":
		return openai.Compatible(host+"-model", options)
	}
	return openai.Preset(host, host+"-model", options)
}

// world is a runtime on SQLite with one session, and the servers of its agents.
type world struct {
	t    *testing.T
	ctx  context.Context
	path string
	// id is that of the session.
	id    string
	hosts []string
	// shift gives each agent another's host at the next start, as an edited config would.
	shift   int
	window  int
	servers map[string]*server
	runtime *steerway.Runtime
	session *steerway.Session

	arrivals chan *exchange
	// held yields what ends a call of the tool "work", once that has begun.
	held chan chan<- error

	watching sync.WaitGroup
	changed  chan struct{}
	mu       sync.Mutex
	events   []event.Event
	seq      int64
	streamed string
	log      bytes.Buffer
	asked    []asked
}

func newWorld(t *testing.T, window int, hosts ...string) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	w := &world{
		t: t, ctx: ctx, path: filepath.Join(t.TempDir(), "sessions.db"), hosts: hosts, window: window, servers: map[string]*server{},
		arrivals: make(chan *exchange), held: make(chan chan<- error), changed: make(chan struct{}, 1),
		// The longest id that a session can have, since providers make cache keys of it.
		id: strings.Repeat("s", 128),
	}
	for _, host := range hosts {
		w.servers[host] = newServer(t, wireOf(host), w.arrivals)
	}
	w.start()
	t.Cleanup(w.stop)
	return w
}

// must ends the test if a call of the session failed.
func (w *world) must(_ any, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	store, err := sqlite.Open(w.ctx, w.path)
	w.must(nil, err)
	config := steerway.Config{Store: store, Logger: slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	for i, name := range w.hosts {
		host := w.hosts[(i+w.shift)%len(w.hosts)]
		model, err := modelOf(host, w.servers[host].url)
		w.must(nil, err)
		config.Agents = append(config.Agents, steerway.Agent{Name: name, Model: recorder{model, w, host}, Instructions: "Be brief.", Tools: w.tools(), ContextWindow: w.window})
	}
	w.runtime, err = steerway.New(config)
	w.must(nil, err)
	session := w.runtime.Session(w.id)
	w.session = session
	w.must(session.Configure(w.ctx, event.SettingsEdit{}))
	w.watching.Go(func() {
		for e, err := range session.Events(w.ctx, w.seq) {
			if err != nil {
				return
			}
			w.record(e)
		}
	})
}

func (w *world) stop() {
	if err := w.runtime.Close(); err != nil {
		w.t.Error(err)
	}
	w.watching.Wait()
}

// Write takes the runtime's log.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) record(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delta, live := e.Body.(*event.Delta); live {
		w.streamed += delta.Text
	}
	if delta, live := e.Body.(*event.CallDelta); live {
		w.streamed += delta.Input
	}
	w.events, w.seq = append(w.events, e), cmp.Or(e.Seq, w.seq)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *world) await(what string, happened func() bool) {
	w.t.Helper()
	for {
		w.mu.Lock()
		done := happened()
		w.mu.Unlock()
		if done {
			return
		}
		select {
		case <-w.changed:
		case <-w.ctx.Done():
			w.t.Fatalf("still waiting for %s", what)
		}
	}
}

func (w *world) info() event.Session {
	info, err := w.session.Info(w.ctx)
	w.must(nil, err)
	return info
}

// history returns every event so far.
func (w *world) history() (events []event.Event) {
	seq := w.info().Seq
	w.await("the events", func() bool {
		events = slices.Clone(w.events)
		return w.seq >= seq
	})
	return events
}

// admitted reports whether x waits for an answer. What a template demands, and that
// it reads no PDF, show only in a refusal; any other one ends the test.
func (w *world) admitted(x *exchange) bool {
	w.t.Helper()
	if x.refused != nil && !x.refusedFor("must alternate") && !x.refusedFor(templateReadsNoPDF) {
		w.t.Fatalf("%s was refused: %s\n%s", x.body.text("model"), encode(x.refused.body), x.raw)
	}
	return x.refused == nil
}

func (x *exchange) refusedFor(words string) bool {
	return x.refused != nil && strings.Contains(encode(x.refused.body), words)
}

func (w *world) arrival() *exchange {
	w.t.Helper()
	select {
	case x := <-w.arrivals:
		return x
	case <-w.ctx.Done():
		w.t.Fatal("no request came")
		return nil
	}
}

func (w *world) request() *exchange {
	w.t.Helper()
	for {
		if x := w.arrival(); w.admitted(x) {
			return x
		}
	}
}

func (w *world) tools() []steerway.Tool {
	fixed := func(name, output string, err error) steerway.Tool {
		return steerway.Tool{Name: name, Description: "A test's tool.", Effect: event.Read, Run: func(context.Context, *steerway.Call) (string, error) { return output, err }}
	}
	deploy := fixed("deploy", "Deployed.", nil)
	deploy.Effect, deploy.Approval = event.Irreversible, steerway.Always
	return []steerway.Tool{
		fixed("look", "<a> & \"b\" \x00 \xff é", nil), fixed("nothing", "", nil), fixed("spaces", " \n", nil),
		fixed("broken", "", errors.New("no such file")), fixed("dump", strings.Repeat("a long line\n", 500), nil), deploy,
		{Name: "ask", Effect: event.Write, Run: func(_ context.Context, c *steerway.Call) (string, error) { return c.Ask("Which one?") }},
		{Name: "later", Effect: event.Write, Run: func(_ context.Context, c *steerway.Call) (string, error) { return "", c.Defer("Sent off.", 0) }},
		{Name: "work", Effect: event.Write, Detachable: true, Run: w.work},
	}
}

func (w *world) work(ctx context.Context, _ *steerway.Call) (string, error) {
	end := make(chan error, 1)
	select {
	case w.held <- end:
	case <-ctx.Done():
	}
	select {
	case err := <-end:
		return "Worked.", err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
