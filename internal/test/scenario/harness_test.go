package scenario

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(withPostgres{m}) }

// A harness is one database, the runtime on it, and its session "s".
type harness struct {
	*testing.T
	// ctx ends, on the test's own clock, if the test would otherwise hang.
	ctx       context.Context
	openStore func() store.Store

	// These are read by start.
	agent       steerway.Agent
	limits      steerway.Limits
	beforeStore func(context.Context, *steerway.Incoming) error
	mayRun      func(event.Overview) bool
	// noTimers gives the runtime a store that has no optional ability.
	noTimers bool
	// wrapStore, unless nil, makes the runtime's store.
	wrapStore func(*tappedStore) store.Store

	fleet *fleetStore
	store *tappedStore
	rt    *steerway.Runtime
	s     *steerway.Session

	mu       sync.Mutex
	requests map[string][][]event.Entry
	runs     []string
	// rewritesHistory says that a request need not extend the one before.
	rewritesHistory bool
	// defaultWindow leaves an agent that sets no window as it is.
	defaultWindow bool
}

func run(t *testing.T, test func(h *harness)) {
	t.Helper()
	t.Parallel()
	for _, database := range databases {
		t.Run(database.name, func(t *testing.T) { runOn(t, database.create(t), test) })
	}
}

func runOn(t *testing.T, open opener, test func(h *harness)) {
	synctest.Test(t, func(t *testing.T) {
		openStore := func() store.Store {
			t.Helper()
			s, err := open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
		defer cancel()
		test(&harness{T: t, ctx: ctx, openStore: openStore, requests: map[string][][]event.Entry{}})
	})
}

func runCase(t *testing.T, name string, test func(h *harness)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { run(t, test) })
}

// start runs the agent with a model that gives these answers in order, and "ok"
// from then on. The script goes on across restarts.
func (h *harness) start(answers ...steerwaytest.ModelFunc) {
	h.Helper()
	if h.agent.Loop == nil {
		asked := 0
		h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			h.mu.Lock()
			h.record(req)
			answer := say("ok")
			if asked < len(answers) {
				answer = answers[asked]
			}
			asked++
			h.mu.Unlock()
			return answer(ctx, req, emit)
		})
	}
	h.open()
}

// record checks what must hold of every request in every test.
func (h *harness) record(req steerway.Request) {
	history, earlier := slices.Clone(req.History), h.requests[req.Session]
	h.requests[req.Session] = append(earlier, history)
	if len(earlier) > 0 && !h.rewritesHistory {
		last := earlier[len(earlier)-1]
		if diff := cmp.Diff(last, history[:min(len(last), len(history))], cmp.Comparer(bytes.Equal)); diff != "" {
			h.Errorf("a request does not extend the one before:\n%s", diff)
		}
	}
	if len(history) == 0 || history[len(history)-1].Role == event.AssistantRole {
		h.Errorf("a request is empty or ends on the assistant: %q", lines(history))
	}
	var owed []event.Call
	for _, e := range history {
		switch {
		case len(owed) == 0 && e.Role != event.ToolRole:
			owed = e.Calls
		case len(owed) > 0 && e.Role == event.ToolRole && e.Call == owed[0].ID:
			owed = owed[1:]
		default:
			h.Errorf("calls and results do not pair up: %q", lines(history))
		}
	}
	if len(owed) > 0 {
		h.Errorf("a request lacks a result: %q", lines(history))
	}
}

func (h *harness) open() {
	h.Helper()
	h.store = &tappedStore{Store: h.openStore()}
	switch {
	case h.noTimers:
		h.rt = h.runtime(h.store)
	case h.wrapStore != nil:
		h.rt = h.runtime(h.wrapStore(h.store))
	default:
		h.rt = h.runtime(h.store.withTimers(h.store))
	}
	h.s = h.rt.Session("s")
}

func (h *harness) runtime(s store.Store) *steerway.Runtime {
	h.Helper()
	if h.agent.ContextWindow == 0 && !h.defaultWindow {
		h.agent.ContextWindow = 1 << 30 // so that only the tests of compaction meet one
	}
	rt, err := steerway.New(steerway.Config{
		Store: s, Agents: []steerway.Agent{h.agent}, Limits: h.limits, BeforeStore: h.beforeStore, Runs: h.mayRun, Logger: slog.New(slog.DiscardHandler),
	})
	h.ok(err)
	h.Cleanup(func() { h.ok(rt.Close()) })
	return rt
}

func (h *harness) restart() {
	h.Helper()
	h.ok(h.rt.Close())
	h.open()
}

// crash restarts the runtime, and lets it store nothing on its way out.
func (h *harness) crash() {
	h.Helper()
	h.store.disturb(failing)
	h.restart()
}

// The two ways for a process to go.
var endings = map[string]func(*harness){"shutdown": (*harness).restart, "crash": (*harness).crash}

// settle lets everything happen that can, polls included.
func settle() {
	time.Sleep(2500 * time.Millisecond)
	synctest.Wait()
}

func (h *harness) reach(hold *steerwaytest.Hold) {
	h.Helper()
	select {
	case <-hold.Reached():
	case <-h.ctx.Done():
		h.Fatal("nothing reached the hold")
	}
}

// background starts f, and returns the way to wait for its result.
func background[R any](h *harness, f func() (R, error)) func() (R, error) {
	var result R
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = f()
	}()
	synctest.Wait()
	return func() (R, error) {
		select {
		case <-done:
			return result, err
		case <-h.ctx.Done():
			return *new(R), h.ctx.Err()
		}
	}
}

func (h *harness) ok(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// must drops the result of a call that has to succeed.
func (h *harness) must(_ any, err error) {
	h.Helper()
	h.ok(err)
}

func (h *harness) refused(err, want error) {
	h.Helper()
	if !errors.Is(err, want) {
		h.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](h *harness, what string, got, want T) {
	h.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		h.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (h *harness) contains(text, want string) {
	h.Helper()
	if !strings.Contains(text, want) {
		h.Fatalf("%q lacks %q", text, want)
	}
}
