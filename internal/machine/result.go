package machine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// Finish gives a call its result. Repeating it is harmless.
type Finish struct {
	Fence
	Step   int
	Call   string
	Status event.CallStatus
	Output string
	// Files, Parts and Survivors are what the tool has said beside its output.
	Files     []event.FileChange
	Parts     []FilePart
	Survivors []string
	// Images are shown to the model with a completed call's output.
	Images []Image
}

func (cmd Finish) decide(d *decision, s *State) (None, error) {
	over, err := d.checkFence(s, cmd.Fence)
	if err != nil {
		return None{}, err
	}
	status, output := cmp.Or(Folded(cmd.Status), event.CallCompleted), history.Clip(cmd.Output, MaxOutput)
	if status == event.CallCancelled {
		status = event.CallInterrupted // which becomes cancelled if a person asked for that
	}
	if !slices.Contains([]event.CallStatus{event.CallCompleted, event.CallFailed, event.CallInterrupted, event.CallUnknown, event.CallNotStarted}, status) {
		return None{}, event.ErrInvalid.Errorf("%.40q is not a status to finish with: use completed, failed, interrupted, unknown or not_started", string(cmd.Status))
	}
	c, first, err := d.findCallOf(s, cmd.Step, cmd.Call)
	switch {
	case err != nil:
		return None{}, err
	case c == nil && first.Output == output && (first.Status == status || !ranToItsEnd(first.Status) && !ranToItsEnd(status)):
		return None{}, nil
	case c == nil:
		return None{}, event.ErrStepMismatch.Errorf("call %q already has its result, with the status %s", cmd.Call, first.Status)
	case over.IsOver():
		return None{}, errStepMismatch(c.Step)
	case c.Phase != running && (c.Phase != unstarted || status != event.CallFailed && status != event.CallNotStarted):
		return None{}, event.ErrInvalid.Errorf("call %q is not running: start it first, or finish it as failed or not_started", c.ID)
	}

	if status == event.CallNotStarted && c.Phase == running {
		// The stop came between the commit of the start and the tool.
		status = cmp.Or(cancelledIfAsked(c), status)
		d.finish(s, c, withEarlierRuns(c, c.Starts > 1, result{status: status, output: output}))
		return None{}, nil
	}
	r := result{status: status, output: output, began: true, files: cleanChanges(cmd.Files), survivors: cleanSurvivors(cmd.Survivors)}
	if status == event.CallCompleted {
		d.noteFiles(s, c, cmd.Parts, len(cmd.Output) > MaxOutput || d.resultLimit(s, output) > 0)
		r.images = d.keepResultImages(s, cmd.Images)
	}
	if status == event.CallInterrupted {
		r.status = cmp.Or(cancelledIfAsked(c), status)
	}
	if c.Phase == unstarted {
		r = withEarlierRuns(c, c.Starts > 0, result{status: status, output: output})
	}
	d.finish(s, c, r)
	return None{}, nil
}

func cancelledIfAsked(c *Call) event.CallStatus {
	if c.Cancelling.IsZero() {
		return ""
	}
	return event.CallCancelled
}

type result struct {
	status event.CallStatus
	// began says that the tool has run, for a status that does not show this.
	began  bool
	why    string
	output string
	calls  []event.CallReport
	usage  event.Usage
	// steered says that an unread steer kept the call from running.
	steered bool
	// remarks and cancelled are as in CallFinished, for a delegation.
	remarks   []event.Remark
	cancelled []string
	files     []event.FileChange
	survivors []string
	images    []event.Part
}

func ranToItsEnd(status event.CallStatus) bool {
	return status == event.CallCompleted || status == event.CallFailed
}

