package scenario

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func (h *harness) rewind(r event.Rewind) event.RewindReport {
	h.Helper()
	h.mu.Lock()
	h.rewritesHistory = true
	h.mu.Unlock()
	report, err := h.s.Rewind(h.ctx, r)
	h.ok(err)
	return report
}

// resend takes a message back, and runs a turn with text in its place.
func (h *harness) resend(before, text string) event.RewindReport {
	h.Helper()
	report := h.rewind(event.Rewind{Before: before, Message: &event.Message{ID: text, Text: text}})
	h.wait(text, event.MessageCompleted)
	return report
}

// compact returns once the session has a summary.
func (h *harness) compact() {
	h.Helper()
	h.rewritesHistory = true
	h.must(h.s.Compact(h.ctx))
	settle()
	equal(h, "still compacting", h.info().Compacting, false)
}

func (h *harness) transcript() []event.Entry {
	h.Helper()
	page, err := h.s.Transcript(h.ctx, event.TranscriptQuery{Limit: 1000})
	h.ok(err)
	return page.Entries
}

func TestARewindLeavesTheLogWholeAndOutlastsARestart(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("one")
		h.ask("two")
		h.ask("three")
		equal(h, "report", h.rewind(event.Rewind{Before: "two"}), event.RewindReport{})
		h.asked(3)
		h.restart()
		h.ask("four")
		h.saw("one", "> ok", "four")

		var rewound []event.Entry
		for _, e := range h.transcript() {
			if e.Rewound {
				rewound = append(rewound, e)
			}
		}
		equal(h, "marked as rewound", lines(rewound), []string{"two", "> ok", "three", "> ok"})
		equal(h, "receipts", []bool{h.wait("one", event.MessageCompleted).Rewound, h.wait("three", event.MessageCompleted).Rewound}, []bool{false, true})
		equal(h, "a late repeat of a send", h.send(event.Followup, "two").Repeat, true)

		h.send(event.Inject, "pending")
		for before, want := range map[string]error{"": event.ErrInvalid, "three": event.ErrInvalid, "pending": event.ErrInvalid, "absent": event.ErrNotFound} {
			h.refused(errorOf(h.s.Rewind(h.ctx, event.Rewind{Before: before})), want)
		}
		h.must(h.s.Cancel(h.ctx, "pending"))
		h.resend("one", "anew")
		h.saw("anew")
	})
}

func TestARewindStopsTheTurnAndSaysWhatStands(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("look", event.Read, nil)
		h.tool("pay", event.Irreversible, nil)
		build := h.heldTool("build", event.Write)
		h.start(say("ok"), say("", named("look"), named("pay"), named("build"), call("pay")))
		h.ask("one")
		h.send(event.Followup, "two")
		h.reach(build)
		h.send(event.Followup, "later")

		seq := h.info().Seq
		dryRun := h.rewind(event.Rewind{ID: "r", Before: "two", DryRun: true})
		equal(h, "a dry run's calls", statuses(dryRun.Stands), []string{"completed", "running, check"})
		equal(h, "held, and seq after a dry run", []any{dryRun.Held, h.info().Seq}, []any{[]string{"later"}, seq})

		request := event.Rewind{ID: "r", Before: "two", Message: &event.Message{ID: "better", Text: "better"}}
		report := h.rewind(request)
		equal(h, "calls", statuses(report.Stands), []string{"completed", "interrupted, check"})
		equal(h, "held", report.Held, []string{"later"})
		h.wait("better", event.MessageCompleted)
		h.saw("one", "> ok", "!", "better")
		equal(h, "told of pay, build and look", []int{h.told("pay"), h.told("build"), h.told("look")}, []int{1, 1, 0})
		h.holds("later")

		h.restart()
		seq = h.info().Seq
		again := h.rewind(request)
		equal(h, "a repeat", []any{again.Stands, again.Held, again.Message.ID, h.info().Seq}, []any{report.Stands, report.Held, "better", seq})
		h.refused(errorOf(h.s.Rewind(h.ctx, event.Rewind{ID: "r", Before: "one"})), event.ErrIDConflict)

		// What stood is not forgotten when its notice is rewound too.
		equal(h, "calls of a deeper rewind", h.resend("one", "anew").Stands, report.Stands)
		h.saw("!", "anew")
		equal(h, "told of pay", h.told("pay"), 1)
	})
}

