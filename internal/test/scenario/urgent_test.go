package scenario

import (
	"errors"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func (h *harness) urge() event.Receipt {
	h.Helper()
	r, err := h.s.Send(h.ctx, event.Message{ID: "now", Text: "now", Urgent: true})
	h.ok(err)
	settle()
	return r
}

func TestUrgentSteerCutsTheStreamAndKeepsItsText(t *testing.T) {
	run(t, func(h *harness) {
		streaming := newHold()
		h.tool("look", event.Read, nil)
		h.startTeam(scripts{"task": {streaming.After(say("First I will", call("look")))}})
		h.reach(streaming)
		h.urge()
		h.completedAt("now", 1, 2)
		h.saw("task", "> First I will", "!", "!", "now")
		equal(h, "cut", h.lastRequest()[1].Cut, event.CutByUrgent)
		h.ran()
	})
}

// The kinds of work that can be detached. Each ends with "build done".
var detachables = map[string]event.Call{"call": named("build"), "delegation": delegate("build")}

// startDetached detaches work by an urgent steer, which the model answers with
// then, and returns the hold that keeps the work running.
func (h *harness) startDetached(work event.Call, then steerwaytest.ModelFunc) *steerwaytest.Hold {
	h.Helper()
	build := h.heldTool("build", event.Irreversible)
	h.lastTool().Detachable = true
	h.tool("note", event.Write, nil)
	h.startTeam(scripts{"task": {say("", work, named("note")), then}, "build": {say("", withID("inner", call("build")))}})
	h.reach(build)
	h.urge()
	equal(h, "the second request", lines(h.requestsOf("s")[1]), []string{"task", ">", "= running", "= skipped", "!", "now"})
	return build
}

func TestDetachedResultComesLaterOnce(t *testing.T) {
	for name, work := range detachables {
		runCase(t, name+"/after the model has finished", func(h *harness) {
			build := h.startDetached(work, say("noted"))
			h.isAt(event.Running)
			h.send(event.Followup, "next")
			h.firstTurnEnded("")
			h.asked(2)
			build.Release()
			turn := h.finished("= running", "= skipped", "!", "now", "> noted", "!", "> task done", "next")
			equal(h, "entries with the result", h.told("build done"), 1)
			equal(h, "report", statuses(turn.Calls), []string{"completed", "skipped"})
			h.ran("build")
		})
		runCase(t, name+"/while the model speaks", func(h *harness) {
			speaking := newHold()
			h.startDetached(work, speaking.After(say("noted"))).Release()
			settle()
			speaking.Release()
			h.finished("= running", "= skipped", "!", "now", "> noted", "!")
			equal(h, "entries with the result", h.told("build done"), 1)
		})
		runCase(t, name+"/after another call has run beside it", func(h *harness) {
			build := h.startDetached(work, say("", call("note")))
			h.ran("build", "note")
			build.Release()
			h.finished("= running", "= skipped", "!", "now", ">", "= note done", "> task done", "!")
		})
		runCase(t, name+"/while a question is open", func(h *harness) {
			h.startDetached(work, say("", askHuman("Which?"))).Release()
			h.answer(event.Answer{Text: "this"})
			h.finished("= running", "= skipped", "!", "now", ">", "= this", "!")
		})
	}
}

func TestAnyOtherEndingStopsDetachedWork(t *testing.T) {
	check := func(h *harness, outcome event.Outcome) {
		h.Helper()
		equal(h, "report", statuses(h.firstTurnEnded(outcome).Calls), []string{"interrupted, check", "skipped"})
		h.ask("next")
		equal(h, "entries with the result", h.told("[interrupted]"), 1)
	}
	for name, work := range detachables {
		runCase(t, name+"/stop", func(h *harness) {
			h.startDetached(work, say("noted"))
			h.stop(event.Stop{})
			check(h, event.Interrupted)
		})
		runCase(t, name+"/failure", func(h *harness) {
			h.startDetached(work, breakOff("no", errors.New("out of credit")))
			check(h, event.Failed)
		})
	}
}

func TestDetachedWorkAcrossARestart(t *testing.T) {
	for ending, end := range endings {
		// The subagent carries on after its own call is lost.
		for name, want := range map[string][]string{
			"call":       {"build: unknown, check", "note: skipped"},
			"delegation": {"build: completed", "  inner: unknown, check", "note: skipped"},
		} {
			runCase(t, ending+"/"+name, func(h *harness) {
				h.startDetached(detachables[name], say("noted"))
				end(h)
				turn := h.finished("= running", "= skipped", "!", "now", "> noted", "!")
				equal(h, "report", tree(turn.Calls), want)
				h.ran("build")
			})
		}
	}
}

func TestUrgentSteerLeavesAQuestionOpen(t *testing.T) {
	runCase(t, "question", func(h *harness) {
		h.startCalls(askHuman("Which?"))
		q := h.question()
		equal(h, "waiting on", h.urge().WaitingOn, event.OnQuestion)
		equal(h, "question", h.question(), q)
		h.asked(1)
		h.answer(event.Answer{Text: "this"})
		h.finished("= this", "!", "now")
	})
	runCase(t, "approval", func(h *harness) {
		q := h.startApproval()
		h.urge()
		equal(h, "question", h.question().ID, q.ID)
		h.answer(h.yesAsSeen())
		h.finished("= deploy done", "!", "now")
	})
	runCase(t, "a subagent's", func(h *harness) {
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", askHuman("Which?"))}})
		q := h.question()
		h.urge()
		equal(h, "question", h.question(), q)
		h.answer(event.Answer{Text: "this"})
		h.finished("= running", "!", "now", "> task done", "!")
	})
}

func TestUrgentSteerWaitsForACallThatCannotBeDetached(t *testing.T) {
	run(t, func(h *harness) {
		migrate := h.heldTool("migrate", event.Irreversible)
		h.tool("look", event.Read, nil)
		h.startCalls(call("migrate"), call("look"))
		h.reach(migrate)
		equal(h, "waiting on", h.urge().WaitingOn, event.OnTool)
		h.asked(1)
		migrate.Release()
		h.finished("= migrate done", "= skipped", "!", "now")
	})
}
