package endpoint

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
)

const (
	maxStreamBytes = 128 << 20
	maxLineBytes   = 32 << 20
)

// Frames reads the events of a reply's stream. They are read field by field,
// because hosts disagree on the types of several.
type Frames struct {
	// Frame is the latest one, and Type is the name that it gives itself.
	Frame gjson.Result
	Type  string
	// Done says that the stream ended in [DONE].
	Done bool
	// Err is a failure that the stream reported or was guilty of. A stream that
	// merely stops has none.
	Err error

	host    *Endpoint
	decoder ssestream.Decoder
}

// Frames emits an empty chunk whenever the stream shows a sign of life.
func (e *Endpoint) Frames(stream io.ReadCloser, emit func(steerway.Chunk)) *Frames {
	// The decoder drops a last frame that no blank line follows.
	lines := bufio.NewScanner(io.MultiReader(
		liveReader{http.MaxBytesReader(nil, stream, maxStreamBytes), emit},
		strings.NewReader("\n\n"),
	))
	lines.Buffer(nil, maxLineBytes)
	return &Frames{host: e, decoder: ssestream.NewDecoder(&http.Response{Body: io.NopCloser(&lineMender{lines: lines})})}
}

// Next reports whether there is another frame.
func (f *Frames) Next() bool {
	for f.decoder.Next() {
		data := bytes.TrimSpace(f.decoder.Event().Data)
		switch {
		case len(data) == 0:
			continue
		case string(data) == "[DONE]":
			f.Done = true
		case f.decoder.Event().Type == "error":
			f.Err = f.host.StreamError(data)
		case !json.Valid(data):
			// The frame is not quoted: it may end in the middle of the key.
			f.Err = f.host.Passingf("sent a frame that is not JSON, or broke off inside one")
		default:
			f.Frame = gjson.ParseBytes(data)
			f.Type = cmp.Or(f.Frame.Get("type").Str, f.decoder.Event().Type)
			if inChoice := f.Frame.Get("choices.0.error"); inChoice.Type != gjson.Null {
				f.Err = f.host.StreamError([]byte(inChoice.Raw))
			} else if f.Type == "error" || reportsError(f.Frame) {
				f.Err = f.host.StreamError(data)
			}
		}
		return !f.Done && f.Err == nil
	}
	err := f.decoder.Err()
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong || errors.Is(err, bufio.ErrTooLong) {
		f.Err = f.host.Fatalf("sent a stream or a line that is too long; set a lower output limit")
	}
	return false
}

// Unfinished returns the error for a stream that ended before its reply did.
func (f *Frames) Unfinished() error {
	return cmp.Or(f.Err, f.host.Passingf("broke off before the end of its reply: %v", cmp.Or(f.decoder.Err(), io.ErrUnexpectedEOF)))
}

// lineMender rewrites the lines that the decoder would pass over in silence:
// one behind a byte-order mark, llama.cpp's error field, and bare JSON.
type lineMender struct {
	lines *bufio.Scanner
	ready bytes.Buffer
}

func (m *lineMender) Read(p []byte) (int, error) {
	if m.ready.Len() == 0 {
		if !m.lines.Scan() {
			return 0, cmp.Or(m.lines.Err(), io.EOF)
		}
		line := bytes.TrimPrefix(m.lines.Bytes(), []byte("\ufeff"))
		if report, found := bytes.CutPrefix(line, []byte("error:")); found {
			m.ready.WriteString("\nevent: error\ndata:")
			line = report
		} else if bytes.HasPrefix(line, []byte("{")) || bytes.HasPrefix(line, []byte("[{")) {
			m.ready.WriteString("data:")
		}
		m.ready.Write(line)
		m.ready.WriteByte('\n')
	}
	return m.ready.Read(p)
}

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
