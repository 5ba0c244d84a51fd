package anthropic_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var serve, streaming, generate, says, call = providertest.Serve, providertest.Streaming, providertest.Generate, providertest.Says, providertest.Call

const key = "sk-ant-very-secret"

func refusing(status int, kind, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%q}}`, kind, text)
	}
}

func modelAt(url string) steerway.Model {
	return providertest.Must(anthropic.New("tiny", anthropic.Options{BaseURL: url, APIKey: key}))
}

func frame(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {%s}\n\n", kind, strings.TrimSuffix(`"type":"`+kind+`",`+fields, ","))
}

func block(index int, start string, deltas ...string) string {
	frames := []string{frame("content_block_start", fmt.Sprintf(`"index":%d,"content_block":{%s}`, index, start))}
	for _, delta := range deltas {
		frames = append(frames, frame("content_block_delta", fmt.Sprintf(`"index":%d,"delta":{%s}`, index, delta)))
	}
	return strings.Join(frames, "") + frame("content_block_stop", fmt.Sprintf(`"index":%d`, index))
}

func text(index int, words string) string {
	return block(index, `"type":"text","text":""`, fmt.Sprintf(`"type":"text_delta","text":%q`, words))
}

func thought(index int, words, signature string) string {
	return block(index, `"type":"thinking","thinking":"","signature":""`,
		fmt.Sprintf(`"type":"thinking_delta","thinking":%q`, words), fmt.Sprintf(`"type":"signature_delta","signature":%q`, signature))
}

func use(index int, id string, pieces ...string) string {
	var deltas []string
	for _, piece := range pieces {
		deltas = append(deltas, fmt.Sprintf(`"type":"input_json_delta","partial_json":%q`, piece))
	}
	return block(index, `"type":"tool_use","id":"`+id+`","name":"look","input":{}`, deltas...)
}

func stop(reason string) string {
	return frame("message_delta", `"delta":{"stop_reason":"`+reason+`"}`) + frame("message_stop", "")
}

func result(id, words string, status event.CallStatus) event.Entry {
	return event.Entry{Role: event.ToolRole, Call: id, Content: event.Content{Text: words}, Status: status}
}

// session is a conversation with a host that records what it is sent.
type session struct {
	steerway.Request
	t       *testing.T
	name    string
	opts    anthropic.Options
	answers chan http.HandlerFunc
	bodies  chan []byte
}

func newSession(t *testing.T, name string, opts anthropic.Options) *session {
	t.Helper()
	s := &session{Request: providertest.Greeting(), t: t, name: name, opts: opts, answers: make(chan http.HandlerFunc, 2), bodies: make(chan []byte, 2)}
	s.opts.APIKey, s.opts.BaseURL = key, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.bodies <- body
		(<-s.answers)(w, r)
	})
	return s
}

// step has a new model answer with these blocks, adds the reply and its results
// or else a user's message to the history, and returns the last body sent.
func (s *session) step(blocks string) (body gjson.Result) {
	s.t.Helper()
	s.answers <- streaming(blocks + stop("end_turn"))
	reply, err := generate(s.t, providertest.Must(anthropic.New(s.name, s.opts)), s.Request)
	if err != nil {
		s.t.Fatal(err)
	}
	entry := says(event.AssistantRole, reply.Text)
	entry.Calls, entry.Raw = reply.Calls, reply.Raw
	s.History = append(s.History, entry)
	for _, c := range reply.Calls {
		s.History = append(s.History, result(c.ID, "seen", event.CallCompleted))
	}
	if len(reply.Calls) == 0 {
		s.History = append(s.History, says(event.UserRole, "more"))
	}
	for len(s.bodies) > 0 {
		body = gjson.ParseBytes(<-s.bodies)
	}
	return body
}

func sameJSON(t *testing.T, want string, got gjson.Result) {
	t.Helper()
	if diff := cmp.Diff(gjson.Parse(want).Value(), got.Value()); diff != "" || !json.Valid([]byte(want)) {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
