package scenario

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

func (h *harness) head(session string) store.Head {
	h.Helper()
	heads, err := h.store.Heads(h.ctx, store.Query{IDs: []string{session}})
	h.ok(err)
	return heads[0]
}

// addUnknownEvent writes to a session as a later version might.
func (h *harness) addUnknownEvent(session string) (seq int64) {
	h.Helper()
	w := store.Write{Head: h.head(session)}
	w.Expect = w.Head.Seq
	w.Head.Seq++
	w.Events = [][]byte{fmt.Appendf(nil, `{"seq":%d,"type":"session.teleported"}`, w.Head.Seq)}
	refused, err := h.store.Commit(h.ctx, [][]store.Write{{w}})
	h.ok(err)
	h.ok(refused[0])
	return w.Head.Seq
}

func TestLogFromALaterVersionIsLeftAlone(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("task")
		seq := h.addUnknownEvent("s")
		for range 2 {
			_, err := h.s.Followup(h.ctx, "more")
			h.refused(err, event.ErrUnreadable)
			h.contains(err.Error(), "session.teleported")
			_, err = h.s.Info(h.ctx)
			h.refused(err, event.ErrUnreadable)
			h.must(h.rt.Session("other").Inject(h.ctx, "unharmed"))
			settle()
			equal(h, "seq", h.head("s").Seq, seq)
			h.restart()
		}
		h.ok(h.s.Delete(h.ctx))
		h.must(h.s.Inject(h.ctx, "anew"))
	})
}

func TestUnreadableTurnsDoNotHideOthersFromAWorker(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.External = true
		h.start()
		for i := range 40 {
			id := fmt.Sprint("old-", i)
			h.must(h.rt.Session(id).Followup(h.ctx, "task"))
			h.addUnknownEvent(id)
		}
		h.restart()
		settle() // so that it is due later than they are
		h.send(event.Followup, "task")
		work, err := h.rt.Take(h.ctx, event.WorkQuery{Agents: []string{"default"}})
		if h.ok(err); work == nil {
			h.Fatal("there was no work")
		}
		equal(h, "the session", work.Session, "s")
	})
}

func TestAnUnreadableTurnIsNotReadAtEveryPoll(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		hold := steerwaytest.NewHold()
		h.start(hold.Before(say("ok")))
		h.send(event.Followup, "task")
		h.reach(hold)
		h.addUnknownEvent("s")
		h.crash()
		settle()
		read := h.store.eventsRead.Load()
		time.Sleep(time.Minute)
		equal(h, "the events read a minute later", h.store.eventsRead.Load(), read)
		time.Sleep(5 * time.Minute)
		equal(h, "whether it was tried again at last", h.store.eventsRead.Load() > read, true)
	})
}

func TestASessionWithADamagedRowIsUnreadableAndCanBeDeleted(t *testing.T) {
	file := filepath.Join(t.TempDir(), "steerway.db")
	runOn(t, func(ctx context.Context) (store.Store, error) { return sqlite.Open(ctx, file) }, func(h *harness) {
		busy := newHold()
		h.start(busy.Before(say("ok")))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.ok(h.rt.Close())
		db, err := sql.Open("sqlite", file)
		h.ok(err)
		h.must(db.ExecContext(h.ctx, "UPDATE appends SET events = substr(events, 1, 20)"))
		h.ok(db.Close())

		h.open()
		settle()
		_, err = h.s.Info(h.ctx)
		h.refused(err, event.ErrUnreadable)
		h.ok(h.s.Delete(h.ctx))
		h.must(h.s.Inject(h.ctx, "anew"))
	})
}

func TestASubagentOfAnUnreadableLeadIsSetAside(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		h.agent.Tools = []steerway.Tool{{Name: "delegate", Effect: event.Read, Run: func(_ context.Context, call *steerway.Call) (string, error) {
			return "", call.Delegate("work", "")
		}}}
		h.limits.Concurrency = 1
		working := newHold()
		h.start(say("", call("delegate")), working.Before(say("done")))
		h.send(event.Followup, "task")
		h.reach(working)
		h.addUnknownEvent("s")
		settle()
		working.Release()
		settle()

		soon, cancel := context.WithTimeout(h.ctx, time.Minute)
		defer cancel()
		other := h.rt.Session("other")
		h.must(other.Send(h.ctx, event.Message{ID: "m", Text: "hello"}))
		if _, err := other.Wait(soon, "m", event.UntilDone); err != nil {
			h.Error("the subagent has kept the worker:", err)
		}

		h.ok(h.rt.Close())
		h.store = &tappedStore{Store: h.openStore()}
		h.store.disturb(func(_ [][]store.Write, apply func() error) error {
			time.Sleep(10 * time.Millisecond) // or a loop would keep the clock from moving
			return apply()
		})
		before := h.head("s~1").Seq
		h.rt = h.runtime(h.store)
		time.Sleep(10 * time.Second)
		if grown := h.head("s~1").Seq - before; grown > 5 {
			h.Errorf("its log grew by %d events in 10 s", grown)
		}
	})
}
