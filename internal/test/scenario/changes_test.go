package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// runFleet is run on a store that has an outbox, with no change in it.
func runFleet(t *testing.T, test func(h *harness)) {
	t.Helper()
	run(t, func(h *harness) {
		db := h.openStore()
		h.ok(db.(store.Outbox).ExpireChanges(h.ctx, 0))
		h.ok(db.Close())
		h.wrapStore = func(s *tappedStore) store.Store {
			h.fleet = withFleet(s)
			return h.fleet
		}
		test(h)
	})
}

// A changeReader gathers a stream of changes.
type changeReader struct {
	mu      sync.Mutex
	changes []event.FleetChange
	// cursor is the last that came, be it a checkpoint's.
	cursor string
	err    error
}

func (h *harness) follow(rt *steerway.Runtime, q event.ChangeQuery) *changeReader {
	r := &changeReader{}
	ctx, cancel := context.WithCancel(h.ctx)
	h.Cleanup(cancel)
	go func() {
		for c, err := range rt.Changes(ctx, q) {
			r.mu.Lock()
			if r.err = err; err == nil {
				r.cursor = c.Cursor
			}
			if err == nil && c.Type != event.FleetCheckpoint {
				r.changes = append(r.changes, c)
			}
			r.mu.Unlock()
		}
	}()
	synctest.Wait()
	return r
}

// soon returns the reader's state after a wait that is well short of a poll.
func (r *changeReader) soon() (changes []event.FleetChange, cursor string, err error) {
	time.Sleep(50 * time.Millisecond)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.changes), r.cursor, r.err
}

func (h *harness) changed(r *changeReader, want ...string) []event.FleetChange {
	h.Helper()
	changes, _, err := r.soon()
	h.ok(err)
	var got []string
	for _, c := range changes {
		got = append(got, c.Session+" "+c.Type)
	}
	equal(h, "changes", got, want)
	return changes
}

func (h *harness) create(id string) {
	h.Helper()
	h.must(h.rt.Session(id).Configure(h.ctx, event.SettingsEdit{}))
}

func TestChangesTellASessionsLifeWithoutItsContent(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.tool("look", event.Read, nil)
		last := reply(event.Reply{Text: "secret", Usage: event.Usage{Input: 7, Output: 3}})
		h.openTeam(scripts{"secret": {say("secret", call("look")), say("secret", askHuman("secret?")), last}})
		r := h.follow(h.rt, event.ChangeQuery{})
		h.send(event.Followup, "secret")
		q := h.question()
		h.answer(event.Answer{Text: "secret"})
		turn := h.firstTurnEnded(event.Completed)
		h.ok(h.s.Delete(h.ctx))
		h.create("s")

		changes := h.changed(r, "s session.created", "s turn.started", "s question.opened", "s question.closed", "s turn.ended", "s session.deleted", "s session.created")
		equal(h, "opened", []any{changes[2].Question, changes[2].Kind, changes[2].Tool}, []any{q.ID, q.Kind, q.Tool})
		equal(h, "closed", []any{changes[3].Question, changes[3].Resolution}, []any{q.ID, event.Answered})
		equal(h, "ended", []any{changes[4].Turn, changes[4].Outcome, changes[4].Usage, changes[4].Usage.Input}, []any{1, event.Completed, turn.Usage, 7})
		for i, c := range changes[1:6] {
			equal(h, "follows in the same log", c.Log == changes[0].Log && c.Seq > changes[i].Seq && !c.Time.Before(changes[i].Time), true)
		}
		equal(h, "a new session has the old log", changes[6].Log == changes[0].Log, false)
		data, err := json.Marshal(changes)
		h.ok(err)
		equal(h, "has content", strings.Contains(string(data), "secret"), false)

		h.restart()
		equal(h, "from the start", h.changed(h.follow(h.rt, event.ChangeQuery{After: " Start", Types: []string{"Turn.Ended ", ""}}), "s turn.ended"), changes[4:5])
		h.changed(h.follow(h.rt, event.ChangeQuery{After: changes[4].Cursor}), "s session.deleted", "s session.created")
		_, _, err = r.soon()
		h.refused(err, event.ErrUnavailable)
	})
}

func TestASubagentsQuestionIsOneChange(t *testing.T) {
	runFleet(t, func(h *harness) {
		_, asker := h.startGrandchild(say("", askHuman("Which?")))
		h.question()
		h.answer(event.Answer{Text: "this"})
		settle()
		r := h.follow(h.rt, event.ChangeQuery{After: event.FromStart, Types: []string{event.FleetQuestionOpened, event.FleetQuestionClosed}})
		equal(h, "parent", h.changed(r, asker+" question.opened", asker+" question.closed")[0].Parent, "s~1")
	})
}

func TestDeletingATreeEndsItsTurnsFirst(t *testing.T) {
	runFleet(t, func(h *harness) {
		_, asker := h.startGrandchild(say("", askHuman("Which?")))
		h.question()
		all := h.follow(h.rt, event.ChangeQuery{Types: []string{event.FleetTurnEnded, event.FleetSessionDeleted}})
		h.ok(h.s.Delete(h.ctx))
		changes, _, _ := all.soon()
		equal(h, "three ends and the deletion", len(changes), 4)
		equal(h, "last", changes[3].Session+" "+changes[3].Type, "s session.deleted")
		h.changed(h.follow(h.rt, event.ChangeQuery{After: event.FromStart, Prefix: asker}),
			asker+" session.created", asker+" turn.started", asker+" question.opened", asker+" question.closed", asker+" turn.ended")
	})
}

