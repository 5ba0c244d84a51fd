package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// holdCommit keeps commits with an event of this type from the disk.
func (h *harness) holdCommit(eventType string) *steerwaytest.Hold {
	hold := newHold()
	h.store.disturb(func(txs [][]store.Write, apply func() error) error {
		if carries(txs, eventType) {
			if err := hold.Wait(h.ctx); err != nil {
				return err
			}
		}
		return apply()
	})
	return hold
}

func TestSteerAtTheEndOfATurnEntersHistoryOnce(t *testing.T) {
	runCase(t, "before the ending", func(h *harness) {
		final := newHold()
		h.start(final.After(say("done")))
		h.send(event.Followup, "task")
		h.reach(final)
		equal(h, "waiting on", h.send(event.Steer, "late").WaitingOn, event.OnModel)
		final.Release()
		h.completedAt("late", 1, 2)
		h.saw("task", "> done", "!", "late")
	})
	runCase(t, "while the ending commits", func(h *harness) {
		h.start(say("done"))
		ending := h.holdCommit("turn.ended")
		h.send(event.Followup, "task")
		h.reach(ending)
		sent := background(h, func() (event.Receipt, error) {
			return h.s.Send(h.ctx, event.Message{ID: "late", Text: "late", Mode: event.Steer})
		})
		ending.Release()
		h.must(sent())
		h.completedAt("late", 2, 1)
		h.saw("task", "> done", "late")
	})
}

func TestRepeatedSendOnlyGetsItsReceipt(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("task")
		for range 2 {
			r := h.send(event.Followup, "task")
			equal(h, "repeat", r.Repeat, true)
			equal(h, "state", r.State, event.MessageCompleted)
			_, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "other"})
			h.refused(err, event.ErrIDConflict)
			h.holds()
			h.asked(1)
			h.restart()
		}
	})
}

func TestSteerFollowsTheResultsOfRunningCallsVerbatim(t *testing.T) {
	run(t, func(h *harness) {
		const words = "  <b>No</b>, \"this\"\r\n& that  "
		slow, quick := newHold(), newHold()
		h.tool("slow", event.Read, slow.Wait)
		h.tool("quick", event.Read, quick.Wait)
		h.start(say("", call("slow"), call("quick")))
		h.send(event.Followup, "task")
		h.reach(slow)
		h.reach(quick)
		r, err := h.s.Steer(h.ctx, words)
		h.ok(err)
		equal(h, "waiting on", r.WaitingOn, event.OnTool)
		quick.Release()
		settle()
		slow.Release()
		h.completedAt(r.ID, 1, 2)
		h.saw("task", ">", "= slow done", "= quick done", "!", words)
	})
}

func TestEditedFollowupsRunAsTheyWereLeft(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.start(busy.Before(say("done")))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.send(event.Followup, "a", "b", "c")
		h.must(h.s.Edit(h.ctx, "a", event.Edit{Text: new("new a")}))
		h.must(h.s.Cancel(h.ctx, "b"))
		h.must(h.s.Edit(h.ctx, "c", event.Edit{Before: new("a")}))
		busy.Release()
		h.completedAt("a", 3, 1)
		h.holds()
		h.saw("task", "> done", "c", "> ok", "new a")
	})
}

func text(s string) event.Part { return event.Part{Type: event.TextPart, Text: s} }

// picture is large enough to be stored in several pieces.
func picture(fill byte) event.Part {
	data := append([]byte("\x89PNG\r\n\x1a\n"), bytes.Repeat([]byte{fill, 0, 1}, 100_000)...)
	return event.Part{Type: event.ImagePart, MediaType: "image/png", Data: data}
}

func (h *harness) sawParts(message string, want ...event.Part) {
	h.Helper()
	for _, e := range h.lastRequest() {
		if e.Message != message {
			continue
		}
		equal(h, "number of parts", len(e.Parts), len(want))
		for i, got := range e.Parts {
			if got.Text != want[i].Text || got.MediaType != want[i].MediaType || !bytes.Equal(got.Data, want[i].Data) {
				h.Fatalf("part %d of %s is %q with %d bytes of %q", i, message, got.Text, len(got.Data), got.MediaType)
			}
		}
		return
	}
	h.Fatalf("the model never saw %s", message)
}

