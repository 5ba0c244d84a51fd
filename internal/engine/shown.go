package engine

import (
	"github.com/steerway/steerway/event"
)

// Show takes a piece that the lease's worker has sent to this node, of a stream
// that was open at seq openAt. A negative offset puts it at the end.
func (h *Hold) Show(delta event.Delta, openAt int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.copyOf(h.lease, delta, openAt)
	if s == nil {
		return
	}
	if s.shown = true; delta.Offset < 0 {
		delta.Offset = s.end()
	}
	s.insert(delta.Offset, delta.Text)
	s.relaySoon()
	if s.end() < delta.Offset && h.tree.engine.link.isWatched(h.session) {
		s.relayPiece(delta.Offset, delta.Text)
	}
}

// Shown returns the step whose reply the lease's worker is streaming, or 0, and
// what this node has of its text.
func (h *Hold) Shown() (step int, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.streams {
		if s.lease == h.lease && s.of.Kind == event.TextDelta {
			return s.of.Step, s.kept()
		}
	}
	return 0, ""
}
