package scenario

import (
	"errors"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// These tests are about what a lead learns of the calls that its subagents have deferred.

// startRefunds starts a team whose tool refund defers its calls.
func (h *harness) startRefunds(team scripts) {
	h.Helper()
	h.agent.Tools = []steerway.Tool{{Name: "refund", Run: deferring(0)}}
	h.startTeam(team)
	settle()
}

func (h *harness) decline(call event.DeferredCall) {
	h.Helper()
	h.must(h.s.Complete(h.ctx, event.Result{Key: call.Key, Status: event.CallFailed, Output: "Card expired.", Sender: "bank"}))
	settle()
}

func TestALeadLearnsOfTheResultThatItsSubagentDidNotAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		last steerwaytest.ModelFunc
		told int
	}{"unanswered": {breakOff("", errors.New("quota")), 1}, "answered": {say("It failed."), 0}} {
		runCase(t, name, func(h *harness) {
			hold := newHold()
			h.startRefunds(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("refund")), hold.Before(say("The bank will confirm.")), c.last}})
			h.reach(hold)
			h.decline(h.info().Deferred[0])
			hold.Release()
			h.isAt(event.Idle)
			equal(h, "the new status and the old one", []int{h.told("refund is now failed"), h.told("(refund): failed"), h.told("(refund): deferred")}, []int{c.told, c.told, 0})
			equal(h, "copies of the output, which no redaction would reach", h.told("Card expired."), 0)
		})
	}
}

func TestALeadLearnsOfACancellationThatItsSubagentDidNotRead(t *testing.T) {
	run(t, func(h *harness) {
		hold := newHold()
		h.startRefunds(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("refund")), hold.Before(say("The bank will confirm."))}})
		h.reach(hold)
		h.ok(h.s.CancelCall(h.ctx, "refund"))
		hold.Release()
		h.isAt(event.Idle)
		equal(h, "told", h.told("refund was cancelled"), 1)
	})
}

func TestASubagentsDeferredCallDoesNotPassForItsLeads(t *testing.T) {
	const whose = `the subagent with the task "a" made it`
	run(t, func(h *harness) {
		h.startRefunds(scripts{"task": {say("", named("refund"), delegate("a"))}, "a": {say("", named("refund"))}})
		own, subagents := h.info().Deferred[0], h.info().Deferred[1]
		h.ask("two")
		h.decline(own)
		equal(h, "told of its own call", h.told(whose), 0)
		h.refused(h.s.CancelCall(h.ctx, "refund"), event.ErrNotRunning)
		equal(h, "what is open", h.info().Deferred, []event.DeferredCall{subagents})
		h.decline(subagents)
		equal(h, "told of the subagent's", h.told(whose), 1)
		h.resend("two", "anew")
		equal(h, "told after a rewind", []int{h.told("Number 1 is about"), h.told("Number 2 is about a subagent's call")}, []int{0, 1})
	})
}

func TestAnIDThatTwoSubagentsUseCancelsNeitherCall(t *testing.T) {
	run(t, func(h *harness) {
		h.startRefunds(scripts{"task": {say("", delegate("a"), delegate("b"))}, "a": {say("", named("refund"))}, "b": {say("", named("refund"))}})
		h.refused(h.s.CancelCall(h.ctx, "refund"), event.ErrInvalid)
		h.ask("two")
		var whose string
		h.in("s~2", func() {
			whose = `the subagent with the task "` + h.info().Title + `" made it`
			h.ok(h.s.CancelCall(h.ctx, "refund"))
		})
		h.ask("three")
		equal(h, "told", h.told(whose), 1)
		h.resend("two", "anew")
		equal(h, "told after a rewind", h.told(whose), 1)
	})
}

func TestAForkMadeBeforeASubagentsResultDoesNotWaitForIt(t *testing.T) {
	run(t, func(h *harness) {
		h.startRefunds(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("refund"))}})
		result, err := h.s.Complete(h.ctx, event.Result{Key: h.info().Deferred[0].Key, Output: "Refunded."})
		h.ok(err)
		settle()
		for _, c := range []struct {
			fork event.Fork
			told int
		}{{event.Fork{ID: "before", Before: result.ID}, 1}, {event.Fork{ID: "after"}, 0}} {
			h.fork(c.fork)
			h.in(c.fork.ID, func() {
				h.ask("next")
				equal(h, "told", h.told("stayed with the original"), c.told)
			})
		}
	})
}
