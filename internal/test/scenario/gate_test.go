package scenario

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestSteerDuringACallSkipsTheRestOfTheStep(t *testing.T) {
	run(t, func(h *harness) {
		build := h.heldTool("build", event.Irreversible)
		h.guardedTool("deploy")
		h.tool("note", event.Write, nil)
		h.startCalls(call("build"), call("deploy"), call("note"))
		h.reach(build)
		h.send(event.Steer, "wait")
		build.Release()
		h.finished("= build done", "= skipped", "= skipped", "!", "wait")
		h.ran("build")
		equal(h, "approval was asked", slices.Contains(types(h.log()), "question.opened"), false)
	})
}

// startSteered runs one call of "work", with a message sent just before the
// reply that asks for it ends.
func (h *harness) startSteered(mode event.Mode, effect event.Effect) {
	thinking := newHold()
	h.tool("work", effect, nil)
	h.startTeam(scripts{"task": {thinking.After(say("", call("work")))}})
	h.reach(thinking)
	h.send(mode, "wait")
	thinking.Release()
}

func TestGateSettingChoosesTheEffectsThatASteerStops(t *testing.T) {
	for gate, stopped := range map[steerway.Gate][]event.Effect{
		"":                        {"", event.Irreversible, event.Idempotent, event.Write},
		steerway.GateIrreversible: {"", event.Irreversible, event.Idempotent},
		steerway.GateWrite:        {"", event.Irreversible, event.Idempotent, event.Write},
		steerway.GateOff:          nil,
	} {
		for _, effect := range []event.Effect{"", event.Read, event.Write, event.Idempotent, event.Irreversible} {
			runCase(t, fmt.Sprintf("gate=%s,effect=%s", gate, effect), func(h *harness) {
				h.agent.Gate = gate
				h.startSteered(event.Steer, effect)
				if slices.Contains(stopped, effect) {
					h.finished("= skipped", "!", "wait")
					h.ran()
				} else {
					h.finished("= work done", "!", "wait")
				}
			})
		}
	}
}

func TestOnlyASteerClosesTheGate(t *testing.T) {
	runCase(t, "inject", func(h *harness) {
		h.startSteered(event.Inject, event.Irreversible)
		h.finished("= work done", "!", "wait")
	})
	runCase(t, "follow-up", func(h *harness) {
		h.startSteered(event.Followup, event.Irreversible)
		h.finished("= work done", "> task done", "wait")
	})
}

func TestSteerRacingTheStartOfACall(t *testing.T) {
	prepare := func(h *harness) (proceed func() error) {
		thinking := newHold()
		h.tool("work", event.Irreversible, nil)
		h.startTeam(scripts{"task": {thinking.After(say("", call("work")))}})
		h.reach(thinking)
		return func() error {
			thinking.Release()
			return nil
		}
	}
	runCase(t, "the steer wins", func(h *harness) {
		proceed := prepare(h)
		h.both(h.race("inbox.accepted", h.steering(), proceed))
		h.finished("= skipped", "!", "wait")
		h.ran()
	})
	runCase(t, "the start wins", func(h *harness) {
		proceed := prepare(h)
		h.both(h.race("call.started", proceed, h.steering()))
		h.finished("= work done", "!", "wait")
	})
}

func (h *harness) both(first, second error) {
	h.Helper()
	h.ok(first)
	h.ok(second)
}

func TestOnlyASteerThatItsApproverHasSeenLetsACallRun(t *testing.T) {
	runCase(t, "the steer is older, and the approver had not seen it", func(h *harness) {
		h.guardedTool("deploy")
		h.startCalls(call("deploy"))
		h.both(h.race("inbox.accepted", h.steering(), h.answering(h.question(), h.yesAsSeen())))
		h.finished("= skipped", "!", "wait")
		h.ran()
	})
	runCase(t, "the steer is older, and the approver had seen it", func(h *harness) {
		h.guardedTool("deploy")
		h.tool("announce", event.Irreversible, nil)
		h.startCalls(call("deploy"), call("announce"))
		h.question()
		h.send(event.Steer, "wait")
		h.answer(h.yesAsSeen())
		h.finished("= deploy done", "= skipped", "!", "wait")
	})
	runCase(t, "the steer is newer", func(h *harness) {
		h.guardedTool("deploy")
		h.startCalls(call("deploy"))
		h.both(h.race("question.closed", h.answering(h.question(), yes), h.steering()))
		h.finished("= skipped", "!", "wait")
		h.ran()
	})
}

