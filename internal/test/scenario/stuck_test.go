package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func TestRetryComesWhileADetachedCallRuns(t *testing.T) {
	run(t, func(h *harness) {
		h.startDetached(named("build"), breakOff("Half", &steerway.RetryError{Err: errors.New("busy"), After: time.Minute}))
		h.asked(2)
		time.Sleep(time.Minute + time.Second) // on the test's own clock
		h.asked(3)
	})
}

func TestAgentCannotChangeUnderAnOpenTurn(t *testing.T) {
	run(t, func(h *harness) {
		speaking := newHold()
		model := speaking.Before(say("ok"))
		rt, err := steerway.New(steerway.Config{Store: h.openStore(), Agents: []steerway.Agent{
			{Model: model}, {Name: "reckless", Model: model, AutoApprove: true},
		}})
		h.ok(err)
		defer rt.Close()
		h.s = rt.Session("s")
		h.send(event.Followup, "task")
		h.reach(speaking)
		_, err = h.s.Configure(h.ctx, event.SettingsEdit{Agent: "reckless"})
		h.refused(err, event.ErrInvalid)

		speaking.Release()
		h.wait("task", event.MessageCompleted)
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Agent: "reckless"}))
	})
}

func TestInputTooDeepToReadBackIsAFailedResult(t *testing.T) {
	run(t, func(h *harness) {
		const depth = 9997
		h.tool("look", event.Read, nil)
		h.start(say("", event.Call{Tool: "look", Input: json.RawMessage(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))}))
		h.ask("task")
		h.restart()
		equal(h, "calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"failed"})
	})
}

func TestSessionBeingDeletedTakesNoMessage(t *testing.T) {
	run(t, func(h *harness) {
		cleaningUp := newHold()
		h.tool("deploy", event.Irreversible, func(context.Context) error { return cleaningUp.Wait(h.ctx) })
		h.startCalls(call("deploy"))
		h.reach(cleaningUp)
		deleted := background(h, func() (struct{}, error) { return struct{}{}, h.s.Delete(h.ctx) })
		settle()
		_, err := h.s.Followup(h.ctx, "more")
		h.refused(err, event.ErrSessionClosed)
		cleaningUp.Release()
		h.must(deleted())
		h.asked(1)
	})
}

func TestWaitEndsWhenOnlyAPausedSubagentIsLeft(t *testing.T) {
	run(t, func(h *harness) {
		looking := h.heldTool("look", event.Read)
		h.startTeam(scripts{"task": {say("", delegate("job"))}, "job": {say("", call("look"))}})
		h.reach(looking)
		h.must(h.rt.Session(h.child("job")).Pause(h.ctx))
		looking.Release()
		h.wait("task", event.MessageDelivered)
	})
}
