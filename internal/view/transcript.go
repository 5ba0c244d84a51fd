package view

import (
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// TranscriptEntry returns what a transcript shows of an event, if anything. It needs no
// other event, so a page of a transcript costs the same anywhere in a log.
func TranscriptEntry(e event.Event) (event.Entry, bool) {
	entry, inHistory := history.EntryOf(e)
	switch b := e.Body.(type) {
	case *event.StepReplied:
		return withoutRaw(entry), b.Text != "" || b.Reasoning != "" || len(b.Calls) > 0
	case *event.HistoryImported:
		return withoutRaw(entry), true
	case *event.HistoryRewound:
		entry = history.Notice(e, 0, Rewound(b.Restored, b.Conflicts, b.Stands))
		entry.Message = b.Before
		return entry, true
	case *event.CallFinished:
		entry.Files = slices.Clone(b.Files)
	case *event.BackgroundEnded:
		entry.Role, entry.Text = event.NoticeRole, backgroundWords(b)+"\n"+entry.Text
	case *event.CompactionFinished:
		return history.Notice(e, 0, summaryWords+"\n"+b.Summary), true
	case *event.HistoryRedacted:
		entry = history.Notice(e, 0, "The model no longer sees message "+b.ID)
		entry.Message = b.ID
		return entry, true
	case *event.TurnEnded:
		entry = history.Notice(e, b.Turn, Ending(b.Outcome, b.Reason))
		entry.Outcome = b.Outcome
		return entry, b.Outcome != event.Completed
	}
	return entry, inHistory
}

func withoutRaw(reply event.Entry) event.Entry {
	reply.Raw, reply.Calls = nil, slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].Input = slices.Clone(call.Input) // a reader may mask what a tool has yet to run with
	}
	return reply
}
