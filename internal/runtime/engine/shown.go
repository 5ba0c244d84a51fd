package engine

import (
	"github.com/steerway/steerway/event"
)

// Show takes a piece that the lease's worker has sent to this node, of a stream
// that was open at seq openAt. A negative offset puts it at the end.
func (h *Hold) Show(delta Piece, openAt int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.copyOf(h.lease, delta, openAt)
	if s == nil {
		return
	}
	if s.shown = true; delta.Offset < 0 {
		delta.Offset = s.end()
		if !s.unplaced && s.of.Kind == event.TextDelta {
			s.unplaced = true
			s.announce(unplacedNote)
		}
	}
	s.insert(delta.Offset, delta.Text)
	s.relaySoon()
	if s.end() < delta.Offset && h.tree.engine.link.isWatched(h.session) {
		s.relayPiece(delta.Offset, delta.Text)
	}
}

// Shown returns the step whose reply the lease's worker is streaming, or 0, and
// what this node has of its text. That is a start of it, with no gap.
func (h *Hold) Shown() (step int, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.streams {
		if s.lease == h.lease && s.of.Kind == event.TextDelta && !s.scattered {
			return s.of.Step, s.kept()
		}
	}
	return 0, ""
}

func (s *Stream) announce(kind string) {
	f, of := s.feed, s.of
	f.tree.engine.link.send(note{Kind: kind, Session: f.session, Log: f.log, Lease: s.lease, Delta: &of})
}

// noteScatter takes an unplacedNote or a scatteredNote.
func (f *Feed) noteScatter(n note) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		switch {
		case s.lease != n.Lease || s.of != *n.Delta:
		case n.Kind == scatteredNote:
			s.scattered = true
		case s.unplaced:
			s.scattered = true
			s.announce(scatteredNote)
		}
	}
}
