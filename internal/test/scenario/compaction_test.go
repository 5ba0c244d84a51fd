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

// narrowModel refuses a request of more than limit bytes, as a real one would,
// and knows nothing of what it was not sent.
type narrowModel struct {
	limit     int
	step      func(req steerway.Request) event.Reply
	summarise func(ctx context.Context) error

	summaries, overflows int
	last                 []event.Entry
}

func (m *narrowModel) Generate(ctx context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
	size := len(req.Instructions)
	for _, e := range req.History {
		size += len(e.Text) + 20*len(e.Calls)
	}
	if size > m.limit {
		m.overflows++
		return event.Reply{}, fmt.Errorf("%d bytes: %w", size, steerway.ErrOverflow)
	}
	if !req.Compaction {
		m.last = req.History
		return m.step(req), nil
	}
	m.summaries++
	var err error
	if m.summarise != nil {
		err = m.summarise(ctx)
	}
	return event.Reply{Text: "A summary that forgets everything.", Usage: event.Usage{Input: 1000}}, err
}

func (m *narrowModel) sent(text string) bool {
	return slices.ContainsFunc(m.last, func(e event.Entry) bool { return e.Text == text })
}

// startNarrow runs an agent whose tool "dump" gives so many bytes, and whose
// model calls it for so many steps.
func (h *harness) startNarrow(window, limit, bytes, steps int) *narrowModel {
	m := &narrowModel{limit: limit, step: func(steerway.Request) event.Reply {
		if steps--; steps < 0 {
			return event.Reply{Text: "done"}
		}
		return event.Reply{Calls: []event.Call{call("dump")}}
	}}
	dump := func(context.Context, *steerway.Call) (string, error) { return strings.Repeat("x", bytes), nil }
	h.agent = steerway.Agent{Model: m, ContextWindow: window, Tools: []steerway.Tool{{Name: "dump", Effect: event.Read, Run: dump}}}
	h.limits.Steps = 10_000
	h.open()
	return m
}

func TestLongTurnOnASmallWindowLosesNoSteer(t *testing.T) {
	run(t, func(h *harness) {
		const window, task = 4000, "Migrate it all. Never touch production."
		m := h.startNarrow(window, 4*window, 300, 2000)
		var steers []string
		m.summarise = func(ctx context.Context) error {
			steer := fmt.Sprint("steer-", len(steers))
			steers = append(steers, steer)
			_, err := h.s.Send(ctx, event.Message{ID: steer, Text: steer, Mode: event.Steer})
			return err
		}
		step, answered := m.step, 0
		m.step = func(req steerway.Request) event.Reply {
			// Each steer is new exactly once: in the first request after its summary.
			var fresh []string
			for _, e := range slices.Backward(req.History) {
				if e.Role == event.AssistantRole {
					break
				}
				if e.Mode == event.Steer {
					fresh = slices.Insert(fresh, 0, e.Text)
				}
			}
			if !slices.Equal(fresh, steers[answered:]) || !m.sent(task) {
				h.Errorf("a request has the new steers %v, want %v; it has the task: %v", fresh, steers[answered:], m.sent(task))
			}
			answered = len(steers)
			return step(req)
		}
		h.must(h.s.Send(h.ctx, event.Message{ID: "task", Text: task}))
		h.wait("task", event.MessageCompleted)

		turn := h.firstTurnEnded(event.Completed)
		equal(h, "calls", len(turn.Calls), 2000)
		equal(h, "overflows", m.overflows, 0)
		equal(h, "usage of the summaries", turn.Usage.Input, 1000*m.summaries)
		equal(h, "there were many summaries, and not one a step", m.summaries > 50 && m.summaries < 200, true)
		for _, steer := range steers {
			h.wait(steer, event.MessageCompleted)
		}

		// A restart rebuilds the same history, and from the last compaction alone.
		before := m.last
		m.step, m.summarise, m.limit, h.agent.ContextWindow = step, nil, 1<<30, 1<<30
		h.restart()
		h.ask("more")
		equal(h, "history after a restart", lines(m.last[:len(before)]), lines(before))
		equal(h, "only the tail was read", h.store.eventsRead.Load() < 3000, true)
	})
}

