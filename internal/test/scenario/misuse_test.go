package scenario

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

type fieldError struct{ text string }

func (e *fieldError) Error() string { return e.text }

// The ways for a user's code to end badly without a plain error or panic.
var badEndings = map[string]func() error{
	"a nil pointer as its error": func() error { return (*fieldError)(nil) },
	"an ended goroutine":         func() error { runtime.Goexit(); return nil },
}

func TestCodeThatEndsBadlyFailsOnlyItsOwnWork(t *testing.T) {
	for name, end := range badEndings {
		runCase(t, "a tool with "+name, func(h *harness) {
			h.tool("work", event.Read, func(context.Context) error { return end() })
			h.start(say("", call("work")))
			h.ask("task")
			equal(h, "calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"failed"})
		})
		runCase(t, "a model with "+name, func(h *harness) {
			h.limits.Concurrency = 1
			h.start(func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
				return event.Reply{}, end()
			})
			h.send(event.Followup, "task")
			h.wait("task", event.MessageUnanswered)
			h.firstTurnEnded(event.Failed)
			h.ask("next") // which needs that worker
		})
	}
}

func TestAPassingFailureIsRetriedAfterAWaitHoweverItIsGiven(t *testing.T) {
	for name, failure := range map[string]func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error){
		"an empty RetryError": breakOff("Hal", &steerway.RetryError{}),
		"a cut":               reply(event.Reply{Text: "Hal", Cut: event.CutByError}),
	} {
		runCase(t, name, func(h *harness) {
			h.start(failure, say("f."))
			began := time.Now()
			h.ask("task")
			equal(h, "the answer", h.firstTurnEnded(event.Completed).Text, "Half.")
			equal(h, "it waited", time.Since(began) >= 500*time.Millisecond, true)
		})
	}
}

func TestAnAgentThatCannotWorkIsRefusedAtTheStart(t *testing.T) {
	run(t, func(h *harness) {
		db := h.openStore()
		defer db.Close()
		h.tool("work", event.Read, nil)
		h.lastTool().Schema = []byte("null")
		for want, agent := range map[string]steerway.Agent{
			"Hooks is nil":      {Model: say("ok"), Hooks: []steerway.Hook{nil}},
			"not a JSON object": {Model: say("ok"), Tools: h.agent.Tools},
		} {
			_, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}})
			h.contains(fmt.Sprint(err), want)
		}
	})
}

func TestAnObserverThatPanicsHoldsNothingUp(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.Model = say("ok")
		h.openWith(steerway.Config{Observe: func(string, string, event.Event) { panic("no counter") }})
		h.ask("task")
	})
}

func TestChangingWhatWasReadChangesNoCall(t *testing.T) {
	run(t, func(h *harness) {
		const input = `{"card":"4111"}`
		var got string
		h.agent.Tools = []steerway.Tool{{Name: "pay", Approval: steerway.Always, Run: func(_ context.Context, c *steerway.Call) (string, error) {
			got = string(c.Input)
			return "", nil
		}}}
		h.start(say("", event.Call{Tool: "pay", Input: []byte(input)}))
		h.send(event.Followup, "task")
		q := h.question()
		clear(q.Input)
		page, err := h.s.Transcript(h.ctx, event.TranscriptQuery{})
		h.ok(err)
		clear(page.Entries[1].Calls[0].Input)
		clear(page.Entries[1].Calls)

		approve := true
		h.ok(h.s.Answer(h.ctx, q.ID, event.Answer{Approve: &approve}))
		approve = false
		h.ok(h.s.Answer(h.ctx, q.ID, event.Answer{Approve: new(true)}))
		h.wait("task", event.MessageCompleted)
		equal(h, "the tool's input", got, input)
	})
}

func TestALoopThatForgetsFinishIsNotGivenItsCallAgain(t *testing.T) {
	run(t, func(h *harness) {
		runs := 0
		h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
			step, err := turn.Next(ctx)
			if err == nil {
				err = step.Reply(ctx, event.Reply{Calls: []event.Call{named("pay")}})
			}
			for err == nil && runs < 2 {
				if _, err = step.Start(ctx, "pay"); err == nil {
					runs++
				}
			}
			return err
		}
		h.start()
		h.send(event.Followup, "task")
		h.wait("task", event.MessageUnanswered)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "must not run twice")
		equal(h, "runs", runs, 1)
	})
}

func TestAStopEndsTheReadingOfInstructions(t *testing.T) {
	run(t, func(h *harness) {
		reading := newHold()
		h.agent.MoreInstructions = func(ctx context.Context, _ string, _ event.Settings) (string, error) { return "", reading.Wait(ctx) }
		h.start()
		h.send(event.Followup, "task")
		h.reach(reading)
		began := time.Now()
		equal(h, "the outcome", h.stop(event.Stop{}).Outcome, event.Interrupted)
		equal(h, "it was prompt", time.Since(began) < time.Second, true)
	})
}
