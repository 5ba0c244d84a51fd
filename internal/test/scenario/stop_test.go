package scenario

import (
	"context"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// startBusy leaves turn 1, on "task", in a model request that only a stop ends.
func (h *harness) startBusy() {
	h.Helper()
	busy := newHold()
	h.start(busy.Before(say("never")))
	h.send(event.Followup, "task")
	h.reach(busy)
}

// startStopping leaves turn 1 stopping, until finish lets its call end.
func (h *harness) startStopping(stop event.Stop, pending ...string) (finish func() (event.Report, error)) {
	h.Helper()
	cleanup := newHold()
	h.tool("work", event.Irreversible, h.deaf(cleanup))
	h.start(say("", call("work")))
	h.send(event.Followup, "task")
	h.reach(cleanup)
	h.send(event.Followup, pending...)
	s := h.s
	report := background(h, func() (event.Report, error) { return s.Interrupt(h.ctx, stop) })
	equal(h, "status", h.info().Status, event.Stopping)
	return func() (event.Report, error) {
		cleanup.Release()
		return report()
	}
}

func TestStopHoldsTheBacklogUntilResume(t *testing.T) {
	run(t, func(h *harness) {
		h.startBusy()
		h.send(event.Followup, "a", "b")
		equal(h, "report", h.stop(event.Stop{}), event.Report{Turn: new(1), Outcome: event.Interrupted, Held: []string{"a", "b"}})
		h.wait("task", event.MessageUnanswered)
		h.ask("new")
		h.holds("a", "b")
		h.must(h.s.Resume(h.ctx))
		h.completedAt("b", 4, 1)
		h.saw("task", "!", "new", "> ok", "a", "> ok", "b")
	})
}

func TestStopWithClearCancelsTheBacklog(t *testing.T) {
	run(t, func(h *harness) {
		h.startBusy()
		h.send(event.Followup, "a", "b")
		equal(h, "report", h.stop(event.Stop{Clear: true}), event.Report{Turn: new(1), Outcome: event.Interrupted, Cancelled: []string{"a", "b"}})
		h.must(h.s.Resume(h.ctx))
		h.wait("a", event.MessageCancelled)
		h.holds()
		h.asked(1)
	})
}

func TestStopAccountsForEveryCall(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("one", event.Irreversible, nil)
		h.tool("two", event.Irreversible, busy.Wait)
		h.tool("three", event.Irreversible, nil)
		h.start(say("", call("one"), call("two"), call("three")))
		h.send(event.Followup, "task")
		h.reach(busy)
		equal(h, "calls", statuses(h.stop(event.Stop{}).Calls), []string{"completed", "interrupted, check", "not_started"})
		h.ask("next")
		h.saw("task", ">", "= one done", "= interrupted", "= not_started", "!", "next")
		h.ran("one", "two")
	})
}

func TestStopKeepsTheTextSoFarAndDropsItsCalls(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("work", event.Read, nil)
		h.start(busy.After(say("One sentence.", call("work"))))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.stop(event.Stop{})
		page, err := h.s.Transcript(h.ctx, event.TranscriptQuery{})
		h.ok(err)
		equal(h, "transcript", lines(page.Entries), []string{"task", "> One sentence.", "!"})
		equal(h, "cut", page.Entries[1].Cut, event.CutByStop)
		h.ask("next")
		h.saw("task", "> One sentence.", "!", "next")
		h.ran()
	})
}

func TestMessagesThatMeetADyingTurn(t *testing.T) {
	runCase(t, "a steer starts a fresh turn", func(h *harness) {
		finish := h.startStopping(event.Stop{})
		r := h.send(event.Steer, "steer")
		equal(h, "queue", r.Queue, event.NextTurn)
		equal(h, "waiting on", r.WaitingOn, event.OnStop)
		h.send(event.Inject, "context")
		h.must(finish())
		h.completedAt("steer", 2, 1)
		h.saw("task", ">", "= work done", "!", "steer", "!", "context")
	})
	runCase(t, "an inject starts nothing", func(h *harness) {
		finish := h.startStopping(event.Stop{})
		h.send(event.Inject, "context")
		h.must(finish())
		settle()
		equal(h, "waiting on", h.wait("context", event.MessagePending).WaitingOn, event.OnWake)
		h.asked(1)
	})
	runCase(t, "a steer joins the message of the stop", func(h *harness) {
		finish := h.startStopping(event.Stop{Message: &event.Message{ID: "deploy", Text: "deploy"}})
		h.send(event.Steer, "not-production")
		h.must(finish())
		h.completedAt("deploy", 2, 1)
		h.completedAt("not-production", 2, 1)
		h.saw("task", ">", "= work done", "!", "deploy", "not-production")
	})
}

