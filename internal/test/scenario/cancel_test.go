package scenario

import (
	"testing"
	"time"

	"github.com/steerway/steerway/event"
)

func TestCancellingOneCallLetsTheTurnCarryOn(t *testing.T) {
	runCase(t, "not yet started", func(h *harness) {
		first := h.heldTool("first", event.Irreversible)
		h.tool("second", event.Irreversible, nil)
		h.startCalls(named("first"), named("second"))
		h.reach(first)
		h.ok(h.s.CancelCall(h.ctx, "second"))
		first.Release()
		equal(h, "report", statuses(h.finished("= first done", "= cancelled").Calls), []string{"completed", "cancelled"})
		h.ran("first")
	})
	runCase(t, "waiting for approval", func(h *harness) {
		q := h.startApproval()
		h.ok(h.s.CancelCall(h.ctx, "deploy"))
		h.refused(h.s.Answer(h.ctx, q.ID, yes), event.ErrQuestionClosed)
		equal(h, "report", statuses(h.finished("= cancelled").Calls), []string{"cancelled"})
		h.ran()
	})
	runCase(t, "asking", func(h *harness) {
		h.startCalls(askHuman("Which?"))
		h.question()
		h.ok(h.s.CancelCall(h.ctx, "ask"))
		h.finished("= cancelled")
		equal(h, "questions", h.info().Questions, nil)
	})
	runCase(t, "running", func(h *harness) {
		work := h.heldTool("work", event.Irreversible)
		h.tool("look", event.Read, nil)
		h.startCalls(named("work"), named("look"))
		h.reach(work)
		h.ok(h.s.CancelCall(h.ctx, "work"))
		equal(h, "report", statuses(h.finished("= cancelled", "= look done").Calls), []string{"cancelled, check", "completed"})
	})
	for name, work := range detachables {
		runCase(t, "a detached "+name, func(h *harness) {
			h.startDetached(work, say("noted"))
			h.ok(h.s.CancelCall(h.ctx, "build"))
			h.finished("= running", "= skipped", "!", "now", "> noted", "!")
			equal(h, "entries with the result", h.told("[cancelled]"), 1)
		})
	}
	runCase(t, "finished or unheard of", func(h *harness) {
		h.tool("work", event.Irreversible, nil)
		h.startCalls(named("work"))
		h.finished("= work done")
		h.refused(h.s.CancelCall(h.ctx, "work"), event.ErrNotRunning)
		h.refused(h.s.CancelCall(h.ctx, "other"), event.ErrNotFound)
	})
}

func TestCallThatIgnoresItsCancel(t *testing.T) {
	prepare := func(h *harness) (release func()) {
		work := newHold()
		h.tool("work", event.Irreversible, h.deaf(work))
		h.tool("look", event.Read, nil)
		h.startCalls(named("work"), named("look"))
		h.reach(work)
		h.ok(h.s.CancelCall(h.ctx, "work"))
		h.refused(h.s.CancelCall(h.ctx, "work"), event.ErrNotRunning)
		return work.Release
	}
	runCase(t, "keeps its real result if it ends in time", func(h *harness) {
		prepare(h)()
		h.finished("= work done", "= look done")
	})
	runCase(t, "is otherwise left behind", func(h *harness) {
		release := prepare(h)
		time.Sleep(5 * time.Second)
		h.finished("= unknown", "= not_started")
		release()
		equal(h, "report", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"unknown, check", "not_started"})
	})
}
