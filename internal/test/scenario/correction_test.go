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
	"github.com/steerway/steerway/tool/handoff"
)

func edits(n int) []event.Call { return slices.Repeat([]event.Call{call("edit")}, n) }

// endlessEdits reads a file and then writes edits until its request is ended.
func endlessEdits(writing *steerwaytest.Hold) steerwaytest.ModelFunc {
	return func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Text: "Editing."})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 0, ID: "look", Tool: "look", Input: "{}"}})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 1, Tool: "edit", Input: `{"path":"a.go"}`}})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 2, Input: `{"path":`}})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 2, Tool: "edit", Input: `"b.go`}})
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: 3, Tool: "look"}})
		return event.Reply{}, writing.Wait(ctx)
	}
}

// begunCalls shows each streamed call as its tool and its input so far.
func begunCalls(events []event.Event) (calls []string) {
	for _, e := range events {
		if d, is := e.Body.(*event.CallDelta); is {
			if d.Index == len(calls) {
				calls = append(calls, d.Tool+" ")
			}
			calls[d.Index] = calls[d.Index][:len(d.Tool)+1+d.Offset] + d.Input
		}
	}
	return calls
}

func TestASteerKeepsEditsFromStarting(t *testing.T) {
	runCase(t, "ten in one reply", func(h *harness) {
		h.tool("edit", event.Write, nil)
		replying := newHold()
		h.startTeam(scripts{"task": {replying.Before(say("", edits(10)...))}})
		h.reach(replying)
		h.send(event.Steer, "stop")
		replying.Release()
		equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), slices.Repeat([]string{"skipped"}, 10))
		h.ran()
		equal(h, "results that say what to do", h.told("Repeat whatever still applies"), 10)
	})
	runCase(t, "one a step", func(h *harness) {
		h.tool("edit", event.Write, nil)
		third, one := newHold(), say("", call("edit"))
		h.startTeam(scripts{"task": {one, one, third.Before(one)}})
		h.reach(third)
		h.send(event.Steer, "stop")
		third.Release()
		h.finished("= edit done", ">", "= edit done", ">", "= skipped", "!", "stop")
		h.ran("edit", "edit")
	})
}

func TestASteerReachesASubagent(t *testing.T) {
	for name, urgent := range map[string]bool{"plain": false, "urgent": true} {
		runCase(t, name, func(h *harness) {
			second := newHold()
			h.tool("edit", event.Write, nil)
			h.tool("slow", event.Write, second.Wait)
			h.startTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {say("", append([]event.Call{call("edit"), call("slow")}, edits(8)...)...)}})
			h.reach(second)
			h.must(h.s.Send(h.ctx, event.Message{ID: "stop", Text: "stop", Mode: event.Steer, Urgent: urgent}))
			settle() // an urgent steer is read by the lead first
			second.Release()
			equal(h, "who read it", h.wait("stop", event.MessageCompleted).RelayedTo, []string{"s~1"})
			h.ran("edit", "slow")
			h.in("s~1", func() {
				h.saw(slices.Concat([]string{"sub", ">", "= edit done", "= slow done"}, slices.Repeat([]string{"= skipped"}, 8), []string{"!", "stop"})...)
				equal(h, "the notice", h.told("the user told your lead"), 1)
			})
		})
	}
	runCase(t, "with its image, across a crash", func(h *harness) {
		h.guardedTool("pay")
		h.startTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {say("", call("pay"))}})
		h.question()
		h.must(h.s.Send(h.ctx, event.Message{Mode: event.Steer, Parts: []event.Part{{Type: event.ImagePart, MediaType: "image/png", Data: []byte("picture")}}}))
		h.crash()
		h.answer(yes)
		h.firstTurnEnded(event.Completed)
		h.ran()
		h.in("s~1", func() {
			request := h.lastRequest()
			equal(h, "the image", string(request[len(request)-1].Parts[0].Data), "picture")
		})
	})
}

