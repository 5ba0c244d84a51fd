//go:build unix

package manual

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

type object = map[string]any

// reply is what the scripted model says to one request.
type reply struct {
	// needs is a text that the request must have.
	needs string
	text  string
	// tool and input are the reply's call, if it has one.
	tool, input string
	// unfinished keeps the reply open until Steerway ends it, so that the reader can steer.
	unfinished bool
}

// codingReplies are the model's part in the guide to steering a coding agent.
var codingReplies = []reply{
	{
		needs: "Change the greeting", text: "I will change the script first.",
		tool: "edit_file", input: `{"path": "greet.sh", "old": "Hello", "new": "Welcome"}`,
	},
	{
		text: "Now the old announcement.", unfinished: true,
		tool: "edit_file", input: `{"path": "NEWS.md", "old": "Hello", "new": "Wel`,
	},
	{
		needs: "Leave NEWS.md alone", text: "I will leave it, and try the script.",
		tool: "run_command", input: `{"command": "sh greet.sh"}`,
	},
	{needs: `Welcome\n`, text: "The script now prints Welcome."},
}

// startModel starts a Chat Completions host that gives codingReplies in order, and returns its URL.
func startModel(t *testing.T) string {
	var asked atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, req *http.Request) {
		// Only once the body is read to its end does a hang-up end the context.
		body, err := io.ReadAll(req.Body)
		n := int(asked.Add(1))
		if err != nil || n > len(codingReplies) || !bytes.Contains(body, []byte(codingReplies[n-1].needs)) {
			t.Errorf("the script has no reply to request %d (%v): %s", n, err, body)
			http.Error(w, "the script has no reply", http.StatusBadRequest)
			return
		}
		next := codingReplies[n-1]
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(choice object) {
			fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(object{"choices": []object{choice}})))
			_ = http.NewResponseController(w).Flush() // a hang-up ends the request below
		}
		send(object{"delta": object{"content": next.text}})
		reason := "stop"
		if next.tool != "" {
			reason = "tool_calls"
			send(object{"delta": object{"tool_calls": []object{{
				"index": 0, "id": fmt.Sprint("c", n), "type": "function", "function": object{"name": next.tool, "arguments": next.input},
			}}}})
		}
		if next.unfinished {
			<-req.Context().Done()
			return
		}
		send(object{"delta": object{}, "finish_reason": reason})
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	host := httptest.NewServer(routes)
	t.Cleanup(host.Close)
	return host.URL + "/v1"
}
