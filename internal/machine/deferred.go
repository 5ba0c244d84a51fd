package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
)

// A deferred call has had its turn: the model got a note for its result. What is left of it
// belongs to no turn and no process, and is ended by a result, a timeout or a cancellation.

const maxDeferred = 1000 // of a session and its subagents

// Deferred is an open deferred call, of the session or of a descendant. Seq points to the
// event that opened it in this log.
type Deferred struct {
	ID, Session, Tool, Key string
	Seq                    int64
	Expires                time.Time `json:",omitzero"`
}

func (call Deferred) resultOf(status event.CallStatus) event.ResultOf {
	return event.ResultOf{Session: call.Session, Call: call.ID, Tool: call.Tool, Status: status}
}

func (s *State) applyDeferral(e event.Event) (known bool) {
	switch b := e.Body.(type) {
	case *event.DeferralOpened:
		s.Deferred = append(s.Deferred, Deferred{ID: b.ID, Session: b.Session, Tool: b.Tool, Key: b.Key, Seq: e.Seq, Expires: b.Expires})
	case *event.DeferralResolved:
		s.Deferred = slices.DeleteFunc(s.Deferred, func(call Deferred) bool { return call.ID == b.Call && call.Session == b.Session })
	default:
		return false
	}
	return true
}

// callKeyOf is the key of the call at an index of the open turn's report. Tools hand it to
// other systems, so its form never changes.
func callKeyOf(s *State, report int) string { return formatKey(s.Log, s.Turn.Number, report+1) }

func formatKey(log int64, turn, number int) string {
	return fmt.Sprintf("%016x-%d-%d", log, turn, number)
}

// Defer hands a running call to another system. It does so even if the turn is stopping,
// since that system already has the work. Repeating it is harmless.
type Defer struct {
	Fence
	Step int
	Call string
	event.Deferral
}

func (cmd Defer) decide(d *decision, s *State) (None, error) {
	over, err := d.checkFence(s, cmd.Fence)
	if err = cmp.Or(err, checkSeconds("timeout", cmd.Timeout, MaxWait)); err != nil {
		return None{}, err
	}
	c, finished, err := d.findCallOf(s, cmd.Step, cmd.Call)
	switch {
	case err != nil:
		return None{}, err
	case c == nil && finished.Status == event.CallDeferred:
		return None{}, nil
	case c == nil || over.IsOver():
		return None{}, event.ErrStepMismatch.Errorf("call %q is no longer open under this lease; a result for its key is still delivered", cmd.Call)
	case c.Phase != running:
		return None{}, errNotStarted(c)
	}
	note := prefix(cmd.Note, maxReason)
	holders := append(d.ancestors(s), s)
	switch {
	case d.resolution(s, c.ID) != nil: // its result came first
	case !c.Cancelling.IsZero():
		d.finish(s, c, result{status: event.CallCancelled, began: true, output: note})
		return None{}, nil
	case slices.ContainsFunc(holders, func(holder *State) bool { return len(holder.Deferred) >= maxDeferred }):
		d.finish(s, c, result{status: event.CallUnknown, why: fmt.Sprintf(whyTooManyDeferred, maxDeferred), output: note})
		return None{}, nil
	case cmd.Timeout > 0 && d.policy(s).NoTimers: // a refusal would pass for a failure, though the other system has the work
		d.finish(s, c, result{status: event.CallUnknown, why: whyNoTimers, output: note})
		return None{}, nil
	default:
		for _, holder := range holders {
			d.emit(holder, &event.DeferralOpened{DeferredCall: event.DeferredCall{
				ID: c.ID, Session: s.ID, Tool: c.Tool, Turn: s.Turn.Number, Key: callKeyOf(s, c.Report), Note: note, Since: d.now, Expires: d.after(cmd.Timeout),
			}})
		}
	}
	d.finish(s, c, result{status: event.CallDeferred, output: note})
	return None{}, nil
}

// resolution returns the latest word on one of a session's own calls that was handed over, or nil.
func (d *decision) resolution(s *State, call string) *event.DeferralResolved {
	return keptEvent[*event.DeferralResolved](d, s, resolutionKey(call))
}

// resolve records what became of a call, in the session that made it and in each ancestor.
// Only the one whose model hears of the call gets the notice.
func (d *decision) resolve(owner *State, resolved event.DeferralResolved) {
	hearer := d.nearestOpen(owner)
	for _, s := range append(d.ancestors(owner), owner) {
		own := resolved
		if s != hearer {
			own.Notice = ""
		}
		d.emit(s, &own)
	}
}

