package feed

import (
	"context"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/memory"
	"github.com/steerway/steerway/internal/view"
)

const (
	transcriptBytes  = 8 << 20
	transcriptWindow = 64
)

// Transcript returns up to limit entries from the events below before, or from
// the latest if that is 0. It reads backwards, no further than the page needs.
func (f *Feed) Transcript(ctx context.Context, before int64, limit int) (event.Transcript, error) {
	end := f.Seq()
	if before > 0 {
		end = min(end, before-1)
	}
	account := memory.AccountOf(ctx)
	if err := account.Reserve(ctx, transcriptBytes); err != nil {
		return event.Transcript{}, err
	}
	page := event.Transcript{Entries: []event.Entry{}, Seq: end}
	for bytes := 0; end > 0 && page.Next == 0; {
		start := max(end-transcriptWindow, 0)
		events, err := f.readAll(ctx, start, end)
		if err != nil {
			return event.Transcript{}, err
		}
		for _, e := range slices.Backward(events) {
			entry, isEntry := view.TranscriptEntry(e)
			if !isEntry {
				continue
			}
			if len(page.Entries) == limit || bytes >= transcriptBytes {
				page.Next = e.Seq + 1
				break
			}
			page.Entries = append(page.Entries, entry)
			bytes += len(entry.Text) + len(entry.Reasoning)
			for _, c := range entry.Calls {
				bytes += len(c.Input)
			}
		}
		end = start
	}
	slices.Reverse(page.Entries)
	account.Settle(memory.SizeOf(page))
	return page, nil
}

func (f *Feed) readAll(ctx context.Context, after, end int64) ([]event.Event, error) {
	var all []event.Event
	for after < end {
		events, err := f.Read(ctx, after, int(end-after))
		if err != nil {
			return nil, err
		}
		all, after = append(all, events...), after+int64(len(events))
	}
	return all, nil
}
