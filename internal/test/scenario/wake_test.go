package scenario

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// startRetry starts a turn whose first model request fails, and asks to be made again after a wait.
func (h *harness) startRetry(wait time.Duration) {
	h.Helper()
	h.start(breakOff("", &steerway.RetryError{Err: errors.New("busy"), After: wait}))
	h.send(event.Followup, "task")
}

// lateness returns how long after its time the turn's wait before a retry ended with an event.
func (h *harness) lateness(endedBy event.Body) time.Duration {
	h.Helper()
	var at time.Time
	for _, e := range h.log() {
		if failed, is := e.Body.(*event.StepFailed); is {
			at = failed.RetryAt
		} else if !at.IsZero() && e.Body.Type() == endedBy.Type() {
			return e.Time.Sub(at)
		}
	}
	h.Fatalf("no %s follows a failed step in %v", endedBy.Type(), types(h.log()))
	return 0
}

func (h *harness) wokeWithin(limit time.Duration, by event.Body) {
	h.Helper()
	if late := h.lateness(by); late < 0 || late > limit {
		h.Fatalf("the turn woke %v after its time, want 0 to %v", late, limit)
	}
}

func TestATimerFiresOnTime(t *testing.T) {
	for _, wait := range []time.Duration{130 * time.Millisecond, time.Minute + 370*time.Millisecond} {
		runCase(t, wait.String(), func(h *harness) {
			h.startRetry(wait)
			h.completedAt("task", 1, 1)
			h.asked(2)
			h.wokeWithin(5*time.Millisecond, &event.TurnWoke{})
		})
	}
}

func TestAFarTimerIsOnlyOnTheHead(t *testing.T) {
	run(t, func(h *harness) {
		h.startRetry(time.Minute)
		settle()
		head := h.head("s")
		equal(h, "whether it is due, and whether it wakes", []bool{!head.Due.IsZero(), !head.WakeAt.IsZero()}, []bool{false, true})
		equal(h, "the title", head.Title, "task")

		h.crash()
		read := h.store.eventsRead.Load()
		time.Sleep(50 * time.Second)
		equal(h, "the events read while it sleeps", h.store.eventsRead.Load(), read)
		h.completedAt("task", 1, 1)
		h.wokeWithin(time.Second, &event.TurnWoke{})
	})
}

func TestANodeFiresTheTimerOfASessionThatItMayNotRun(t *testing.T) {
	run(t, func(h *harness) {
		h.startRetry(time.Minute)
		settle()
		h.mayRun = func(event.Overview) bool { return false }
		h.restart()
		time.Sleep(2 * time.Minute)
		h.wokeWithin(time.Second, &event.TurnWoke{})
		h.asked(1)

		h.mayRun = nil
		h.restart()
		h.completedAt("task", 1, 1)
	})
}

func TestTwoNodesFireATimerOnce(t *testing.T) {
	run(t, func(h *harness) {
		h.startRetry(time.Minute)
		h.runtime(h.store.withTimers(borrowedStore{h.store}))
		h.completedAt("task", 1, 1)
		h.asked(2)
		woke := slices.DeleteFunc(types(h.log()), func(name string) bool { return name != "turn.woke" })
		equal(h, "the wakes", len(woke), 1)
	})
}

func TestAStoreWithoutTimersStillRetries(t *testing.T) {
	run(t, func(h *harness) {
		h.noTimers = true
		h.startRetry(time.Minute)
		settle()
		h.restart()
		h.completedAt("task", 1, 1)
		h.wokeWithin(time.Second, &event.LeaseTaken{})
	})
}

func TestAWorkerGetsARetryWhenItsWaitIsOver(t *testing.T) {
	for name, noTimers := range map[string]bool{"with timers": false, "without": true} {
		runCase(t, name, func(h *harness) {
			h.noTimers = noTimers
			l := h.startWorker()
			h.ok(l.Fail(h.ctx, event.Failure{Step: 1, Reason: "busy", Retry: true}))
			equal(h, "whether it is parked for a retry", h.next(l).Retry, true)
			equal(h, "the next step", h.next(h.lease(h.rt, h.take(h.rt))).Step, 2)
			h.wokeWithin(5*time.Millisecond, &event.LeaseTaken{})
		})
	}
}
