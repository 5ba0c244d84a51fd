package scenario

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// startSteps runs a loop that calls each with every step, until that reports the turn as over.
func (h *harness) startSteps(each func(context.Context, *steerway.Turn, *steerway.Step) (isOver bool, _ error)) {
	h.Helper()
	h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
		for {
			step, err := turn.Next(ctx)
			if step == nil {
				return err
			}
			h.mu.Lock()
			h.requests["s"] = append(h.requests["s"], step.History())
			h.mu.Unlock()
			if isOver, err := each(ctx, turn, step); isOver || err != nil {
				return err
			}
		}
	}
	h.start()
	h.send(event.Followup, "task")
}

func TestEndGivesWayToALateSteer(t *testing.T) {
	run(t, func(h *harness) {
		deciding := newHold()
		h.startSteps(func(ctx context.Context, turn *steerway.Turn, step *steerway.Step) (bool, error) {
			if err := deciding.Wait(ctx); err != nil {
				return false, err
			}
			return turn.End(ctx, map[string]int{"step": step.Number()})
		})
		h.reach(deciding)
		h.send(event.Steer, "steer")
		deciding.Release()
		h.completedAt("steer", 1, 2)
		h.restart()
		turn := h.firstTurnEnded(event.Completed)
		equal(h, "output and text", []string{string(turn.Output), turn.Text}, []string{`{"step":2}`, `{"step":2}`})
		equal(h, "times that the steer was read", h.told("steer"), 1)
	})
}

func TestContinueOpensAStepAndAStringOutputIsTheText(t *testing.T) {
	run(t, func(h *harness) {
		h.startSteps(func(ctx context.Context, turn *steerway.Turn, step *steerway.Step) (bool, error) {
			if step.Number() == 1 { // it may come ahead of the reply, and a repeat changes nothing
				return false, errors.Join(step.Continue(ctx, "Check it."), step.Reply(ctx, event.Reply{Text: "draft"}), step.Continue(ctx, "Again."))
			}
			if err := step.Reply(ctx, event.Reply{Text: "draft"}); err != nil {
				return false, err
			}
			if _, err := turn.End(ctx, strings.Repeat("x", 1<<20)); !errors.Is(err, event.ErrTooLarge) {
				h.Errorf("End with too much: %v", err)
			}
			return turn.End(ctx, "Final.")
		})
		turn := h.firstTurnEnded(event.Completed)
		h.saw("task", "> draft", "!")
		equal(h, "notice and text", []string{h.lastNotice(), turn.Text}, []string{"Check it.", "Final."})
	})
}

// startEffect runs a loop that counts its passes in the turn's state, has the agent's last tool
// do its work unless the model is steered, and ends with what came of that.
func (h *harness) startEffect(beforeDo func(context.Context) error) {
	h.Helper()
	tool := *h.lastTool()
	h.agent.Tools = nil
	h.startSteps(func(ctx context.Context, turn *steerway.Turn, step *steerway.Step) (bool, error) {
		if step.Number() > 1 && h.told("never") > 0 {
			return turn.End(ctx, "left alone")
		}
		var passes int
		if err := turn.LoadState(ctx, &passes); err != nil {
			return false, err
		}
		passes++
		if err := errors.Join(turn.SaveState(ctx, passes), beforeDo(ctx)); err != nil {
			return false, err
		}
		status, _, err := turn.Do(ctx, "once", tool, map[string]int{"pass": passes})
		if err != nil || status == event.CallPending || status == event.CallSkipped {
			return status == event.CallPending, err
		}
		return turn.End(ctx, []any{status, passes})
	})
}

func noWait(context.Context) error { return nil }

func (h *harness) endedWith(output string) event.Turn {
	h.Helper()
	h.wait("task", event.MessageCompleted)
	turn := h.firstTurnEnded(event.Completed)
	equal(h, "output", string(turn.Output), output)
	return turn
}

func TestAnEffectPassesTheGate(t *testing.T) {
	for steer, want := range map[string]struct {
		output string
		calls  []string
		runs   []string
	}{
		"never":    {`"left alone"`, []string{"skipped"}, nil},
		"carry-on": {`["completed",2]`, []string{"skipped", "completed"}, []string{"mail"}},
	} {
		runCase(t, steer, func(h *harness) {
			deciding := newHold()
			h.tool("mail", event.Irreversible, nil)
			h.startEffect(deciding.Wait)
			h.reach(deciding)
			h.send(event.Steer, steer)
			deciding.Release()
			equal(h, "calls", statuses(h.endedWith(want.output).Calls), want.calls)
			h.ran(want.runs...)
			equal(h, "told of the effect", h.told("mail")+len(withRole(h.lastRequest(), event.ToolRole)), 0)
		})
	}
}

