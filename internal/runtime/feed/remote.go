package feed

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

// Relay carries streamed text between nodes. Its methods never block, and never call a feed.
type Relay interface {
	// IsWatched reports whether another node has asked for a session's deltas lately.
	IsWatched(session string) bool
	// AskForDeltas asks other nodes for a session's deltas, and with fromStart for the text so far too.
	AskForDeltas(session string, fromStart bool)
	// SendPiece has other nodes call [Feed.Receive].
	SendPiece(RemotePiece)
	// SendUnplaced has other nodes call [Feed.ReceiveUnplaced].
	SendUnplaced(stream RemotePiece, scattered bool)
}

// RemotePiece is a piece of a stream on its way between nodes.
type RemotePiece struct {
	Piece
	Session, Lease string
	Log            int64
	// OpenAt is a seq at which the stream was open.
	OpenAt int64
}

// RelayStreams sends other nodes what they have not been sent of this node's streams, or
// with fromStart all of it.
func (f *Feed) RelayStreams(fromStart bool) {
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

func (s *Stream) needsRelay() bool {
	return (!s.remote || s.fromWorker) && s.hasNews(s.relayed, s.announced)
}

func (s *Stream) relaySoon() {
	if f := s.feed; !f.relaying && s.needsRelay() && f.relay.IsWatched(f.session) {
		f.relaying = true
		time.AfterFunc(relayWait, f.relayOpenStreams)
	}
}

// relayOpenStreams goes through them in order, so that a reply does not overtake its reasoning.
// For a stream that has closed meanwhile, the event that closed it has the whole.
func (f *Feed) relayOpenStreams() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.relaying = false
	for _, s := range f.streams {
		for n := 0; n < relayPieces && s.needsRelay(); n++ {
			delta := s.delta(s.relayed, s.announced, relayBytes)
			s.relayed, s.announced = delta.Offset+len(delta.Text), true
			s.relayPiece(delta.Offset, delta.Text)
		}
		s.relaySoon()
	}
}

func (s *Stream) relayPiece(offset int, text string) {
	f, delta := s.feed, s.of
	if delta.Offset, delta.Text = offset, text; len(text) <= relayBytes {
		f.relay.SendPiece(RemotePiece{Piece: delta, Session: f.session, Lease: s.lease, Log: f.log, OpenAt: f.seq})
	}
}

// Receive adds another node's delta to this node's copy of its stream. The delta
// may come before the event that opens the stream, or after the one that ends it.
func (f *Feed) Receive(p RemotePiece) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.copyOf(p.Lease, p.Piece, p.OpenAt); s != nil && s.remote {
		s.insert(p.Offset, p.Text)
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
	return !s.isAllowedBy(f.signal) || s.openAt < f.seq && since == nil ||
		slices.ContainsFunc(since, func(p published) bool { return s.endsAt(p.Body) })
}

// AskForDeltas tells other nodes that this one has watchers, if it does.
func (f *Feed) AskForDeltas() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers > 0 {
		f.relay.AskForDeltas(f.session, f.missedText)
		f.missedText = false
	}
}

// addFollower counts a watcher until leave is called.
func (f *Feed) addFollower() (leave func()) {
	f.mu.Lock()
	f.followers++
	f.missedText = f.missedText || f.followers == 1
	f.mu.Unlock()
	f.AskForDeltas()
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.followers--
	}
}
