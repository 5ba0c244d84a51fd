package scenario

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func stored(events []event.Event) []event.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return e.Seq == 0 })
}

// streamed joins the deltas of one stream, which must leave no gap.
func (h *harness) streamed(events []event.Event, kind event.DeltaKind) string {
	h.Helper()
	var text strings.Builder
	for _, e := range events {
		if delta, ok := e.Body.(*event.Delta); ok && delta.Kind == kind {
			equal(h, "offset", delta.Offset, text.Len())
			text.WriteString(delta.Text)
		}
	}
	return text.String()
}

func TestSessionsArePaged(t *testing.T) {
	run(t, func(h *harness) {
		h.startBusy()
		for _, id := range []string{"a-3", "a-1", "b-1", "a-2"} {
			h.must(h.rt.Session(id).Configure(h.ctx, event.SettingsEdit{}))
		}
		pages := func(q event.SessionQuery) (all []string) {
			for {
				page, err := h.rt.Sessions(h.ctx, q)
				h.ok(err)
				var ids []string
				for _, s := range page.Sessions {
					ids = append(ids, s.ID)
				}
				all = append(all, strings.Join(ids, " "))
				if q.After = page.Next; q.After == "" {
					return all
				}
			}
		}
		equal(h, "all", pages(event.SessionQuery{Limit: 2}), []string{"a-1 a-2", "a-3 b-1", "s"})
		equal(h, "by prefix", pages(event.SessionQuery{Prefix: "a-", Limit: 3}), []string{"a-1 a-2 a-3"})
		equal(h, "by status", pages(event.SessionQuery{Status: "Running"}), []string{"s"})
		_, err := h.rt.Sessions(h.ctx, event.SessionQuery{Status: "busy"})
		h.refused(err, event.ErrInvalid)
	})
}

func TestTranscriptIsPagedBackwards(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		var want []string
		for i := range 25 {
			h.ask(fmt.Sprint(i))
			want = append(want, fmt.Sprint(i), "> ok")
		}
		for _, limit := range []int{1, 7, 50} {
			var got []string
			for q := (event.TranscriptQuery{Limit: limit}); ; {
				page, err := h.s.Transcript(h.ctx, q)
				h.ok(err)
				equal(h, "size of a page", len(page.Entries), min(limit, len(want)-len(got)))
				got = append(lines(page.Entries), got...)
				if q.Before = page.Next; q.Before == 0 {
					break
				}
			}
			equal(h, "transcript", got, want)
			h.restart()
		}
	})
}

func TestEventsReplayAsTheyWereSeenLive(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("work", event.Read, nil)
		h.start(say("<é>", steerwaytest.Call("work", map[string]string{"a": "<b> & \u2028"})))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{}))
		seen := h.watch(h.s, 0)
		h.ask("task")
		live := stored(seen())
		h.restart()
		equal(h, "replay", h.log(), live)
		equal(h, "replay from the middle", h.watch(h.s, 5)(), live[5:])
		for _, err := range h.s.Events(h.ctx, int64(len(live))+1) {
			h.refused(err, event.ErrInvalid)
		}
	})
}

func TestLateListenerFirstGetsTheTextSoFar(t *testing.T) {
	run(t, func(h *harness) {
		speaking, working := newHold(), newHold()
		h.agent.Tools = []steerway.Tool{{Name: "work", Run: func(ctx context.Context, c *steerway.Call) (string, error) {
			fmt.Fprint(c.Output, "a line\n")
			return "", working.Wait(ctx)
		}}}
		h.start(func(ctx context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			emit(steerway.Chunk{Text: "One. "})
			emit(steerway.Chunk{Text: "Two. "})
			err := speaking.Wait(ctx)
			emit(steerway.Chunk{Text: "Three."})
			return event.Reply{Text: "One. Two. Three.", Calls: []event.Call{call("work")}}, err
		})
		h.send(event.Followup, "task")
		h.reach(speaking)
		h.log() // a listener that comes and goes
		seen := h.watch(h.s, 0)
		equal(h, "text so far", h.streamed(seen(), event.TextDelta), "One. Two. ")
		speaking.Release()
		h.reach(working)
		equal(h, "text", h.streamed(seen(), event.TextDelta), "One. Two. Three.")
		later := h.watch(h.s, 0)()
		equal(h, "text of a reply that is stored", h.streamed(later, event.TextDelta), "")
		equal(h, "output so far", h.streamed(later, event.OutputDelta), "a line\n")
		h.stop(event.Stop{})
		h.ask("next")
		h.contains(h.lastRequest()[2].Text, "a line")
	})
}

func TestStuckListenerOnlyFallsBehind(t *testing.T) {
	run(t, func(h *harness) {
		h.start(say(strings.Repeat("word ", 100_000)))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{}))
		next, stop := iter.Pull2(h.s.Events(h.ctx, 0))
		defer stop()
		first, err, _ := next()
		h.ok(err)
		seen := h.watch(h.s, 0)
		for i := range 20 {
			h.ask(fmt.Sprint(i))
		}
		log := h.log()
		equal(h, "the other listener's events", types(stored(seen())), types(log))
		caughtUp := []event.Event{first}
		for len(caughtUp) < len(log) {
			e, err, _ := next()
			h.ok(err)
			caughtUp = append(caughtUp, e)
		}
		equal(h, "its own events", caughtUp, log)
	})
}

func TestLongSessionOpensFromItsSnapshot(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Title: new("Long"), Metadata: map[string]string{"team": "a"}}))
		h.must(h.s.Send(h.ctx, event.Message{ID: "held", Text: "held", Target: event.NextTurn, Wake: new(false)}))
		for i := range 60 {
			h.ask(fmt.Sprint(i))
		}
		h.send(event.Inject, "context")
		live := h.info()

		h.restart()
		equal(h, "from the snapshot", h.info(), live)
		if read := h.store.eventsRead.Load(); read > live.Seq/3 {
			h.Fatalf("opening it read %d of %d events", read, live.Seq)
		}
		h.restart()
		h.store.noSnapshots.Store(true)
		equal(h, "replayed", h.info(), live)
		equal(h, "all of it was read", h.store.eventsRead.Load() >= live.Seq, true)

		h.restart()
		equal(h, "repeat", h.send(event.Followup, "0").Repeat, true)
		h.must(h.s.Resume(h.ctx))
		h.completedAt("held", 61, 1)
		equal(h, "entries", len(h.lastRequest()), 123)
	})
}
