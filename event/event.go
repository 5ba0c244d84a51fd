// Package event is the vocabulary that Steerway's runtime, server and client
// share: the events of a session's log, the requests that cause them, and the
// receipts and reports that come back. Its JSON is what is stored and what
// travels over HTTP.
package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Event is one entry of a session's log, a [Delta], a [CallDelta] or an [AsideDelta]. In JSON, the fields of
// the body stand beside "seq", "type" and "time".
type Event struct {
	// Seq counts from 1, with no gaps. It is 0 for a delta.
	Seq  int64
	Time time.Time
	// Commit is shared by the events that were stored together.
	Commit string
	Body   Body
}

// Body is a pointer to one of the types that [Bodies] lists, or to [Unknown].
type Body interface {
	// Type is the event's name in JSON. A name never changes its meaning.
	Type() string
}

// Bodies returns an empty body of each type that this version knows.
func Bodies() (bodies []Body) {
	for _, body := range slices.Concat(
		sessionBodies, inboxBodies, turnBodies, stepBodies, callBodies, backgroundBodies, deferredBodies, fileBodies, questionBodies, historyBodies,
		rewindBodies, loopBodies, asideBodies, deltaBodies,
	) {
		empty, _ := reflect.TypeAssert[Body](reflect.New(reflect.TypeOf(body).Elem()))
		bodies = append(bodies, empty)
	}
	return bodies
}

// Unknown is an event from a later version of Steerway. Clients ignore it.
type Unknown struct {
	Name string
	JSON json.RawMessage
}

// Type implements [Body].
func (u *Unknown) Type() string { return u.Name }

type envelope struct {
	Seq    int64     `json:"seq,omitempty"`
	Type   string    `json:"type"`
	Time   time.Time `json:"time,omitzero"`
	Commit string    `json:"commit,omitempty"`
}

var bodyTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, body := range Bodies() {
		types[body.Type()] = reflect.TypeOf(body).Elem()
	}
	return types
}()

// MarshalJSON writes the event as one flat object.
func (e Event) MarshalJSON() ([]byte, error) {
	switch body := e.Body.(type) {
	case nil:
		return nil, errors.New("the event has no body")
	case *Unknown:
		return body.JSON, nil
	}
	w, _ := encoders.Get().(*encoder)
	defer w.release()
	// The envelope is written by hand, as this is on the path of every commit.
	data := append(w.AvailableBuffer(), '{')
	if e.Seq != 0 {
		data = append(strconv.AppendInt(append(data, `"seq":`...), e.Seq, 10), ',')
	}
	data = append(append(append(data, `"type":"`...), e.Body.Type()...), '"')
	if !e.Time.IsZero() {
		data = append(e.Time.AppendFormat(append(data, `,"time":"`...), time.RFC3339Nano), '"')
	}
	if e.Commit != "" {
		data = appendString(append(data, `,"commit":`...), e.Commit)
	}
	seam, _ := w.Write(data)
	if err := w.json.Encode(e.Body); err != nil {
		return nil, err
	}
	data = bytes.Clone(bytes.TrimSuffix(w.Bytes(), []byte("\n")))
	if string(data[seam:]) == "{}" {
		return append(data[:seam], '}'), nil
	}
	data[seam] = ','
	return data, nil
}

// appendString spares the encoder an id of hexadecimal digits, as every stored commit has.
func appendString(data []byte, s string) []byte {
	if strings.Trim(s, "0123456789abcdef") == "" {
		return append(append(append(data, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(data, quoted...)
}

type encoder struct {
	bytes.Buffer
	json *json.Encoder
}

var encoders = sync.Pool{New: func() any {
	w := &encoder{}
	w.json = json.NewEncoder(&w.Buffer)
	// Escaping would change raw inputs, which must replay byte for byte.
	w.json.SetEscapeHTML(false)
	return w
}}

func (w *encoder) release() {
	if w.Reset(); w.Cap() <= 64<<10 {
		encoders.Put(w)
	}
}

// UnmarshalJSON reads an event. One of a type that it does not know gets an
// [Unknown] body.
func (e *Event) UnmarshalJSON(data []byte) error {
	head, body, isPlain := cutEnvelope(data)
	if !isPlain {
		var parsed envelope
		if err := json.Unmarshal(data, &parsed); err != nil {
			return err
		}
		head, body = parsed, data
	}
	if head.Type == "" {
		return errors.New("the event has no type")
	}
	*e = Event{Seq: head.Seq, Time: head.Time, Commit: head.Commit}
	bodyType, known := bodyTypes[head.Type]
	if !known {
		e.Body = &Unknown{Name: head.Type, JSON: bytes.Clone(data)}
		return json.Unmarshal(data, &struct{}{})
	}
	e.Body, _ = reflect.TypeAssert[Body](reflect.New(bodyType))
	if err := json.Unmarshal(body, e.Body); err != nil {
		return fmt.Errorf("%s event: %w", head.Type, err)
	}
	return nil
}

// cutEnvelope reads the envelope of a stored event by hand, as this is on the path of every load,
// and returns an object that has the body's fields. It reports false unless the envelope is
// exactly as MarshalJSON writes it, with nothing escaped.
func cutEnvelope(data []byte) (head envelope, body []byte, isPlain bool) {
	const maxEnvelope, maxCopied = 160, 4 << 10
	start := data[:min(len(data), maxEnvelope)]
	rest, hasSeq := bytes.CutPrefix(start, []byte(`{"seq":`))
	seq, rest, _ := bytes.Cut(rest, []byte(`,"type":"`))
	name, rest, _ := bytes.Cut(rest, []byte(`","time":"`))
	at, rest, _ := bytes.Cut(rest, []byte(`","commit":"`))
	commit, rest, isWhole := bytes.Cut(rest, []byte(`"`))
	if !hasSeq || !isWhole || len(seq) == 0 || seq[0] < '1' || needsEscape(name) || needsEscape(commit) {
		return head, nil, false
	}
	var err error
	if head.Seq, err = strconv.ParseInt(string(seq), 10, 64); err != nil || head.Time.UnmarshalText(at) != nil {
		return head, nil, false
	}
	head.Type, head.Commit = string(name), string(commit)
	// A short body is quicker to copy than its envelope is to skip.
	if fields := data[len(start)-len(rest):]; len(fields) <= maxCopied && bytes.HasPrefix(fields, []byte(`,"`)) {
		return head, slices.Concat([]byte("{"), fields[1:]), true
	}
	return head, data, true
}

func needsEscape(text []byte) bool {
	return slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
}