// nearestOpen returns s, or else its nearest ancestor that is not closed, or nil.
func (d *decision) nearestOpen(s *State) *State {
	for s.Closed {
		if s.Parent == "" {
			return nil
		}
		s = d.Session(s.Parent)
	}
	return s
}

// reportResult puts a notify about a call in an inbox.
func (d *decision) reportResult(s *State, id, sender, text string, of event.ResultOf, held bool) {
	d.emit(s, &event.InboxAccepted{
		ID: id, Placement: event.Placement{Mode: event.Notify, Queue: s.queueFor(event.Notify), Held: held},
		Content: event.Content{Text: text}, Sender: sender, Origin: event.Origin{Result: &of},
	})
}

// passResultsUp saves the unread results of a subagent that has closed. They are held
// if a stop closed it, so that they start no turn which the stop was to prevent.
func (d *decision) passResultsUp(sub *State) {
	for _, m := range sub.Inbox.where(func(m *Pending) bool { return m.Result != nil }) {
		if s := d.nearestOpen(sub); s != nil {
			d.reportResult(s, m.ID, m.Sender, d.content(sub, m.Body).Text, *m.Result, s.Status() == event.Stopping)
		}
	}
}

func (d *decision) timeOut(owner *State, call Deferred) {
	of := call.resultOf(event.CallUnknown)
	d.resolve(owner, event.DeferralResolved{ResultOf: of, Check: true})
	if s := d.nearestOpen(owner); s != nil {
		d.reportResult(s, call.Key+"~timeout", "", "", of, false)
	}
}

// cancelDeferred gives up on the deferred call with this id, and reports whether there is one.
// An id is unique only in its session, so it names a subagent's call only if it names no other.
func (d *decision) cancelDeferred(s *State, id string) (found bool, _ error) {
	_, _, notOwn := d.findCall(s, id)
	named := slices.DeleteFunc(slices.Clone(s.Deferred), func(call Deferred) bool { return call.ID != id || notOwn == nil && call.Session != s.ID })
	switch len(named) {
	case 0:
		return false, nil
	case 1:
		d.dropDeferred(named[0], d.cancelledNotice(named[0]))
		return true, nil
	}
	return true, event.ErrInvalid.Errorf("the subagents %q and %q both have a deferred call %q; cancel it in the session that made it", named[0].Session, named[1].Session, id)
}

func (d *decision) cancelledNotice(call Deferred) string {
	hearer := d.nearestOpen(d.Session(call.Session))
	if hearer == nil {
		return ""
	}
	return fmt.Sprintf(deferralCancelledNotice, call.ID, call.Tool, d.whoseCall(hearer, call.Session))
}

// whoseCall keeps the model of s from taking a subagent's call for its own. It is empty for its own.
func (d *decision) whoseCall(s *State, owner string) string {
	if owner == s.ID {
		return ""
	}
	return fmt.Sprintf(subagentsCallNotice, d.Peek(owner).Settings.Title)
}

// dropDeferred stops waiting for a call, and wakes nothing. The other system is not told.
func (d *decision) dropDeferred(call Deferred, notice string) {
	d.resolve(d.Session(call.Session), event.DeferralResolved{ResultOf: call.resultOf(event.CallCancelled), Check: true, Notice: notice})
}

// Complete delivers the result of a call, of the session or of a descendant, as a notify.
// Repeating it is harmless.
type Complete struct{ event.Result }

