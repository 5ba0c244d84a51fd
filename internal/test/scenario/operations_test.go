package scenario

import (
	"log/slog"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// openWith runs an agent that says "ok", with settings that the harness lacks.
func (h *harness) openWith(config steerway.Config) {
	h.Helper()
	config.Store, config.Agents, config.Logger = h.openStore(), []steerway.Agent{{Model: say("ok")}}, slog.New(slog.DiscardHandler)
	rt, err := steerway.New(config)
	h.ok(err)
	h.Cleanup(func() { h.ok(rt.Close()) })
	h.rt, h.s = rt, rt.Session("s")
}

func TestOnlySessionsThatAreIdleAndOldAreErased(t *testing.T) {
	run(t, func(h *harness) {
		h.openWith(steerway.Config{EraseIdleAfter: 20 * time.Second})
		for _, id := range []string{"old", "paused", "used"} {
			h.must(h.rt.Session(id).Inject(h.ctx, "context"))
		}
		h.must(h.rt.Session("paused").Pause(h.ctx))
		time.Sleep(15 * time.Second) // on the test's own clock
		h.must(h.rt.Session("used").Inject(h.ctx, "more"))
		time.Sleep(10 * time.Second)

		page, err := h.rt.Sessions(h.ctx, event.SessionQuery{})
		h.ok(err)
		var kept []string
		for _, s := range page.Sessions {
			kept = append(kept, s.ID)
		}
		equal(h, "kept", kept, []string{"paused", "used"})
		_, err = h.rt.Session("old").Info(h.ctx)
		h.refused(err, event.ErrNotFound)
	})
}

func TestObserverIsToldOfEveryEventAndReadinessEndsWithTheRuntime(t *testing.T) {
	run(t, func(h *harness) {
		var observed []event.Event
		h.openWith(steerway.Config{Observe: func(_, _ string, e event.Event) { observed = append(observed, e) }})
		h.ask("task")
		settle()
		equal(h, "events", types(observed), types(h.log()))
		h.ok(h.rt.Ready(h.ctx))
		h.ok(h.rt.Close())
		h.refused(h.rt.Ready(h.ctx), event.ErrUnavailable)
	})
}
