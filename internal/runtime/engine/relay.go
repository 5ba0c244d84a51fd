package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// Deltas cross to other nodes only while those watch, gathered for relayWait and
// at most relayPieces at a time, so that endless output cannot flood the bus.
const (
	relayWait   = 20 * time.Millisecond
	relayPieces = 8
	relayBytes  = store.MaxBusMessage / 2 // the rest is for the note's ids

	maxAhead = 1024 // pieces of one stream
)

// relay sends what other nodes have not been sent of this node's streams, or
// all of it.
func (f *Feed) relay(fromStart bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		if fromStart {
			s.relayed, s.announced = 0, false
			for offset, text := range s.ahead {
				s.relayPiece(offset, text)
			}
		}
		s.relaySoon()
	}
}

func (s *Stream) relaySoon() {
	f := s.feed
	if s.remote && !s.shown || s.relaying || !s.hasNews(s.relayed, s.announced) || !f.tree.engine.link.isWatched(f.session) {
		return
	}
	s.relaying = true
	time.AfterFunc(relayWait, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if s.relaying = false; s.closed {
			return // the event that closed it has the whole
		}
		for range relayPieces {
			delta := s.delta(s.relayed, s.announced, relayBytes)
			if delta == nil {
				return
			}
			s.relayed, s.announced = delta.Offset+len(delta.Text), true
			s.relayPiece(delta.Offset, delta.Text)
		}
		s.relaySoon()
	})
}

func (s *Stream) relayPiece(offset int, text string) {
	f, delta := s.feed, s.of
	if delta.Offset, delta.Text = offset, text; len(text) <= relayBytes {
		f.tree.engine.link.send(note{Kind: deltaNote, Session: f.session, Log: f.log, Seq: f.seq, Lease: s.lease, Delta: &delta})
	}
}

// receive adds another node's delta to this node's copy of its stream. The delta
// may come before the event that opens the stream, or after the one that ends it.
func (f *Feed) receive(n note) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.copyOf(n.Lease, *n.Delta, n.Seq); s != nil && s.remote {
		s.insert(n.Delta.Offset, n.Delta.Text)
	}
}

// copyOf returns the stream that a delta belongs to, or nil if that has ended.
func (f *Feed) copyOf(lease string, of Piece, openAt int64) *Stream {
	of.Offset, of.Text = 0, ""
	if i := slices.IndexFunc(f.streams, func(s *Stream) bool { return s.lease == lease && s.of.sameStream(of) }); i >= 0 {
		return f.streams[i]
	}
	s := &Stream{feed: f, lease: lease, of: of, remote: true, openAt: openAt}
	if f.mayHaveEnded(s) {
		return nil
	}
	f.open(s)
	return s
}

// insert takes a piece that may be a repeat, or come before its turn.
func (s *Stream) insert(offset int, text string) {
	switch known := s.end() - offset; {
	case known >= len(text) || s.isFull():
	case known >= 0:
		s.add([]byte(strings.ToValidUTF8(text[known:], "\uFFFD")))
	case s.of.Kind == event.OutputDelta: // of which only the end is kept anyway
		s.text, s.dropped = nil, offset
		s.add([]byte(text))
	default:
		s.feed.missedText = true
		if len(s.ahead) < maxAhead && len(text) <= relayBytes {
			if s.ahead == nil {
				s.ahead = map[int]string{}
			}
			s.ahead[offset] = text
		}
	}
	end := s.end()
	if next, arrived := s.ahead[end]; arrived {
		delete(s.ahead, end)
		s.insert(end, next)
	}
}

func (f *Feed) mayHaveEnded(s *Stream) bool {
	if s.openAt > f.seq {
		return false
	}
	since := f.after(s.openAt)
	return s.lease != f.signal.Lease || s.openAt < f.seq && since == nil ||
		slices.ContainsFunc(since, func(p published) bool { return s.endsAt(p.Body) })
}

// askForDeltas tells other nodes that this one has watchers, if it does.
func (f *Feed) askForDeltas() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers == 0 {
		return
	}
	kind := watchNote
	if f.missedText {
		kind, f.missedText = joinNote, false
	}
	f.tree.engine.link.send(note{Kind: kind, Session: f.session})
}

// follow counts a watcher until leave is called.
func (f *Feed) follow() (leave func()) {
	f.mu.Lock()
	f.followers++
	f.missedText = f.missedText || f.followers == 1
	f.mu.Unlock()
	f.askForDeltas()
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.followers--
	}
}
