package engine

import (
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// Deltas cross to other nodes only while those watch, gathered for relayWait and
// at most relayPieces at a time, so that endless output cannot flood the bus.
const (
	relayWait   = 20 * time.Millisecond
	relayPieces = 8
	relayBytes  = store.MaxMessage / 2 // the rest is for the note's ids
)

// relay sends what other nodes have not been sent of this node's streams, or
// all of it.
func (f *Feed) relay(fromStart bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		if fromStart {
			s.relayed = 0
		}
		s.relaySoon()
	}
}

func (s *Stream) relaySoon() {
	f := s.feed
	if s.remote || s.relaying || s.relayed >= s.end() || !f.tree.engine.link.isWatched(f.session) {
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
			delta := s.delta(s.relayed, relayBytes)
			if delta == nil {
				return
			}
			s.relayed = delta.Offset + len(delta.Text)
			f.tree.engine.link.send(note{Kind: deltaNote, Session: f.session, Log: f.log, Seq: f.seq, Lease: s.lease, Delta: delta})
		}
		s.relaySoon()
	})
}

// receive adds another node's delta to this node's copy of its stream. The delta
// may come before the event that opens the stream, or after the one that ends it.
func (f *Feed) receive(n note) {
	f.mu.Lock()
	defer f.mu.Unlock()
	of := *n.Delta
	of.Offset, of.Text = 0, ""
	i := slices.IndexFunc(f.streams, func(s *Stream) bool { return s.lease == n.Lease && s.of == of })
	if i < 0 {
		s := &Stream{feed: f, lease: n.Lease, of: of, remote: true, openAt: n.Seq}
		if f.mayHaveEnded(s) {
			return
		}
		i, f.streams = len(f.streams), append(f.streams, s)
	}
	s := f.streams[i]
	switch known := s.end() - n.Delta.Offset; {
	case !s.remote || known >= len(n.Delta.Text):
	case known >= 0:
		s.add([]byte(n.Delta.Text[known:]))
	case of.Kind == event.OutputDelta: // of which only the end is kept anyway
		s.text, s.dropped = nil, n.Delta.Offset
		s.add([]byte(n.Delta.Text))
	default:
		f.missedText = true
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