func TestReadsRunSideBySideAndResultsKeepTheModelsOrder(t *testing.T) {
	run(t, func(h *harness) {
		slow, fast := h.heldTool("slow", event.Read), h.heldTool("fast", event.Read)
		write := h.heldTool("write", event.Write)
		h.tool("reread", event.Read, nil)
		h.startCalls(call("slow"), call("fast"), call("write"), call("reread"))
		progress := func(want ...string) {
			h.Helper()
			equal(h, "calls", statuses(h.firstTurnEnded("").Calls), want)
		}
		progress("running", "running", "pending", "pending")
		fast.Release()
		progress("running", "completed", "pending", "pending")
		slow.Release()
		progress("completed", "completed", "running", "pending")
		write.Release()
		h.finished("= slow done", "= fast done", "= write done", "= reread done")
	})
}

// payTool gives the agent an idempotent tool, and returns the way to read the
// calls that it has had.
func (h *harness) payTool(hold *steerwaytest.Hold) func() []*steerway.Call {
	var calls []*steerway.Call
	h.agent.Tools = append(h.agent.Tools, steerway.Tool{Name: "pay", Effect: event.Idempotent, Run: func(ctx context.Context, c *steerway.Call) (string, error) {
		h.mu.Lock()
		calls = append(calls, c)
		h.mu.Unlock()
		return "paid", hold.Wait(ctx)
	}})
	return func() []*steerway.Call {
		h.mu.Lock()
		defer h.mu.Unlock()
		return slices.Clone(calls)
	}
}

func TestToolsGetTheirSessionsSettingsAndAKeyEach(t *testing.T) {
	run(t, func(h *harness) {
		open := newHold()
		open.Release()
		calls := h.payTool(open)
		h.openTeam(scripts{"task": {say("", named("pay"), named("pay")), say("", named("pay"), delegate("a"))}, "a": {say("", named("pay"))}})
		settings := event.Settings{Metadata: map[string]string{"customer": "c-7"}, Workspace: "shop"}
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Metadata: settings.Metadata, Workspace: &settings.Workspace}))
		h.ask("task")

		keys, sessions := map[string]bool{}, []string{}
		for _, c := range calls() {
			equal(h, "settings", event.Settings{Metadata: c.Metadata, Workspace: c.Workspace}, settings)
			keys[c.Key], sessions = true, append(sessions, c.Session)
		}
		equal(h, "sessions", sessions, []string{"s", "s", "s", "s~1"})
		equal(h, "different keys", len(keys), 4)
		equal(h, "entries with metadata", h.told("c-7"), 0)
	})
}

func TestIdempotentCallAfterARestart(t *testing.T) {
	prepare := func(h *harness) (*steerwaytest.Hold, func() []*steerway.Call) {
		paying := newHold()
		calls := h.payTool(paying)
		h.lastTool().Approval = steerway.Always
		h.startCalls(call("pay"))
		h.answer(yes)
		h.reach(paying)
		return paying, calls
	}
	for name, end := range endings {
		runCase(t, name+"/runs again under its key and its approval", func(h *harness) {
			paying, calls := prepare(h)
			end(h)
			paying.Release()
			h.finished("= paid")
			equal(h, "runs", len(calls()), 2)
			equal(h, "second key", calls()[1].Key, calls()[0].Key)
		})
		runCase(t, name+"/does not run over an unread steer", func(h *harness) {
			_, calls := prepare(h)
			h.send(event.Steer, "wait")
			end(h)
			turn := h.finished("= unknown", "!", "wait")
			equal(h, "report", statuses(turn.Calls), []string{"unknown, check"})
			equal(h, "runs", len(calls()), 1)
		})
	}
}
