package feed

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

const deltaBytes = 32 << 10

// InputDelta is the kind of a [Piece] of a call that the model is writing.
const InputDelta event.DeltaKind = "input"

// Piece is a part of a stream. With no offset and no text, it names the stream.
type Piece struct {
	event.Delta
	// Index and Tool are those of the call, for the kind InputDelta.
	Index int    `json:"index,omitempty"`
	Tool  string `json:"tool,omitempty"`
}

func (p *Piece) event() event.Event {
	if p.Kind == InputDelta {
		return event.Event{Body: &event.CallDelta{Turn: p.Turn, Step: p.Step, Index: p.Index, Tool: p.Tool, Offset: p.Offset, Input: p.Text}}
	}
	if p.Kind == event.AnswerDelta {
		return event.Event{Body: &event.AsideDelta{ID: p.Call, Offset: p.Offset, Text: p.Text}}
	}
	return event.Event{Body: &p.Delta}
}

// sameStream leaves Tool out, so that a worker cannot open streams without end.
func (p *Piece) sameStream(other Piece) bool {
	return p.Kind == other.Kind && p.Turn == other.Turn && p.Step == other.Step && p.Call == other.Call && p.Index == other.Index
}

// Stream is the text so far of a reply, or of a call's input or output. It is valid UTF-8
// however writes split their characters.
type Stream struct {
	feed  *Feed
	lease string
	of    Piece
	// A remote stream is a copy of another node's or a worker's, which was open at
	// seq openAt.
	remote bool
	openAt int64

	// Guarded by the feed's lock.
	text    []byte
	dropped int // bytes that once came before text
	partial []byte
	closed  bool
	// relayed is the offset up to which other nodes have been sent it.
	relayed int
	// announced says that other nodes have been sent something, if only the tool's name.
	announced bool
	// fromWorker says that a worker has sent this node some of the text.
	fromWorker bool
	// ahead keeps the pieces that follow a gap, by offset. There can be gaps because a
	// worker may send each piece to another node.
	ahead map[int]string
	// unplaced says that a piece came to this node with no offset. If that happened
	// on two nodes the stream is scattered, and no node has its text.
	unplaced, scattered bool
}

// Write never blocks on a reader and never fails. Of a call's output it keeps
// the end, and of a reply the start.
func (s *Stream) Write(p []byte) (int, error) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if s.closed || s.isFull() {
		return len(p), nil
	}
	data := p
	if len(s.partial) > 0 {
		data = slices.Concat(s.partial, p)
	}
	whole := len(data)
	if last := runeStart(data, whole-1); last >= 0 && !utf8.FullRune(data[last:]) {
		whole = last
	}
	s.partial = bytes.Clone(data[whole:])
	// A token allocates nothing. During a collection each goroutine that allocates is made to
	// help with it, and thousands of models would all do so at once.
	if data = data[:whole]; !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	s.add(data)
	s.relaySoon()
	return len(p), nil
}

// isFull lets the inputs of all of a reply's calls share one limit.
func (s *Stream) isFull() bool {
	if s.of.Kind == InputDelta {
		return s.feed.inputBytes() > machine.MaxReplyBytes
	}
	return s.of.Kind != event.OutputDelta && len(s.text) > machine.MaxReplyBytes
}

func (f *Feed) inputBytes() (total int) {
	for _, s := range f.streams {
		if s.of.Kind == InputDelta {
			total += len(s.text)
		}
	}
	return total
}

func (f *Feed) open(s *Stream) {
	if f.streams = append(f.streams, s); s.of.Kind == InputDelta {
		f.wakeAll()
	}
}

func (s *Stream) end() int { return s.dropped + len(s.text) }

func (s *Stream) add(text []byte) {
	before := s.end()
	s.text = append(s.text, text...)
	if s.of.Kind == event.OutputDelta && len(s.text) > machine.MaxOutput {
		cut := runeStart(s.text, len(s.text)-machine.MaxOutput/2)
		s.text, s.dropped = bytes.Clone(s.text[cut:]), s.dropped+cut
	}
	// The first piece is the one that a person waits for, and a full one has nothing to wait for.
	if before == 0 || before/deltaBytes != s.end()/deltaBytes {
		s.feed.urgent.Wake()
	}
	s.feed.changed.Wake()
}

// runeStart steps back from i to the first byte of its character.
func runeStart(data []byte, i int) int {
	for back := 1; back < utf8.UTFMax && i > 0 && !utf8.RuneStart(data[i]); back++ {
		i--
	}
	return i
}

// Text returns what is kept of the stream.
func (s *Stream) Text() string {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	return s.kept()
}

func (s *Stream) kept() string {
	if s.dropped > 0 {
		return "[… earlier output left out …]\n" + string(s.text)
	}
	return string(s.text)
}

// hasNews reports whether there is more for a reader who has come to offset. A call
// is news from its start, before it has any input.
func (s *Stream) hasNews(offset int, announced bool) bool {
	return max(offset-s.dropped, 0) < len(s.text) || s.of.Kind == InputDelta && !announced
}

// delta returns the next piece for a reader who has come to offset, if any.
func (s *Stream) delta(offset int, announced bool, size int) *Piece {
	start := max(offset-s.dropped, 0)
	if !s.hasNews(offset, announced) {
		return nil
	}
	end := len(s.text)
	if end-start > size {
		end = runeStart(s.text, start+size)
	}
	delta := s.of
	delta.Offset, delta.Text = s.dropped+start, string(s.text[start:end])
	return &delta
}

// AsideStream opens the stream of the answer to a side question. Its Call is the question's ID.
func (f *Feed) AsideStream(id string) *Stream {
	s := &Stream{feed: f, of: Piece{Delta: event.Delta{Kind: event.AnswerDelta, Call: id}}}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.closed = !s.isAllowedBy(f.signal); !s.closed {
		f.open(s)
	}
	return s
}

// isAllowedBy reports whether the stream's lease, or its side question, is the present one.
func (s *Stream) isAllowedBy(signal machine.Signal) bool {
	if s.of.Kind == event.AnswerDelta {
		return s.of.Call == signal.Aside
	}
	return s.lease == signal.Lease
}

func (s *Stream) endsAt(body event.Body) bool {
	if ended, is := body.(*event.AsideEnded); is || s.of.Kind == event.AnswerDelta {
		return is && s.of.Kind == event.AnswerDelta && s.of.Call == ended.ID
	}
	switch b := body.(type) {
	case *event.StepReplied:
		return s.of.Call == "" && s.of.Turn == b.Turn && s.of.Step == b.Step
	case *event.StepFailed:
		return s.of.Call == "" && s.of.Turn == b.Turn && s.of.Step == b.Step
	case *event.CallFinished:
		return s.of.Call == b.Call
	case *event.QuestionOpened:
		return s.of.Call == b.Call && b.Session == s.feed.session
	}
	return false
}

func (f *Feed) closeStreams(ends func(*Stream) bool) (withText []*Stream) {
	f.streams = slices.DeleteFunc(f.streams, func(s *Stream) bool {
		if s.closed = ends(s); s.closed && s.hasNews(0, false) {
			withText = append(withText, s)
		}
		return s.closed
	})
	return withText
}