func TestARewindToASteerKeepsTheCallsBeforeIt(t *testing.T) {
	run(t, func(h *harness) {
		build := h.heldTool("build", event.Write)
		h.guardedTool("deploy")
		h.start(say("", named("build")), say("", named("deploy")))
		h.send(event.Followup, "task")
		h.reach(build)
		h.send(event.Steer, "steer")
		build.Release()
		q := h.question()
		equal(h, "calls", h.resend("steer", "better").Stands, nil)
		h.saw("task", ">", "= build done", "better")
		h.refused(h.s.Answer(h.ctx, q.ID, h.yesAsSeen()), event.ErrQuestionClosed)
		h.ran("build")
	})
}

func TestARewindWorksAcrossACompactionAndKeepsRedactions(t *testing.T) {
	run(t, func(h *harness) {
		h.start(say("ok"), say("ok"), say("ok"), say("The summary."))
		h.ask("secret")
		h.ask("two")
		h.ask("three")
		h.compact()
		h.ask("four")
		h.resend("four", "five")
		equal(h, "a summary from before the message", h.told("The summary."), 1)

		h.resend("three", "six")
		h.saw("secret", "> ok", "two", "> ok", "six")
		h.must(h.s.Redact(h.ctx, "secret"))
		h.resend("two", "seven")
		h.saw("[This message was removed.]", "> ok", "seven")
		h.restart()
		h.ask("eight")
		h.saw("[This message was removed.]", "> ok", "seven", "> ok", "eight")
	})
}

func TestARewindCancelsDeferredCallsAndWakesNothing(t *testing.T) {
	run(t, func(h *harness) {
		deferred := h.startDeferred(0)
		equal(h, "calls", statuses(h.rewind(event.Rewind{Before: "task"}).Stands), []string{"cancelled, check"})
		h.holds()
		equal(h, "deferred calls", h.info().Deferred, nil)
		h.asked(2)
		equal(h, "the result is late", h.complete(deferred.Key).Result.Late, true)
		h.saw("!", "!")
		h.contains(h.lastNotice(), "Refunded.")
	})
}

func TestARewindRepeatsWhatMachinesReported(t *testing.T) {
	run(t, func(h *harness) {
		deferred := h.startDeferred(0)
		h.ask("two")
		h.complete(deferred.Key)
		for _, news := range []string{"Shipped", "Leaked"} {
			h.wait(h.send(event.Notify, news).ID, event.MessageCompleted)
		}
		h.rewritesHistory = true
		h.must(h.s.Redact(h.ctx, "Leaked"))
		h.resend("two", "three")
		told := func() []int { return []int{h.told("Refunded."), h.told("Shipped"), h.told("Leaked")} }
		equal(h, "times told", told(), []int{1, 1, 0})
		h.resend("three", "four")
		equal(h, "after a later rewind", told(), []int{1, 1, 0})

		h.must(h.s.Fork(h.ctx, event.Fork{ID: "copy"}))
		h.in("copy", func() {
			h.ask("five")
			equal(h, "in a fork", told(), []int{1, 1, 0})
			h.resend("task", "six")
			equal(h, "after a rewind of the fork", told(), []int{1, 1, 0})
		})

		h.resend("task", "five")
		equal(h, "after a deeper rewind", told(), []int{1, 1, 0})
		h.must(h.s.Redact(h.ctx, "Shipped"))
		h.ask("six")
		equal(h, "after a redaction", told(), []int{1, 0, 0})
	})
}

func TestARewindReportsWhatSubagentsDid(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("pay", event.Irreversible, nil)
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("pay"), askHuman("Which?"))}})
		child := h.child("a")
		h.refused(errorOf(h.rt.Session(child).Rewind(h.ctx, event.Rewind{Before: "task"})), event.ErrInvalid)
		h.refused(errorOf(h.rt.Session(child).Fork(h.ctx, event.Fork{ID: "copy"})), event.ErrInvalid)
		stands := h.resend("task", "anew").Stands
		equal(h, "calls", []any{len(stands), statuses(stands[0].Calls)}, []any{1, []string{"completed"}})
		h.saw("!", "anew")
		equal(h, "told of pay", h.told("pay"), 1)
	})
}