func (cmd Complete) decide(d *decision, s *State) (event.Receipt, error) {
	status := cmp.Or(Folded(cmd.Status), event.CallCompleted)
	if err := cmd.check(status); err != nil {
		return event.Receipt{}, err
	}
	key := Folded(cmd.Key)
	owner, line := d.findStarted(s, key)
	if owner == nil {
		return event.Receipt{}, event.ErrNotFound.Errorf("no call of session %q or of its subagents has started under the key %.140q; use the key that the tool was given", s.ID, cmd.Key)
	}
	id, digest := key+"~result", digestOf(encode([]any{status, cmd.Output}))
	if earlier := d.resolution(owner, line.ID); earlier != nil && earlier.Digest != "" {
		if earlier.Digest != digest {
			return event.Receipt{}, event.ErrAlreadyAnswered.Errorf("the call under the key %q already has another result; send a notify to correct that", key)
		}
		receipt, err := d.resultReceipt(owner, id)
		receipt.Repeat = true
		return receipt, err
	}
	hearer := d.nearestOpen(owner)
	if hearer == nil {
		return event.Receipt{}, event.ErrSessionClosed.Errorf("session %q is being deleted", s.ID)
	}
	if err := d.checkRoom(hearer, event.Notify, len(cmd.Output)); err != nil {
		return event.Receipt{}, err
	}
	awaited := owner.Turn.call(line.ID) != nil || slices.ContainsFunc(owner.Deferred, func(call Deferred) bool { return call.Key == key })
	of := event.ResultOf{Session: owner.ID, Call: line.ID, Tool: line.Tool, Status: status, Late: !awaited}
	d.resolve(owner, event.DeferralResolved{ResultOf: of, Digest: digest})
	// A refusal would lose the result, so one that could crowd out the conversation is cut instead.
	room := cmp.Or(d.policy(hearer).Window/4*history.BytesPerToken, MaxOutput)
	d.reportResult(hearer, id, cmd.Sender, history.Clip(cmd.Output, room), of, false)
	d.settle()
	return d.resultReceipt(owner, id)
}

func (cmd Complete) check(status event.CallStatus) error {
	switch {
	case !ranToItsEnd(status):
		return event.ErrInvalid.Errorf("%.40q is not the status of a result: use completed or failed", string(cmd.Status))
	case len(cmd.Output) > MaxOutput:
		return event.ErrTooLarge.Errorf("the output has %d bytes; the limit is %d", len(cmd.Output), MaxOutput)
	case !utf8.ValidString(cmd.Output):
		return event.ErrInvalid.Errorf("the output is not UTF-8; convert it and send it again")
	}
	return checkSender(cmd.Sender)
}

// resultReceipt finds a result in the highest session that it has been passed up to.
func (d *decision) resultReceipt(owner *State, id string) (event.Receipt, error) {
	for _, s := range slices.Backward(d.ancestors(owner)) {
		if d.hasMessage(s, id) {
			return d.receipt(s, id)
		}
	}
	return d.receipt(owner, id)
}

// mayNotHaveRun has the statuses that a call can get without having begun.
var mayNotHaveRun = []event.CallStatus{event.CallNotStarted, event.CallSkipped, event.CallDenied, event.CallExpired, event.CallCancelled}

// findStarted returns the call that has started under a key, with the session that made it.
// That is nil if there is no such call in s or below it.
func (d *decision) findStarted(s *State, key string) (owner *State, line event.CallReport) {
	var log int64
	var turn, number int
	if _, err := fmt.Sscanf(key, "%x-%d-%d", &log, &turn, &number); err != nil || key != formatKey(log, turn, number) {
		return nil, line
	}
	if owner = s; log != s.Log {
		id := d.Value(s, descendantKey(log))
		if id == nil {
			return nil, line
		}
		owner = d.Session(string(id))
	}
	if owner.Log != log || turn < 1 || turn > owner.Turns {
		return nil, line
	}
	calls := d.turnSoFar(owner, turn).Calls
	if number < 1 || number > len(calls) {
		return nil, line
	}
	line = calls[number-1]
	neverRan := slices.Contains(mayNotHaveRun, line.Status) && !line.Check && d.Value(owner, begunKey(line.ID)) == nil
	if c := owner.Turn.call(line.ID); c != nil && c.Starts == 0 || neverRan {
		return nil, line
	}
	return owner, line
}

// withResolutions returns a copy of a report in which each deferred call has its present status.
func (d *decision) withResolutions(s *State, calls []event.CallReport) []event.CallReport {
	calls = cloneReports(calls)
	for i, line := range calls {
		if line.Status == event.CallDeferred {
			if resolved := d.resolution(s, line.ID); resolved != nil {
				calls[i].Status, calls[i].Check = resolved.Status, resolved.Check
			}
		} else if hasDeferred(line.Calls) {
			calls[i].Calls = d.withResolutions(d.Peek(line.Session), line.Calls)
		}
	}
	return calls
}

func hasDeferred(calls []event.CallReport) bool {
	return slices.ContainsFunc(calls, func(line event.CallReport) bool { return line.Status == event.CallDeferred || hasDeferred(line.Calls) })
}
