package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestReplyWithNothingInItIsAskedForAgain(t *testing.T) {
	for name, empty := range map[string]event.Reply{"reasoning": {Reasoning: "Hmm."}, "nothing": {}, "blank": {Text: "\n\n"}} {
		runCase(t, name+" once", func(h *harness) {
			h.tool("look", event.Read, nil)
			h.start(say("Let me look.", call("look")), reply(empty), say("Seven."))
			h.ask("task")
			h.saw("task", "> Let me look.", "= look done", "!")
			equal(h, "text", h.firstTurnEnded(event.Completed).Text, "Seven.")
		})
		runCase(t, name+" always", func(h *harness) {
			h.tool("look", event.Read, nil)
			h.start(say("Let me look.", call("look")), reply(empty), reply(empty), reply(empty))
			h.send(event.Followup, "task")
			h.wait("task", event.MessageUnanswered)
			h.contains(h.firstTurnEnded(event.Failed).Reason, "neither an answer nor a call")
			h.asked(4)
		})
	}
	runCase(t, "context after the answer needs no reply", func(h *harness) {
		busy := newHold()
		h.start(busy.Before(say("Seven.")), reply(event.Reply{}))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.send(event.Inject, "news")
		busy.Release()
		equal(h, "text", h.firstTurnEnded(event.Completed).Text, "Seven.")
	})
}

func TestBrokenReplyIsJoinedWithoutWhatTheModelSaysAgain(t *testing.T) {
	for _, c := range []struct{ broken, next, want string }{
		{"The total is 4", "2.", "The total is 42."},
		{"The total is 4", "The total is 42.", "The total is 42."},
		{"The total is 4", "\nThe total is 42.", "\nThe total is 42."},
		{"The total is 42.", "", "The total is 42."},
		{"I", "I think so.", "I think so."},
		{"4", "42", "442"},
		{"I added them up. The total is 4", "The total is 42.", "I added them up. The total is 42."},
		{"After adding all of the rows I get 4", "After adding all of the rows, the total is 42.", "After adding all of the rows, the total is 42."},
		{"def f():\n    return the_to", "    return the_total", "def f():\n    return the_total"},
		{"It is 100000000000000", "0000000000000000.", "It is 1000000000000000000000000000000."},
		{"x\n| 0 | 0 | 0 |\n| 0 | 0 | 0 |\n", "| 0 | 0 | 0 |\n", "x\n| 0 | 0 | 0 |\n| 0 | 0 | 0 |\n| 0 | 0 | 0 |\n"},
	} {
		runCase(t, c.broken+c.next, func(h *harness) {
			h.start(breakOff(c.broken, overloaded(0)), say(c.next))
			h.ask("task")
			equal(h, "text", h.firstTurnEnded(event.Completed).Text, c.want)
		})
	}
}

func TestRepeatedFailureGetsANoticeAndThenFailsTheTurn(t *testing.T) {
	missing := func(context.Context) error { return errors.New("no such file") }
	runCase(t, "the same call", func(h *harness) {
		h.tool("read", event.Read, missing)
		h.tool("list", event.Read, nil)
		h.start(slices.Repeat([]steerwaytest.ModelFunc{say("", call("read"), call("read"), call("list"))}, 20)...)
		h.send(event.Followup, "task")
		h.wait("task", event.MessageUnanswered)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "repeated a call of read")
		h.asked(6)
		results := withRole(h.lastRequest(), event.ToolRole)
		equal(h, "whether the second step's result warns", strings.Contains(results[3].Text, "same way"), false)
		h.contains(results[6].Text, "failed in the same way 3 times")
	})
	runCase(t, "a change in between starts the count again", func(h *harness) {
		h.tool("test", event.Irreversible, missing)
		h.tool("edit", event.Write, nil)
		h.start(slices.Repeat([]steerwaytest.ModelFunc{say("", call("test"), call("edit"))}, 8)...)
		h.ask("task")
		h.asked(9)
	})
}

func TestTurnWhoseEveryResultOverflowsFails(t *testing.T) {
	run(t, func(h *harness) {
		m := h.startNarrow(0, 8000, 9000, 1000)
		h.send(event.Followup, "task")
		h.wait("task", event.MessageUnanswered)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "set context_window")
		equal(h, "whether it gave up early", m.summaries < 50, true)
	})
}

// reporting tells of usage, as a host does at the start of its stream, and then answers.
func reporting(usage event.Usage, answer steerwaytest.ModelFunc) steerwaytest.ModelFunc {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		emit(steerway.Chunk{Usage: &usage})
		return answer(ctx, req, emit)
	}
}

