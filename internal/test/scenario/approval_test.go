package scenario

import (
	"encoding/json"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func (h *harness) startApproval() event.Question {
	h.Helper()
	h.guardedTool("deploy")
	h.startCalls(named("deploy"))
	return h.question()
}

func TestMessageNeverApproves(t *testing.T) {
	run(t, func(h *harness) {
		thinking := newHold()
		h.guardedTool("deploy")
		h.startTeam(scripts{"task": {thinking.Before(say("", call("deploy")))}})
		h.reach(thinking)
		h.send(event.Followup, "next")
		thinking.Release()
		q := h.question()

		r := h.send("", "yes")
		equal(h, "mode", r.Mode, event.Steer)
		equal(h, "waiting on", r.WaitingOn, event.OnQuestion)
		equal(h, "question", h.question().ID, q.ID)
		h.ran()
		h.asked(1)

		h.answer(h.yesAsSeen())
		h.finished("= deploy done", "!", "yes", "> task done", "next")
		h.completedAt("next", 2, 1)
	})
}

func TestFirstOfTwoAnswersWins(t *testing.T) {
	for name, c := range map[string]struct {
		winner, loser event.Answer
		result        string
		runs          []string
	}{"yes": {yes, no, "= deploy done", []string{"deploy"}}, "no": {no, yes, "= denied", nil}} {
		runCase(t, name, func(h *harness) {
			q := h.startApproval()
			won, lost := h.race("question.closed", h.answering(q, c.winner), h.answering(q, c.loser))
			h.ok(won)
			h.refused(lost, event.ErrAlreadyAnswered)
			h.finished(c.result)

			h.restart()
			h.ok(h.s.Answer(h.ctx, q.ID, c.winner))
			h.refused(h.s.Answer(h.ctx, q.ID, c.loser), event.ErrAlreadyAnswered)
			h.finished(c.result)
			h.ran(c.runs...)
		})
	}
}

func TestStopRacingAnApprovalKeepsTheCallFromRunning(t *testing.T) {
	stopping := func(h *harness) func() error {
		return func() error {
			_, err := h.s.Interrupt(h.ctx, event.Stop{})
			return err
		}
	}
	check := func(h *harness) {
		equal(h, "report", statuses(h.firstTurnEnded(event.Interrupted).Calls), []string{"not_started"})
		equal(h, "questions", h.info().Questions, nil)
		h.ran()
	}
	runCase(t, "the stop first", func(h *harness) {
		q := h.startApproval()
		stopErr, answerErr := h.race("stop.requested", stopping(h), h.answering(q, yes))
		h.ok(stopErr)
		h.refused(answerErr, event.ErrQuestionClosed)
		check(h)
	})
	runCase(t, "the answer first", func(h *harness) {
		q := h.startApproval()
		h.both(h.race("question.closed", h.answering(q, yes), stopping(h)))
		check(h)
	})
}

func TestDenialSkipsTheRestOfTheStepAndTheLogSaysWhose(t *testing.T) {
	prepare := func(h *harness) event.Question {
		h.guardedTool("backup")
		h.tool("overwrite", event.Write, nil)
		h.startCalls(call("backup"), call("overwrite"))
		return h.question()
	}
	check := func(h *harness, resolution event.Resolution) {
		h.finished("= denied", "= skipped")
		h.ran()
		var closings []string
		for _, e := range h.log() {
			if closed, ok := e.Body.(*event.QuestionClosed); ok {
				closings = append(closings, string(closed.Resolution), closed.Sender)
			}
		}
		equal(h, "closings", closings, []string{string(resolution), "ops"})
	}
	runCase(t, "a no", func(h *harness) {
		q := prepare(h)
		h.ok(h.s.Answer(h.ctx, q.ID, event.Answer{Approve: new(false), Reason: "the disk is full", Sender: "ops"}))
		check(h, event.Answered)
		equal(h, "entries with the reason", h.told("the disk is full"), 1)
	})
	runCase(t, "a dismissal", func(h *harness) {
		q := prepare(h)
		h.ok(h.s.Dismiss(h.ctx, q.ID, "ops"))
		h.ok(h.s.Dismiss(h.ctx, q.ID, "ops"))
		h.refused(h.s.Answer(h.ctx, q.ID, yes), event.ErrAlreadyAnswered)
		check(h, event.Dismissed)
	})
}

func TestReusedCallIDGetsAQuestionOfItsOwn(t *testing.T) {
	run(t, func(h *harness) {
		h.guardedTool("deploy")
		again := say("", withID("call_0", call("deploy")))
		h.startTeam(scripts{"task": {again, again}})
		first := h.question()
		h.answer(yes)
		second := h.question()
		if second.ID == first.ID || second.Call == first.Call || first.Call != "call_0" {
			h.Fatalf("the questions are %+v and %+v", first, second)
		}
		h.ok(h.s.Answer(h.ctx, first.ID, yes))
		equal(h, "question", h.question(), second)
		h.answer(no)
		h.finished("= deploy done", ">", "= denied")
		h.ran("deploy")
	})
}

func TestApprovalIsDecidedFromTheInput(t *testing.T) {
	type payment struct{ Amount int }
	for input, asks := range map[string]bool{`{"amount":100}`: false, `{"amount":101}`: true, `{"amount":"a lot"}`: true, `{"amount":13}`: true} {
		runCase(t, input, func(h *harness) {
			h.tool("pay", event.Irreversible, nil)
			h.lastTool().Approval = steerway.When(func(p payment) bool {
				if p.Amount == 13 {
					panic("a rule that breaks must not approve")
				}
				return p.Amount > 100
			})
			h.startCalls(steerwaytest.Call("pay", json.RawMessage(input)))
			if asks {
				equal(h, "input to approve", string(h.question().Input), input)
				h.ran()
				h.answer(yes)
			}
			h.finished("= pay done")
		})
	}
}

func TestApprovalCanDependOnTheSession(t *testing.T) {
	for plan, asks := range map[string]bool{"free": true, "trusted": false} {
		runCase(t, plan, func(h *harness) {
			h.tool("pay", event.Irreversible, nil)
			h.lastTool().Approval = func(p steerway.Proposal) bool { return p.Session != "s" || p.Metadata["plan"] != "trusted" }
			h.start(steerwaytest.Say("", steerwaytest.Call("pay", struct{}{})))
			h.must(h.s.Configure(h.ctx, event.SettingsEdit{Metadata: map[string]string{"plan": plan}}))
			h.send(event.Followup, "task")
			if asks {
				h.answer(yes)
			}
			h.finished("= pay done")
		})
	}
}

func TestAutoApproveAsksNobody(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.AutoApprove = true
		h.guardedTool("deploy")
		h.startCalls(call("deploy"))
		h.finished("= deploy done")
	})
}
