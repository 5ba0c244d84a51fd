package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/steerwaytest"
)

func TestMessageLargerThanASetWindowIsRefusedAtTheSend(t *testing.T) {
	run(t, func(h *harness) {
		h.startNarrow(2000, 8000, 0, 0)
		huge := strings.Repeat("y", 9000)
		_, err := h.s.Send(h.ctx, event.Message{ID: "huge", Text: huge})
		h.refused(err, event.ErrTooLarge)
		h.contains(err.Error(), "about 2250 tokens (9000 bytes), and the model's context window holds 2000")

		h.send(event.Inject, "small")
		_, err = h.s.Edit(h.ctx, "small", event.Edit{Text: &huge})
		h.refused(err, event.ErrTooLarge)
	})
}

// reportingModel learns its window as a provider does from its host.
type reportingModel struct {
	steerway.Model
	window atomic.Int64
}

func (m *reportingModel) ContextWindow() int { return int(m.window.Load()) }

func TestWindowThatTheModelReportsIsUsed(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		model := &reportingModel{Model: h.agent.Model}
		h.agent.Model = model
		h.restart()
		message := event.Message{Mode: event.Inject, Text: strings.Repeat("y", 9000)}
		h.must(h.s.Send(h.ctx, message))
		model.window.Store(2000)
		_, err := h.s.Send(h.ctx, message)
		h.refused(err, event.ErrTooLarge)
	})
}

func TestLargeReportedWindowLengthensRequestsOnlyIfOneIsSet(t *testing.T) {
	for set, compacts := range map[int]bool{0: true, 500_000: false} {
		runCase(t, fmt.Sprint("set to ", set), func(h *harness) {
			h.defaultWindow = true
			m := h.startNarrow(set, 1<<30, 0, 0)
			model := &reportingModel{Model: m}
			model.window.Store(200_000)
			h.agent.Model = model
			h.restart()
			_, err := h.s.Send(h.ctx, event.Message{Text: strings.Repeat("y", 4*210_000)})
			h.refused(err, event.ErrTooLarge)
			h.contains(err.Error(), "holds 200000")

			h.must(h.s.Send(h.ctx, event.Message{ID: "long", Text: strings.Repeat("y", history.BytesPerToken*110_000)}))
			h.wait("long", event.MessageCompleted)
			h.ask("next")
			equal(h, "whether it compacted", m.summaries > 0, compacts)

			h.must(h.s.Send(h.ctx, event.Message{Mode: event.Inject, Text: strings.Repeat("y", 4*190_000)}))
		})
	}
}

func TestToolsOfOneSessionTakeNoRoomInAnother(t *testing.T) {
	run(t, func(h *harness) {
		h.startNarrow(4000, 1<<30, 0, 0)
		h.agent.MoreTools = func(_ context.Context, session string, _ event.Settings) ([]steerway.Tool, error) {
			if session != "wide" {
				return nil, nil
			}
			tool := h.agent.Tools[0]
			tool.Name, tool.Description = "wide", strings.Repeat("y", history.BytesPerToken*2000)
			return []steerway.Tool{tool}, nil
		}
		h.restart()
		narrow, wide := h.s, h.rt.Session("wide")
		for _, id := range []string{"first", "second"} {
			for _, h.s = range []*steerway.Session{wide, narrow} {
				h.must(h.s.Send(h.ctx, event.Message{ID: id, Text: strings.Repeat("y", history.BytesPerToken*1400)}))
				h.wait(id, event.MessageCompleted)
			}
		}
		for _, h.s = range []*steerway.Session{wide, narrow} {
			equal(h, "whether "+h.s.ID()+" compacted", slices.Contains(types(h.log()), "compaction.finished"), h.s == wide)
		}
	})
}

