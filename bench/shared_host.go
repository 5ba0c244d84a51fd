package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// A modelHost speaks OpenAI's chat completions, and answers "done" at once unless
// its script says otherwise.
type modelHost struct {
	*httptest.Server
	requests atomic.Int64
	script   atomic.Pointer[func(modelRequest) modelAnswer]
}

type modelRequest struct{ body []byte }

func (r modelRequest) has(text string) bool { return bytes.Contains(r.body, []byte(text)) }

// A modelAnswer is a refusal with this status, or else these calls, or else "done".
type modelAnswer struct {
	status int
	calls  []object
}

func newModelHost(ctx context.Context) *modelHost {
	h := &modelHost{}
	h.play(func(modelRequest) modelAnswer { return modelAnswer{} })
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
		_, err := body.ReadFrom(r.Body)
		if err != nil || r.Method != http.MethodPost || ctx.Err() != nil {
			http.NotFound(w, r)
			return
		}
		h.requests.Add(1)
		(*h.script.Load())(modelRequest{body.Bytes()}).write(w)
	}))
	return h
}

func (h *modelHost) play(script func(modelRequest) modelAnswer) { h.script.Store(&script) }

func (a modelAnswer) write(w http.ResponseWriter) {
	if a.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	if a.status != 0 {
		http.Error(w, `{"error": {"message": "try again later"}}`, a.status)
		return
	}
	choice := object{"delta": object{"content": "done"}, "finish_reason": "stop"}
	if a.calls != nil {
		choice = object{"delta": object{"tool_calls": a.calls}, "finish_reason": "tool_calls"}
	}
	frame, _ := json.Marshal(object{"choices": []object{choice}}) // it holds only plain values
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", frame)
}
