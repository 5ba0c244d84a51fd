package feed

import (
	"context"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Past is history as of some seq.
type Past struct {
	Entries []event.Entry
	// Late is the seq of the oldest result that has yet to enter it, or 0.
	Late int64
}

// builtHistory is history as far as the feed has built it.
type builtHistory struct {
	history.History
	// withImages counts the entries whose images have been read.
	withImages int
}

// History returns what a model is sent at seq, given where that begins. It is
// built once for each base, and then added to for as long as the session stays in
// memory.
func (f *Feed) History(ctx context.Context, base history.Base, seq int64) (Past, error) {
	// The caller takes the history out of the feed, so that it reads the store under no
	// lock. A second caller meanwhile builds one of its own.
	h := f.swapHistory(nil)
	if h == nil || h.Base != base || h.Seq > seq {
		h = &builtHistory{History: history.From(base)}
	}
	defer f.swapHistory(h)
	for h.Seq < seq {
		events, err := f.Read(ctx, h.Seq, int(min(seq-h.Seq, readEvents)))
		if err != nil {
			return Past{}, err
		}
		for _, e := range events {
			rewrites := h.Rewrites
			if h.Add(e); h.Rewrites != rewrites {
				h.withImages = 0
			}
		}
	}
	for ; h.withImages < len(h.Entries); h.withImages++ {
		if err := f.readImages(ctx, h.Entries[h.withImages].Parts); err != nil {
			return Past{}, err
		}
	}
	return Past{Entries: slices.Clip(h.Entries), Late: h.Late()}, nil
}

func (f *Feed) swapHistory(h *builtHistory) (previous *builtHistory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	previous, f.history = f.history, h
	return previous
}

func (f *Feed) readImages(ctx context.Context, parts []event.Part) error {
	for i, part := range parts {
		if part.Digest == "" || part.Data != nil {
			continue
		}
		data, err := f.source.ReadImage(ctx, f.session, part.Digest)
		if err != nil {
			return err
		}
		parts[i].Data = data
	}
	return nil
}