func TestMessageThatNoCompactionMakesRoomForFailsOnlyItsTurn(t *testing.T) {
	for _, earlier := range []int{0, 1} {
		runCase(t, fmt.Sprint(earlier, " turns before"), func(h *harness) {
			m := h.startNarrow(0, 8000, 0, 0)
			for range earlier {
				h.ask("first")
			}
			h.send(event.Inject, "small")
			h.must(h.s.Send(h.ctx, event.Message{ID: "huge", Text: strings.Repeat("y", 9000)}))
			turn, err := h.s.Turn(h.ctx, h.wait("huge", event.MessageUnanswered).Turn)
			h.ok(err)
			h.contains(turn.Reason, `later requests leave out message "huge"`)

			h.restart()
			h.ask("next")
			equal(h, "the placeholder was sent", m.sent("[This was left out, because it does not fit the context window.]"), true)
			equal(h, "the small message was sent", m.sent("small"), true)
			huge := h.wait("huge", event.MessageUnanswered)
			equal(h, "the receipt", []any{huge.Omitted, len(huge.Text)}, []any{event.RefusedContent, 9000})
			equal(h, "the small message's receipt", h.wait("small", event.MessageUnanswered).Omitted, "")
		})
	}
}

func TestOverflowThatNoMessageCausedOmitsNone(t *testing.T) {
	run(t, func(h *harness) {
		h.startNarrow(0, 0, 0, 0) // as when the instructions and tools alone do not fit
		h.send(event.Followup, "task")
		equal(h, "omitted", h.wait("task", event.MessageUnanswered).Omitted, "")
	})
}

// refusing fails each request that has an entry which it objects to.
func refusing(cause error, objects func(event.Entry) bool, otherwise steerwaytest.ModelFunc) steerwaytest.ModelFunc {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		if slices.ContainsFunc(req.History, objects) {
			return event.Reply{}, cause
		}
		return otherwise(ctx, req, emit)
	}
}

func TestWhatTheHostRefusesFailsOnlyItsTurn(t *testing.T) {
	const noImage = "look\n\n[An image or a PDF was left out here, because the model's host would not take it.]"
	const noText = "[This was left out, because the model's host refused the request that held it.]"
	blind := refusing(steerway.ErrImageRefused, func(e event.Entry) bool { return len(e.Parts) > 0 }, say("done"))
	look := func(h *harness) {
		h.must(h.s.Send(h.ctx, event.Message{ID: "look", Parts: []event.Part{text("look"), picture(1)}}))
	}

	runCase(t, "an image", func(h *harness) {
		h.rewritesHistory = true
		h.start(blind, blind)
		look(h)
		equal(h, "omitted", h.wait("look", event.MessageUnanswered).Omitted, event.RefusedImages)
		h.restart()
		h.ask("next")
		h.saw(noImage, "!", "next")
	})
	runCase(t, "an image that an earlier model took", func(h *harness) {
		h.rewritesHistory = true
		h.start(say("a cat"), blind, blind)
		look(h)
		h.wait("look", event.MessageCompleted)
		h.send(event.Followup, "more")
		equal(h, "omitted of the new message", h.wait("more", event.MessageUnanswered).Omitted, "")
		equal(h, "omitted of the old message", h.wait("look", event.MessageCompleted).Omitted, event.RefusedImages)
		h.ask("next")
		h.saw(noImage, "> a cat", "more", "!", "next")
	})
	runCase(t, "a message", func(h *harness) {
		h.rewritesHistory = true
		filter := refusing(steerway.ErrContentRefused, func(e event.Entry) bool { return e.Text == "flagged" }, say("done"))
		h.start(filter, filter, filter)
		h.ask("first")
		h.send(event.Followup, "flagged")
		equal(h, "omitted", h.wait("flagged", event.MessageUnanswered).Omitted, event.RefusedContent)
		h.ask("next")
		h.saw("first", "> done", noText, "!", "next")
	})
	runCase(t, "the start of its own reply", func(h *harness) {
		h.rewritesHistory = true
		h.start(breakOff("Here is how to", steerway.ErrContentRefused))
		h.send(event.Followup, "flagged")
		h.wait("flagged", event.MessageUnanswered)
		h.ask("next")
		h.saw(noText, "!", "next")
	})
	runCase(t, "the output of background work", func(h *harness) {
		h.rewritesHistory = true
		filter := refusing(steerway.ErrContentRefused, func(e event.Entry) bool { return strings.Contains(e.Text, "listening") }, say("done"))
		serving := newHold()
		h.serveInBackground(serving.Wait, filter, filter)
		serving.Release()
		settle()
		h.send(event.Followup, "more")
		h.wait("more", event.MessageUnanswered)
		h.ask("next")
		h.saw("task", ">", "= started", "> It runs.", "!", noText, "!", "next")
	})
	runCase(t, "a tool's result", func(h *harness) {
		h.rewritesHistory = true
		filter := refusing(steerway.ErrContentRefused, func(e event.Entry) bool { return e.Text == "fetch done" }, say("done"))
		h.tool("fetch", event.Read, nil)
		h.start(say("", call("fetch")), filter, filter)
		h.send(event.Followup, "task")
		equal(h, "omitted", h.wait("task", event.MessageUnanswered).Omitted, "")
		h.ask("next")
		h.saw("task", ">", "= "+noText, "!", "next")
	})
}

