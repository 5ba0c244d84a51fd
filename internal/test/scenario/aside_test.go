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
	"github.com/steerway/steerway/steerwaytest"
)

// answerAsides has side questions answered by answer, and all else by the agent's model. It
// returns the requests of the side questions.
func (h *harness) answerAsides(answer steerwaytest.ModelFunc) *steerwaytest.Model {
	own, asides := h.agent.Model, steerwaytest.NewModel(answer, answer, answer, answer)
	h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		if req.Aside {
			return asides.Generate(ctx, req, emit)
		}
		return own.Generate(ctx, req, emit)
	})
	return asides
}

func TestAsidesChangeNothingForTheTurn(t *testing.T) {
	run(t, func(h *harness) {
		building := map[string]*steerwaytest.Hold{"plain": newHold(), "s": newHold()}
		h.agent.Tools = []steerway.Tool{{Name: "build", Effect: event.Write, Run: func(ctx context.Context, c *steerway.Call) (string, error) {
			return "built", building[c.Session].Wait(ctx)
		}}}
		h.guardedTool("deploy")
		script := []steerwaytest.ModelFunc{say("", named("build")), say("", named("deploy")), say("done"), say("ok")}
		model := steerwaytest.NewModel(append(script, script...)...)
		h.agent.Model = model
		asides := h.answerAsides(reply(event.Reply{Text: "Soon.", Calls: []event.Call{named("deploy")}, Usage: event.Usage{Input: 7}}))
		h.open()

		play := func(askAside func(id, wantTold string)) {
			h.send(event.Followup, "task")
			h.reach(building[h.s.ID()])
			askAside("running", "it is running")
			building[h.s.ID()].Release()
			h.question()
			askAside("asking", "waits for a person's approval")
			h.must(h.s.Pause(h.ctx))
			askAside("paused", "paused you")
			h.must(h.s.Resume(h.ctx))
			h.answer(event.Answer{Approve: new(true)})
			h.isAt(event.Idle)
			askAside("idle", "not working")
			h.ask("next")
		}
		h.in("plain", func() { play(func(string, string) {}) })
		play(func(id, wantTold string) {
			status := h.info().Status
			h.send(event.Aside, id)
			r := h.wait(id, event.MessageCompleted)
			equal(h, "answer, usage and status", []any{r.Answer, r.Usage.Input, h.info().Status}, []any{"Soon.", 7, status})
			asked := asides.Requests()[len(asides.Requests())-1]
			h.contains(asked.History[len(asked.History)-2].Text, wantTold)
			asked.Session = id
			h.record(asked)
		})
		equal(h, "the first side question's request", lines(h.requestsOf("running")[0]), []string{"task", "!", "running"})
		h.ran("deploy", "deploy")

		// An entry's id and seq are its place in the log, which no provider is sent.
		var sent []string
		for _, req := range model.Requests() {
			req.Session, req.History = "", append([]event.Entry{}, req.History...)
			for i := range req.History {
				req.History[i].ID, req.History[i].Seq = "", 0
			}
			data, err := json.Marshal(req)
			h.ok(err)
			sent = append(sent, string(data))
		}
		equal(h, "requests", sent[4:], sent[:4])
		equal(h, "the transcript", lines(h.transcript()), []string{"task", ">", "= built", ">", "= deploy done", "> done", "next", "> ok"})
	})
}

// startAside leaves the side question "why" with a model that has streamed "Because".
func (h *harness) startAside() *steerwaytest.Hold {
	h.Helper()
	answering := newHold()
	h.agent.Model = say("ok")
	h.answerAsides(answering.After(say("Because")))
	h.open()
	h.send(event.Aside, "why")
	h.reach(answering)
	return answering
}

func TestASessionTakesOneAsideAtATime(t *testing.T) {
	run(t, func(h *harness) {
		answering := h.startAside()
		equal(h, "the open one, and a repeat", []any{h.info().Aside.ID, h.send(event.Aside, "why").Repeat}, []any{"why", true})
		h.refused(errorOf(h.s.Send(h.ctx, event.Message{Mode: event.Aside, Text: "And?"})), event.ErrInboxFull)
		h.refused(errorOf(h.s.Send(h.ctx, event.Message{ID: "why", Mode: event.Followup, Text: "why"})), event.ErrIDConflict)
		h.refused(errorOf(h.s.Edit(h.ctx, "why", event.Edit{Mode: event.Steer})), event.ErrInvalid)
		h.ask("task")
		h.stop(event.Stop{Clear: true})
		answering.Release()
		h.wait("why", event.MessageCompleted)
		h.restart()
		equal(h, "a late repeat", h.send(event.Aside, "why").Answer, "Because")
		h.refused(errorOf(h.s.Rewind(h.ctx, event.Rewind{Before: "why"})), event.ErrInvalid)
	})
}

