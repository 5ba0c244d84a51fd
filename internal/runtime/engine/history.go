package engine

import (
	"context"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
)

// Past is history as of some seq.
type Past struct {
	Entries []event.Entry
	// Late is the seq of the oldest result that has yet to enter it, or 0.
	Late int64
}

// History returns what a model is sent at seq, given where that begins. It is
// built once for each base, and then added to for as long as the session stays in
// memory.
func (f *Feed) History(ctx context.Context, base history.Base, seq int64) (Past, error) {
	select {
	case f.building <- struct{}{}:
		defer func() { <-f.building }()
	case <-ctx.Done():
		return Past{}, ctx.Err()
	}
	h := &f.history
	if h.Base != base || h.Seq > seq {
		*h, f.withImages = history.From(base), 0
	}
	for h.Seq < seq {
		events, err := f.read(h.Seq, int(min(seq-h.Seq, readEvents)))
		if err != nil {
			return Past{}, err
		}
		for _, e := range events {
			rewrites := h.Rewrites
			if h.Add(e); h.Rewrites != rewrites {
				f.withImages = 0
			}
		}
	}
	for ; f.withImages < len(h.Entries); f.withImages++ {
		if err := f.readImages(ctx, h.Entries[f.withImages].Parts); err != nil {
			return Past{}, err
		}
	}
	return Past{Entries: slices.Clip(h.Entries), Late: h.Late()}, nil
}

func (f *Feed) readImages(ctx context.Context, parts []event.Part) error {
	for i, part := range parts {
		if part.Digest == "" || part.Data != nil {
			continue
		}
		image, err := Do(ctx, f.tree.engine, f.session, machine.GetImage{Digest: part.Digest}, Options{})
		if err != nil {
			return err
		}
		parts[i].Data = image.Data
	}
	return nil
}