func TestImportedWordsThatTheHostRefusesDoNotSpoilTheSession(t *testing.T) {
	const noText = "[This was left out, because the model's host refused the request that held it.]"
	filter := refusing(steerway.ErrContentRefused, func(e event.Entry) bool { return strings.HasPrefix(e.Text, "flagged") }, say("done"))
	begin := func(h *harness, answer string) {
		h.rewritesHistory = true
		h.start(filter, filter, filter, filter)
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{History: []event.Entry{entry(event.UserRole, "old"), entry(event.AssistantRole, answer)}}))
	}
	fails := func(h *harness, text string) { h.wait(h.send(event.Followup, text).ID, event.MessageUnanswered) }

	runCase(t, "the second refusal leaves the import out", func(h *harness) {
		begin(h, "flagged")
		fails(h, "one")
		fails(h, "two")
		equal(h, "omitted", h.wait("import~0", event.MessageCompleted).Omitted, event.RefusedContent)
		h.restart()
		h.ask("three")
		h.saw("!", noText, "!", noText, "!", "three")

		h.must(h.s.Fork(h.ctx, event.Fork{ID: "whole", Before: "one"}))
		h.in("whole", func() {
			equal(h, "the import, in a fork from before", lines(h.transcript()), []string{"old", "> flagged"})
		})
	})
	runCase(t, "one refused message costs no import", func(h *harness) {
		begin(h, "fine")
		fails(h, "flagged")
		h.ask("next")
		h.saw("old", "> fine", noText, "!", "next")
	})
	runCase(t, "refused messages cost a fork nothing", func(h *harness) {
		begin(h, "fine")
		h.must(h.s.Fork(h.ctx, event.Fork{ID: "copy"}))
		h.in("copy", func() {
			fails(h, "flagged")
			fails(h, "flagged2")
			h.ask("next")
			h.saw("old", "> fine", noText, "!", noText, "!", "next")
		})
	})
	runCase(t, "a refused retry shows that a fork's history is at fault", func(h *harness) {
		begin(h, "flagged")
		h.must(h.s.Fork(h.ctx, event.Fork{ID: "copy"}))
		h.in("copy", func() {
			fails(h, "one")
			h.must(h.s.Retry(h.ctx, "again"))
			for e, err := range h.s.Events(h.ctx, 0) {
				h.ok(err)
				if ended, is := e.Body.(*event.TurnEnded); is && ended.Turn == 2 {
					h.contains(ended.Reason, "leave out the conversation that the session began with")
					break
				}
			}
			h.ask("two")
		})
	})
	runCase(t, "an import that is too long and cannot be summarised", func(h *harness) {
		m := h.startNarrow(2000, 8000, 0, 0)
		m.summarise = func(context.Context) error { return steerway.ErrContentRefused }
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{History: conversation(1200)}))
		fails(h, "one")
		equal(h, "omitted after one failure", h.wait("import~0", event.MessageCompleted).Omitted, "")
		fails(h, "two")
		h.ask("three")
	})
}