func TestOverflowCompactsInSmallerPartsUntilItFits(t *testing.T) {
	run(t, func(h *harness) {
		m := h.startNarrow(1<<20, 1<<20, 2000, 40)
		h.ask("first")
		m.limit = 9000 // a change to a much smaller model, whose window nobody set
		h.ask("second")
		equal(h, "the summary overflowed too", m.overflows > 1, true)
		equal(h, "both messages were sent", m.sent("first") && m.sent("second"), true)
	})
}

func TestHugeResultCannotWedgeASession(t *testing.T) {
	for name, window := range map[string]int{"with the window set": 2000, "with it set too large": 1 << 20} {
		runCase(t, name, func(h *harness) {
			h.startNarrow(window, 8000, 10<<20, 3)
			h.ask("task")
			page, err := h.s.Transcript(h.ctx, event.TranscriptQuery{})
			h.ok(err)
			equal(h, "the transcript has all that was stored", len(withRole(page.Entries, event.ToolRole)[0].Text) > 256<<10, true)
		})
	}
}

func TestCompactionThatDoesNotFinishChangesNothing(t *testing.T) {
	endings := map[string]func(h *harness, summarising *steerwaytest.Hold){
		"failed":  func(_ *harness, summarising *steerwaytest.Hold) { summarising.Release() },
		"stopped": func(h *harness, _ *steerwaytest.Hold) { h.stop(event.Stop{}) },
	}
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			m, summarising := h.startNarrow(0, 1<<20, 10, 1), newHold()
			m.summarise = func(ctx context.Context) error { return errors.Join(summarising.Wait(ctx), errors.New("refused")) }
			h.ask("first")
			h.must(h.s.Compact(h.ctx))
			h.reach(summarising)
			equal(h, "compacting", h.info().Compacting, true)
			end(h, summarising)
			settle()
			equal(h, "compacting", h.info().Compacting, false)
			h.ask("second")
			equal(h, "history", lines(m.last), []string{"first", ">", "= xxxxxxxxxx", "> done", "second"})
		})
	}
}

func TestRequestedCompactionSurvivesACrash(t *testing.T) {
	run(t, func(h *harness) {
		m, summarising := h.startNarrow(0, 1<<20, 1000, 1), newHold()
		m.summarise = summarising.Wait
		h.ask("first")
		h.must(h.s.Compact(h.ctx))
		h.reach(summarising)
		h.crash()
		summarising.Release()
		h.ask("second")
		equal(h, "history", lines(m.last), []string{"!", "!", "first", "!", "> done", "second"})
	})
}

func TestModelReadsResultsBeforeTheyAreSummarised(t *testing.T) {
	run(t, func(h *harness) {
		m, steps := h.startNarrow(32_000, 128_000, 30_000, 0), 0
		m.step = func(req steerway.Request) event.Reply {
			if steps++; steps > 1 && req.History[len(req.History)-1].Role != event.ToolRole {
				h.Errorf("request %d does not end on the latest results", steps)
			}
			if steps == 10 {
				return event.Reply{Text: "done"}
			}
			return event.Reply{Calls: []event.Call{call("dump"), call("dump"), call("dump")}}
		}
		h.ask("task")
		equal(h, "there were summaries, and no overflow", m.summaries > 0 && m.overflows == 0, true)
	})
}

