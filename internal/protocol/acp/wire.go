package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"
)

const (
	// maxMessage is the SDK's limit, at which it would drop the connection.
	maxMessage = 10 << 20
	// maxLine is how much is read to find the id under which to refuse a message.
	maxLine = 128 << 20
)

// wire hands the SDK the editor's calls one at a time. The SDK runs each in a
// goroutine of its own, where a cancel could overtake its prompt, and a prompt
// the one before it.
type wire struct {
	in     *bufio.Scanner
	unread []byte
	latest atomic.Pointer[call]

	writing sync.Mutex
	out     io.Writer
}

// call is a request or a notification that keeps the next one waiting until it
// is answered or released.
type call struct {
	id        string
	isRequest bool
	released  chan struct{}
	release   func()
}

func newCall(id string, isRequest bool) *call {
	released := make(chan struct{})
	return &call{id: id, isRequest: isRequest, released: released, release: sync.OnceFunc(func() { close(released) })}
}

// newWire returns a wire that reads nothing until start.
func newWire(in io.Reader, out io.Writer) *wire {
	w := &wire{in: bufio.NewScanner(in), out: out}
	w.in.Buffer(nil, maxLine)
	w.latest.Store(newCall("", false))
	return w
}

func (w *wire) start() { w.current().release() }

func (w *wire) current() *call { return w.latest.Load() }

func (w *wire) Read(p []byte) (int, error) {
	for len(w.unread) == 0 {
		<-w.current().released
		if !w.in.Scan() {
			return 0, io.EOF
		}
		if line := bytes.TrimSpace(bytes.TrimPrefix(w.in.Bytes(), []byte("\ufeff"))); len(line) > 0 && w.admit(line) {
			w.unread = append(bytes.Clone(line), '\n')
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// envelope has every typed field of the SDK's, so that a line which is admitted
// is one that the SDK can read.
type envelope struct {
	JSONRPC string            `json:"jsonrpc"`
	ID      *json.RawMessage  `json:"id"`
	Method  string            `json:"method,omitempty"`
	Error   *sdk.RequestError `json:"error,omitempty"`
}

func (w *wire) admit(line []byte) bool {
	var m envelope
	switch err := json.Unmarshal(line, &m); {
	case err != nil:
		w.refuse(nil, codeParse, "each line must be one JSON-RPC message: "+err.Error())
	case len(line) >= maxMessage:
		if m.Method == "" {
			m.ID = nil // that of a response is not the editor's own
		}
		w.refuse(m.ID, codeInvalidRequest, fmt.Sprintf("the message has %d bytes, and the limit is %d MiB; nothing was stored, so send it with less attached", len(line), maxMessage>>20))
	case m.ID == nil && m.Method == sdk.AgentMethodSessionPrompt:
		// As a notification, it would keep every later call waiting for its turn.
		w.refuse(nil, codeInvalidRequest, "session/prompt is a request; give it an id")
	case m.Method == "", m.ID == nil && m.Method == "$/cancel_request":
		return true // the SDK calls no handler for these
	case m.ID == nil:
		w.latest.Store(newCall("", false))
		return true
	default:
		w.latest.Store(newCall(idKey(*m.ID), true))
		return true
	}
	return false
}

func (w *wire) refuse(id *json.RawMessage, code int, why string) {
	if line, err := json.Marshal(envelope{JSONRPC: "2.0", ID: id, Error: sdk.NewRequestError(code, why, nil)}); err == nil {
		_, _ = w.Write(append(line, '\n')) // an editor that has gone ends the input too
	}
}

// Write takes one whole message.
func (w *wire) Write(line []byte) (int, error) {
	if c := w.current(); c.isRequest && !gjson.GetBytes(line, "method").Exists() && idKey([]byte(gjson.GetBytes(line, "id").Raw)) == c.id {
		defer c.release()
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.out.Write(line)
}

// idKey spells an id as the SDK writes it back.
func idKey(id json.RawMessage) string {
	key, _ := json.Marshal(id) // it was read as JSON
	return string(key)
}
