package view

import (
	"cmp"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

func (f *Fold) addCall(body event.Body) {
	switch b := body.(type) {
	case *event.StepReplied:
		for _, call := range b.Calls {
			c := &event.CallView{Call: call, Turn: b.Turn, Step: b.Step, Status: event.CallPending, Gist: cmp.Or(startOf(call.Malformed), Gist(call.Input))}
			f.turn.calls[call.ID] = c
			f.emitCall(c, event.ChangeProposed)
		}
	case *event.EffectProposed:
		c := &event.CallView{Call: b.Call, Turn: b.Turn, Step: b.Step, Status: event.CallPending, Gist: Gist(b.Call.Input), IsEffect: true}
		f.turn.calls[c.ID] = c
		f.emitCall(c, event.ChangeProposed)
	case *event.CallStarted:
		c := f.turn.calls[b.Call]
		c.Status, c.Asking, c.StandingApproval = event.CallRunning, false, cmp.Or(b.Approval, c.StandingApproval)
		f.at.endOutput(b.Call) // a call that runs again prints from the start
		f.emitCall(c, event.ChangeStarted)
	case *event.CallRequeued:
		c := f.turn.calls[b.Call]
		c.Status = event.CallPending
		f.emitCall(c, event.ChangeWaiting)
	case *event.QuestionOpened:
		if b.Session == f.reader.SessionID {
			c := f.turn.calls[b.Call]
			c.Status, c.Asking, c.Resumed = event.CallPending, true, b.Kind != event.ApprovalQuestion
			f.emitCall(c, event.ChangeWaiting)
		}
	case *event.QuestionClosed:
		if q := f.questions[b.ID]; q.Session == f.reader.SessionID {
			c := f.turn.calls[q.Call]
			c.Asking = false
			f.emitCall(c, event.ChangeWaiting)
		}
	case *event.CallDelegated:
		c := f.turn.calls[b.Call]
		c.Subagent, c.Label = b.Session, b.Label
		f.emitCall(c, event.ChangeDelegated)
	case *event.CallDetached:
		c := f.turn.calls[b.Call]
		c.Detached = true
		f.emitCall(c, event.ChangeDetached)
	case *event.CallCancelling:
		c := f.turn.calls[b.Call]
		c.Stopping = true
		f.emitCall(c, event.ChangeStopping)
	case *event.Delta:
		if c := f.turn.calls[b.Call]; b.Kind == event.OutputDelta && c != nil && c.Status == event.CallRunning {
			f.appendText(*b)
		}
	case *event.CallFinished:
		f.endCall(f.turn.calls[b.Call], b)
	}
}

func (f *Fold) endCall(c *event.CallView, b *event.CallFinished) {
	output := event.Delta{Kind: event.OutputDelta, Turn: c.Turn, Step: c.Step, Call: c.ID, Text: b.Output}
	c.Appended = f.at.sent(output).bytes > 0 && f.appendRest(output)
	c.Status, c.Check, c.Stopping, c.Output, c.Files = b.Status, b.Check, false, b.Output, b.Files
	c.Calls, c.Remarks, c.Cancelled, c.Survivors = b.Calls, b.Remarks, b.Cancelled, b.Survivors
	c.Words = resultWords(b.Status, machine.WasSteered(b), b.Check, b.Survivors)
	if b.Status == event.CallFailed && c.Subagent != "" {
		// Only the first line of the model's note says why the subagent's turn failed.
		why, _, _ := strings.Cut(strings.TrimPrefix(b.Note, "[failed] "), "\n")
		c.Words = cmp.Or(why, c.Words)
	}
	f.emitCall(c, event.ChangeEnded)
	f.at.endOutput(c.ID)
	delete(f.turn.calls, c.ID)
}

func (f *Fold) emitCall(c *event.CallView, change event.Change) {
	c.Change = change
	f.emit(event.Update{Call: new(*c)})
}

func (f *Fold) addQuestion(body event.Body) {
	switch b := body.(type) {
	case *event.QuestionOpened:
		q := b.Question
		q.Opened = f.event.Time // format 1 does not repeat it in the event
		f.questions[b.ID] = q
		f.emit(event.Update{Question: &event.QuestionView{Question: q, Gist: Gist(b.Input)}})
	case *event.QuestionClosed:
		q := f.questions[b.ID]
		delete(f.questions, b.ID)
		f.emit(event.Update{Question: &event.QuestionView{
			Question: q, Gist: Gist(q.Input), Resolution: b.Resolution, Answer: new(b.Answer), Skipped: b.Skipped,
			Words: Resolution(b.Resolution, b.Answer, b.Skipped),
		}})
	}
}
