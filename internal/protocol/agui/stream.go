package agui

import (
	"cmp"
	"context"
	"maps"
	"strconv"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// Stream passes the run's events to send. If it returns an error, the run has had no last event,
// and the caller must send a [Failure]: the client takes a stream that just ends for a success.
func (r *Run) Stream(ctx context.Context, send func(any)) error {
	send(object{"type": "RUN_STARTED", "threadId": r.request.Thread, "runId": r.request.Run, "protocolVersion": "1.0"})
	r.thread = newThread(r.page.Session.ID(), r.request.Messages, r.anchor.ID, send)
	if r.before == 0 && r.awaited == "" {
		r.finish(nil) // there is no session yet
		return nil
	}
	query := event.ViewQuery{After: strconv.FormatInt(max(r.anchor.Seq-1, 0), 10)}
	for frame, err := range view.Follow(ctx, r.page.Session, r.page.Caller.Reader(r.page.Session.ID()), query) {
		if err != nil {
			return err
		}
		for _, u := range frame.Updates {
			if r.add(u); r.isOver {
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// Failure returns the event that ends a run with an error.
func Failure(code, message string) any {
	return object{"type": "RUN_ERROR", "code": code, "message": message}
}

func (r *Run) add(u event.Update) {
	isNews := u.Seq > r.before
	// Of several steers that are delivered together, only the last one's run should write to the page.
	if (isNews || u.Session != nil) && u.Message == nil && !r.defers {
		r.thread.goLive()
	}
	if m := u.Message; m != nil {
		if _, isPosted := r.posted[m.ID]; isNews && !isPosted && r.awaited == "" && r.page.TakesOver(u) {
			// No snapshot follows, since it could overwrite what the newer run has written.
			r.thread.endText()
			r.sendFinished(nil)
			return
		}
	}
	r.thread.add(u)
	switch {
	case u.Message != nil && u.Message.ID == r.awaited:
		if m := u.Message; m.Change == event.ChangeDelivered {
			r.awaited, r.defers = "", false
		} else if why := view.Unread(m.Receipt); why != "" {
			r.fail("unread", why)
		}
	case u.Turn != nil && u.Turn.Change == event.ChangeEnded && isNews && r.awaited == "":
		r.endTurn(u.Turn)
	case u.Session != nil:
		r.checkState(u.Session)
	}
}

func (r *Run) endTurn(turn *event.TurnView) {
	switch {
	case turn.Outcome == event.Interrupted:
		r.finish(object{"outcome": object{"type": "cancelled"}})
	case turn.Outcome != event.Completed:
		r.fail(string(turn.Outcome), cmp.Or(turn.Words, "The turn did not complete."))
	case len(turn.Output) > 0:
		r.finish(object{"result": turn.Output})
	default:
		r.finish(nil)
	}
}

// checkState ends the run if the session has nothing to do, or waits for a person.
func (r *Run) checkState(s *event.Session) {
	switch interrupts := r.interrupts(s.Questions); {
	case s.Needs == event.NeedAnswer && len(interrupts) > 0:
		r.finish(object{"outcome": object{"type": "interrupt", "interrupts": interrupts}})
	case s.Needs == event.NeedResume:
		r.fail("paused", view.Pause(*s))
	case s.Status == event.Idle && r.awaited == "":
		r.finish(nil)
	}
}

// finish brings the page up to date, and ends the run with these further fields.
func (r *Run) finish(fields object) {
	r.thread.settle()
	r.sendFinished(fields)
}

func (r *Run) sendFinished(fields object) {
	finished := object{"type": "RUN_FINISHED", "threadId": r.request.Thread, "runId": r.request.Run, "outcome": object{"type": "success"}}
	maps.Copy(finished, fields)
	r.thread.send(finished)
	r.isOver = true
}

func (r *Run) fail(code, message string) {
	r.thread.settle()
	// Only RUN_FINISHED makes the client forget the interrupts that it has answered, and it
	// would refuse to post the next message. The protocol lets an error follow that event.
	if len(r.request.Resume) > 0 {
		r.sendFinished(object{"outcome": object{"type": "cancelled"}})
	}
	r.thread.send(Failure(code, message))
	r.isOver = true
}
