package history

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// TranscriptEntry returns what a person reads of an event, if anything. It needs
// no other event, so a page of a transcript costs the same anywhere in a log.
func TranscriptEntry(e event.Event) (event.Entry, bool) {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		return userEntry(e, b), true
	case *event.StepReplied:
		reply := replyEntry(e, b)
		reply.Raw, reply.Calls = nil, slices.Clone(b.Calls)
		for i, call := range b.Calls {
			reply.Calls[i].Input = slices.Clone(call.Input) // a reader may mask what a tool has yet to run with
		}
		return reply, b.Text != "" || b.Reasoning != "" || len(b.Calls) > 0
	case *event.CallDetached:
		return detachedEntry(e, b), true
	case *event.CallFinished:
		result := resultEntry(e, b)
		result.Files = slices.Clone(b.Files)
		return result, true
	case *event.BackgroundEnded:
		notice := backgroundEntry(e, b)
		notice.Role, notice.Text = event.NoticeRole, "The background work of "+b.Tool+" has ended ("+string(b.Status)+"):\n"+notice.Text
		return notice, true
	case *event.CompactionFinished:
		return entry(e, event.NoticeRole, 0, 0, "For the model, the oldest part of the conversation was replaced by this summary:\n"+b.Summary), true
	case *event.HistoryRedacted:
		notice := entry(e, event.NoticeRole, 0, 0, "The model no longer sees message "+b.ID)
		notice.Message = b.ID
		return notice, true
	case *event.TurnEnded:
		text := endings[b.Outcome]
		if b.Reason != "" {
			text += ": " + b.Reason
		}
		notice := entry(e, event.NoticeRole, b.Turn, 0, text)
		notice.Outcome = b.Outcome
		return notice, b.Outcome != event.Completed
	}
	return event.Entry{}, false
}

var endings = map[event.Outcome]string{
	event.Interrupted: "The turn was stopped",
	event.Blocked:     "A hook rejected every message, so the turn ended",
	event.Failed:      "The turn failed",
	event.MaxTokens:   "The reply reached the limit on output",
	event.MaxSteps:    "The turn reached the limit on steps",
}
