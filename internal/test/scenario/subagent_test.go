package scenario

import (
	"errors"
	"fmt"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// startChild returns once a subagent is inside its call of "work".
func (h *harness) startChild() (child string, work *steerwaytest.Hold) {
	h.Helper()
	work = h.heldTool("work", event.Irreversible)
	h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("work"))}})
	h.reach(work)
	return h.child("a"), work
}

// startGrandchild delegates twice over, and the last session gives these answers.
func (h *harness) startGrandchild(answers ...steerwaytest.ModelFunc) (child, grandchild string) {
	h.Helper()
	h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", delegate("b"))}, "b": answers})
	child = h.child("a")
	h.in(child, func() { grandchild = h.child("b") })
	return child, grandchild
}

func TestCancellingOneOfTwoDelegations(t *testing.T) {
	run(t, func(h *harness) {
		a, b := newHold(), newHold()
		h.startTeam(scripts{"task": {say("", delegate("a"), delegate("b"))}, "a": {a.Before(say("from a"))}, "b": {b.Before(say("from b"))}})
		h.reach(a)
		h.reach(b)
		h.ok(h.s.CancelCall(h.ctx, "a"))
		h.refused(h.s.CancelCall(h.ctx, "a"), event.ErrNotRunning)
		b.Release()
		h.finished("= cancelled", "= from b")
	})
}

func TestLeadAndChildEachLearnOfTheOthersSteer(t *testing.T) {
	run(t, func(h *harness) {
		child, work := h.startChild()
		h.send(event.Steer, "to-lead")
		h.in(child, func() {
			h.send(event.Steer, "to-child")
			work.Release()
			h.completedAt("to-child", 1, 2)
			h.saw("a", ">", "= work done", "!", "to-lead", "!", "to-child")
		})
		h.finished("= a done + to-child", "!", "to-lead")
	})
}

func TestSteerOfAnAncestorClosesTheGateAtEveryLevel(t *testing.T) {
	prepare := func(h *harness) (thinking *steerwaytest.Hold, grandchild string) {
		h.agent.AutoApprove = true
		h.guardedTool("deploy")
		h.tool("note", event.Write, nil)
		thinking = newHold()
		_, grandchild = h.startGrandchild(thinking.After(say("", call("note"), call("deploy"))))
		return thinking, grandchild
	}
	runCase(t, "a steer", func(h *harness) {
		thinking, grandchild := prepare(h)
		h.send(event.Steer, "wait")
		thinking.Release()
		h.finished("= a done", "!", "wait")
		h.in(grandchild, func() { h.saw("b", ">", "= skipped", "= skipped", "!", "wait") })
		h.ran()
	})
	runCase(t, "but an inject does not", func(h *harness) {
		thinking, _ := prepare(h)
		h.send(event.Inject, "news")
		thinking.Release()
		h.finished("= a done", "!", "news")
		h.ran("note", "deploy")
	})
}

func TestQuestionOfAGrandchildIsAnsweredAtTheRoot(t *testing.T) {
	run(t, func(h *harness) {
		child, grandchild := h.startGrandchild(say("", askHuman("Which?")))
		q := h.question()
		h.crash()
		for _, session := range []string{"s", child, grandchild} {
			h.in(session, func() { equal(h, "question in "+session, h.question(), q) })
		}
		h.answer(event.Answer{Text: "this"})
		h.finished("= a done + this")
		h.in(grandchild, func() {
			h.saw("b", ">", "= this")
			h.refused(h.s.Answer(h.ctx, q.ID, event.Answer{Text: "that"}), event.ErrAlreadyAnswered)
		})
	})
}

func TestDelegationBeyondTheDepthLimitFails(t *testing.T) {
	run(t, func(h *harness) {
		h.limits.Depth = 2
		h.startCalls(delegate("task"))
		equal(h, "report", tree(h.finished("= task done").Calls), []string{"task: completed", "  task: completed", "    task: failed"})
		h.in("s~1~1", func() { h.contains(h.lastRequest()[2].Text, "2 deep") })
	})
}

func TestPauseAndResumeReachDescendants(t *testing.T) {
	run(t, func(h *harness) {
		work := h.heldTool("work", event.Irreversible)
		child, grandchild := h.startGrandchild(say("", call("work")))
		h.must(h.s.Pause(h.ctx))
		work.Release()
		settle()
		h.crash()
		for _, session := range []string{"s", child, grandchild} {
			h.in(session, func() {
				h.isAt(event.Paused)
				h.asked(1)
			})
		}
		h.must(h.s.Resume(h.ctx))
		h.finished("= a done")
		h.in(grandchild, func() { h.saw("b", ">", "= work done") })
	})
}

func TestStopReachesDescendantsAndTellsTheModelWhatItTellsTheUser(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("note", event.Write, nil)
		h.heldTool("work", event.Irreversible)
		h.tool("deploy", event.Irreversible, nil)
		child, grandchild := h.startGrandchild(say("", named("note"), named("work"), named("deploy")))
		h.in(grandchild, func() { h.send(event.Followup, "later") })

		report := h.stop(event.Stop{})
		equal(h, "report", tree(report.Calls), []string{
			"a: interrupted, check", "  b: interrupted, check",
			"    note: completed", "    work: interrupted, check", "    deploy: not_started",
		})
		equal(h, "the turn's calls", h.firstTurnEnded(event.Interrupted).Calls, report.Calls)
		h.in(child, func() { h.firstTurnEnded(event.Interrupted) })
		h.in(grandchild, func() { h.wait("later", event.MessageCancelled) })

		h.ask("next")
		h.saw("task", ">", "= interrupted", "!", "next")
		h.contains(h.lastRequest()[3].Text, asTold(report.Calls, ""))
		h.ran("note", "work")
	})
}

