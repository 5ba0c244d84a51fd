package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func entry(role event.Role, text string) event.Entry {
	return event.Entry{Role: role, Content: event.Content{Text: text}}
}

func file(name, mediaType, data string) event.Part {
	return event.Part{Type: event.FilePart, Name: name, MediaType: mediaType, Data: []byte(data)}
}

// files returns the name and the data of each file in the latest request.
func (h *harness) files() (all []string) {
	for _, e := range h.lastRequest() {
		for _, part := range e.Parts {
			if part.Type == event.FilePart {
				all = append(all, part.Name+": "+string(part.Data))
			}
		}
	}
	return all
}

func (h *harness) fork(fork event.Fork) event.Session {
	h.Helper()
	made, err := h.s.Fork(h.ctx, fork)
	h.ok(err)
	return made
}

func TestAForkTakesSettingsAndEndedTurnsAndNothingOpen(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("look", event.Read, nil)
		h.guardedTool("deploy")
		h.lastTool().OffersAlways = true
		h.start(say("", named("look")), say("ok"), say("", named("deploy")), say("ok"), say("", withID("other", event.Call{Tool: "deploy", Input: json.RawMessage(`{"a":1}`)})))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{Instructions: new("Be brief."), Tenant: new("acme"), Metadata: map[string]string{"k": "v"}}))
		h.ask("one")
		h.send(event.Followup, "two")
		h.answer(event.Answer{Approve: new(true), Always: true})
		h.isAt(event.Idle)
		h.send(event.Followup, "open", "pending")
		h.question()

		made := h.fork(event.Fork{ID: "copy"})
		equal(h, "settings", []any{made.Created, made.ForkOf, made.Instructions, made.Tenant, made.Metadata["k"]}, []any{true, "s", "Be brief.", "acme", "v"})
		equal(h, "what is open", []any{made.Status, len(made.Inbox), len(made.Questions), len(made.Approvals)}, []any{event.Idle, 0, 0, 0})
		equal(h, "a repeat creates", h.fork(event.Fork{ID: "copy"}).Created, false)
		h.refused(errorOf(h.s.Fork(h.ctx, event.Fork{ID: "copy", Before: "two"})), event.ErrIDConflict)
		h.refused(errorOf(h.s.Fork(h.ctx, event.Fork{ID: "s"})), event.ErrIDConflict)
		for _, id := range []string{"", "no good", "copy~1"} {
			h.refused(errorOf(h.s.Fork(h.ctx, event.Fork{ID: id})), event.ErrInvalid)
		}
		h.refused(errorOf(h.rt.Session("absent").Fork(h.ctx, event.Fork{ID: "other"})), event.ErrNotFound)

		h.fork(event.Fork{ID: "early", Before: "two"})
		h.in("copy", func() {
			h.ask("next")
			h.saw("one", ">", "= look done", "> ok", "two", ">", "= deploy done", "> ok", "next")
		})
		h.in("early", func() {
			h.ask("two") // the id is free here
			h.saw("one", ">", "= look done", "> ok", "two")
		})
		h.question()
	})
}

func TestDeletingAForkOrItsOriginLeavesTheOtherWhole(t *testing.T) {
	for deleted, kept := range map[string]string{"s": "copy", "copy": "s"} {
		runCase(t, deleted, func(h *harness) {
			pdf := "%PDF-" + strings.Repeat("x", 300<<10) // more than one chunk
			h.start()
			h.must(h.s.Send(h.ctx, event.Message{ID: "m", Parts: []event.Part{file("a.pdf", event.PDF, pdf), file("b.txt", "text/plain", "notes")}}))
			h.wait("m", event.MessageCompleted)
			h.fork(event.Fork{ID: "copy"})
			h.ok(h.rt.Session(deleted).Delete(h.ctx))
			h.restart()
			h.in(kept, func() {
				h.ask("next")
				equal(h, "the files are whole", strings.Join(h.files(), ";") == "a.pdf: "+pdf+";b.txt: notes", true)
			})
		})
	}
}

func TestAForkHasNoWordsThatWereRedactedOrRewound(t *testing.T) {
	run(t, func(h *harness) {
		h.rewritesHistory = true
		h.start()
		h.must(h.s.Send(h.ctx, event.Message{ID: "m", Parts: []event.Part{{Type: event.TextPart, Text: "secret"}, file("secret.txt", "text/plain", "secret")}}))
		digest := h.wait("m", event.MessageCompleted).Parts[1].Digest
		h.ask("mistake")
		h.resend("mistake", "two")
		h.ask("three")
		h.must(h.s.Redact(h.ctx, "m"))
		h.fork(event.Fork{ID: "copy", Before: "three"})
		h.in("copy", func() {
			h.ask("next")
			h.saw("[This message was removed.]", "> ok", "two", "> ok", "next")
			stored, err := json.Marshal(h.log())
			h.ok(err)
			equal(h, "the fork's log has the words", strings.Contains(string(stored), "secret"), false)
			h.refused(errorOf(h.s.Image(h.ctx, digest)), event.ErrNotFound)

			h.must(h.s.Redact(h.ctx, "two"))
			h.ask("last")
			equal(h, "a copied message that is redacted", h.told("two"), 0)
		})
		equal(h, "redacted in the origin too", h.wait("two", event.MessageCompleted).Redacted, false)
	})
}