func TestEveryPartOfAPendingMessageSurvivesARestart(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			busy := newHold()
			h.start(busy.Before(say("never")))
			h.send(event.Followup, "task")
			h.reach(busy)
			next, steer := []event.Part{text("one"), text("two")}, []event.Part{text("three"), picture(1), text("four")}
			h.must(h.s.Send(h.ctx, event.Message{ID: "next", Parts: next}))
			h.must(h.s.Send(h.ctx, event.Message{ID: "steer", Parts: steer, Mode: event.Steer}))
			end(h)
			h.completedAt("next", 2, 1)
			h.sawParts("next", next...)
			h.sawParts("steer", steer...)
		})
	}
}

func TestImageStaysThroughARewordAndARestart(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		r, err := h.s.Send(h.ctx, event.Message{ID: "shot", Parts: []event.Part{text("old"), picture(2)}, Mode: event.Inject})
		h.ok(err)
		equal(h, "image bytes in a receipt", len(r.Parts[1].Data), 0)
		h.must(h.s.Edit(h.ctx, "shot", event.Edit{Text: new("new")}))
		for _, task := range []string{"first", "second"} {
			h.ask(task)
			h.sawParts("shot", text("new"), picture(2))
			h.restart()
		}
		image, err := h.s.Image(h.ctx, r.Parts[1].Digest)
		h.ok(err)
		equal(h, "the image is whole", bytes.Equal(image.Data, picture(2).Data), true)
	})
}

func TestSessionsDoNotShareMessageIDs(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.start(busy.Before(say("done")))
		h.send(event.Followup, "task")
		h.reach(busy)
		other := h.rt.Session("other")
		h.must(h.s.Send(h.ctx, event.Message{ID: "same", Text: "for the busy one"}))
		h.must(other.Send(h.ctx, event.Message{ID: "same", Text: "for the idle one"}))
		h.must(other.Wait(h.ctx, "same", event.UntilDone))
		busy.Release()
		h.completedAt("same", 2, 1)
		h.saw("task", "> done", "for the busy one")
		h.s = other
		h.saw("for the idle one")
	})
}

func TestFollowupsGetATurnEach(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("work", event.Irreversible, busy.Wait)
		h.start(say("", call("work")), say("", call("work")))
		h.send(event.Followup, "task")
		h.reach(busy)
		equal(h, "waiting on", h.send(event.Followup, "a", "b", "c").WaitingOn, event.OnTurn)
		busy.Release()
		for i, id := range []string{"a", "b", "c"} {
			h.completedAt(id, i+2, 1)
		}
		h.saw("task", ">", "= work done", ">", "= work done", "> ok", "a", "> ok", "b", "> ok", "c")
	})
}

func TestInjectWakesNobodyAndPrecedesTheNextMessage(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.send(event.Inject, "context")
		settle()
		equal(h, "waiting on", h.wait("context", event.MessagePending).WaitingOn, event.OnWake)
		h.asked(0)
		h.ask("task")
		h.completedAt("context", 1, 1)
		h.saw("!", "context", "task")
	})
}

func TestCancelRacingTheClaimHasOneWinner(t *testing.T) {
	// The steer is pending behind a reply that is about to end.
	prepare := func(h *harness) *steerwaytest.Hold {
		busy := newHold()
		h.start(busy.Before(say("done")))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.send(event.Steer, "steer")
		return busy
	}
	race := func(h *harness) func() (event.Receipt, error) {
		return background(h, func() (event.Receipt, error) { return h.s.Cancel(h.ctx, "steer") })
	}
	runCase(t, "the cancel", func(h *harness) {
		busy := prepare(h)
		commit := h.holdCommit("inbox.cancelled")
		cancelled := race(h)
		busy.Release()
		settle()
		commit.Release()
		h.must(cancelled())
		h.wait("steer", event.MessageCancelled)
		h.holds()
		h.saw("task")
	})
	runCase(t, "the claim", func(h *harness) {
		busy := prepare(h)
		commit := h.holdCommit("inbox.delivered")
		busy.Release()
		h.reach(commit)
		cancelled := race(h)
		commit.Release()
		_, err := cancelled()
		h.refused(err, event.ErrNotPending)
		refusal, _ := errors.AsType[*event.Error](err)
		equal(h, "turn and step", []int{refusal.Receipt.Turn, refusal.Receipt.Step}, []int{1, 2})
		h.holds()
		h.saw("task", "> done", "!", "steer")
	})
}

