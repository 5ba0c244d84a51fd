package scenario

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// post uses a message's text as its id.
func (h *harness) post(m event.Message) event.Receipt {
	h.Helper()
	m.ID = m.Text
	r, err := h.s.Send(h.ctx, m)
	h.ok(err)
	return r
}

// happenedOnce checks that the log has one event of a type, within a second from a time.
func (h *harness) happenedOnce(body event.Body, at time.Time) {
	h.Helper()
	found := slices.DeleteFunc(h.log(), func(e event.Event) bool { return e.Body.Type() != body.Type() })
	equal(h, "events of the type "+body.Type(), len(found), 1)
	if late := found[0].Time.Sub(at); late < 0 || late > time.Second {
		h.Fatalf("%s came %v after its time, want 0 to 1s", body.Type(), late)
	}
}

func TestAScheduledMessageRunsOnceAtItsTime(t *testing.T) {
	meanwhile := map[string]func(*harness){
		"a shutdown": (*harness).restart, "a crash": (*harness).crash,
		"a stop":        func(h *harness) { equal(h, "held", h.stop(event.Stop{}).Held, nil) },
		"a second node": func(h *harness) { h.runtime(h.store.withTimers(borrowedStore{h.store})) },
		"a repeat": func(h *harness) {
			time.Sleep(10 * time.Second)
			equal(h, "a repeat", h.post(event.Message{Text: "later", Delay: 30}).Repeat, true)
		},
	}
	for name, happen := range meanwhile {
		runCase(t, name, func(h *harness) {
			h.start()
			at := time.Now().Add(30 * time.Second)
			r := h.post(event.Message{Text: "later", Delay: 30})
			equal(h, "the receipt", []any{r.WaitingOn, r.DeliverAt}, []any{event.OnTime, at})
			h.ask("now")
			happen(h)
			h.completedAt("later", 2, 1)
			h.happenedOnce(&event.InboxDue{}, at)
			h.saw("now", "> ok", "later")
		})
	}
}

func TestAMessageThatFellDueWhileNoNodeRanRunsAtTheStart(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.post(event.Message{Text: "later", Delay: 10})
		h.ok(h.rt.Close())
		time.Sleep(time.Minute)
		start := time.Now()
		h.open()
		settle()
		h.saw("later")
		h.happenedOnce(&event.InboxDue{}, start)
	})
}

func TestAScheduledMessageCanBeMovedOrWithdrawn(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		for _, text := range []string{"sooner", "cancelled", "cleared"} {
			h.post(event.Message{Text: text, DeliverAt: time.Now().Add(time.Minute)})
		}
		h.must(h.s.Cancel(h.ctx, "cancelled"))
		at := time.Now().Add(5 * time.Second)
		h.must(h.s.Edit(h.ctx, "sooner", event.Edit{DeliverAt: at}))
		h.completedAt("sooner", 1, 1)
		equal(h, "cancelled by the stop", h.stop(event.Stop{Clear: true}).Cancelled, []string{"cleared"})
		time.Sleep(time.Minute)
		h.happenedOnce(&event.InboxDue{}, at)
		h.asked(1)
	})
}