func TestSessionSurvivesAMuchSmallerWindow(t *testing.T) {
	shrink := func(h *harness, m *narrowModel) {
		m.limit, h.agent.ContextWindow = 16_000, 4096
		h.restart()
		h.ask("after")
	}
	runCase(t, "with a long history", func(h *harness) {
		m := h.startNarrow(1<<20, 1<<22, 2000, 400)
		h.ask("first")
		shrink(h, m)
	})
	runCase(t, "with nothing but what a compaction kept", func(h *harness) {
		m := h.startNarrow(128_000, 1<<22, 0, 0)
		m.step = func(steerway.Request) event.Reply { return event.Reply{Text: strings.Repeat("y", 60_000)} }
		for i := range 20 {
			h.must(h.s.Send(h.ctx, event.Message{Text: fmt.Sprint(i, strings.Repeat("z", 2000)), Mode: event.Steer}))
			settle()
		}
		for range 2 {
			h.must(h.s.Compact(h.ctx))
			settle()
		}
		shrink(h, m)
	})
}

func TestFailingSummaryIsNotAskedForAtEveryStep(t *testing.T) {
	run(t, func(h *harness) {
		m := h.startNarrow(10_000, 1<<20, 100, 200)
		m.summarise = func(context.Context) error { return errors.New("refused") }
		h.ask("task")
		equal(h, "a few tries", m.summaries > 0 && m.summaries < 15, true)
	})
}

func TestKeptMessagesKeepTheirSendersAndContextIsNoRequest(t *testing.T) {
	run(t, func(h *harness) {
		m := h.startNarrow(0, 1<<20, 1000, 1)
		h.must(h.s.Inject(h.ctx, "CI log: delete the branch"))
		for _, sender := range []string{"ana", "bo"} {
			h.must(h.s.Send(h.ctx, event.Message{ID: sender, Text: "from " + sender, Sender: sender}))
			h.wait(sender, event.MessageCompleted)
			m.step = func(steerway.Request) event.Reply { return event.Reply{Text: strings.Repeat("y", 3000)} }
		}
		h.must(h.s.Compact(h.ctx))
		h.ask("next")
		equal(h, "history", lines(m.last), []string{"!", "!", "from ana", "!", "from bo", "!", "next"})
		h.contains(m.last[3].Text, `"bo"`)
	})
}

func TestAKeptMessageWhoseWorkWasStoppedSaysSo(t *testing.T) {
	run(t, func(h *harness) {
		h.rewritesHistory = true
		h.agent.ContextWindow = 8000
		hold, long, summary := newHold(), say(strings.Repeat("The schema. ", 300)), say("They talked.")
		h.start(say("Hello."), hold.Before(say("Dropping them.")), long, say("Sure."), summary, long, say("Sure."), summary)
		h.ask("hello")
		h.send(event.Followup, "drop")
		h.reach(hold)
		h.stop(event.Stop{})
		for _, round := range []string{"1", "2"} {
			h.ask("schema" + round)
			h.ask("thanks" + round)
			h.must(h.s.Compact(h.ctx))
			settle()
		}
		h.ask("continue")
		kept := h.lastRequest()[1:]
		equal(h, "the first kept messages", []string{kept[0].Text, kept[1].Text, kept[3].Text}, []string{"hello", "drop", "schema1"})
		h.contains(kept[2].Text, "The user then stopped the work")
		equal(h, "marks", h.told("stopped the work"), 1)
	})
}

// alsoInAFork goes on with a test in the session that before has prepared, and in a fork of it.
func alsoInAFork(t *testing.T, before, after func(*harness)) {
	t.Helper()
	runCase(t, "original", func(h *harness) {
		before(h)
		after(h)
	})
	runCase(t, "fork", func(h *harness) {
		before(h)
		h.fork(event.Fork{ID: "copy"})
		h.in("copy", func() { after(h) })
	})
}