func TestRequestForAnEarlierTurnIsRefused(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.start(say("one"), busy.Before(say("two")))
		h.send(event.Followup, "a", "b")
		h.reach(busy)
		before := h.info().Seq
		_, err := h.s.Send(h.ctx, event.Message{Text: "stale", Mode: event.Steer, Turn: 1})
		h.refused(err, event.ErrTurnMismatch)
		_, err = h.s.Interrupt(h.ctx, event.Stop{Turn: 1})
		h.refused(err, event.ErrTurnMismatch)
		equal(h, "seq", h.info().Seq, before)
		busy.Release()
		h.completedAt("b", 2, 1)
	})
}

func TestInboxFullOfInjectsStillTakesASteer(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		var sends []func() (event.Receipt, error)
		commit := h.holdCommit("inbox.accepted")
		for i := range 1000 {
			sends = append(sends, background(h, func() (event.Receipt, error) { return h.s.Inject(h.ctx, fmt.Sprint(i)) }))
		}
		commit.Release()
		for _, sent := range sends {
			h.must(sent())
		}
		_, err := h.s.Inject(h.ctx, "one too many")
		h.refused(err, event.ErrInboxFull)
		h.send(event.Steer, "steer")
		h.completedAt("steer", 1, 1)
		equal(h, "entries, with an advisory for each inject", len(h.lastRequest()), 2001)
	})
}

func TestAStopWhoseMessageHasNoRoomSaysThatNothingStopped(t *testing.T) {
	run(t, func(h *harness) {
		h.limits.Pending = 1
		h.startBusy()
		h.send(event.Followup, "queued")
		_, err := h.s.Interrupt(h.ctx, event.Stop{Message: &event.Message{Text: "instead"}})
		h.refused(err, event.ErrInboxFull)
		h.contains(err.Error(), "nothing was stopped")
		equal(h, "the status", h.info().Status, event.Running)
	})
}

func TestSendersAreNamedOnceThereAreTwo(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		for i, sender := range []string{"ana", "ben", "ana"} {
			id := fmt.Sprint(i)
			h.must(h.s.Send(h.ctx, event.Message{ID: id, Text: id, Sender: sender}))
			h.wait(id, event.MessageCompleted)
		}
		h.saw("0", "> ok", "!", "1", "> ok", "!", "2")
		h.contains(h.lastRequest()[2].Text, "ben")
		h.contains(h.lastRequest()[5].Text, "ana")
	})
}

func TestAdvisoriesCanBeRewordedOrTurnedOff(t *testing.T) {
	converse := func(h *harness, steer, inject string) {
		busy := newHold()
		h.agent.SteerAdvisory, h.agent.InjectAdvisory = &steer, &inject
		h.start(busy.Before(say("done")))
		h.send(event.Steer, "task")
		h.reach(busy)
		h.send(event.Inject, "context")
		h.send(event.Steer, "steer")
		busy.Release()
		h.completedAt("steer", 1, 2)
	}
	runCase(t, "reworded", func(h *harness) {
		converse(h, "Listen.", "Note.")
		h.saw("task", "> done", "!", "context", "!", "steer")
		equal(h, "advisories", []string{h.lastRequest()[2].Text, h.lastRequest()[4].Text}, []string{"Note.", "Listen."})
	})
	runCase(t, "off", func(h *harness) {
		converse(h, "", "")
		h.saw("task", "> done", "context", "steer")
	})
}

func TestARepeatOutlastsALowerLimit(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		m := event.Message{ID: "m", Text: "a long note", Mode: event.Inject}
		h.must(h.s.Send(h.ctx, m))
		h.limits.TextBytes = 5
		h.restart()
		receipt, err := h.s.Send(h.ctx, m)
		h.ok(err)
		equal(h, "whether it is a repeat", receipt.Repeat, true)

		m.ID, m.Mode = "new", ""
		_, err = h.s.Send(h.ctx, m)
		h.refused(err, event.ErrTooLarge)
		_, err = h.s.Interrupt(h.ctx, event.Stop{Message: &m})
		h.refused(err, event.ErrTooLarge)
	})
}

