package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/schema"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store/sqlite"
)

// rig is a real Eino agent on real SQLite, whose model the test plays.
type rig struct {
	*testing.T
	ctx      context.Context
	config   adk.ChatModelAgentConfig
	opts     Options
	rt       *steerway.Runtime
	session  *steerway.Session
	requests chan *request

	mu  sync.Mutex
	ran []string
}

// request holds the model until the test ends it.
type request struct {
	input []*schema.Message
	say   func(*schema.Message)
	end   chan error
}

func newRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, requests: make(chan *request), opts: Options{Tools: map[string]Policy{}}}
	r.config = adk.ChatModelAgentConfig{Name: "test", Instruction: "Be brief.", Model: script(r.model)}
	return r
}

func (r *rig) model(ctx context.Context, input []*schema.Message, say func(*schema.Message)) error {
	asked := &request{input: input, say: say, end: make(chan error, 1)}
	select {
	case r.requests <- asked:
	case <-ctx.Done():
	}
	select {
	case err := <-asked.end:
		return err
	case <-ctx.Done():
		return nil // as if the reply were whole, which the adapter must not believe
	}
}

func (r *rig) add(t tool.BaseTool, policy Policy) {
	r.config.ToolsConfig.Tools = append(r.config.ToolsConfig.Tools, t)
	r.opts.Tools[must(t.Info(r.ctx)).Name] = policy
}

// tool adds one that notes each run, and then does work unless that is nil.
func (r *rig) tool(name string, policy Policy, work func(context.Context) error) {
	r.add(must(utils.InferTool(name, name, func(ctx context.Context, _ struct{}) (string, error) {
		r.mu.Lock()
		r.ran = append(r.ran, name)
		r.mu.Unlock()
		if work == nil {
			return name + " done", nil
		}
		return name + " done", work(ctx)
	})), policy)
}

// heldTool adds one that says when it runs, and runs until it is released.
func (r *rig) heldTool(name string, effect event.Effect) (awaitStart, release func()) {
	started, released := make(chan struct{}), make(chan struct{})
	r.tool(name, Policy{Effect: effect}, func(ctx context.Context) error {
		close(started)
		return until(ctx, released)
	})
	return func() { check(until(r.ctx, started)) }, func() { close(released) }
}

func (r *rig) open(dir string) {
	agent := must(Adapt(r.ctx, &r.config, r.opts))
	db := must(sqlite.Open(r.ctx, filepath.Join(dir, "steerway.db")))
	rt := must(steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}}))
	r.Cleanup(func() { _ = rt.Close() })
	r.rt, r.session = rt, rt.Session("s")
}

func (r *rig) begin() {
	r.open(r.TempDir())
	must(r.session.Followup(r.ctx, "Go."))
}

// asked waits for the model's next request, and checks how its messages end.
func (r *rig) asked(tail ...string) *request {
	r.Helper()
	select {
	case asked := <-r.requests:
		var got []string
		for _, message := range asked.input {
			got = append(got, fmt.Sprintf("%s: %s", message.Role, message.Content))
		}
		if len(got) < len(tail) || !slices.EqualFunc(got[len(got)-len(tail):], tail, matches) {
			r.Fatalf("the model was sent\n%q\nwhich should end with\n%q", got, tail)
		}
		return asked
	case <-r.ctx.Done():
		r.Fatalf("the model was not asked with %q", tail)
		return nil
	}
}

// matches takes "*" in want for any text.
func matches(got, want string) bool {
	before, after, open := strings.Cut(want, "*")
	rest, begins := strings.CutPrefix(got, before)
	return got == want || open && begins && strings.Contains(rest, strings.TrimSuffix(after, "*"))
}

func (q *request) reply(text string, tools ...string) {
	var calls []schema.ToolCall
	for _, name := range tools {
		calls = append(calls, toolCall(name, "{}"))
	}
	q.replyWith(schema.AssistantMessage(text, calls))
}

func (q *request) replyWith(message *schema.Message) {
	q.say(message)
	q.end <- nil
}

// firstEvent returns the session's first event of a type.
func firstEvent[Body event.Body](r *rig) (body Body) {
	r.Helper()
	for e, err := range r.session.Events(r.ctx, 0) {
		check(err)
		if body, is := e.Body.(Body); is {
			return body
		}
	}
	r.Fatalf("there was no %T", body)
	return body
}

// ended waits for the first turn to end, and checks its outcome and calls.
func (r *rig) ended(outcome event.Outcome, calls ...string) event.Turn {
	r.Helper()
	firstEvent[*event.TurnEnded](r)
	turn := must(r.session.Turn(r.ctx, 1))
	if got := statuses(turn.Calls); turn.Outcome != outcome || !slices.Equal(got, calls) {
		r.Fatalf("the turn ended %s (%s) with %q, want %s with %q", turn.Outcome, turn.Reason, got, outcome, calls)
	}
	return turn
}

func statuses(calls []event.CallReport) (all []string) {
	for _, call := range calls {
		all = append(all, fmt.Sprintf("%s %s", call.Tool, call.Status))
	}
	return all
}

func (r *rig) wantRan(names ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := slices.Sorted(slices.Values(r.ran)); !slices.Equal(got, names) {
		r.Fatalf("the tools that ran are %q, want %q", got, names)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