func TestAnAsideThatCannotBeAnsweredMakesWayForTheNext(t *testing.T) {
	for name, c := range map[string]struct {
		end   func(*harness)
		state event.MessageState
	}{
		"crash":    {(*harness).crash, event.MessageUnanswered},
		"shutdown": {(*harness).restart, event.MessageUnanswered},
		"cancel":   {func(h *harness) { h.must(h.s.Cancel(h.ctx, "why")) }, event.MessageCancelled},
		"too slow": {func(*harness) { time.Sleep(10 * time.Minute) }, event.MessageUnanswered},
	} {
		t.Run(name, func(t *testing.T) {
			test := func(h *harness) {
				h.limits.Concurrency = 1
				answering := h.startAside()
				c.end(h)
				ended := time.Now()
				equal(h, "answer", h.wait("why", c.state).Answer, "")
				h.ask("task") // the worker is free
				equal(h, "on the test's clock, that took under a minute", time.Since(ended) < time.Minute, true)
				answering.Release()
				h.wait(h.send(event.Aside, "again").ID, event.MessageCompleted)
			}
			if name == "too slow" { // ten minutes of polls take a while on PostgreSQL
				runOn(t, newSQLite(t), test)
			} else {
				run(t, test)
			}
		})
	}
}

func TestAnAsidePassesTheHooksAndNeedsAModel(t *testing.T) {
	runCase(t, "hooks", func(h *harness) {
		h.agent.Hooks = []steerway.Hook{censor}
		h.start(say("Fine."), breakOff("So", errors.New("no quota")), func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
			return event.Reply{Text: "First,", Cut: event.CutByMaxTokens}, nil
		})
		equal(h, "reason", h.wait(h.send(event.Aside, "bad").ID, event.MessageRejected).Reason, "not allowed")
		h.asked(0)
		h.wait(h.send(event.Aside, "how").ID, event.MessageCompleted)
		h.saw("!", "HOW")
		h.rewritesHistory = true
		broken := h.wait(h.send(event.Aside, "more").ID, event.MessageUnanswered)
		h.contains(broken.Reason, "no quota")
		equal(h, "the usage is incomplete", broken.Usage.Incomplete, true)
		h.contains(h.wait(h.send(event.Aside, "all").ID, event.MessageCompleted).Answer, "First,\n\n[The answer was cut off")
		equal(h, "turns", h.info().Turn, 0)
	})
	runCase(t, "no model", func(h *harness) {
		h.agent.Loop = ownLoop(h, nil)
		h.start()
		h.refused(errorOf(h.s.Send(h.ctx, event.Message{Mode: event.Aside, Text: "Why?"})), event.ErrInvalid)
		h.refused(errorOf(h.s.Info(h.ctx)), event.ErrNotFound)
	})
}

func TestAnAsideTakesAWorkerOfItsTenant(t *testing.T) {
	t.Parallel()
	runOn(t, newSQLite(t), func(h *harness) {
		held := h.holdTurns()
		h.limits.Concurrency = 5
		h.open()
		h.wakeSessions(h.rt, "a", 5)
		for _, tenant := range []string{"a", "b"} {
			h.must(h.rt.Session(tenant+":asks").Send(h.ctx, event.Message{ID: "why", Mode: event.Aside, Text: "Why?", Creator: tenant}))
		}
		settle()
		held.are(map[string]int{"a": 4, "b": 1})
		held.end("a")
		held.are(map[string]int{"a": 4, "b": 1})
		equal(h, "turns that wait behind the side question", h.rt.WaitingTurns(), 1)
	})
}

func TestAnAsidesAnswerStreamsToAnotherNode(t *testing.T) {
	run(t, func(h *harness) {
		_, elsewhere, say := h.startReplicas()
		h.stop(event.Stop{})
		h.send(event.Aside, "why")
		say("one")
		seen := h.watch(elsewhere, 0)
		say(" two")
		var answer strings.Builder
		for _, e := range seen() {
			if d, is := e.Body.(*event.AsideDelta); is {
				equal(h, "id and offset", []any{d.ID, d.Offset}, []any{"why", answer.Len()})
				answer.WriteString(d.Text)
			}
		}
		equal(h, "the answer so far", answer.String(), "one two")
		h.must(elsewhere.Cancel(h.ctx, "why"))
		h.wait("why", event.MessageCancelled)
	})
}

func TestAnAsideThatHasWaitedLacksWhatWasRedactedMeanwhile(t *testing.T) {
	run(t, func(h *harness) {
		h.rewritesHistory = true
		waiting, release := make(chan struct{}), make(chan struct{})
		h.agent.Hooks = []steerway.Hook{func(_ context.Context, batch []*steerway.Candidate) error {
			if batch[0].Mode == event.Aside {
				close(waiting)
				<-release
			}
			return nil
		}}
		h.start()
		h.ask("secret")
		h.send(event.Aside, "what")
		<-waiting
		h.must(h.s.Redact(h.ctx, "secret"))
		close(release)
		h.wait("what", event.MessageCompleted)
		h.saw("[This message was removed.]", "> ok", "!", "what")
	})
}

func TestAnAsideKnowsOfBackgroundWorkThatHasJustEnded(t *testing.T) {
	run(t, func(h *harness) {
		serving := newHold()
		h.serveInBackground(serving.Wait)
		serving.Release()
		settle()
		h.rewritesHistory = true
		h.must(h.s.Send(h.ctx, event.Message{ID: "q", Text: "Is it done?", Mode: event.Aside}))
		h.wait("q", event.MessageCompleted)
		equal(h, "told", h.told("which was still running, has ended"), 1)
	})
}
