package feed

import (
	"context"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// keptImageBytes bounds the images that stay in memory with a history. The others are
// read for each request, under a budget.
const keptImageBytes = 1 << 20

// Past is history as of some seq.
type Past struct {
	Entries []event.Entry
	// Late is the seq of the oldest result that has yet to enter it, or 0.
	Late int64
	// Unread and MayAwait are as in [history.History].
	Unread   []event.Entry
	MayAwait bool
	// Delegations are the calls that a subagent has worked for.
	Delegations []string
	// Bytes is the size of the entries as they are.
	Bytes int
	// LacksImages says that some image has no data. [Feed.WithImages] adds it.
	LacksImages bool
	// Cache is for the provider that is sent the entries.
	Cache *history.Cache
}

// builtHistory is history as far as the feed has built it.
type builtHistory struct {
	history.History
	tally
	cache *history.Cache
}

// tally describes the first entries of a history.
type tally struct {
	entries, bytes, imageBytes int
	lacksImages                bool
}

// History returns what a model is sent at seq, given where that begins. It is
// built once for each base, and then added to for as long as the session stays in
// memory.
func (f *Feed) History(ctx context.Context, base history.Base, seq int64) (Past, error) {
	// The caller takes the history out of the feed, so that it reads the store under no
	// lock. A second caller meanwhile builds one of its own.
	h := f.swapHistory(nil)
	if h == nil || h.Base != base || h.Seq > seq {
		h = &builtHistory{History: history.From(base), cache: &history.Cache{}}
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
				h.tally, h.cache = tally{}, &history.Cache{}
			}
		}
	}
	for h.entries < len(h.Entries) {
		with, err := f.count(ctx, h.tally, &h.Entries[h.entries])
		if err != nil {
			return Past{}, err
		}
		h.tally = with
	}
	return Past{
		Entries: slices.Clip(h.Entries), Late: h.Late(), Unread: h.Unread(), MayAwait: h.MayAwait(), Delegations: slices.Clip(h.Delegations),
		Bytes: h.bytes, LacksImages: h.lacksImages, Cache: h.cache,
	}, nil
}

// ForgetHistory frees what History has built.
func (f *Feed) ForgetHistory() {
	if h := f.swapHistory(nil); h != nil {
		h.cache.Take() // the last step still has the cache, which refers to the history's texts
	}
}

func (f *Feed) swapHistory(h *builtHistory) (previous *builtHistory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	previous, f.history = f.history, h
	return previous
}

// count adds an entry to a tally, and reads those of its images that may be kept.
func (f *Feed) count(ctx context.Context, t tally, entry *event.Entry) (tally, error) {
	for i := range entry.Parts {
		part := &entry.Parts[i]
		if lacksData(*part) {
			size, err := f.source.ImageSize(ctx, f.session, part.Digest)
			if err == nil && t.imageBytes+size <= keptImageBytes {
				part.Data, err = f.source.ReadImage(ctx, f.session, part.Digest)
			}
			if err != nil {
				return t, err
			}
		}
		t.imageBytes += len(part.Data)
		t.lacksImages = t.lacksImages || lacksData(*part)
	}
	t.entries, t.bytes = t.entries+1, t.bytes+SizeOf(*entry)
	return t, nil
}

// SizeOf returns the bytes in those fields of entries that can be large.
func SizeOf(entries ...event.Entry) (size int) {
	for _, entry := range entries {
		size += ContentSize(entry.Text, entry.Parts) + len(entry.Reasoning) + len(entry.Raw)
		for i := range entry.Calls {
			size += len(entry.Calls[i].Input)
		}
	}
	return size
}

// ContentSize returns the bytes of a message's or an entry's text, images and files.
func ContentSize(text string, parts []event.Part) int {
	size := len(text)
	for _, part := range parts {
		size += len(part.Text) + len(part.Data)
	}
	return size
}

func lacksData(part event.Part) bool { return part.Digest != "" && part.Data == nil }

// MissingImageBytes returns the most that WithImages would read.
func (f *Feed) MissingImageBytes(ctx context.Context, entries []event.Entry) (total int, _ error) {
	for i := range entries {
		for _, part := range entries[i].Parts {
			if !lacksData(part) {
				continue
			}
			size, err := f.source.ImageSize(ctx, f.session, part.Digest)
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, nil
}

// Complete returns entries with the data of every image, once reserve has found room for
// all their bytes.
func (f *Feed) Complete(ctx context.Context, entries []event.Entry, reserve func(ctx context.Context, bytes int) error) ([]event.Entry, error) {
	images, err := f.MissingImageBytes(ctx, entries)
	if err == nil {
		err = reserve(ctx, SizeOf(entries...)+images)
	}
	if err != nil || images == 0 {
		return entries, err
	}
	return f.WithImages(ctx, entries)
}

// WithImages returns a copy of entries in which every image has its data.
func (f *Feed) WithImages(ctx context.Context, entries []event.Entry) (_ []event.Entry, err error) {
	entries = slices.Clone(entries)
	for i := range entries {
		parts := slices.Clone(entries[i].Parts)
		for j, part := range parts {
			if !lacksData(part) {
				continue
			}
			if parts[j].Data, err = f.source.ReadImage(ctx, f.session, part.Digest); err != nil {
				return nil, err
			}
		}
		entries[i].Parts = parts
	}
	return entries, nil
}