func TestUsageKeepsWhatWasReportedAndNamesItsModel(t *testing.T) {
	begun := event.Usage{Input: 900}
	runCase(t, "a stop", func(h *harness) {
		busy := newHold()
		h.agent.ModelName = "tiny"
		h.start(reporting(begun, busy.After(say("Half"))))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.stop(event.Stop{})
		equal(h, "usage", h.firstTurnEnded(event.Interrupted).Usage, event.Usage{Input: 900, Model: "tiny", Incomplete: true})
	})
	runCase(t, "panic", func(h *harness) {
		h.start(func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			emit(steerway.Chunk{Usage: &event.Usage{Input: 900, Model: "tiny"}})
			panic("a bug in the model")
		})
		h.send(event.Followup, "task")
		equal(h, "usage", h.firstTurnEnded(event.Failed).Usage, event.Usage{Input: 900, Model: "tiny", Incomplete: true})
	})
	for _, streamed := range []string{"", "Half"} {
		runCase(t, fmt.Sprintf("a break after %q", streamed), func(h *harness) {
			h.agent.ModelName = "tiny"
			h.start(reporting(begun, breakOff(streamed, overloaded(0))), reply(event.Reply{Text: "done", Usage: event.Usage{Input: 50, Output: 5}}))
			h.ask("task")
			equal(h, "usage", h.firstTurnEnded(event.Completed).Usage, event.Usage{Input: 950, Output: 5, Model: "tiny", Incomplete: true})
		})
	}
	runCase(t, "a break inside a call, from a host that reports only at the end", func(h *harness) {
		h.start(func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			emit(steerway.Chunk{Call: &steerway.CallChunk{Tool: "write", Input: `{"content":"Half`}})
			return event.Reply{}, overloaded(0)
		}, reply(event.Reply{Text: "done", Usage: event.Usage{Input: 50, Model: "a"}}))
		h.ask("task")
		equal(h, "usage", h.firstTurnEnded(event.Completed).Usage, event.Usage{Input: 50, Model: "a", Incomplete: true})
	})
	runCase(t, "a refusal costs nothing", func(h *harness) {
		h.start(breakOff("", overloaded(0)), reply(event.Reply{Text: "done", Usage: event.Usage{Input: 50, Model: "a"}}))
		h.ask("task")
		equal(h, "usage", h.firstTurnEnded(event.Completed).Usage, event.Usage{Input: 50, Model: "a"})
	})
	runCase(t, "two models", func(h *harness) {
		h.tool("look", event.Read, nil)
		h.start(reply(event.Reply{Calls: []event.Call{call("look")}, Usage: event.Usage{Input: 1, Model: "a"}}), reply(event.Reply{Text: "done", Usage: event.Usage{Input: 2, Model: "b"}}))
		h.ask("task")
		equal(h, "usage", h.firstTurnEnded(event.Completed).Usage, event.Usage{Input: 3, Model: event.SeveralModels})
	})
}

func TestSummaryThatWasCutOffIsNotUsed(t *testing.T) {
	run(t, func(h *harness) {
		h.rewritesHistory = true
		h.start(say("done"), reply(event.Reply{Text: "The user wants", Cut: event.CutByMaxTokens}), reply(event.Reply{Text: "The user wants", Cut: event.CutByMaxTokens}))
		h.ask("first")
		h.must(h.s.Compact(h.ctx))
		settle()
		equal(h, "whether it was compacted", slices.Contains(types(h.log()), "compaction.finished"), false)
		equal(h, "whether it failed", slices.Contains(types(h.log()), "compaction.failed"), true)
	})
}

func TestToolsCanChangeBetweenTurnsAndShowImages(t *testing.T) {
	run(t, func(h *harness) {
		var more []steerway.Tool
		shot := picture(3)
		h.agent.MoreTools = func(context.Context, string, event.Settings) ([]steerway.Tool, error) { return more, nil }
		h.start(say("", call("shoot")), say("done"), say("", call("shoot")))
		h.ask("before")
		more = []steerway.Tool{{Name: "shoot", Effect: event.Read, Run: func(_ context.Context, c *steerway.Call) (string, error) {
			return "a picture", c.ShowImage(shot.MediaType, shot.Data)
		}}}
		h.ask("after")
		h.restart()
		h.ask("later")
		h.saw("before", ">", "= failed", "> done", "after", ">", "= a picture", "> ok", "later")
		equal(h, "the image", withRole(h.lastRequest(), event.ToolRole)[1].Parts[1].Data, shot.Data)
	})
}
