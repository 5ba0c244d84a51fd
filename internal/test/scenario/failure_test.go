package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestTurnThatGoesWrongHoldsTheBacklogUnlessToldToContinue(t *testing.T) {
	for name, c := range map[string]struct {
		answer  steerwaytest.ModelFunc
		outcome event.Outcome
		reason  string
		ran     []string
	}{
		"step limit":  {answer: say("", call("work")), outcome: event.MaxSteps, ran: []string{"work"}},
		"token limit": {answer: reply(event.Reply{Text: "Half", Calls: []event.Call{call("work")}, Cut: event.CutByMaxTokens}), outcome: event.MaxTokens},
		"model error": {answer: breakOff("Half", errors.New("no quota")), outcome: event.Failed, reason: "no quota"},
		"model panic": {outcome: event.Failed, reason: "oops", answer: func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
			panic("oops")
		}},
		"too many calls": {answer: say("", slices.Repeat([]event.Call{call("work")}, 129)...), outcome: event.Failed, reason: "129 calls"},
	} {
		for _, goesOn := range []bool{false, true} {
			runCase(t, fmt.Sprint(name, "/continue=", goesOn), func(h *harness) {
				busy := newHold()
				h.agent.ContinueOnFailure, h.limits.Steps = goesOn, 1
				h.tool("work", event.Read, nil)
				h.start(busy.Before(c.answer))
				h.send(event.Followup, "task", "backlog")
				busy.Release()
				h.contains(h.firstTurnEnded(c.outcome).Reason, c.reason)
				equal(h, "outcome", h.wait("task", event.MessageUnanswered).Outcome, c.outcome)
				if !goesOn {
					h.holds("backlog")
					h.must(h.s.Resume(h.ctx))
				}
				h.completedAt("backlog", 2, 1)
				h.ran(c.ran...)
			})
		}
	}
}

func overloaded(after time.Duration) error {
	return &steerway.RetryError{Err: errors.New("overloaded"), After: after}
}

func TestPassingModelErrors(t *testing.T) {
	runCase(t, "the retry waits, and keeps the text", func(h *harness) {
		h.start(breakOff("Half", overloaded(time.Minute)), say(" and the rest"))
		began := time.Now()
		h.send(event.Followup, "task")
		h.completedAt("task", 1, 1)
		equal(h, "wait", time.Since(began).Round(time.Second), time.Minute)
		h.saw("task", "> Half", "!")
		equal(h, "text", h.firstTurnEnded(event.Completed).Text, "Half and the rest")
	})
	runCase(t, "a wait that is too long is named", func(h *harness) {
		h.start(breakOff("", overloaded(time.Hour)))
		h.send(event.Followup, "task")
		h.wait("task", event.MessageUnanswered)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "asked for a wait of 1h")
	})
	runCase(t, "the retry outlasts a crash, and takes a steer", func(h *harness) {
		h.start(breakOff("", overloaded(time.Minute)))
		h.send(event.Followup, "task")
		settle()
		h.send(event.Steer, "steer")
		h.crash()
		h.completedAt("steer", 1, 2)
		h.saw("task", "!", "steer")
	})
	runCase(t, "a stop ends the wait", func(h *harness) {
		h.start(breakOff("", overloaded(time.Minute)))
		h.send(event.Followup, "task")
		settle()
		equal(h, "outcome", h.stop(event.Stop{}).Outcome, event.Interrupted)
		time.Sleep(time.Minute)
		h.asked(1)
	})
	runCase(t, "the wait is bounded", func(h *harness) {
		h.start(breakOff("", overloaded(time.Hour)))
		h.send(event.Followup, "task")
		h.firstTurnEnded(event.Failed)
	})
	runCase(t, "a silent model is asked again", func(h *harness) {
		began := time.Now()
		h.startBusy()
		h.completedAt("task", 1, 1)
		equal(h, "wait", time.Since(began).Round(time.Minute), 5*time.Minute)
		h.asked(2)
	})
}

func TestNullLeavesOutOnlyAnOptionalField(t *testing.T) {
	type input struct {
		Count int `json:"count"`
		Limit int `json:"limit,omitempty"`
	}
	for given, result := range map[string]string{`{"count":2,"limit":null}`: "= 2", `{"count":null}`: "= failed"} {
		runCase(t, given, func(h *harness) {
			h.agent.Tools = []steerway.Tool{steerway.NewTool("typed", "", event.Read, func(_ context.Context, _ *steerway.Call, in input) (int, error) {
				return in.Count + in.Limit, nil
			})}
			h.startCalls(event.Call{Tool: "typed", Input: []byte(given)})
			h.finished(result)
		})
	}
}

func TestBadCallFailsAndTheTurnGoesOn(t *testing.T) {
	type input struct {
		Count int `json:"count"`
	}
	for told, bad := range map[string]event.Call{
		"There is no tool": call("missing"),
		"JSON object":      {Tool: "typed", Input: []byte(`{"count": `)},
		"does not fit":     steerwaytest.Call("typed", map[string]string{"count": "many"}),
		"panic: oops":      steerwaytest.Call("typed", input{Count: 1}),
	} {
		runCase(t, told, func(h *harness) {
			h.agent.Tools = []steerway.Tool{steerway.NewTool("typed", "", event.Write, func(context.Context, *steerway.Call, input) (string, error) {
				panic("oops")
			})}
			h.tool("work", event.Write, nil)
			h.start(say("", call("work"), bad, call("work")))
			h.ask("task")
			h.saw("task", ">", "= work done", "= failed", "= work done")
			h.contains(h.lastRequest()[3].Text, told)
		})
	}
}
