package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestInboxIsBoundedInBytes(t *testing.T) {
	run(t, func(h *harness) {
		h.limits.PendingBytes = 100
		h.start()
		inject := func(id string, bytes int) error {
			_, err := h.s.Send(h.ctx, event.Message{ID: id, Mode: event.Inject, Text: strings.Repeat("x", bytes)})
			return err
		}
		h.ok(inject("a", 60))
		h.ok(inject("b", 40))
		h.restart()
		h.refused(inject("c", 1), event.ErrInboxFull)
		h.ok(inject("b", 40)) // a repeat takes no room
		_, err := h.s.Edit(h.ctx, "b", event.Edit{Text: new(strings.Repeat("x", 41))})
		h.refused(err, event.ErrInboxFull)

		h.must(h.s.Edit(h.ctx, "b", event.Edit{Text: new(strings.Repeat("x", 30))}))
		h.ok(inject("c", 10))
		h.must(h.s.Cancel(h.ctx, "a"))
		h.ok(inject("d", 60))
		equal(h, "what a stop cancels in a full inbox", h.stop(event.Stop{Clear: true}).Cancelled, []string{"b", "c", "d"})
	})
}

func TestOnlySoManyCallsOfAStepAreUnderWayAtOnce(t *testing.T) {
	runCase(t, "reads", func(h *harness) {
		busy := newHold()
		h.limits.ParallelCalls = 2
		h.tool("look", event.Read, busy.Wait)
		h.start(say("", slices.Repeat([]event.Call{call("look")}, 5)...))
		h.send(event.Followup, "task")
		settle()
		h.ran("look", "look")
		busy.Release()
		h.wait("task", event.MessageCompleted)
		h.ran("look", "look", "look", "look", "look")
	})
	runCase(t, "delegations, by default", func(h *harness) {
		busy := newHold()
		h.agent.Tools = []steerway.Tool{{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, c *steerway.Call) (string, error) {
			return "", c.Delegate("help", "")
		}}}
		h.start(append([]steerwaytest.ModelFunc{say("", slices.Repeat([]event.Call{call("delegate")}, 20)...)},
			slices.Repeat([]steerwaytest.ModelFunc{busy.Before(say("helped"))}, 20)...)...)
		h.send(event.Followup, "task")
		settle()
		equal(h, "subagents at once", len(h.info().Delegations), 16)
		busy.Release()
		equal(h, "results", statuses(h.firstTurnEnded(event.Completed).Calls), slices.Repeat([]string{"completed"}, 20))
	})
}

func TestPassingErrorsAreRetriedForAsLongAsSet(t *testing.T) {
	downFor := func(outage, asked time.Duration) []steerwaytest.ModelFunc {
		back := time.Now().Add(outage)
		return slices.Repeat([]steerwaytest.ModelFunc{func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
			if time.Now().Before(back) {
				return event.Reply{}, overloaded(asked)
			}
			return event.Reply{Text: "done"}, nil
		}}, 100)
	}
	for _, asked := range []time.Duration{0, 5 * time.Second} {
		runCase(t, fmt.Sprint("two minutes, asked to wait ", asked), func(h *harness) {
			h.limits.Steps = 2
			h.start(downFor(2*time.Minute, asked)...)
			h.ask("task")
		})
	}
	runCase(t, "longer than retry_for", func(h *harness) {
		h.agent.RetryFor = 20 * time.Second
		h.start(downFor(time.Hour, 0)...)
		began := time.Now()
		h.send(event.Followup, "task")
		h.wait("task", event.MessageUnanswered)
		equal(h, "how long it tried, on the test's clock", time.Since(began).Round(time.Second), 20*time.Second)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "retry_for is 20s")
	})
}

func TestTenantIsThatOfTheCreatorAndPassesToSubagents(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.agent.Tools = []steerway.Tool{{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, c *steerway.Call) (string, error) {
			return "", c.Delegate("help", "")
		}}}
		h.start(say("", call("delegate")), busy.Before(say("helped")))
		tenants := func() []string {
			sub, err := h.rt.Session(h.s.ID() + "~1").Info(h.ctx)
			h.ok(err)
			return []string{h.info().Tenant, sub.Tenant}
		}
		h.must(h.s.Send(h.ctx, event.Message{Text: "task", Creator: "acme"}))
		h.reach(busy)
		h.must(h.s.Send(h.ctx, event.Message{Text: "more", Creator: "other"}))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Title: new("a title"), Creator: "other"}))
		equal(h, "tenants", tenants(), []string{"acme", "acme"})
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Tenant: new("bigco")}))
		equal(h, "tenants after a change", tenants(), []string{"bigco", "bigco"})
	})
}
