package providertest

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Protocol is a provider's two halves, with no host between them.
type Protocol struct {
	// Read assembles the reply to [Greeting].
	Read  func(io.ReadCloser, func(steerway.Chunk)) (event.Reply, error)
	Write func(steerway.Request) ([]byte, error)
	// Calls, Inputs and Results are the gjson paths, in a request, of the calls'
	// IDs, their inputs, and the IDs that results answer.
	Calls, Inputs, Results string
	// Check, unless nil, holds a request to the host's further rules.
	Check func(t *testing.T, request gjson.Result)
}

// Greeting returns the first request of a session.
func Greeting() steerway.Request {
	return steerway.Request{History: []event.Entry{Says(event.UserRole, "hi")}}
}

// Fuzz makes each line a frame. A reply is the sum of its chunks, is the same
// however its bytes arrive, and makes a next request that keeps the host's rules.
func (p Protocol) Fuzz(f *testing.F) {
	f.Fuzz(func(t *testing.T, lines string) {
		stream := "data: " + strings.ReplaceAll(strings.ReplaceAll(lines, "\r", " "), "\n", "\n\ndata: ")
		read := func(r io.Reader) (event.Reply, error) {
			return heard(t, func(emit func(steerway.Chunk)) (event.Reply, error) { return p.Read(io.NopCloser(r), emit) })
		}
		reply, err := read(strings.NewReader(stream))
		other, otherErr := read(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", "\r\n: wait\r\n\r\n"))))
		if fmt.Sprint(err) != fmt.Sprint(otherErr) || !reflect.DeepEqual(reply, other) {
			t.Errorf("got %+v, %v at once, and %+v, %v byte by byte", reply, err, other, otherErr)
		}
		if err != nil {
			return
		}
		if reply.Raw != nil && !json.Valid(reply.Raw) || min(reply.Usage.Input, reply.Usage.Output, reply.Usage.Cached) < 0 {
			t.Errorf("got %+v", reply)
		}
		p.checkNextRequest(t, reply)
	})
}

func (p Protocol) checkNextRequest(t *testing.T, reply event.Reply) {
	t.Helper()
	req := Greeting()
	req.History = append(req.History, event.Entry{
		Role: event.AssistantRole, Content: event.Content{Text: reply.Text}, Reasoning: reply.Reasoning, Calls: reply.Calls, Raw: reply.Raw,
	})
	for i := range reply.Calls {
		reply.Calls[i].ID += fmt.Sprint("_", i) // the runtime makes them unique
		req.History = append(req.History, event.Entry{Role: event.ToolRole, Call: reply.Calls[i].ID})
	}
	req.History = append(req.History, Says(event.UserRole, "more"))
	body, err := p.Write(req)
	if err != nil {
		t.Fatal(err)
	}
	sent := gjson.ParseBytes(body)
	calls, inputs, results := sent.Get(p.Calls).Array(), sent.Get(p.Inputs).Array(), sent.Get(p.Results).Array()
	if n := len(reply.Calls); len(calls) != n || len(inputs) != n || len(results) != n {
		t.Fatalf("want %d calls and results: %s", n, body)
	}
	seen := map[string]bool{"": true}
	for i, id := range calls {
		if input := inputs[i].String(); seen[id.Str] || results[i].Str != id.Str || !json.Valid([]byte(input)) || input[0] != '{' {
			t.Errorf("call %d would be refused: %s", i, body)
		}
		seen[id.Str] = true
	}
	if p.Check != nil {
		p.Check(t, sent)
	}
}