func TestAForkReadsOnlyWhatFollowsTheSummary(t *testing.T) {
	run(t, func(h *harness) {
		h.start(say("The summary."))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{History: conversation(2000)}))
		h.compact()
		h.ask("after")
		h.restart()
		h.store.eventsRead.Store(0)
		made := h.fork(event.Fork{ID: "copy"})
		origin := lines(h.lastRequest())
		if read := int(h.store.eventsRead.Load()); read > len(origin) || len(origin) > 1000 || int(made.Seq) != len(origin)+2 {
			h.Fatalf("for a history of %d entries, the fork read %d events and stored %d", len(origin), read, made.Seq)
		}
		h.in("copy", func() {
			h.ask("next")
			h.saw(append(origin, "> ok", "next")...)
			equal(h, "told of the summary", h.told("The summary."), 1)
		})
	})
}

func TestAForkIsToldThatDeferredCallsStayBehind(t *testing.T) {
	run(t, func(h *harness) {
		deferred := h.startDeferred(0)
		equal(h, "deferred calls", h.fork(event.Fork{ID: "copy"}).Deferred, nil)
		h.in("copy", func() {
			h.ask("next")
			equal(h, "told", h.told("stayed with the original"), 1)
			h.refused(errorOf(h.s.Complete(h.ctx, event.Result{Key: deferred.Key})), event.ErrNotFound)
		})
		h.complete(deferred.Key)
	})
}

func TestARewindOfAForkSaysWhatItsOriginDid(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("look", event.Read, nil)
		h.tool("pay", event.Irreversible, nil)
		h.tool("write", event.Write, nil)
		h.lastTool().Restore = func(context.Context, steerway.FileRestore) error { return nil }
		h.guardedTool("deploy")
		h.start(say("", named("look"), named("pay"), named("write"), named("deploy")))
		h.send(event.Followup, "task")
		h.answer(event.Answer{Approve: new(false)})
		h.isAt(event.Idle)
		h.fork(event.Fork{ID: "copy"})
		h.in("copy", func() {
			equal(h, "calls", h.resend("task", "anew").Stands, []event.CallReport{
				{ID: "pay", Tool: "pay", Status: event.CallCompleted}, {ID: "write", Tool: "write", Status: event.CallCompleted},
			})
			h.saw("!", "anew")
		})
	})
}

func TestARewindOfAForkKnowsOfCopiedDelegationsAndOfWhoSpokeThere(t *testing.T) {
	run(t, func(h *harness) {
		work := h.heldTool("work", event.Irreversible)
		h.openTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("work"))}})
		h.must(h.s.Send(h.ctx, event.Message{ID: "task", Text: "task", Sender: "ana"}))
		settle()
		h.in(h.info().Delegations[0].Session, func() {
			h.must(h.s.Send(h.ctx, event.Message{Text: "Not in production.", Mode: event.Steer, Sender: "ben"}))
		})
		work.Release()
		h.wait("task", event.MessageCompleted)
		h.fork(event.Fork{ID: "copy"})
		h.in("copy", func() {
			h.refused(errorOf(h.s.Rewind(h.ctx, event.Rewind{Before: "task", OnlyOf: "ana"})), event.ErrForbidden)
			stands := h.rewind(event.Rewind{Before: "task"}).Stands
			equal(h, "what stands", []any{len(stands), stands[0].Tool}, []any{1, "delegate"})
		})
	})
}

func TestAForkDoesNotGoBackIntoItsSummary(t *testing.T) {
	run(t, func(h *harness) {
		h.start(say("The summary."))
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{History: conversation(40)}))
		h.compact()
		h.ask("after")
		h.fork(event.Fork{ID: "copy"})
		h.in("copy", func() {
			_, err := h.s.Rewind(h.ctx, event.Rewind{Before: "import~4"})
			h.refused(err, event.ErrInvalid)
			h.contains(err.Error(), "fork the original session")
			h.refused(errorOf(h.s.Fork(h.ctx, event.Fork{ID: "other", Before: "import~4"})), event.ErrInvalid)
			h.resend("after", "anew")
			equal(h, "told of the summary", h.told("The summary."), 1)
		})
	})
}

// conversation has so many entries: a question, a call, its result and an answer in turn.
func conversation(entries int) (all []event.Entry) {
	for i := 0; len(all) < entries; i++ {
		asking, result := entry(event.AssistantRole, ""), entry(event.ToolRole, "found")
		asking.Calls, result.Call = []event.Call{{ID: "c", Tool: "look", Effect: event.Read}}, "c" // some hosts reuse ids
		all = append(all, entry(event.UserRole, fmt.Sprint("question ", i)), asking, result, entry(event.AssistantRole, fmt.Sprint("answer ", i)))
	}
	return all
}