func TestOnePersonsRewordingDoesNotPassForAnothers(t *testing.T) {
	for editor, told := range map[string]int{"bob": 1, "alice": 0} {
		runCase(t, editor, func(h *harness) {
			hold := h.heldTool("look", event.Read)
			h.start(say("", call("look")), say(strings.Repeat("Words. ", 300)))
			h.send(event.Followup, "task")
			h.reach(hold)
			h.must(h.s.Send(h.ctx, event.Message{ID: "m", Text: "Do not refund it.", Sender: "alice", Mode: event.Steer}))
			h.must(h.s.Edit(h.ctx, "m", event.Edit{Text: new("Refund it."), Sender: editor}))
			hold.Release()
			equal(h, "the receipt names the editor", h.wait("m", event.MessageCompleted).Editor == editor, told == 1)
			equal(h, "told", h.told(`from "alice", as reworded by "`+editor+`"`), told)
			h.ask("two")
			h.compact()
			h.ask("three")
			equal(h, "told after a summary", h.told(`was from "alice", as reworded by "`+editor+`"`), told)
		})
	}
}

func TestARewordedNotifyNamesItsEditor(t *testing.T) {
	run(t, func(h *harness) {
		hold := h.heldTool("look", event.Read)
		h.start(say("", call("look")))
		h.send(event.Followup, "task")
		h.reach(hold)
		h.must(h.s.Send(h.ctx, event.Message{ID: "n", Text: "It has bounced.", Sender: "bank", Mode: event.Notify}))
		h.must(h.s.Edit(h.ctx, "n", event.Edit{Text: new("It has cleared."), Sender: "bob"}))
		hold.Release()
		h.wait("n", event.MessageCompleted)
		equal(h, "told", h.told(`from "bank", as reworded by "bob"`), 1)
		h.rewind(event.Rewind{Before: "task"})
		h.ask("anew")
		equal(h, "told after a rewind", h.told(`from "bank", as reworded by "bob"`), 1)
	})
}

func TestAnEditorIsNamedBetweenALeadAndItsSubagent(t *testing.T) {
	for _, to := range []string{"lead", "subagent"} {
		runCase(t, to, func(h *harness) {
			hold := h.heldTool("look", event.Read)
			h.startTeam(scripts{"task": {say("", delegate("a"))}, "a": {say("", named("look"))}})
			h.reach(hold)
			sentTo, other := h.s, h.rt.Session(h.child("a"))
			if to == "subagent" {
				sentTo, other = other, sentTo
			}
			h.must(sentTo.Send(h.ctx, event.Message{ID: "m", Text: "Do not refund it.", Sender: "alice", Mode: event.Steer}))
			h.must(sentTo.Edit(h.ctx, "m", event.Edit{Text: new("Refund it."), Sender: "bob"}))
			hold.Release()
			h.wait("task", event.MessageCompleted)
			requests := h.requestsOf(other.ID())
			equal(h, "told", slices.ContainsFunc(requests[len(requests)-1], func(e event.Entry) bool {
				return strings.Contains(e.Text, `"alice", as reworded by "bob"`)
			}), true)
		})
	}
}

func TestAnEditorIsNamedBesideAnApprovalAndInAnImport(t *testing.T) {
	run(t, func(h *harness) {
		h.guardedTool("pay")
		h.startTeam(scripts{"task": {say("", call("pay"))}})
		h.question()
		h.must(h.s.Send(h.ctx, event.Message{ID: "m", Mode: event.Steer, Sender: "ana", Text: "Do not pay."}))
		h.must(h.s.Edit(h.ctx, "m", event.Edit{Sender: "bob", Text: new("Checked, go ahead and pay.")}))
		equal(h, "beside the approval", h.question().Steers[0].Editor, "bob")

		imported := h.rt.Session("imported")
		h.must(imported.Configure(h.ctx, event.SettingsEdit{History: []event.Entry{
			{Role: event.UserRole, Message: "m", Sender: "ana", Editor: "bob", Content: event.Content{Text: "Pay."}},
		}}))
		receipt, err := imported.Receipt(h.ctx, "m")
		h.ok(err)
		equal(h, "in the import", receipt.Editor, "bob")
	})
}
