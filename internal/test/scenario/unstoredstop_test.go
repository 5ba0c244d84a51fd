package scenario

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway/event"
)

// untilEnded is work that lasts until its context ends, and then sets ended.
func untilEnded(ended *atomic.Bool) func(context.Context) error {
	return func(ctx context.Context) error {
		<-ctx.Done()
		ended.Store(true)
		return ctx.Err()
	}
}

func TestAStopThatCannotBeStoredEndsWhatRunsHere(t *testing.T) {
	outages := map[string]func(*tappedStore){
		"writes fail": func(s *tappedStore) { s.disturb(failing) },
		"all fails":   (*tappedStore).goDown,
	}
	for name, begin := range outages {
		stopUnstored := func(h *harness) {
			h.Helper()
			for range 2 {
				_, err := h.s.Interrupt(h.ctx, event.Stop{ID: "stop"})
				h.refused(err, event.ErrUnavailable)
				settle()
			}
		}
		runCase(t, name+", in a call", func(h *harness) {
			var ended atomic.Bool
			h.tool("work", event.Irreversible, untilEnded(&ended))
			h.start(say("", call("work")))
			h.send(event.Followup, "task")
			settle()
			begin(h.store)
			_, err := h.s.Interrupt(h.ctx, event.Stop{Turn: 2})
			settle()
			equal(h, "whether another turn's stop failed, and ended the call", []bool{err != nil, ended.Load()}, []bool{true, false})

			_, err = h.s.Interrupt(h.ctx, event.Stop{ID: "stop"})
			h.refused(err, event.ErrUnavailable)
			h.contains(err.Error(), "has ended what it was running")
			stopUnstored(h)
			equal(h, "whether the call has ended", ended.Load(), true)

			h.store.heal()
			h.firstTurnEnded(event.Interrupted)
			report := h.stop(event.Stop{ID: "stop"})
			equal(h, "the report", []any{len(report.Calls), report.Calls[0].Status}, []any{1, event.CallInterrupted})
			h.asked(1)
		})
		runCase(t, name+", in a subagent of the turn that it names", func(h *harness) {
			var ended atomic.Bool
			h.tool("work", event.Irreversible, untilEnded(&ended))
			h.openTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("work"))}})
			h.send(event.Followup, "task")
			settle()
			begin(h.store)
			for _, turn := range []int{2, 1} {
				_, err := h.s.Interrupt(h.ctx, event.Stop{Turn: turn})
				settle()
				equal(h, "whether the stop failed, and ended the call", []bool{err != nil, ended.Load()}, []bool{true, turn == 1})
			}
			h.store.heal()
			h.firstTurnEnded(event.Interrupted)
		})
		runCase(t, name+", in a model request", func(h *harness) {
			h.startBusy()
			begin(h.store)
			stopUnstored(h)
			h.store.heal()
			h.firstTurnEnded(event.Interrupted)
			h.asked(1)
		})
		runCase(t, name+", with background work", func(h *harness) {
			var ended atomic.Bool
			h.serveInBackground(untilEnded(&ended))
			begin(h.store)
			_, err := h.s.Interrupt(h.ctx, event.Stop{Turn: 1})
			settle()
			equal(h, "whether an ended turn's stop failed, and ended the work", []bool{err != nil, ended.Load()}, []bool{true, false})

			stopUnstored(h)
			equal(h, "whether the work has ended", ended.Load(), true)
			h.store.heal()
			h.stop(event.Stop{ID: "stop"})
			equal(h, "background work", len(h.info().Background), 0)
		})
	}
}

func TestARepeatedStopEndsNothingWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	runOn(t, newSQLite(t), func(h *harness) {
		var ended atomic.Bool
		h.tool("work", event.Irreversible, untilEnded(&ended))
		h.start(say("", call("work")))
		message := event.Message{ID: "m", Text: "task", Mode: event.Interrupt}
		h.stop(event.Stop{ID: "stop", Message: &message})
		settle()
		h.store.goDown()
		_, err := h.s.Interrupt(h.ctx, event.Stop{ID: "stop"})
		h.refused(err, event.ErrUnavailable)
		_, err = h.s.Send(h.ctx, message)
		h.refused(err, event.ErrUnavailable)
		h.store.heal()
		settle()
		equal(h, "whether the call has ended", ended.Load(), false)
		equal(h, "the call's status", h.stop(event.Stop{}).Calls[0].Status, event.CallInterrupted)
	})
}

func TestATurnWhoseCallWasEndedDoesNotGoOnThoughTheLogTakesNoSuchStop(t *testing.T) {
	stops := map[string]event.Stop{
		"the inbox has no room for its message": {Message: &event.Message{Text: "more"}},
		"it repeats an old one":                 {ID: "old"},
	}
	for name, stop := range stops {
		runCase(t, name, func(h *harness) {
			var ended atomic.Bool
			h.limits.Pending = 1
			h.tool("work", event.Irreversible, untilEnded(&ended))
			h.start(say("", call("work")), say("", call("work")))
			h.stop(event.Stop{ID: "old", Message: &event.Message{Text: "task"}})
			settle()
			h.stop(event.Stop{Message: &event.Message{Text: "again"}})
			settle()
			h.send(event.Followup, "next")
			settle()
			ended.Store(false)
			h.store.goDown()
			_, err := h.s.Interrupt(h.ctx, stop)
			h.refused(err, event.ErrUnavailable)
			settle()
			equal(h, "whether the call has ended", ended.Load(), true)

			h.store.heal()
			h.holds("next")
			equal(h, "the outcome", h.info().Outcome, event.Interrupted)
			h.asked(2)
		})
	}
}

func TestALeadWhoseSubagentsCallWasEndedDoesNotGoOnThoughTheLogTakesNoSuchStop(t *testing.T) {
	run(t, func(h *harness) {
		var ended atomic.Bool
		h.limits.Pending = 1
		h.tool("work", event.Irreversible, untilEnded(&ended))
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", call("work")), say("", call("work"))}})
		settle()
		h.send(event.Followup, "next")
		settle()
		h.store.goDown()
		_, err := h.s.Interrupt(h.ctx, event.Stop{Message: &event.Message{Text: "more"}})
		h.refused(err, event.ErrUnavailable)
		settle()
		equal(h, "whether the call has ended", ended.Load(), true)

		h.store.heal()
		h.firstTurnEnded(event.Interrupted)
		h.holds("next")
		h.ran("work")
	})
}