func TestAnEffectWaitsForItsApprovalAcrossARestart(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			h.agent.Tools = []steerway.Tool{{Name: "mail", Approval: steerway.Always, Run: func(_ context.Context, c *steerway.Call) (string, error) {
				h.runs = append(h.runs, string(c.Input))
				return "sent", nil
			}}}
			h.startEffect(noWait)
			approved := string(h.question().Input)
			end(h)
			h.answer(event.Answer{Approve: new(true)})
			h.endedWith(`["completed",2]`)
			h.ran(approved)
		})
	}
	runCase(t, "denied", func(h *harness) {
		h.guardedTool("mail")
		h.startEffect(noWait)
		h.answer(event.Answer{Approve: new(false)})
		h.endedWith(`["denied",2]`)
		h.ran()
	})
}

func TestALoopComesBackToAnApprovedEffect(t *testing.T) {
	for name, then := range map[string]struct{ effect, tool, reason string }{
		"behind the step's own calls": {"send", "mail", ""},
		"and not to another":          {"text", "mail", `the effect "send" has no result yet`},
		"with the tool approved":      {"send", "look", `the effect "send" is a call of "mail"`},
	} {
		runCase(t, name, func(h *harness) {
			h.tool("look", event.Read, nil)
			h.guardedTool("mail")
			tools := map[string]steerway.Tool{"look": h.agent.Tools[0], "mail": h.agent.Tools[1]}
			h.startSteps(func(ctx context.Context, turn *steerway.Turn, step *steerway.Step) (_ bool, err error) {
				effect, tool := then.effect, then.tool
				if !step.Replied() {
					effect, tool = "send", "mail"
					err = step.Reply(ctx, event.Reply{Calls: []event.Call{{Tool: "look"}}})
				}
				if err := errors.Join(err, step.Run(ctx)); err != nil {
					return false, err
				}
				status, _, err := turn.Do(ctx, effect, tools[tool], struct{}{})
				if err != nil || status == event.CallPending {
					return true, err
				}
				return turn.End(ctx, status)
			})
			h.answer(event.Answer{Approve: new(true)})
			if then.reason == "" {
				h.endedWith(`"completed"`)
				h.ran("look", "mail")
				return
			}
			h.wait("task", event.MessageUnanswered)
			if reason := h.firstTurnEnded(event.Failed).Reason; !strings.Contains(reason, then.reason) {
				h.Errorf("the turn failed with %q, want %q", reason, then.reason)
			}
			h.ran("look")
		})
	}
}

func TestAnEffectRunsAtMostOnce(t *testing.T) {
	runCase(t, "a crash while it runs", func(h *harness) {
		sending := h.heldTool("mail", event.Irreversible)
		h.startEffect(noWait)
		h.reach(sending)
		h.crash()
		equal(h, "calls", statuses(h.endedWith(`["unknown",2]`).Calls), []string{"unknown, check"})
		h.ran("mail")
	})
	runCase(t, "a crash after it", func(h *harness) {
		after := newHold()
		h.tool("mail", event.Irreversible, nil)
		tool := *h.lastTool()
		h.startSteps(func(ctx context.Context, turn *steerway.Turn, _ *steerway.Step) (bool, error) {
			_, output, err := turn.Do(ctx, "once", tool, struct{}{})
			if err = errors.Join(err, after.Wait(ctx)); err != nil {
				return false, err
			}
			return turn.End(ctx, output)
		})
		h.reach(after)
		h.crash()
		after.Release()
		h.endedWith(`"mail done"`)
		h.ran("mail")
	})
}

func TestAStopOrARewindReportsAnEffect(t *testing.T) {
	run(t, func(h *harness) {
		sending := h.heldTool("mail", event.Irreversible)
		h.startEffect(noWait)
		h.reach(sending)
		equal(h, "stopped", statuses(h.stop(event.Stop{}).Calls), []string{"interrupted, check"})
		equal(h, "output", h.firstTurnEnded(event.Interrupted).Output, nil)
		equal(h, "stands", statuses(h.rewind(event.Rewind{Before: "task"}).Stands), []string{"interrupted, check"})
	})
}