func asTold(calls []event.CallReport, indent string) (text string) {
	for _, c := range calls {
		text += fmt.Sprintf("\n%s- %s (%s): %s", indent, c.Tool, c.ID, c.Status)
		if c.Check {
			text += ", may have had effects"
		}
		text += asTold(c.Calls, indent+"  ")
	}
	return text
}

func TestStopOutlastsADeafCallOfAGrandchild(t *testing.T) {
	run(t, func(h *harness) {
		work := newHold()
		defer work.Release()
		h.tool("work", event.Irreversible, h.deaf(work))
		h.startGrandchild(say("", named("work")))
		equal(h, "report", tree(h.stop(event.Stop{}).Calls), []string{"a: interrupted, check", "  b: interrupted, check", "    work: unknown, check"})
	})
}

func TestDelegationFollowsTheChildsLastTurnAndThenClosesIt(t *testing.T) {
	closed := func(h *harness, child string) {
		h.Helper()
		h.in(child, func() {
			_, err := h.s.Steer(h.ctx, "too late")
			h.refused(err, event.ErrSessionClosed)
			equal(h, "closed", h.info().Closed, true)
			h.holds()
		})
	}
	runCase(t, "a follow-up", func(h *harness) {
		work := newHold()
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {work.Before(say("first")), say("second")}})
		child := h.child("a")
		h.in(child, func() { h.send(event.Followup, "more") })
		work.Release()
		h.finished("= first\n\nsecond + more")
		closed(h, child)
	})
	runCase(t, "a stop", func(h *harness) {
		child, _ := h.startChild()
		h.in(child, func() {
			h.send(event.Followup, "more")
			h.stop(event.Stop{})
			h.wait("more", event.MessageCancelled)
		})
		h.finished("= interrupted")
		closed(h, child)
	})
	runCase(t, "a stop with a message", func(h *harness) {
		child, _ := h.startChild()
		h.in(child, func() { h.send(event.Interrupt, "instead") })
		h.finished("= a done + instead")
		closed(h, child)
	})
	runCase(t, "a failure", func(h *harness) {
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {breakOff("", errors.New("out of credit"))}})
		turn := h.finished("= failed")
		equal(h, "entries with the cause", h.told("out of credit"), 1)
		closed(h, turn.Calls[0].Session)
	})
}

func TestUsageIncludesDescendants(t *testing.T) {
	run(t, func(h *harness) {
		spend := func(tokens int, calls ...event.Call) steerwaytest.ModelFunc {
			return reply(event.Reply{Calls: calls, Usage: event.Usage{Input: tokens, Output: 2 * tokens}})
		}
		h.startTeam(scripts{"task": {spend(1, delegate("a"))}, "a": {spend(10, delegate("b"))}, "b": {spend(100, askHuman("Which?"))}})
		want := event.Usage{Input: 111, Output: 222}
		equal(h, "usage so far", h.firstTurnEnded("").Usage, want)
		h.answer(event.Answer{Text: "this"})
		equal(h, "usage", h.finished("= a done + this").Usage, want)
	})
}

func TestDeleteErasesASubtree(t *testing.T) {
	gone := func(h *harness, sessions ...string) {
		h.Helper()
		settle()
		for _, session := range sessions {
			_, err := h.rt.Session(session).Info(h.ctx)
			h.refused(err, event.ErrNotFound)
		}
	}
	runCase(t, "finished/the root, whose id can then delegate again", func(h *harness) {
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", delegate("b"))}})
		h.finished("= a done")
		h.ok(h.s.Delete(h.ctx))
		gone(h, "s", "s~1", "s~1~1")
		clear(h.requests)
		h.ask("task")
		h.finished("= a done")
	})
	runCase(t, "finished/a child, whose result stays", func(h *harness) {
		h.startCalls(delegate("a"), askHuman("Which?"))
		child := h.child("a")
		h.ok(h.rt.Session(child).Delete(h.ctx))
		gone(h, child)
		h.answer(event.Answer{Text: "this"})
		h.finished("= a done", "= this")
	})
	for name, last := range map[string]event.Call{"working": call("work"), "asking": askHuman("Which?")} {
		runCase(t, name+"/the root", func(h *harness) {
			h.heldTool("work", event.Irreversible)
			child, grandchild := h.startGrandchild(say("", last))
			h.ok(h.s.Delete(h.ctx))
			gone(h, "s", child, grandchild)
		})
		runCase(t, name+"/a child", func(h *harness) {
			h.heldTool("work", event.Irreversible)
			child, grandchild := h.startGrandchild(say("", last))
			h.ok(h.rt.Session(child).Delete(h.ctx))
			gone(h, child, grandchild)
			h.finished("= cancelled")
			equal(h, "questions", h.info().Questions, nil)
		})
	}
}