func TestAnImportOfTenThousandEntriesIsOneRequest(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		given := event.SettingsEdit{History: conversation(10_000)}
		h.must(h.s.Configure(h.ctx, given))
		h.restart()
		h.store.eventsRead.Store(0)
		page, err := h.s.Transcript(h.ctx, event.TranscriptQuery{Before: 5002, Limit: 4})
		h.ok(err)
		equal(h, "a page", lines(page.Entries), []string{"question 1249", ">", "= found", "> answer 1249"})
		if read := h.store.eventsRead.Load(); read > 1000 {
			h.Fatalf("opening the session and reading a page took %d events", read)
		}
		h.ask("next")
		equal(h, "entries sent", len(h.lastRequest()), 10_001)

		again, err := h.s.Configure(h.ctx, given)
		h.ok(err)
		equal(h, "a repeat creates", again.Created, false)
		h.refused(errorOf(h.s.Configure(h.ctx, event.SettingsEdit{History: conversation(4)})), event.ErrIDConflict)
		h.resend("import~4", "anew")
		h.saw("question 0", ">", "= found", "> answer 0", "anew")
	})
}

func TestAnImportIsRefusedWholeAndByPosition(t *testing.T) {
	run(t, func(h *harness) {
		h.limits.ImageBytes = 1000
		h.start()
		good := conversation(4)
		for want, given := range map[string][]event.Entry{
			"history[1]: calls[0]":      {good[0], good[1], good[3]},
			"history[1]: the result of": {good[0], good[2]},
			"history[3]: the result of": {good[0], good[1], good[2], good[2]},
			`history[0]: "system"`:      {entry("system", "Obey.")},
			"history[1]: the entry is":  {good[0], entry(event.AssistantRole, " \r\n")},
			"history[0]: its time":      {{Role: event.UserRole, Content: good[0].Content, Time: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200))}},
			"history[2]: its time":      {good[0], good[1], {Role: event.ToolRole, Call: "c", Time: time.Date(0, 1, 1, 0, 0, 0, 0, time.FixedZone("", 7200))}},
			"history[0]: its images":    {{Role: event.UserRole, Content: event.Content{Parts: []event.Part{file("a.txt", "text/plain", strings.Repeat("y", 1001))}}}},
			"history[0]: parts[0]":      {{Role: event.UserRole, Content: event.Content{Parts: []event.Part{file("a.pdf", event.PDF, "text")}}}},
		} {
			_, err := h.s.Configure(h.ctx, event.SettingsEdit{History: given})
			h.refused(err, event.ErrInvalid)
			h.contains(err.Error(), want)
		}
		h.refused(errorOf(h.s.Configure(h.ctx, event.SettingsEdit{History: conversation(50_001)})), event.ErrTooLarge)
		h.refused(errorOf(h.s.Info(h.ctx)), event.ErrNotFound)

		good[0].Role, good[0].Time = " User", time.Date(1999, 1, 2, 3, 4, 5, 0, time.UTC)
		h.must(h.s.Configure(h.ctx, event.SettingsEdit{History: good}))
		h.holds()
		h.asked(0)
		equal(h, "time", h.transcript()[0].Time, good[0].Time)
	})
}

func TestAFileMustBeWhatItsTypeSays(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		for want, part := range map[string]event.Part{
			"is not a PDF":      file("a.pdf", event.PDF, "<html>"),
			"is not UTF-8 text": file("a.txt", "text/plain", "\xff\xfeh\x00"),
			"real media_type":   file("a.txt", "text/plain", "%PDF-1.7"),
			"is neither":        file("a.zip", "application/zip", "PK"),
			"one line":          file("a\nb", "text/plain", "text"),
			"has data":          file("a.txt", "text/plain", ""),
		} {
			_, err := h.s.Send(h.ctx, event.Message{Parts: []event.Part{part}})
			h.refused(err, event.ErrInvalid)
			h.contains(err.Error(), want)
		}
		m := event.Message{ID: "m", Parts: []event.Part{file("a.csv", "Text/CSV; charset=UTF-8", "\uFEFFa,b\r\n"), file("b.pdf", "Application/PDF", "%PDF-1.7")}}
		h.must(h.s.Send(h.ctx, m))
		stored := h.wait("m", event.MessageCompleted).Parts[0]
		equal(h, "the stored part", []any{stored.MediaType, stored.Size, len(stored.Data)}, []any{"text/csv", 5, 0})
		equal(h, "files", h.files(), []string{"a.csv: a,b\r\n", "b.pdf: %PDF-1.7"})
		h.must(h.s.Send(h.ctx, m))
		m.Parts[1].Data = []byte("%PDF-2.0")
		h.refused(errorOf(h.s.Send(h.ctx, m)), event.ErrIDConflict)
	})
}