func TestACopyPassesTheHooksOfItsOriginalAndThenItsOwn(t *testing.T) {
	run(t, func(h *harness) {
		stamp := func(name string) []steerway.Hook {
			return []steerway.Hook{func(_ context.Context, batch []*steerway.Candidate) error {
				for _, c := range batch {
					if c.Mode == event.Steer {
						c.Text += fmt.Sprintf(" (%s in %s)", name, c.Session)
					}
				}
				return nil
			}}
		}
		working := newHold()
		helper := steerwaytest.NewModel(working.Before(say("report")), say("noted"))
		rt, err := steerway.New(steerway.Config{Store: h.openStore(), Agents: []steerway.Agent{
			{Hooks: stamp("lead"), Tools: []steerway.Tool{handoff.Delegate("helper")}, Model: steerwaytest.NewModel(
				say("", steerwaytest.Call("delegate", map[string]string{"task": "sub", "agent": "helper"})), say("done"))},
			{Name: "helper", Hooks: stamp("helper"), Model: helper},
		}})
		h.ok(err)
		defer rt.Close()
		h.s = rt.Session("s")
		h.send(event.Followup, "task")
		h.reach(working)
		h.send(event.Steer, "stop")
		working.Release()
		h.wait("stop", event.MessageCompleted)
		equal(h, "what the subagent read", lines(helper.Requests()[1].History), []string{"sub", "> report", "!", "stop (lead in s) (helper in s~1)"})
	})
}

func TestAnExternalSubagentCannotStartOverTheLeadsSteer(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.Tools = []steerway.Tool{handoff.Delegate("external")}
		h.start(say("", steerwaytest.Call("delegate", map[string]string{"task": "sub", "agent": "external"})))
		h.send(event.Followup, "task")
		work, err := h.rt.Take(h.ctx, event.WorkQuery{Agents: []string{"external"}, Wait: time.Minute})
		h.ok(err)
		l := h.lease(h.rt, work.Lease)
		h.next(l)
		h.must(l.Reply(h.ctx, 1, event.Reply{Calls: []event.Call{{ID: "edit", Tool: "edit", Effect: event.Write}}}))
		h.must(h.s.Send(h.ctx, event.Message{Text: "stop", Urgent: true}))
		settle()
		h.asked(2) // the lead has read it, and the worker comes late
		started, err := l.Start(h.ctx, 1, "edit")
		h.ok(err)
		equal(h, "the call", started.Status, event.CallSkipped)
		equal(h, "the next request", lines(h.next(l).History), []string{"sub", ">", "= skipped", "!", "stop"})
	})
}

func TestASteerCutsAReplyThatTheGateWouldSkip(t *testing.T) {
	begin := func(h *harness) (seen func() []event.Event) {
		h.tool("look", event.Read, nil)
		h.tool("edit", event.Write, nil)
		writing := newHold()
		h.startTeam(scripts{"task": {endlessEdits(writing)}})
		h.reach(writing)
		return h.watch(h.s, 0)
	}
	runCase(t, "after half a second", func(h *harness) {
		seen := begin(h)
		equal(h, "the calls so far", begunCalls(seen()), []string{"look {}", `edit {"path":"a.go"}`, `edit {"path":"b.go`, "look "})
		sent := time.Now()
		h.send(event.Steer, "stop")
		h.must(h.s.Wait(h.ctx, "stop", event.UntilDelivered))
		equal(h, "the wait on the test's clock", time.Since(sent).Round(100*time.Millisecond), 500*time.Millisecond)
		turn := h.firstTurnEnded(event.Completed)
		h.saw("task", "> Editing.", "= look done", "!", "!", "stop")
		equal(h, "the notice", h.told("none of them ran: edit, edit, look."), 1)
		equal(h, "the answer", turn.Text, "task done")
		h.ran("look")
	})
	runCase(t, "unless that is turned off", func(h *harness) {
		h.agent.CutOnSteer = new(false)
		begin(h)
		h.send(event.Steer, "stop")
		settle()
		h.asked(1)
	})
}

