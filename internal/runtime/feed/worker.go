package feed

import (
	"github.com/steerway/steerway/event"
)

// AddPiece takes a piece that the lease's worker has sent to this node, of a stream
// that was open at seq openAt. A negative offset puts it at the end.
func (w *LeaseWatch) AddPiece(delta Piece, openAt int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.copyOf(w.lease, delta, openAt)
	if s == nil {
		return
	}
	s.fromWorker = true
	if delta.Offset < 0 {
		delta.Offset = s.end()
		if !s.unplaced && s.of.Kind == event.TextDelta {
			s.unplaced = true
			s.sendUnplaced()
		}
	}
	s.insert(delta.Offset, delta.Text)
	s.relaySoon()
	if s.end() < delta.Offset && w.relay.IsWatched(w.session) {
		s.relayPiece(delta.Offset, delta.Text)
	}
}

// StreamedReply returns the step whose reply the lease's worker is streaming, or 0, and
// what this node has of its text. That is a start of it, with no gap.
func (w *LeaseWatch) StreamedReply() (step int, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		if s.lease == w.lease && s.of.Kind == event.TextDelta && !s.scattered {
			return s.of.Step, s.kept()
		}
	}
	return 0, ""
}

func (s *Stream) sendUnplaced() {
	f := s.feed
	f.relay.SendUnplaced(RemotePiece{Piece: s.of, Session: f.session, Lease: s.lease, Log: f.log}, s.scattered)
}

// ReceiveUnplaced learns that a worker sent another node a piece of a stream with no
// offset. If this node got such a piece too, the stream is scattered, and it tells the others.
func (f *Feed) ReceiveUnplaced(stream RemotePiece, scattered bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		switch {
		case s.lease != stream.Lease || s.of != stream.Piece:
		case scattered:
			s.scattered = true
		case s.unplaced:
			s.scattered = true
			s.sendUnplaced()
		}
	}
}