func TestRepeatedStopWithAMessageStopsNothing(t *testing.T) {
	run(t, func(h *harness) {
		first, second := newHold(), newHold()
		h.start(first.Before(say("never")), second.Before(say("done")))
		h.send(event.Followup, "task")
		h.reach(first)
		h.send(event.Steer, "steer")
		stop := event.Stop{ID: "stop", Message: &event.Message{ID: "instead", Text: "instead"}}
		report := h.stop(stop)
		h.reach(second)
		h.saw("task", "!", "steer", "instead")
		repeat := h.stop(stop)
		equal(h, "message", repeat.Message.ID, "instead")
		report.Message, repeat.Message = nil, nil
		equal(h, "report", repeat, report)
		second.Release()
		h.completedAt("instead", 2, 1)
	})
}

func TestPauseFinishesTheStepAndSurvivesARestart(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			busy := newHold()
			h.tool("work", event.Read, nil)
			h.start(busy.Before(say("", call("work"))))
			h.send(event.Followup, "task")
			h.reach(busy)
			h.must(h.s.Pause(h.ctx))
			equal(h, "waiting on", h.send(event.Steer, "steer").WaitingOn, event.OnResume)
			busy.Release()
			settle()
			h.ran("work")
			end(h)
			settle()
			equal(h, "status", h.info().Status, event.Paused)
			h.asked(1)
			h.must(h.s.Resume(h.ctx))
			h.completedAt("steer", 1, 2)
			h.saw("task", ">", "= work done", "!", "steer")
		})
	}
}

func TestWhatIgnoresAStopIsLeftBehind(t *testing.T) {
	stop := func(h *harness) event.Report {
		began := time.Now()
		report := h.stop(event.Stop{})
		equal(h, "it kept to the grace period", time.Since(began).Round(time.Second) <= 5*time.Second, true)
		equal(h, "outcome", report.Outcome, event.Interrupted)
		h.ask("next")
		return report
	}
	runCase(t, "a tool", func(h *harness) {
		stuck := newHold()
		h.tool("work", event.Irreversible, h.deaf(stuck))
		h.start(say("", call("work")))
		h.send(event.Followup, "task")
		h.reach(stuck)
		equal(h, "calls", statuses(stop(h).Calls), []string{"unknown, check"})
		stuck.Release()
		h.holds()
		h.ask("last")
		h.saw("task", ">", "= unknown", "!", "next", "> ok", "last")
	})
	runCase(t, "a model", func(h *harness) {
		stuck := newHold()
		h.tool("work", event.Read, nil)
		h.start(func(_ context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			return stuck.After(say("So far.", call("work")))(h.ctx, req, emit)
		})
		h.send(event.Followup, "task")
		h.reach(stuck)
		stop(h)
		stuck.Release()
		h.holds()
		h.ask("last")
		h.ran()
		h.saw("task", "> So far.", "!", "next", "> ok", "last")
	})
}

func TestDeleteStopsTheSessionAndFreesItsID(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("work", event.Irreversible, busy.Wait)
		h.start(say("", call("work")))
		h.send(event.Followup, "task", "backlog")
		h.reach(busy)
		watcher := background(h, func() (e event.Event, err error) {
			for e, err = range h.s.Events(h.ctx, 0) {
			}
			return e, err
		})
		h.ok(h.s.Delete(h.ctx))
		_, err := watcher()
		h.refused(err, event.ErrNotFound)
		_, err = h.s.Info(h.ctx)
		h.refused(err, event.ErrNotFound)
		clear(h.requests)
		equal(h, "repeat", h.send(event.Followup, "task").Repeat, false)
		h.completedAt("task", 1, 1)
		h.restart()
		h.holds()
		h.saw("task")
		h.ran("work")
	})
}