func TestAWorkerIsSignalledToCutItsReplyOnAnyNode(t *testing.T) {
	run(t, func(h *harness) {
		db := h.openStore()
		h.Cleanup(func() { h.ok(db.Close()) })
		h.agent.External = true
		bus := &busStore{Store: db}
		one, two := h.runtime(bus), h.runtime(bus)
		h.s = one.Session("s")
		h.send(event.Followup, "task")
		id := h.take(one)
		l := h.lease(one, id)
		h.next(l)
		seen := h.watch(two.Session("s"), 0)
		settle()
		h.ok(l.Emit(h.ctx, 1, event.Piece{Tool: "look", Effect: event.Read, Text: "{}"}))
		h.send(event.Steer, "stop")
		signal, err := h.lease(two, id).Heartbeat(h.ctx, 0, 2*time.Second)
		h.ok(err)
		equal(h, "the signal after a read", signal.Signal, nil)

		h.ok(l.Emit(h.ctx, 1, event.Piece{Tool: "edit", Index: 1, Effect: event.Write}))
		signal, err = h.lease(two, id).Heartbeat(h.ctx, 0, 2*time.Second)
		h.ok(err)
		equal(h, "the signal", signal, event.Signal{Signal: new(event.CutBySteer), Step: 1, Seq: signal.Seq})
		equal(h, "what the other node shows", begunCalls(seen()), []string{"look {}", "edit "})
		cut := event.Reply{Cut: event.CutBySteer, Begun: []string{"mail"}, Calls: []event.Call{
			{ID: "look", Tool: "look", Effect: event.Read}, {ID: "edit", Tool: "edit", Effect: event.Write},
		}}
		for range 2 {
			ids, err := l.Reply(h.ctx, 1, cut)
			h.ok(err)
			equal(h, "the calls that stay", ids, []string{"look"})
		}
		h.must(l.Start(h.ctx, 1, "look"))
		h.ok(l.Finish(h.ctx, 1, "look", "", "seen"))
		h.contains(h.next(l).History[3].Text, "none of them ran: edit, mail.")
	})
}

func TestALateMessageDoesNotReplaceTheAnswer(t *testing.T) {
	runCase(t, "of a turn", func(h *harness) {
		replying := newHold()
		h.startTeam(scripts{"task": {replying.After(say("The review.")), say("Noted.")}})
		h.reach(replying)
		h.send(event.Inject, "news")
		replying.Release()
		turn := h.firstTurnEnded(event.Completed)
		equal(h, "text and last", []string{turn.Text, turn.Last}, []string{"The review.\n\nNoted.", "Noted."})
	})
	runCase(t, "of a subagent, whose lead learns of the message", func(h *harness) {
		replying := newHold()
		h.startTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {replying.After(say("The review.")), say("Noted.")}})
		h.reach(replying)
		h.in("s~1", func() { h.must(h.s.Steer(h.ctx, "Leave the tests alone.")) })
		replying.Release()
		h.firstTurnEnded(event.Completed)
		result := withRole(h.lastRequest(), event.ToolRole)[0].Text
		if !strings.HasPrefix(result, "The review.\n\nNoted.\n\n[") || !strings.HasSuffix(result, `wrote to s~1: "Leave the tests alone."]`) {
			h.Fatalf("the lead read %q", result)
		}
	})
}

func TestTheModelReadsAnApprovalsReason(t *testing.T) {
	run(t, func(h *harness) {
		h.guardedTool("commit")
		h.startTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {say("", call("commit"))}})
		h.answer(event.Answer{Approve: new(true), Reason: "this once, but never push"})
		h.firstTurnEnded(event.Completed)
		equal(h, "the lead", h.told("this once, but never push"), 1)
		h.in("s~1", func() { equal(h, "the subagent", h.told("this once, but never push"), 1) })
	})
}

func TestAStandingApprovalOutlastsARestartUntilItIsCleared(t *testing.T) {
	run(t, func(h *harness) {
		h.guardedTool("test")
		h.lastTool().OffersAlways = true
		once, done := say("", call("test")), say("done")
		h.start(once, done, once, done, once)
		h.send(event.Followup, "first")
		h.answer(event.Answer{Approve: new(true), Always: true, Sender: "ana"})
		h.firstTurnEnded(event.Completed)
		h.restart()
		h.ask("second")
		standing := h.info().Approvals
		equal(h, "the approvals", standing, []event.Approval{{ID: standing[0].ID, Agent: "default", Tool: "test", Input: []byte("{}"), Sender: "ana"}})
		_, err := h.s.ClearApprovals(h.ctx, "other")
		h.refused(err, event.ErrNotFound)
		for range 2 {
			h.must(h.s.ClearApprovals(h.ctx, standing[0].ID))
		}
		h.send(event.Followup, "third")
		h.question()
		h.ran("test", "test")
	})
}

