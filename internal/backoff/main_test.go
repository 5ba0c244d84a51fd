package backoff_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/openai"
	"github.com/steerway/steerway/store/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// latency is how long the host takes to begin a reply. A refusal takes a tenth of it.
const latency = 300 * time.Millisecond

// A request is what the host was sent, and when, on the test's clock.
type request struct {
	at        time.Duration
	key, body string
}

type response struct {
	status           int
	retryAfter, body string
}

var (
	reply       = response{status: 200, body: `data: {"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"}
	unavailable = response{status: 503}
	tooSoon     = response{status: 429, retryAfter: "1"}
)

// world is a runtime on SQLite whose agents talk to a host in memory. Each agent has a model
// of its own. The agent "other-key" has another key, and "other-model" another model's name.
type world struct {
	*testing.T
	runtime *steerway.Runtime
	host    string
	began   time.Time
	answer  func(request) response

	mu       sync.Mutex
	requests []request
}

// worlds gives each world a host name of its own, since limiters belong to the process.
var worlds atomic.Int32

func run(t *testing.T, answer func(request) response, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, began: time.Now(), answer: answer, host: fmt.Sprintf("host%d.test", worlds.Add(1))}
		original := http.DefaultTransport
		http.DefaultTransport = w
		defer func() { http.DefaultTransport = original }()

		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db"))
		w.must(nil, err)
		w.runtime, err = steerway.New(steerway.Config{Store: store, Logger: slog.New(slog.DiscardHandler), Agents: []steerway.Agent{
			w.agent("main", "big", "first-key"), w.agent("twin", "big", "first-key"),
			w.agent("other-key", "big", "second-key"), w.agent("other-model", "small", "first-key"),
		}})
		w.must(nil, err)
		defer func() { w.must(nil, w.runtime.Close()) }()
		test(w)
	})
}

func (w *world) agent(name, model, key string) steerway.Agent {
	m, err := openai.Compatible(model, openai.Options{BaseURL: "http://" + w.host + "/v1", APIKey: key})
	w.must(nil, err)
	return steerway.Agent{Name: name, Model: m, ContextWindow: 8000}
}

func (w *world) must(_ any, err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) now() time.Duration { return time.Since(w.began) }

// RoundTrip is the host.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := response{status: http.StatusNotFound}
	if strings.HasSuffix(r.URL.Path, "/chat/completions") {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		w.mu.Lock()
		got := request{at: w.now(), key: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), body: string(body)}
		w.requests = append(w.requests, got)
		answer = w.answer(got)
		w.mu.Unlock()
	}
	if answer == reply {
		time.Sleep(latency)
	} else {
		time.Sleep(latency / 10)
	}
	if answer.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{
		StatusCode: answer.status, Header: http.Header{"Retry-After": {answer.retryAfter}}, Body: io.NopCloser(strings.NewReader(answer.body)),
	}, nil
}

// sent returns the requests that hold a text.
func (w *world) sent(text string) []request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.requests), func(r request) bool { return !strings.Contains(r.body, text) })
}

// sentBetween counts the requests from one time until before another.
func (w *world) sentBetween(from, to time.Duration) int {
	return len(slices.DeleteFunc(w.sent(""), func(r request) bool { return r.at < from || r.at >= to }))
}

// start sends text to n new sessions of an agent at once.
func (w *world) start(agent, text string, n int) []*steerway.Session {
	return w.startFor("", agent, text, n)
}

func (w *world) startFor(tenant, agent, text string, n int) []*steerway.Session {
	sessions := make([]*steerway.Session, n)
	var sending sync.WaitGroup
	for i := range sessions {
		s := w.runtime.Session(fmt.Sprintf("%s-%s-%d", agent, text, i))
		sessions[i] = s
		sending.Go(func() {
			_, err := s.Configure(w.Context(), event.SettingsEdit{Agent: agent, Tenant: &tenant})
			if err == nil {
				_, err = s.Followup(w.Context(), text)
			}
			if err != nil {
				w.Error(err)
			}
		})
	}
	sending.Wait()
	return sessions
}

// ended waits for the first turn of each session to end with an outcome, and returns the last one's reason.
func (w *world) ended(sessions []*steerway.Session, want event.Outcome) (reason string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), 20*time.Minute)
	defer cancel()
	for _, s := range sessions {
		for e, err := range s.Events(ctx, 0) {
			w.must(nil, err)
			if end, is := e.Body.(*event.TurnEnded); is {
				if reason = end.Reason; end.Outcome != want {
					w.Fatalf("the turn of %s is %s (%s), want %s", s.ID(), end.Outcome, reason, want)
				}
				break
			}
		}
	}
	return reason
}
