package view

import (
	"cmp"
	"time"

	"github.com/steerway/steerway/event"
)

func (f *Fold) addTurn(body event.Body) {
	t := &f.turn.view
	switch b := body.(type) {
	case *event.TurnStarted:
		f.turn = openTurn{view: event.TurnView{Turn: b.Turn, Retry: b.Retry != ""}, calls: map[string]*event.CallView{}, texts: map[int64]*event.StepReplied{}}
		t.Change = event.ChangeStarted
	case *event.LeaseTaken:
		t.Change, t.Taken = event.ChangeWorking, true
	case *event.StepStarted:
		t.Change, t.Taken, t.Step, t.RetryAt = event.ChangeWorking, true, b.Step, time.Time{}
		f.turn.failed = event.StepFailed{}
	case *event.CompactionFinished:
		f.turn.failed = event.StepFailed{}
		return
	case *event.LeaseEnded:
		t.Change, t.Taken = event.ChangeWaiting, false
	case *event.StepFailed:
		f.turn.failed = *b
		f.awaitRetry(b.RetryAt)
		return
	case *event.CompactionFailed:
		f.awaitRetry(b.RetryAt)
		return
	case *event.TurnWoke:
		t.Change, t.RetryAt = event.ChangeWaiting, time.Time{}
	case *event.StopRequested:
		stop := &event.StopView{Turn: b.Turn, Held: b.Held, Cancelled: b.Cancelled, Background: b.Background}
		t.Stop = cmp.Or(t.Stop, stop)
		f.emit(event.Update{Stop: stop})
		return
	case *event.TurnStopping:
		t.Change, t.Stopping, t.RetryAt = event.ChangeStopping, true, time.Time{}
	case *event.TurnEnded:
		ended := &event.TurnView{
			Turn: b.Turn, Step: t.Step, Retry: t.Retry, Change: event.ChangeEnded, Outcome: b.Outcome, Reason: b.Reason,
			Calls: b.Calls, Usage: b.Usage, Refused: f.turn.failed.Refused == event.RefusedContent && b.Outcome == event.Failed,
			Output: f.turn.output, Stop: t.Stop, Words: Ending(b.Outcome, b.Reason),
		}
		ended.Text, ended.Last = f.turn.replies.Text(func(seq int64) *event.StepReplied { return f.turn.texts[seq] })
		f.emit(event.Update{Turn: ended})
		f.turn = openTurn{}
		return
	default:
		return
	}
	f.emitTurn()
}

func (f *Fold) awaitRetry(at time.Time) {
	if t := &f.turn.view; !at.IsZero() {
		t.Change, t.RetryAt = event.ChangeWaiting, at
		f.emitTurn()
	}
}

// emitTurn does nothing between turns, where a lease is only for a compaction.
func (f *Fold) emitTurn() {
	if f.turn.view.Turn != 0 {
		f.emit(event.Update{Turn: new(f.turn.view)})
	}
}