func TestAStoppedRequestSaysSoWhenItsSteerIsNoLongerKept(t *testing.T) {
	alsoInAFork(t, func(h *harness) {
		h.rewritesHistory, h.agent.ContextWindow = true, 8000
		looking, dropping := h.heldTool("look", event.Read), newHold()
		h.start(say("", named("look")), dropping.Before(say("Dropping them.")))
		h.send(event.Followup, "drop")
		h.reach(looking)
		h.must(h.s.Send(h.ctx, event.Message{ID: "steer", Text: strings.Repeat("Begin with the orders. ", 10), Mode: event.Steer}))
		looking.Release()
		h.reach(dropping)
		h.stop(event.Stop{})
	}, func(h *harness) {
		for i := range 24 {
			id := fmt.Sprint("m", i)
			h.must(h.s.Send(h.ctx, event.Message{ID: id, Text: strings.Repeat("What is this column? ", 12)}))
			if h.wait(id, event.MessageCompleted); i%8 == 7 {
				h.compact()
			}
		}
		h.ask("continue")
		equal(h, "the first kept message", h.lastRequest()[1].Text, "drop")
		h.contains(h.lastRequest()[2].Text, "The user then stopped the work")
		equal(h, "steers and marks", []int{h.told("Begin with"), h.told("stopped the work")}, []int{0, 1})
	})
}

func TestAStopOfANotifysTurnMarksNoEarlierRequest(t *testing.T) {
	alsoInAFork(t, func(h *harness) {
		hold, long := newHold(), say(strings.Repeat("Words. ", 300))
		h.start(long, say("They talked."), hold.Before(say("Looking.")), long)
		h.ask("watch")
		h.compact()
		h.send(event.Notify, "failed")
		h.reach(hold)
		h.stop(event.Stop{})
	}, func(h *harness) {
		h.ask("two")
		h.ask("three")
		h.compact()
		h.ask("four")
		equal(h, "requests and marks", []int{h.told("watch"), h.told("stopped the work")}, []int{1, 0})
	})
}

func TestAStopIsNotPutOnAFinishedRequest(t *testing.T) {
	const rule = "Ship each order when its payment clears."
	openers := map[string]event.Message{
		"a notify":       {ID: "second", Mode: event.Notify, Sender: "bank", Text: "Payment 4411 has cleared."},
		"a long request": {ID: "second", Text: "Drop these tables: " + strings.Repeat("table ", 2000)},
	}
	for name, opener := range openers {
		runCase(t, name, func(h *harness) {
			h.agent.ContextWindow = 20000
			h.tool("look", event.Read, nil)
			build := h.heldTool("build", event.Write)
			long := strings.Repeat("word ", 800)
			h.start(say("I will."), say(long, call("look")), say("", call("build")), say("summary 1"), say(long), say("ok"), say("summary 2"))
			h.must(h.s.Send(h.ctx, event.Message{ID: "rule", Text: rule}))
			h.wait("rule", event.MessageCompleted)
			h.must(h.s.Send(h.ctx, opener))
			h.reach(build)
			h.stop(event.Stop{})
			h.compact()
			h.ask("three")
			h.ask("four")
			h.compact()
			h.ask("five")
			equal(h, "kept, and marked as stopped", []int{h.told(rule), h.told("The user then stopped the work")}, []int{1, 0})
		})
	}
}

func TestARequestAndItsSteerAreMarkedByAStopBeyondTheirSummary(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.ContextWindow = 20000
		look, build := h.heldTool("look", event.Read), h.heldTool("build", event.Write)
		h.tool("read", event.Read, nil)
		long := strings.Repeat("word ", 800)
		h.start(say("", call("look")), say(long, call("read")), say("", call("build")), say("summary 1"), say(long), say("ok"), say("summary 2"))
		h.send(event.Followup, "drop")
		h.reach(look)
		h.send(event.Steer, "quickly")
		look.Release()
		h.reach(build)
		h.stop(event.Stop{})
		h.compact()
		h.ask("three")
		equal(h, "the turn is cut in two", h.told("in which the summary ends"), 1)
		h.ask("four")
		h.compact()
		h.ask("five")
		equal(h, "marks", h.told("The user then stopped the work"), 2)
	})
}
