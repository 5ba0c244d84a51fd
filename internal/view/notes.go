package view

import (
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// noteOf returns the line that a person is shown for an event, or nil. Every front end
// shows notes, so a new type of event needs no more than a case here.
func (f *Fold) noteOf(body event.Body) *event.NoteView {
	var note event.NoteView
	switch b := body.(type) {
	case *event.SessionPaused:
		note.Text = "The session was paused."
	case *event.SessionResumed:
		note.Text = "The session was resumed."
	case *event.LeaseEnded:
		if b.Reason == event.LeaseParked {
			return nil
		}
		note.Text = "The server or worker went down here. The work goes on from what was last stored."
	case *event.StepFailed:
		note = event.NoteView{Text: sentence("The model's request failed", b.Reason), Warning: true, Turn: b.Turn, Step: b.Step, RetryAt: b.RetryAt}
		// Unless it came of a crash or during a stop, a failure with no retry fails the turn.
		// So does an overflow that no compaction mends. The turn's end then gives the reason.
		if t := f.turn.view; b.Overflow {
			note.Text = "The conversation has outgrown the model's context window."
		} else if b.RetryAt.IsZero() && t.Taken && !t.Stopping {
			return nil
		}
	case *event.BackgroundStarted:
		note.Text = "The work of " + b.Tool + " goes on in the background, under the id " + b.Call + "."
	case *event.BackgroundEnded:
		note = event.NoteView{Text: backgroundWords(b), Detail: b.Output, Warning: b.Status != event.CallCompleted, Background: new(machine.BackgroundReport(b))}
	case *event.DeferralResolved:
		note = event.NoteView{Text: resolvedWords(b.ResultOf), Warning: b.Status != event.CallCompleted, Deferred: new(b.ResultOf)}
	case *event.TurnStarted:
		if b.Retry == "" {
			return nil
		}
		note.Text = "The turn is being tried again."
	case *event.RewindFailed:
		note = event.NoteView{Text: sentence("The conversation was not rewound, though some files may have been restored", b.Reason), Warning: true}
	case *event.SessionCreated:
		if b.ForkOf == "" {
			return nil
		}
		note.Text = "This session is a fork of another."
	case *event.ApprovalCleared:
		note.Text = Count(len(b.IDs), "standing approval") + " cleared: " + strings.Join(b.IDs, ", ")
	case *event.CompactionRequested:
		note.Text = "A compaction was asked for."
	case *event.CompactionStarted:
		note.Text = "The model is summarising the oldest part of the conversation."
	case *event.CompactionFinished:
		note.Text, note.Detail = summaryWords+" It now has about "+Count(b.Tokens, "token")+".", b.Summary
	case *event.CompactionFailed:
		note = event.NoteView{Text: sentence("The conversation was not compacted", b.Reason), Warning: true, RetryAt: b.RetryAt}
		if b.Again && b.RetryAt.IsZero() {
			note.Text = sentence("The compaction will be tried again", b.Reason)
		} else if !b.Again && f.turn.failed.Overflow {
			note.Text = "The conversation was not compacted." // the turn ends, and says why
		}
	case *event.HistoryRedacted:
		if len(b.Discarded) == 0 {
			return nil
		}
		note.Text = "Every summary that was made from the redacted message was discarded."
	case *event.HistoryOmitted:
		note.Text = "Later requests leave out " + machine.OmittedName(b) + ", which the model's host would not take."
	default:
		return nil
	}
	note.Topic = body.Type()
	return &note
}