func TestAScheduledSteerClosesTheGateOnlyOnceDue(t *testing.T) {
	for want, wait := range map[string]time.Duration{"completed": time.Second, "skipped": 20 * time.Second} {
		runCase(t, want, func(h *harness) {
			busy := newHold()
			h.tool("edit", event.Write, nil)
			h.start(busy.Before(say("", call("edit"))))
			h.send(event.Followup, "task")
			h.reach(busy)
			h.post(event.Message{Text: "steer", Mode: event.Steer, Delay: 10})
			time.Sleep(wait)
			busy.Release()
			equal(h, "calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{want})
			h.wait("steer", event.MessageCompleted)
		})
	}
}

func TestQuickMessagesGetOneAnswer(t *testing.T) {
	runCase(t, "once their sender is quiet", func(h *harness) {
		h.start()
		for _, text := range []string{"hi", "order", "late"} {
			time.Sleep(3 * time.Second)
			equal(h, "what it waits on", h.post(event.Message{Text: text, Debounce: 5}).WaitingOn, event.OnTime)
		}
		quiet := time.Now().Add(5 * time.Second)
		h.crash()
		h.completedAt("hi", 1, 1)
		h.happenedOnce(&event.TurnStarted{}, quiet)
		h.saw("hi", "order", "late")
	})
	runCase(t, "from a sender who never is", func(h *harness) {
		h.start()
		limit := time.Now().Add(10 * time.Second)
		for _, text := range []string{"a", "b", "c", "d", "e", "f", "g"} {
			h.post(event.Message{Text: text, Debounce: 2})
			time.Sleep(1500 * time.Millisecond)
		}
		h.completedAt("g", 1, 1)
		h.happenedOnce(&event.TurnStarted{}, limit)
	})
	runCase(t, "but not another sender's", func(h *harness) {
		h.start()
		h.post(event.Message{Text: "ana", Sender: "ana", Debounce: 2})
		h.post(event.Message{Text: "bo", Sender: "bo", Debounce: 2})
		h.completedAt("ana", 1, 1)
		h.completedAt("bo", 2, 1)
	})
	runCase(t, "and a stop's message does not wait for them", func(h *harness) {
		h.start()
		h.post(event.Message{Text: "hi", Debounce: 5})
		h.stop(event.Stop{Message: &event.Message{ID: "instead", Text: "instead"}})
		settle()
		h.saw("instead")
		h.holds("hi")
	})
}

func TestABadTimeIsRefusedAndAPastOneMeansNow(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		soon := time.Now().Add(time.Hour)
		for want, m := range map[string]event.Message{
			"more than a year":   {DeliverAt: time.Now().AddDate(1, 0, 1)},
			"delay is -1":        {Delay: -1},
			"delay is NaN":       {Delay: math.NaN()},
			"delay is 1e+300":    {Delay: 1e300},
			"not both":           {Delay: 1, DeliverAt: soon},
			"cannot name a turn": {Delay: 1, Turn: 1},
			"happens at once":    {Delay: 1, Mode: event.Interrupt},
			"debounce is 61":     {Debounce: 61},
			"debounce is -1":     {Debounce: -1},
			"only a follow-up":   {Debounce: 1, Mode: event.Steer},
		} {
			m.Text = "bad"
			_, err := h.s.Send(h.ctx, m)
			h.refused(err, event.ErrInvalid)
			h.contains(err.Error(), want)
		}
		h.refused(errorOf(h.s.Info(h.ctx)), event.ErrNotFound)

		equal(h, "its time", h.post(event.Message{Text: "past", DeliverAt: time.Now().Add(-time.Hour)}).DeliverAt, time.Time{})
		h.completedAt("past", 1, 1)
		h.post(event.Message{Text: "later", DeliverAt: soon})
		h.refused(errorOf(h.s.Edit(h.ctx, "later", event.Edit{Delay: new(-1.0)})), event.ErrInvalid)
		h.refused(errorOf(h.s.Edit(h.ctx, "later", event.Edit{DeliverAt: soon.AddDate(1, 0, 0)})), event.ErrInvalid)
		h.must(h.s.Edit(h.ctx, "later", event.Edit{DeliverAt: time.Now().Add(-time.Hour)}))
		settle()
		h.saw("past", "> ok", "later")
	})
}

func TestASubagentTakesNoScheduledMessage(t *testing.T) {
	run(t, func(h *harness) {
		child, _ := h.startChild()
		h.refused(errorOf(h.rt.Session(child).Send(h.ctx, event.Message{Text: "later", Delay: 1})), event.ErrInvalid)
	})
}

func TestAQuestionExpiresAndNeverApproves(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			h.agent.QuestionTimeout = 30 * time.Second
			h.guardedTool("refund")
			h.tool("email", event.Write, nil)
			h.startCalls(named("refund"), named("email"))
			q := h.question()
			equal(h, "its time to live", q.Expires.Sub(q.Opened), 30*time.Second)
			end(h)
			time.Sleep(30 * time.Second)
			equal(h, "calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"expired", "skipped"})
			h.happenedOnce(&event.QuestionClosed{}, q.Expires)
			h.refused(h.s.Answer(h.ctx, q.ID, h.yesAsSeen()), event.ErrQuestionClosed)
			h.contains(withRole(h.lastRequest(), event.ToolRole)[0].Text, "Nobody answered")
			h.ran()
		})
	}
}

