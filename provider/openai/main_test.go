package openai_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/openai"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	key  = "sk-very-secret"
	done = "data: [DONE]\n\n"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func streaming(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream)
	}
}

func modelAt(url string) steerway.Model {
	return openai.Compatible("tiny", openai.Options{BaseURL: url, APIKey: key})
}

func frame(data string) string    { return "data: " + data + "\n\n" }
func delta(fields string) string  { return frame(`{"choices":[{"delta":{` + fields + `}}]}`) }
func calls(list string) string    { return delta(`"tool_calls":[` + list + `]`) }
func finish(reason string) string { return frame(`{"choices":[{"finish_reason":"` + reason + `"}]}`) }

func says(role event.Role, text string) event.Entry {
	return event.Entry{Role: role, Content: event.Content{Text: text}}
}

func call(id, tool, input string) event.Call {
	return event.Call{ID: id, Tool: tool, Input: json.RawMessage(input)}
}

// generate also checks that a reply is the sum of what was emitted.
func generate(t *testing.T, model steerway.Model, req steerway.Request) (event.Reply, error) {
	t.Helper()
	var text, reasoning strings.Builder
	reply, err := model.Generate(t.Context(), req, func(c steerway.Chunk) {
		text.WriteString(c.Text)
		reasoning.WriteString(c.Reasoning)
	})
	if err == nil && (reply.Text != text.String() || reply.Reasoning != reasoning.String()) {
		t.Errorf("emitted %q and %q for the reply %+v", text.String(), reasoning.String(), reply)
	}
	return reply, err
}

func greet(t *testing.T, model steerway.Model) (event.Reply, error) {
	t.Helper()
	return generate(t, model, steerway.Request{History: []event.Entry{says(event.UserRole, "hi")}})
}

func sameJSON(t *testing.T, want string, got []byte) {
	t.Helper()
	var wanted, actual any
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(got, &actual); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wanted, actual); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