func TestARewindIsFinishedAfterItsProcessEnds(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			restoring := newHold()
			h.agent.Tools = []steerway.Tool{{
				Name: "write", Effect: event.Write,
				Run: func(_ context.Context, c *steerway.Call) (string, error) {
					return "", c.SaveFile(steerway.FileEdit{Path: "/notes", After: []byte("new")})
				},
				Restore: func(ctx context.Context, _ steerway.FileRestore) error { return restoring.Wait(ctx) },
			}}
			h.start(say("", named("write")))
			h.ask("task")
			h.rewritesHistory = true
			request := event.Rewind{ID: "r", Before: "task", Files: true, Message: &event.Message{ID: "anew", Text: "anew"}}
			first := h.s
			background(h, func() (event.RewindReport, error) { return first.Rewind(h.ctx, request) })
			h.reach(restoring)
			equal(h, "rewinding", h.info().Rewinding, true)
			end(h)
			restoring.Release()
			h.wait("anew", event.MessageCompleted)
			h.saw("anew")
			equal(h, "files restored", len(h.rewind(request).Restored), 1)
		})
	}
}

func TestARewindNeverCallsAnOwnLoop(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
			h.runs = append(h.runs, fmt.Sprint(turn.Number()))
			return ownLoop(h, func(context.Context) error { return nil })(ctx, turn)
		}
		h.start()
		h.ask("one")
		h.resend("one", "two")
		h.saw("!", "two", ">", "= first", "= second")
		h.ran("1", "2")
	})
}

func TestARewindMakesRoomInTheWindow(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.ContextWindow = 10_000
		full := reply(event.Reply{Text: strings.Repeat("long ", 7000), Usage: event.Usage{Input: 100, Output: 9500}})
		h.start(say("ok"), full, say("ok"))
		h.ask("one")
		h.ask("two")
		h.resend("two", "three")
		h.saw("one", "> ok", "three")
		h.asked(3)
	})
}

func TestANotifyThatIsTooLongToRepeatCostsNoOther(t *testing.T) {
	run(t, func(h *harness) {
		h.rewritesHistory = true
		h.agent.ContextWindow = 1_000_000
		h.start()
		h.ask("one")
		h.wait(h.send(event.Notify, "Paid").ID, event.MessageCompleted)
		h.must(h.s.Send(h.ctx, event.Message{ID: "log", Mode: event.Notify, Text: strings.Repeat("y", 257<<10)}))
		h.wait("log", event.MessageCompleted)
		h.resend("one", "two")
		equal(h, "times told", []int{h.told("Paid"), h.told("Another 1 came")}, []int{1, 1})
	})
}

func TestALeadLearnsThatARewindUndidItsRunningSubagentsEdits(t *testing.T) {
	run(t, func(h *harness) {
		hold := newHold()
		h.agent.Tools = append(h.agent.Tools, steerway.Tool{
			Name: "write", Effect: event.Write,
			Run: func(_ context.Context, c *steerway.Call) (string, error) {
				return "written", c.SaveFile(steerway.FileEdit{Path: "/notes", After: []byte("new")})
			},
			Restore: func(context.Context, steerway.FileRestore) error { return nil },
		})
		h.tool("look", event.Read, hold.Wait)
		h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("look")), say("", named("write"))}})
		h.reach(hold)
		for _, id := range []string{"first", "second"} {
			h.must(h.s.Send(h.ctx, event.Message{ID: id, Text: "Write it down.", Mode: event.Steer, Urgent: true}))
			settle()
		}
		hold.Release()
		h.isAt(event.Idle)
		for _, id := range []string{"second", "first"} {
			h.rewind(event.Rewind{Before: id, Files: true})
			h.ask("anew-" + id)
			equal(h, "told at "+id, h.told(`has been undone: ["/notes"]`), 1)
		}
	})
}