func TestACommitInDoubtMakesItsChangesOnce(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		r := h.follow(h.rt, event.ChangeQuery{})
		var commits int
		h.store.disturb(func(_ [][]store.Write, apply func() error) error {
			if err := apply(); err != nil {
				return err
			}
			if commits++; commits%2 == 1 {
				return errDisk
			}
			return nil
		})
		h.ask("task")
		h.ok(h.s.Delete(h.ctx))
		settle()
		h.changed(r, "s session.created", "s turn.started", "s turn.ended", "s session.deleted")
	})
}

func TestAReaderOfNothingStillLearnsCursors(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		h.create("before")
		narrow := h.follow(h.rt, event.ChangeQuery{Prefix: "mine"})
		_, first, _ := narrow.soon()
		h.create("other")
		settle()
		_, moved, _ := narrow.soon()
		h.create("later")
		h.changed(narrow)
		h.changed(h.follow(h.rt, event.ChangeQuery{After: first}), "other session.created", "later session.created")
		h.changed(h.follow(h.rt, event.ChangeQuery{After: moved}), "later session.created")
	})
}

func TestReadersShareOnePollerWhichEndsWithThem(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		h.create("unread")
		settle()
		equal(h, "reads with no reader", h.fleet.changeReads.Load(), 0)
		var stops []func()
		for range 50 {
			next, stop := iter.Pull2(h.rt.Changes(h.ctx, event.ChangeQuery{}))
			_, err, _ := next()
			h.ok(err)
			stops = append(stops, stop)
			defer stop()
		}
		h.create("s")
		settle()
		if reads := h.fleet.changeReads.Load(); reads > 5 {
			h.Errorf("50 readers cost %d reads in 2.5 s", reads)
		}
		for _, stop := range stops {
			stop()
		}
		h.fleet.changeReads.Store(0)
		settle()
		equal(h, "reads after the last reader", h.fleet.changeReads.Load(), 0)
	})
}

func TestAReaderThatFallsBehindMissesNothing(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		next, stop := iter.Pull2(h.rt.Changes(h.ctx, event.ChangeQuery{}))
		defer stop()
		_, err, _ := next()
		h.ok(err)
		quick := h.follow(h.rt, event.ChangeQuery{})

		const many = 5000 // more than a node keeps in memory
		w := store.Write{Head: store.Head{ID: "gone", Log: 1}, Delete: true}
		for seq := range many {
			w.Changes = append(w.Changes, fmt.Appendf(nil, `{"session":"gone","type":"turn.started","seq":%d}`, seq))
		}
		h.must(h.store.Commit(h.ctx, [][]store.Write{{w}}))
		settle()
		changes, _, _ := quick.soon()
		equal(h, "changes of the quick reader", len(changes), many)
		h.create("s")
		for i := 0; i <= many; {
			c, err, _ := next()
			h.ok(err)
			switch {
			case c.Type == event.FleetCheckpoint:
				continue
			case i == many:
				equal(h, "last", c.Session, "s")
			case c.Seq != int64(i):
				h.Fatalf("change %d has the seq %d", i, c.Seq)
			}
			i++
		}
	})
}

func TestAnotherNodesChangeWaitsForNoPoll(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		bus := &busStore{Store: h.store}
		shared := struct {
			*busStore
			store.Outbox
		}{bus, h.fleet}
		h.rt = h.runtime(shared)
		r := h.follow(h.runtime(shared), event.ChangeQuery{})
		h.create("a")
		h.changed(r, "a session.created")
		bus.cut.Store(true)
		h.create("b")
		h.changed(r, "a session.created")
		settle()
		h.changed(r, "a session.created", "b session.created")
	})
}

func TestAReaderIsToldOfAnOutageAndResumes(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		r := h.follow(h.rt, event.ChangeQuery{})
		h.store.goDown()
		settle()
		_, cursor, err := r.soon()
		h.refused(err, event.ErrUnavailable)
		h.store.heal()
		h.create("a")
		r = h.follow(h.rt, event.ChangeQuery{After: cursor})
		h.create("b")
		h.changed(r, "a session.created", "b session.created")
	})
}

func TestBadQueriesForChangesAreRefused(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start()
		_, old, _ := h.follow(h.rt, event.ChangeQuery{}).soon()
		h.create("a")
		h.ok(h.fleet.ExpireChanges(h.ctx, 0))
		refusal := func(rt *steerway.Runtime, q event.ChangeQuery) error {
			_, cursor, err := h.follow(rt, q).soon()
			equal(h, "cursor ahead of the refusal", cursor, "")
			return err
		}
		h.refused(refusal(h.rt, event.ChangeQuery{After: old}), event.ErrCursorExpired)
		for _, cursor := range []string{"0", "1", "now", "c", old[:len(old)-1], "c00000000ffffffff", "cffffffffffffffff", "é"} {
			h.refused(refusal(h.rt, event.ChangeQuery{After: cursor}), event.ErrInvalid)
		}
		h.refused(refusal(h.rt, event.ChangeQuery{Types: []string{"step.started"}}), event.ErrInvalid)
		h.contains(refusal(h.runtime(borrowedStore{h.store}), event.ChangeQuery{}).Error(), "store.Outbox")
	})
}

func TestAHugeNameDoesNotFailTheCommit(t *testing.T) {
	runFleet(t, func(h *harness) {
		h.start(reply(event.Reply{Text: "ok", Usage: event.Usage{Input: 1, Model: strings.Repeat("m", 2*store.MaxChange)}}))
		h.ask("task")
		r := h.follow(h.rt, event.ChangeQuery{After: event.FromStart, Types: []string{event.FleetTurnEnded}})
		equal(h, "input", h.changed(r, "s turn.ended")[0].Usage.Input, 1)
	})
}