func TestAToolsDeadlineReplacesItsAgentsInASubagentToo(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.QuestionTimeout = time.Hour
		h.guardedTool("refund")
		h.lastTool().QuestionTimeout = 10 * time.Second
		h.startTeam(scripts{"task": {say("", delegate("sub"))}, "sub": {say("", named("refund"))}})
		q := h.question()
		h.crash()
		time.Sleep(10 * time.Second)
		equal(h, "the subagent's calls", statuses(h.firstTurnEnded(event.Completed).Calls[0].Calls), []string{"expired"})
		h.happenedOnce(&event.QuestionClosed{}, q.Opened.Add(10*time.Second))
		equal(h, "attention", h.info().Attention, false)
	})
}

func TestARetryGoesOnFromHistoryAndReleasesTheBacklog(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("pay", event.Irreversible, nil)
		h.start(say("", call("pay")), busy.Before(breakOff("", errors.New("no quota"))))
		h.send(event.Followup, "task", "backlog")
		h.reach(busy)
		h.refused(errorOf(h.s.Retry(h.ctx, "")), event.ErrNothingToRetry)
		busy.Release()
		h.holds("backlog")
		equal(h, "outcome and attention", []any{h.info().Outcome, h.info().Attention}, []any{event.Failed, true})

		h.crash()
		h.must(h.s.Retry(h.ctx, "again"))
		h.completedAt("backlog", 3, 1)
		h.must(h.s.Retry(h.ctx, "again"))
		h.refused(errorOf(h.s.Retry(h.ctx, "")), event.ErrNothingToRetry)
		h.asked(4)
		h.ran("pay")
		equal(h, "what the user said", lines(withRole(h.lastRequest(), event.UserRole)), []string{"task", "backlog"})
		h.refused(errorOf(h.rt.Session("absent").Retry(h.ctx, "")), event.ErrNotFound)
	})
}

func TestAStoreWithoutTimersRefusesWhatNeedsThem(t *testing.T) {
	run(t, func(h *harness) {
		h.noTimers = true
		l := h.startWorker()
		for _, m := range []event.Message{{Text: "later", Delay: 1}, {Text: "quick", Debounce: 1}} {
			_, err := h.s.Send(h.ctx, m)
			h.refused(err, event.ErrInvalid)
			h.contains(err.Error(), "store.Timers")
		}
		h.must(l.Reply(h.ctx, 1, event.Reply{Calls: []event.Call{named("refund")}}))
		h.must(l.Start(h.ctx, 1, "refund"))
		h.ok(l.Defer(h.ctx, 1, "refund", event.Deferral{}))
		equal(h, "calls deferred with no timeout", len(h.info().Deferred), 1)

		for _, agent := range []steerway.Agent{
			{Model: say("ok"), QuestionTimeout: time.Minute},
			{Model: say("ok"), Tools: []steerway.Tool{{Name: "refund", Run: deferring(0), QuestionTimeout: time.Minute}}},
		} {
			_, err := steerway.New(steerway.Config{Store: borrowedStore{h.store}, Agents: []steerway.Agent{agent}})
			if err == nil {
				h.Fatal("the runtime started, and could keep no deadline")
			}
			h.contains(err.Error(), "store.Timers")
		}
	})
}

func TestAScheduledNotifyOutlastsAStopWithClear(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("hi")
		h.must(h.s.Send(h.ctx, event.Message{ID: "news", Text: "news", Mode: event.Notify, Delay: 60}))
		report := h.stop(event.Stop{Clear: true})
		equal(h, "held or cancelled", len(report.Held)+len(report.Cancelled), 0)
		h.completedAt("news", 2, 1)
	})
}

func TestARepeatedRetryNamesTheTurnThatItOpened(t *testing.T) {
	run(t, func(h *harness) {
		failing, next := newHold(), newHold()
		h.start(failing.Before(breakOff("", errors.New("quota"))), say("the answer to one"), next.Before(say("the answer to two")))
		h.send(event.Followup, "one")
		h.reach(failing)
		h.send(event.Followup, "two")
		failing.Release()
		h.firstTurnEnded(event.Failed)
		first, err := h.s.Retry(h.ctx, "r1")
		h.ok(err)
		h.reach(next)
		again, err := h.s.Retry(h.ctx, "r1")
		h.ok(err)
		equal(h, "the replies", []any{first.Turn, again.Turn, again.Outcome}, []any{2, 2, event.Completed})
	})
}