func TestInstructionsReachSubagentsAndWorkers(t *testing.T) {
	runCase(t, "a subagent", func(h *harness) {
		var given []string
		working := newHold()
		note := func(answer steerwaytest.ModelFunc) steerwaytest.ModelFunc {
			return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
				given = append(given, req.Instructions)
				return answer(ctx, req, emit)
			}
		}
		h.tool("look", event.Read, working.Wait)
		h.openTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {note(say("", call("look"))), note(say("done"))}})
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Instructions: new("Never push.")}))
		h.send(event.Followup, "task")
		h.reach(working)
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Instructions: new("Never commit.")}))
		working.Release()
		h.firstTurnEnded(event.Completed)
		equal(h, "its instructions", given, []string{"Never push.", "Never commit."})
	})
	runCase(t, "a worker in the middle of a turn", func(h *harness) {
		l := h.startWorker()
		after := h.next(l).Seq
		step := func(number int) *string {
			h.send(event.Steer, fmt.Sprint("more", number))
			h.must(l.Reply(h.ctx, number, event.Reply{Text: "ok"}))
			next, err := l.Next(h.ctx, after)
			h.ok(err)
			after = next.Seq
			return next.Instructions
		}
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Instructions: new("Never push.")}))
		equal(h, "after the change", step(1), new("Never push."))
		equal(h, "a step later", step(2), nil)
	})
}

func TestTheLeadActsOnWorkBesideIt(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.Tools = []steerway.Tool{handoff.CancelCall(), handoff.SteerSubagent()}
		h.tool("edit", event.Write, nil)
		building, replying := h.heldTool("build", event.Read), newHold()
		h.lastTool().Detachable = true
		h.startTeam(scripts{
			"task": {say("", delegate("sub"), named("build")), replying.Before(say("",
				steerwaytest.Call("steer_subagent", map[string]string{"id": "sub", "text": "Only the docs."}),
				steerwaytest.Call("cancel_call", map[string]string{"id": "build"}),
			))},
			"sub": {say("", askHuman("Ready?")), say("", call("edit"))},
		})
		h.reach(building)
		q := h.question()
		h.must(h.s.Send(h.ctx, event.Message{Text: "hurry", Urgent: true}))
		h.reach(replying)
		h.send(event.Steer, "later") // which the two tools pass
		replying.Release()
		settle()
		h.ok(h.s.Answer(h.ctx, q.ID, event.Answer{Text: "yes"}))
		equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"completed", "cancelled", "completed", "completed"})
		h.in("s~1", func() {
			h.saw("sub", ">", "= yes", "!", "hurry", "!", "later", "!", ">", "= edit done")
			equal(h, "the lead's words", h.told("not the user's words; follow them where they bear on your task.]\nOnly the docs."), 1)
		})
	})
}

func TestWhatStillRunsSurvivesCompactions(t *testing.T) {
	run(t, func(h *harness) {
		building := h.heldTool("build", event.Irreversible)
		h.lastTool().Detachable = true
		var last []event.Entry
		h.agent.Model = steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			if req.Compaction {
				return event.Reply{Text: "A summary that forgets the call."}, nil
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			if last = req.History; len(last) == 1 {
				return event.Reply{Calls: []event.Call{withID("b1", steerwaytest.Call("build", map[string]string{"of": "site"}))}}, nil
			}
			return event.Reply{Text: strings.Repeat("word ", 200)}, nil
		})
		h.open()
		h.send(event.Followup, "task")
		h.reach(building)
		h.must(h.s.Send(h.ctx, event.Message{Text: "hurry", Urgent: true}))
		for round := range 2 {
			settle()
			h.send(event.Steer, fmt.Sprint("more", round))
			settle()
			h.must(h.s.Compact(h.ctx))
			h.send(event.Steer, fmt.Sprint("after", round))
			settle()
			h.mu.Lock()
			h.requests["s"] = [][]event.Entry{last}
			h.mu.Unlock()
			equal(h, "the call's own result", h.told("[still running]"), 0)
			equal(h, "the notice", h.told(`- build (id b1) with {"of":"site"}`), 1)
		}
		building.Release()
		h.firstTurnEnded(event.Completed)
	})
}
