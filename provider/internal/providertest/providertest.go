// Package providertest has what the tests of every provider share.
package providertest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Serve returns the URL of a host that lasts as long as the test.
func Serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Must is for a model whose options are valid.
func Must(model steerway.Model, err error) steerway.Model {
	if err != nil {
		panic(err)
	}
	return model
}

// Streaming answers every request with the same events.
func Streaming(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream)
	}
}

// Says returns an entry of history that is only text.
func Says(role event.Role, text string) event.Entry {
	return event.Entry{Role: role, Content: event.Content{Text: text}}
}

// Call returns a call whose input need not be JSON.
func Call(id, tool, input string) event.Call {
	return event.Call{ID: id, Tool: tool, Input: json.RawMessage(input)}
}

// Metered completes a wanted reply's usage: it names the model, and is incomplete if it has no counts.
func Metered(want event.Reply, model string) event.Reply {
	want.Usage.Model, want.Usage.Incomplete = model, want.Usage == event.Usage{}
	return want
}

// caches has a cache for each test, so that its requests go on from each other as a session's do.
var caches sync.Map

// Generate asks for a reply, and checks that it is the sum of what was emitted.
func Generate(t *testing.T, model steerway.Model, req steerway.Request) (event.Reply, error) {
	t.Helper()
	cache, _ := caches.LoadOrStore(t, &history.Cache{})
	streamed := map[int]event.Call{}
	reply, err := heard(t, func(emit func(steerway.Chunk)) (event.Reply, error) {
		return model.Generate(history.WithCache(t.Context(), cache.(*history.Cache)), req, func(c steerway.Chunk) {
			if emit(c); c.Call != nil {
				call := streamed[c.Call.Index]
				streamed[c.Call.Index] = event.Call{ID: call.ID + c.Call.ID, Tool: call.Tool + c.Call.Tool, Input: append(call.Input, c.Call.Input...)}
			}
		})
	})
	if err != nil || reply.Cut != "" {
		return reply, err
	}
	// An input that no piece gave is an empty object.
	same := len(streamed) == len(reply.Calls)
	for i, call := range reply.Calls {
		got := streamed[i]
		same = same && got.ID == call.ID && got.Tool == call.Tool &&
			cmp.Or(strings.TrimSpace(string(got.Input)), "{}") == strings.TrimSpace(string(call.Input))
	}
	if !same {
		t.Errorf("emitted the calls %+v for %+v", streamed, reply.Calls)
	}
	return reply, nil
}

func heard(t *testing.T, speak func(emit func(steerway.Chunk)) (event.Reply, error)) (event.Reply, error) {
	t.Helper()
	var text, reasoning strings.Builder
	reply, err := speak(func(c steerway.Chunk) {
		text.WriteString(c.Text)
		reasoning.WriteString(c.Reasoning)
	})
	if err == nil && (reply.Text != text.String() || reply.Reasoning != reasoning.String()) {
		t.Errorf("emitted %q and %q for the reply %+v", text.String(), reasoning.String(), reply)
	}
	return reply, err
}
