// Package steerwaytest helps to test agents without a real model.
package steerwaytest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// ModelFunc is what a scripted model does with one request. It is a
// [steerway.Model] itself, for a model that decides from the request.
type ModelFunc func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error)

// Generate implements [steerway.Model].
func (f ModelFunc) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	return f(ctx, req, emit)
}

// Say streams text and then each call, and replies with them.
func Say(text string, calls ...event.Call) ModelFunc {
	return func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: text})
		for i, call := range calls {
			emit(steerway.Chunk{Call: &steerway.CallChunk{Index: i, ID: call.ID, Tool: call.Tool, Input: string(call.Input), Effect: call.Effect}})
		}
		return event.Reply{Text: text, Calls: calls}, nil
	}
}

// Call makes a call of a tool, with input as its JSON. It panics if input has
// none.
func Call(tool string, input any) event.Call {
	data, err := json.Marshal(input)
	if err != nil {
		panic(fmt.Sprintf("steerwaytest.Call(%q): %v", tool, err))
	}
	return event.Call{Tool: tool, Input: data}
}

// Model gives its answers in order, one to a request, and remembers the
// requests. A request beyond the last answer fails its turn.
type Model struct {
	mu       sync.Mutex
	answers  []ModelFunc
	requests []steerway.Request
}

// NewModel makes a model with a script.
func NewModel(answers ...ModelFunc) *Model { return &Model{answers: answers} }

// Generate implements [steerway.Model].
func (m *Model) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	m.mu.Lock()
	m.requests = append(m.requests, req)
	n := len(m.requests)
	m.mu.Unlock()
	if n > len(m.answers) {
		return event.Reply{}, fmt.Errorf("the scripted model has %d answers, and this is request %d", len(m.answers), n)
	}
	return m.answers[n-1](ctx, req, emit)
}

// Requests returns the requests so far.
func (m *Model) Requests() []steerway.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Hold keeps a model or a tool at a known point, so that a test can order
// things around it without sleeping.
type Hold struct {
	reached, released chan struct{}
	reach, release    sync.Once
}

// NewHold makes a hold that nothing has reached.
func NewHold() *Hold {
	return &Hold{reached: make(chan struct{}), released: make(chan struct{})}
}

// Wait blocks until the hold is released, or returns ctx's error. Call it from a
// tool or a hook.
func (h *Hold) Wait(ctx context.Context) error {
	h.reach.Do(func() { close(h.reached) })
	select {
	case <-h.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Before holds a request, and then gives answer.
func (h *Hold) Before(answer ModelFunc) ModelFunc {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		if err := h.Wait(ctx); err != nil {
			return event.Reply{}, err
		}
		return answer(ctx, req, emit)
	}
}

// After lets answer stream, and holds the request just before it returns.
func (h *Hold) After(answer ModelFunc) ModelFunc {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		reply, err := answer(ctx, req, emit)
		if err := h.Wait(ctx); err != nil {
			return event.Reply{}, err
		}
		return reply, err
	}
}

// Reached is closed once something waits at the hold.
func (h *Hold) Reached() <-chan struct{} { return h.reached }

// Release lets everything through, now and later.
func (h *Hold) Release() { h.release.Do(func() { close(h.released) }) }
