//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

type object = map[string]any

// model is a Chat Completions host whose replies a test writes.
type model struct {
	t        *testing.T
	url      string
	requests chan *request
}

// request stays open, and so holds its turn, until the test ends the reply.
type request struct {
	Model    string
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
	Tools []struct {
		Function struct{ Name, Description string }
	}
	authorization string
	frames        chan object
}

// newModel hands each request to script, or to next if that is nil.
func newModel(t *testing.T, script func(*request)) *model {
	m := &model{t: t, requests: make(chan *request, 100)}
	if script == nil {
		script = func(r *request) { m.requests <- r }
	}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		r := &request{authorization: in.Header.Get("Authorization"), frames: make(chan object, 100)}
		// Only once the body is read to its end does a hang-up end the context.
		if body, err := io.ReadAll(in.Body); err != nil || json.Unmarshal(body, r) != nil {
			return // its sender was killed
		}
		script(r)
		r.stream(w, in.Context().Done())
	}))
	t.Cleanup(host.Close)
	m.url = host.URL + "/v1"
	return m
}

// flags returns args, followed by the flags that choose this model.
func (m *model) flags(args ...string) []string {
	return append(args, "--model", "openai-compatible/org/scripted", "--base-url", m.url)
}

func (m *model) next() *request {
	m.t.Helper()
	select {
	case r := <-m.requests:
		return r
	case <-time.After(patience):
		m.t.Fatal("the model was not asked")
		return nil
	}
}

func (r *request) stream(w http.ResponseWriter, gone <-chan struct{}) {
	for {
		select {
		case <-gone:
			return
		case frame, open := <-r.frames:
			if open && frame == nil {
				panic(http.ErrAbortHandler)
			}
			if frame["error"] != nil {
				http.Error(w, string(must(json.Marshal(frame))), http.StatusBadRequest)
				return
			}
			if frame["broken"] != nil {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "text/event-stream")
			if !open {
				fmt.Fprint(w, "data: [DONE]\n\n")
				return
			}
			fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(object{"choices": []object{frame}})))
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func (r *request) say(text string) { r.frames <- object{"delta": object{"content": text}} }

func (r *request) end(reason string) {
	r.frames <- object{"delta": object{}, "finish_reason": reason}
	close(r.frames)
}

func (r *request) answer(text string) {
	r.say(text)
	r.end("stop")
}

func (r *request) call(tool, input string) {
	r.frames <- object{"delta": object{"tool_calls": []object{{
		"index": 0, "id": "c1", "type": "function", "function": object{"name": tool, "arguments": input},
	}}}}
	r.end("tool_calls")
}

// breakOff drops the connection in the middle of the reply.
func (r *request) breakOff() { r.frames <- nil }

func (r *request) refuse(why string) { r.frames <- object{"error": object{"message": why}} }

// texts returns every part that the request has under a role.
func (r *request) texts(role string) (texts []string) {
	for _, message := range r.Messages {
		var parts []struct{ Type, Text string }
		var whole string
		switch {
		case message.Role != role:
		case json.Unmarshal(message.Content, &whole) == nil:
			texts = append(texts, whole)
		case json.Unmarshal(message.Content, &parts) == nil:
			for _, part := range parts {
				if part.Type != "text" {
					part.Text = part.Type
				}
				texts = append(texts, part.Text)
			}
		}
	}
	return texts
}

// said returns what users said, without the runtime's notices.
func (r *request) said() (said []string) {
	for _, text := range r.texts("user") {
		if !strings.HasPrefix(text, "[") {
			said = append(said, text)
		}
	}
	return said
}

func (r *request) last() string {
	said := r.said()
	return said[len(said)-1]
}

func echo(r *request) { r.answer("You said: " + r.last()) }
