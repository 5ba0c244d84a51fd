package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"

	"github.com/steerway/steerway/event"
)

// Events yields the stored events whose seq is above after, then new ones as
// they are stored, with live deltas between them. Once it has connected, it
// reconnects for as long as ctx lives, and no event is missed or doubled, nor
// any text of a delta or input of a call doubled. It ends with one error: ctx's, or
// a refusal, such as that the session does not exist.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		f := &follower{session: s, seq: after, yield: yield, offsets: map[source]int{}}
		if err := (subscription{client: s.client, request: f.request, take: f.take}).follow(ctx); err != nil {
			yield(event.Event{}, err)
		}
	}
}

// follower is the state of one call of Events, which outlasts its connections.
type follower struct {
	session *Session
	yield   func(event.Event, error) bool
	seq     int64
	// offsets says how far each stream has been yielded, since every new
	// connection brings the text so far again.
	offsets map[source]int
}

// source names one stream of deltas. That of a call's input has no kind, and has
// the call's index.
type source struct {
	kind              event.DeltaKind
	turn, step, index int
	call              string
}

// answerSource is the answer to the open side question, which outlasts turns.
var answerSource = source{kind: event.AnswerDelta}

func (f *follower) request() request {
	req := f.session.request(http.MethodGet, nil, "events")
	req.query = url.Values{"after": number(f.seq)}
	return req
}

func (f *follower) take(_ string, data []byte) (more bool, err error) {
	var e event.Event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, f.session.client.errForeign(err.Error())
	}
	if !f.trim(e.Body) {
		return true, nil
	}
	if e.Seq != 0 {
		if e.Seq != f.seq+1 {
			return false, f.session.client.errForeign(fmt.Sprintf("event %d follows event %d", e.Seq, f.seq))
		}
		f.seq = e.Seq
		f.forget(e.Body)
	}
	return f.yield(e, nil), nil
}

// trim cuts from a delta what was already yielded, and says if any is left.
func (f *follower) trim(body event.Body) bool {
	switch d := body.(type) {
	case *event.Delta:
		d.Offset, d.Text = f.advance(source{kind: d.Kind, turn: d.Turn, step: d.Step, call: d.Call}, d.Offset, d.Text)
		return d.Text != ""
	case *event.AsideDelta:
		d.Offset, d.Text = f.advance(answerSource, d.Offset, d.Text)
		return d.Text != ""
	case *event.CallDelta:
		from := source{turn: d.Turn, step: d.Step, index: d.Index}
		_, announced := f.offsets[from]
		d.Offset, d.Input = f.advance(from, d.Offset, d.Input)
		// A call's first delta names its tool, and so counts even without input.
		return d.Input != "" || !announced
	}
	return true
}

// advance records a piece of a stream, and returns the part that is new.
func (f *follower) advance(from source, offset int, text string) (int, string) {
	seen := min(max(f.offsets[from]-offset, 0), len(text))
	f.offsets[from] = max(f.offsets[from], offset+len(text))
	return offset + seen, text[seen:]
}

// forget drops the offsets of streams that are over. A call that runs again
// streams from the start.
func (f *follower) forget(body event.Body) {
	switch b := body.(type) {
	case *event.TurnEnded, *event.LeaseEnded:
		maps.DeleteFunc(f.offsets, func(s source, _ int) bool { return s != answerSource })
	case *event.AsideEnded:
		delete(f.offsets, answerSource)
	case *event.StepReplied, *event.StepFailed:
		maps.DeleteFunc(f.offsets, func(s source, _ int) bool { return s.kind == "" })
	case *event.CallStarted:
		maps.DeleteFunc(f.offsets, func(s source, _ int) bool { return s.call == b.Call })
	}
}