func (d *decision) finish(s *State, c *Call, r result) {
	t := s.Turn
	if c.Question != "" {
		d.closeQuestion(s, event.QuestionClosed{ID: c.Question, Resolution: event.Withdrawn})
	}
	r.began = r.began || r.status == event.CallUnknown || r.status == event.CallInterrupted
	check := r.began && !ranToItsEnd(r.status) && (c.Effect != event.Read || c.Child != "") || len(r.survivors) > 0
	if r.began && !check && slices.Contains(mayNotHaveRun, r.status) {
		d.put(s, begunKey(c.ID), encode(true))
	}
	if len(c.Answers) > 0 && !ranToItsEnd(r.status) && d.storedCall(s, c).ShowsAnswers {
		r.why += whatWasAnswered(d.answers(s, c))
	}
	var failed string
	if r.status == event.CallFailed && !c.IsEffect {
		failed = d.failureDigest(s, c, r.why+r.output)
		if times := t.timesFailed(failed, c.Step); times >= repeatsBeforeNotice {
			r.why += fmt.Sprintf(whyRepeated, times)
		}
	}
	var shown int
	if !c.IsEffect {
		shown = d.resultLimit(s, r.output)
	}
	told := r // the stored calls keep the status deferred, by which later results find them
	if hasDeferred(r.calls) {
		told.calls = d.withResolutions(d.Peek(c.Child), r.calls)
	}
	note := withReason(resultNote(told, check, c.CancelledByModel), d.approvalReason(s, c))
	d.emit(s, &event.CallFinished{
		Call: c.ID, Tool: c.Tool, Turn: t.Number, Step: c.Step,
		Status: r.status, Check: check, Note: note, Output: r.output, Shown: shown,
		Steered: r.steered, Detached: t.isDetached(c), IsEffect: c.IsEffect, Calls: r.calls, Usage: r.usage, Remarks: r.remarks, Cancelled: r.cancelled,
		Files: r.files, Survivors: r.survivors, Images: r.images, Failure: failed,
	})
}

// finishWithoutRunning gives a result to a call that is not running and now will not.
func (d *decision) finishWithoutRunning(s *State, c *Call, r result) {
	d.finish(s, c, withEarlierRuns(c, c.Starts > 0, r))
}

// withEarlierRuns keeps a result from saying that nothing happened when an earlier run
// of the call may have done something.
func withEarlierRuns(c *Call, ranBefore bool, r result) result {
	r.began = ranBefore
	switch {
	case c.Lost:
		r.status, r.why = event.CallUnknown, whyRunLost+r.why
	case ranBefore && (r.status == event.CallNotStarted || r.status == event.CallSkipped):
		r.status = event.CallInterrupted
	}
	return r
}

// finishUnstarted gives a result to each call of the step that never began and
// waits for nobody.
func (d *decision) finishUnstarted(s *State, r result) {
	for _, c := range slices.Clone(s.Turn.Calls) {
		if c.Phase == unstarted && c.Starts == 0 {
			d.finishWithoutRunning(s, c, r)
		}
	}
}

// abandon gives up on a running call. The calls after it were planned on top of
// its result, so they do not start.
func (d *decision) abandon(s *State, c *Call, why string) {
	d.finish(s, c, result{status: event.CallUnknown, why: why})
	d.finishUnstarted(s, result{status: event.CallNotStarted, why: whyAfterUnknown})
}

// CancelCall stops one call or its background work, keeps it from starting, or gives up on a
// deferred one. The turn carries on.
type CancelCall struct{ Call string }

func (cmd CancelCall) decide(d *decision, s *State) (None, error) {
	if found, err := d.cancelDeferred(s, cmd.Call); found {
		return None{}, err
	}
	c, result, err := d.findCall(s, cmd.Call)
	switch {
	case err != nil:
		return None{}, err
	case d.cancelBackground(s, cmd.Call, false):
		return None{}, nil
	case c == nil:
		return None{}, event.ErrNotRunning.Errorf("call %q is not running: its status is %s", cmd.Call, d.workStatus(s, cmd.Call, result.Status))
	case !c.Cancelling.IsZero() || s.Turn.Ending != nil:
		return None{}, event.ErrNotRunning.Errorf("call %q is already being stopped", cmd.Call)
	}
	d.cancel(s, c)
	return None{}, nil
}

func (d *decision) cancel(s *State, c *Call) {
	if c.Phase == unstarted || c.Phase == asking {
		d.finishWithoutRunning(s, c, result{status: event.CallCancelled})
		return
	}
	d.emit(s, &event.CallCancelling{Call: c.ID})
	d.closeDelegation(c)
}

func (d *decision) abandonCancelled(s *State) {
	for _, c := range s.Turn.open() {
		if c.Phase == running && !c.Cancelling.IsZero() && !d.now.Before(c.Cancelling.Add(StopGrace)) {
			d.abandon(s, c, whyIgnoredStop)
		}
	}
}
