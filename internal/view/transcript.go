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
		entry.Raw, entry.Calls = nil, slices.Clone(b.Calls)
		for i, call := range b.Calls {
			entry.Calls[i].Input = slices.Clone(call.Input) // a reader may mask what a tool has yet to run with
		}
		return entry, b.Text != "" || b.Reasoning != "" || len(b.Calls) > 0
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
