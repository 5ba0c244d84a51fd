package endpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
)

const (
	maxStreamBytes = 128 << 20
	maxFrameBytes  = 32 << 20
)

// Frames reads the events of a reply's stream. They are read field by field,
// because hosts disagree on the types of several.
type Frames struct {
	// Frame is the latest event's JSON. Type is its "type" field, or else the event's name.
	Frame gjson.Result
	Type  string
	// Done says that the stream ended in [DONE].
	Done bool
	// Err is a failure that the host reported, or a frame that cannot be read. It
	// is nil for a stream that merely stops.
	Err error

	host  *Endpoint
	lines *bufio.Scanner
}

// Frames starts reading a stream. It emits an empty chunk whenever bytes arrive,
// so that the runtime does not take a slow host for a stalled one.
func (e *Endpoint) Frames(stream io.ReadCloser, emit func(steerway.Chunk)) *Frames {
	lines := bufio.NewScanner(liveReader{http.MaxBytesReader(nil, stream, maxStreamBytes), emit})
	lines.Buffer(nil, maxFrameBytes)
	return &Frames{host: e, lines: lines}
}

// Next reports whether there is another frame.
func (f *Frames) Next() bool {
	name, data, err := f.read()
	_, streamTooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case streamTooLong || errors.Is(err, bufio.ErrTooLong):
		f.Err = f.host.Fatalf("sent a stream or a frame that is too long (over %d or %d MiB); set a lower output limit", maxStreamBytes>>20, maxFrameBytes>>20)
	case len(data) == 0:
		return false
	case string(data) == "[DONE]":
		f.Done = true
	case name == "error":
		f.Err = f.host.StreamError(data)
	case !json.Valid(data):
		// The frame is not quoted: it may end in the middle of the key.
		f.Err = f.host.Passingf("sent a frame that is not JSON, or broke off inside one")
	default:
		f.Frame = gjson.ParseBytes(data)
		f.Type = cmp.Or(f.Frame.Get("type").Str, name)
		if bytes.Contains(data, []byte(ollamaFingerprint)) && f.Frame.Get("system_fingerprint").Str == ollamaFingerprint {
			f.host.window.suspect(ollamaHost)
		}
		if inChoice := f.Frame.Get("choices.0.error"); inChoice.Type != gjson.Null {
			f.Err = f.host.StreamError([]byte(inChoice.Raw))
		} else if f.Type == "error" || reportsError(f.Frame) {
			f.Err = f.host.StreamError(data)
		}
	}
	return !f.Done && f.Err == nil
}

// read returns the next server-sent event that has data, or no data at the stream's end.
//
// Hosts depart from the standard in three ways: llama.cpp reports a failure in an
// "error" field, others do so in a line of bare JSON, and some put no blank line
// after the last event. A reader that keeps to the standard drops all three, and
// half a reply then passes for a whole one.
func (f *Frames) read() (name string, data []byte, err error) {
	for f.lines.Scan() {
		line := bytes.TrimPrefix(f.lines.Bytes(), []byte("\ufeff"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case len(line) == 0:
			if data = bytes.TrimSpace(data); len(data) > 0 {
				return name, data, nil
			}
			name = ""
		case string(field) == "event":
			name = string(bytes.TrimSpace(value))
		case string(field) == "data":
			data = append(append(data, '\n'), value...)
		case string(field) == "error":
			name, data = "error", bytes.Clone(value)
		case bytes.HasPrefix(line, []byte("{")) || bytes.HasPrefix(line, []byte("[{")):
			data = append(append(data, '\n'), line...)
		}
		if len(data) > maxFrameBytes {
			return "", nil, bufio.ErrTooLong
		}
	}
	if err := f.lines.Err(); err != nil {
		return "", nil, err
	}
	return name, bytes.TrimSpace(data), nil
}

// Unfinished returns the error for a stream that ended before its reply did.
func (f *Frames) Unfinished() error {
	return cmp.Or(f.Err, f.host.Passingf("broke off before the end of its reply: %v", cmp.Or(f.lines.Err(), io.ErrUnexpectedEOF)))
}

// liveReader emits an empty chunk for any bytes that it reads, comment lines included.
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
