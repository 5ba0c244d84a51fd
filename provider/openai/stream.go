package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const (
	maxStreamBytes = 128 << 20
	maxReplyBytes  = 8 << 20
	maxCalls       = 1024
	maxRawDepth    = 100
)

// frames reads a stream's events. They are read field by field, because hosts
// disagree on the types of several.
type frames struct {
	client
	decoder ssestream.Decoder
	frame   gjson.Result
	// done says that the stream ended in [DONE].
	done bool
	// err is a failure that the stream reported or was guilty of. A stream that
	// merely stops has none.
	err error
}

func (c client) frames(stream io.ReadCloser, emit func(steerway.Chunk)) *frames {
	// The decoder drops a last frame that no blank line follows.
	return &frames{client: c, decoder: ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(
		liveReader{http.MaxBytesReader(nil, stream, maxStreamBytes), emit},
		strings.NewReader("\n\n"),
	))})}
}

func (f *frames) next() bool {
	for f.decoder.Next() {
		data := bytes.TrimSpace(f.decoder.Event().Data)
		switch {
		case len(data) == 0:
			continue
		case string(data) == "[DONE]":
			f.done = true
		case f.decoder.Event().Type == "error":
			f.err = f.host.StreamError(data)
		case !json.Valid(data):
			// The frame is not quoted: it may end in the middle of the key.
			f.err = f.host.Passingf("sent a frame that is not JSON, or broke off inside one")
		default:
			f.frame = gjson.ParseBytes(data)
			if failure := cmp.Or(given(f.frame.Get("error")), given(f.frame.Get("choices.0.error"))); failure != "" {
				f.err = f.host.StreamError([]byte(failure))
			}
		}
		return !f.done && f.err == nil
	}
	var tooLong *http.MaxBytesError
	if err := f.decoder.Err(); errors.As(err, &tooLong) || errors.Is(err, bufio.ErrTooLong) {
		f.err = f.host.Fatalf("sent a stream or a line that is too long; set a lower output limit")
	}
	return false
}

func (f *frames) brokeOff() error {
	return f.host.Passingf("broke off before the end of its reply: %v", cmp.Or(f.decoder.Err(), io.ErrUnexpectedEOF))
}

func (c client) checkSize(size, calls int) error {
	if size > maxReplyBytes || calls > maxCalls {
		return c.host.Fatalf("gave a reply of over %d MiB or %d calls; set a lower output limit", maxReplyBytes>>20, maxCalls)
	}
	return nil
}

func (c client) filtered() error {
	return c.host.Fatalf("had its reply stopped by the host's content filter; reword the request")
}

// withRaw gives a reply what its model wants back.
func (c client) withRaw(reply event.Reply, replay any) (event.Reply, error) {
	var err error
	if reply.Raw, err = json.Marshal(replay); err != nil || deeperThan(gjson.ParseBytes(reply.Raw), maxRawDepth) {
		return event.Reply{}, c.host.Fatalf("gave reasoning that cannot be kept, since it is not JSON nested at most %d deep; check the host", maxRawDepth)
	}
	return reply, nil
}

func deeperThan(value gjson.Result, limit int) bool {
	if value.Type != gjson.JSON {
		return false
	}
	deeper := limit == 0
	value.ForEach(func(_, inner gjson.Result) bool {
		deeper = deeper || deeperThan(inner, limit-1)
		return !deeper
	})
	return deeper
}

// newCall takes no input to mean an empty one.
func newCall(id, tool string, input []byte) event.Call {
	if len(bytes.TrimSpace(input)) == 0 {
		input = []byte("{}")
	}
	return event.Call{ID: id, Tool: tool, Input: input}
}

// tally is the size of a reply so far.
type tally struct{ size int }

// keep counts text towards the reply's size, and frees it from its frame.
func (t *tally) keep(text string) string {
	t.size += len(text)
	return strings.Clone(text)
}

func count(usage gjson.Result, path string) int { return max(int(usage.Get(path).Int()), 0) }

// liveReader counts any bytes as a sign of life, comment lines included, which
// the decoder keeps to itself.
type liveReader struct {
	stream io.Reader
	emit   func(steerway.Chunk)
}

func (r liveReader) Read(p []byte) (int, error) {
	n, err := r.stream.Read(p)
	if n > 0 {
		r.emit(steerway.Chunk{})
	}
	return n, err
}

// given returns a field's JSON, or nothing if it is absent or null.
func given(field gjson.Result) string {
	if field.Type == gjson.Null {
		return ""
	}
	return field.Raw
}
