package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestARedactionDiscardsTheSummariesMadeFromItsMessage(t *testing.T) {
	run(t, func(h *harness) {
		var last string
		h.agent.ContextWindow = 2000
		h.agent.Model = steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			asked := fmt.Sprint(req.History)
			if req.Compaction && strings.Contains(asked, "hunter2") {
				return event.Reply{Text: "The password is hunter2."}, nil
			}
			if req.Compaction {
				return event.Reply{Text: "A clean summary."}, nil
			}
			last = asked
			return event.Reply{Text: strings.Repeat("word ", 200)}, nil
		})
		h.open()
		h.must(h.s.Send(h.ctx, event.Message{ID: "secret", Text: "Use hunter2."}))
		for i := range 12 {
			h.ask(fmt.Sprint("more", i))
		}
		h.contains(last, "The password is hunter2.")
		h.must(h.s.Redact(h.ctx, "secret"))
		for _, id := range []string{"after", "restarted"} {
			h.ask(id)
			h.contains(last, "A clean summary.")
			equal(h, "whether the request holds the password", strings.Contains(last, "hunter2"), false)
			h.restart()
		}
	})
}

func TestBeforeStoreKeepsWordsOutOfTheLog(t *testing.T) {
	run(t, func(h *harness) {
		h.guardedTool("pay")
		h.beforeStore = func(_ context.Context, in *steerway.Incoming) error {
			if strings.Contains(in.Text, "forbidden") {
				return errors.New("that is not allowed")
			}
			in.Text = strings.ReplaceAll(in.Text, "4242", "[card]")
			return nil
		}
		form := steerwaytest.Call("request_user_input", map[string]any{"title": "Card", "schema": map[string]any{"type": "object"}})
		h.startCalls(call("pay"), askHuman("Which card?"), form)
		h.answer(event.Answer{Approve: new(true), Reason: "reason 4242"})
		settle()
		parts := []event.Part{{Type: event.TextPart, Text: "part 4242"}, {Type: event.TextPart, Text: "more"}}
		for range 2 {
			h.must(h.s.Send(h.ctx, event.Message{ID: "parts", Parts: parts, Mode: event.Inject}))
		}
		equal(h, "the caller's own part", parts[0].Text, "part 4242")
		h.send(event.Inject, "draft")
		h.must(h.s.Edit(h.ctx, "draft", event.Edit{Text: new("edit 4242")}))
		for _, q := range h.info().Questions {
			answer := event.Answer{Text: "answer 4242"}
			if q.Kind == event.FormQuestion {
				answer = event.Answer{Values: []byte(`{"card":"form 4242"}`)}
			}
			h.ok(h.s.Answer(h.ctx, q.ID, answer))
		}
		h.firstTurnEnded(event.Completed)
		h.must(h.s.Send(h.ctx, event.Message{Text: "interrupt 4242", Mode: event.Interrupt}))
		_, err := h.s.Steer(h.ctx, "forbidden")
		h.refused(err, event.ErrInvalid)
		imported := []event.Entry{{Role: event.UserRole, Content: event.Content{Text: "fine"}}, {Role: event.UserRole, Content: event.Content{Text: "forbidden"}}}
		_, err = h.s.Configure(h.ctx, event.SettingsEdit{History: imported})
		h.refused(err, event.ErrInvalid)
		h.contains(err.Error(), "history[1]: ")
		settle()

		var stored []byte
		for _, e := range h.log() {
			data, err := e.MarshalJSON()
			h.ok(err)
			stored = append(stored, data...)
		}
		for _, kind := range []string{"reason", "part", "edit", "answer", "form", "interrupt"} {
			h.contains(string(stored), kind+" [card]")
		}
		equal(h, "what must not be stored", bytes.Contains(stored, []byte(" 4242")) || bytes.Contains(stored, []byte("forbidden")), false)
	})
}

func TestAFilesEarlierContentIsStoredBeforeItChanges(t *testing.T) {
	run(t, func(h *harness) {
		before, changing := bytes.Repeat([]byte("old\n"), 200_000), newHold()
		h.agent.Tools = []steerway.Tool{{Name: "write", Effect: event.Write, Run: func(ctx context.Context, call *steerway.Call) (string, error) {
			if err := call.SaveFile(steerway.FileEdit{Path: "/notes", Before: before, After: []byte{}, Mode: 0o640}); err != nil {
				return "", err
			}
			return "", changing.Wait(ctx)
		}}}
		h.startCalls(call("write"))
		h.reach(changing)
		h.crash()
		var contents [][]byte
		for _, e := range h.log() {
			if saved, is := e.Body.(*event.FileSaved); is {
				equal(h, "the file", []any{saved.Path, saved.Mode}, []any{"/notes", uint32(0o640)})
				for _, digest := range []string{saved.Before, saved.After} {
					content, err := h.s.SavedFile(h.ctx, digest)
					h.ok(err)
					contents = append(contents, content)
					_, err = h.s.Image(h.ctx, digest)
					h.refused(err, event.ErrNotFound)
				}
			}
		}
		equal(h, "whether both contents are whole", len(contents) == 2 && bytes.Equal(contents[0], before) && len(contents[1]) == 0, true)
	})
}

func TestARuntimeRunsOnlyTheSessionsThatItMay(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.ModelName = "real"
		h.start()
		h.ask("task")
		h.agent.ModelName, h.mayRun = "demo", func(o event.Overview) bool { return o.Model != "real" }
		h.restart()
		h.send(event.Steer, "more")
		settle()
		h.asked(1)
		equal(h, "the session's model", h.info().Model, "real")
		h.in("other", func() { h.ask("hello") })
		h.agent.ModelName, h.mayRun = "real", nil
		h.restart()
		h.completedAt("more", 2, 1)
	})
}
