package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
)

// A turn's message tells the host how to answer. A session's long replies come before any others.
const (
	longReply  = "[long]"
	shortReply = "[short]"
	// heldReply begins and never ends.
	heldReply = "[held]"
)

// A step that builds history adds so many bytes of each kind.
const (
	thinkingBytes, signatureBytes, textBytes, inputBytes, resultBytes = 100, 300, 200, 600, 2800

	stepBytes = thinkingBytes + signatureBytes + textBytes + inputBytes + resultBytes
)

// sourceCode returns n bytes that need escapes in JSON as often as a program's text does.
func sourceCode(n int) string {
	const lines = "func load(path string) (*Config, error) {\n\tdata, err := os.ReadFile(path)\n\tif err != nil && len(data) < 1 {\n" +
		"\t\treturn nil, fmt.Errorf(\"reading %q: %w\", path, err)\n\t}\n\n\t// The defaults apply to whatever the file leaves out.\n\treturn parse(data)\n}\n\n"
	return strings.Repeat(lines, n/len(lines)+1)[:n]
}

// hostReply is a reply with one call, in no particular format.
type hostReply struct {
	thinking, signature, text, id, input string
	// read is the size of the request, in tokens.
	read int
}

// hostFormats gives the frames of a reply, by the last word of the request's path.
var hostFormats = map[string]func(hostReply) []object{
	"messages": func(r hostReply) []object {
		var blocks []object
		if r.text != "" {
			blocks = []object{{"type": "thinking", "thinking": r.thinking, "signature": r.signature}, {"type": "text", "text": r.text}}
		}
		frames := []object{{"type": "message_start", "message": object{"usage": object{"input_tokens": r.read}}}}
		for i, block := range append(blocks, object{"type": "tool_use", "id": r.id, "name": "act", "input": json.RawMessage(r.input)}) {
			frames = append(frames, object{"type": "content_block_start", "index": i, "content_block": block}, object{"type": "content_block_stop", "index": i})
		}
		return append(frames, object{"type": "message_delta", "delta": object{"stop_reason": "tool_use"}}, object{"type": "message_stop"})
	},
	"responses": func(r hostReply) []object {
		var items, frames []object
		if r.text != "" {
			items = []object{
				{"type": "reasoning", "id": "rs_" + r.id, "summary": []object{{"type": "summary_text", "text": r.thinking}}, "encrypted_content": r.signature},
				{"type": "message", "id": "msg_" + r.id, "content": []object{{"type": "output_text", "text": r.text}}},
			}
		}
		for _, item := range append(items, object{"type": "function_call", "call_id": r.id, "name": "act", "arguments": r.input}) {
			frames = append(frames, object{"type": "response.output_item.done", "item": item})
		}
		return append(frames, object{"type": "response.completed", "response": object{"usage": object{"input_tokens": r.read}}})
	},
	"completions": func(r hostReply) []object {
		call := object{"index": 0, "id": r.id, "function": object{"name": "act", "arguments": r.input}}
		return []object{
			{"choices": []object{{"delta": object{"reasoning_content": r.thinking + r.signature, "content": r.text}}}},
			{"choices": []object{{"delta": object{"tool_calls": []object{call}}, "finish_reason": "tool_calls"}}, "usage": object{"prompt_tokens": r.read}},
		}
	},
}

// historyHost answers every request with a call, in the three formats of Steerway's providers.
type historyHost struct{ calls atomic.Int64 }

func (h *historyHost) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(r.ContentLength, 0))
	_, err := io.ReadFull(r.Body, body)
	format, known := hostFormats[path.Base(r.URL.Path)]
	if err != nil || !known {
		return
	}
	short, held := bytes.Contains(body, []byte(shortReply)), bytes.Contains(body, []byte(heldReply))
	reply := hostReply{id: "call_" + strconv.FormatInt(h.calls.Add(1), 10), input: "{}", read: len(body) / bytesPerToken}
	if !short {
		input, _ := json.Marshal(object{"text": sourceCode(inputBytes)}) // it holds only plain values
		reply.thinking, reply.signature = sourceCode(thinkingBytes), strings.Repeat("s", signatureBytes)
		reply.text, reply.input = sourceCode(textBytes), string(input)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if held {
		fmt.Fprint(w, ": thinking\n\n")
		_ = http.NewResponseController(w).Flush() // the client would wait in vain, and fail
		<-r.Context().Done()
		return
	}
	for _, frame := range format(reply) {
		data, _ := json.Marshal(frame) // as above
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

// hostModels is a child's job: it prints its address, and is a historyHost until its input ends.
func hostModels() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	web := &http.Server{Handler: &historyHost{}}
	go func() { _ = web.Serve(listener) }() // the parent's requests would fail
	defer web.Close()
	fmt.Println(listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// startHistoryHost runs the host in a process of its own, so that its CPU and memory are not counted.
func startHistoryHost(ctx context.Context) (url string, stop func() error, err error) {
	cmd, err := job{Kind: "host"}.command(ctx)
	if err != nil {
		return "", nil, err
	}
	leash, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() error { return errors.Join(leash.Close(), cmd.Wait()) }
	var address string
	if _, err := fmt.Fscanln(out, &address); err != nil {
		return "", nil, errors.Join(fmt.Errorf("starting the model's host: %w", err), stop())
	}
	return "http://" + address + "/v1", stop, nil
}
