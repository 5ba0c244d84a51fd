package scenario

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

func TestStepWithOneCallCostsTwoCommits(t *testing.T) {
	run(t, func(h *harness) {
		const steps = 10
		first, last := newHold(), newHold()
		work := say("", call("work"))
		h.tool("work", event.Irreversible, nil)
		script := slices.Repeat([]steerwaytest.ModelFunc{work}, steps)
		script[0] = first.Before(work)
		h.start(append(script, last.Before(say("done")))...)
		h.send(event.Followup, "task")
		h.reach(first)
		before := h.store.commits.Load()
		h.store.disturb(func(txs [][]store.Write, apply func() error) error {
			if !txs[0][0].SameHead {
				h.Errorf("a step rewrote the whole head, and so its indexes: %+v", txs[0][0].Head)
			}
			return apply()
		})
		first.Release()
		h.reach(last)
		h.store.heal()
		equal(h, "commits", h.store.commits.Load()-before, 2*steps)
	})
}

func TestAWakeCostsOneCommit(t *testing.T) {
	run(t, func(h *harness) {
		hold := newHold()
		h.start(hold.Before(say("ok")))
		equal(h, "the receipt's state", h.send(event.Followup, "task").State, event.MessagePending)
		h.reach(hold)
		equal(h, "commits", h.store.commits.Load(), 1)
	})
}

func TestAClaimThatLandsAfterItWasGivenUpOnIsRecovered(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		var late [][]store.Write
		h.store.disturb(func(txs [][]store.Write, _ func() error) error {
			late = txs
			return errDisk
		})
		_, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "task"})
		h.refused(err, event.ErrUnavailable)
		settle()
		h.store.heal()
		equal(h, "whether it holds a lease", carries(late, "lease.taken"), true)
		h.must(h.store.Store.Commit(h.ctx, late))
		h.wait("task", event.MessageCompleted)
		h.asked(1)
	})
}

func TestSessionsShareCommits(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		disk := h.holdCommit("inbox.accepted")
		var sends []func() (event.Receipt, error)
		for i := range 50 {
			sends = append(sends, background(h, func() (event.Receipt, error) { return h.rt.Session(fmt.Sprint(i)).Inject(h.ctx, "note") }))
		}
		disk.Release()
		for _, sent := range sends {
			h.must(sent())
		}
		equal(h, "commits: the first send's, and one for the rest", h.store.commits.Load(), 2)
	})
}

func TestACrowdPassesASlowCommitOfASharedStore(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		disk, shared := newHold(), &tappedStore{Store: h.store}
		shared.disturb(func(txs [][]store.Write, apply func() error) error {
			if txs[0][0].Head.ID == "slow" {
				_ = disk.Wait(h.ctx) // if the test has timed out, it has failed already
			}
			return apply()
		})
		rt := h.runtime(&busStore{Store: shared})
		send := func(id string) func() (event.Receipt, error) {
			return background(h, func() (event.Receipt, error) { return rt.Session(id).Inject(h.ctx, "note") })
		}
		slow := send("slow")
		h.reach(disk)
		var crowd []func() (event.Receipt, error)
		for i := range 16 {
			crowd = append(crowd, send(fmt.Sprint(i)))
		}
		for _, sent := range crowd {
			h.must(sent())
		}
		disk.Release()
		h.must(slow())
		equal(h, "commits", shared.commits.Load(), 2)
	})
}

func TestALargeImageHoldsUpNoCommitForLong(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		var largest atomic.Int64
		h.store.disturb(func(txs [][]store.Write, apply func() error) error {
			size := 0
			for _, w := range slices.Concat(txs...) {
				for _, value := range w.Put {
					size += len(value)
				}
			}
			largest.Store(max(largest.Load(), int64(size)))
			return apply()
		})
		data := bytes.Repeat([]byte("0123456"), 300_000)
		m := event.Message{ID: "m", Mode: event.Inject, Turn: 1, Parts: []event.Part{{Type: event.ImagePart, MediaType: "image/png", Data: data}}}
		_, err := h.s.Send(h.ctx, m)
		h.refused(err, event.ErrTurnMismatch)
		equal(h, "commits for a message that is refused", h.store.commits.Load(), 0)

		m.Turn = 0
		receipt, err := h.s.Send(h.ctx, m)
		h.ok(err)
		equal(h, "the most that one commit held", largest.Load(), 256<<10)
		image, err := h.s.Image(h.ctx, receipt.Parts[0].Digest)
		h.ok(err)
		equal(h, "whether the image is whole", bytes.Equal(image.Data, data), true)
	})
}

func TestNothingLeavesBeforeItsCommit(t *testing.T) {
	for _, c := range []struct {
		held  string
		asked int
		ran   []string
	}{
		{"inbox.accepted", 0, nil}, {"step.started", 0, nil}, {"call.started", 1, nil},
		{"call.finished", 1, []string{"work"}}, {"turn.ended", 2, []string{"work"}},
	} {
		runCase(t, c.held, func(h *harness) {
			h.tool("work", event.Irreversible, nil)
			h.start(say("", call("work")))
			h.must(h.s.Configure(h.ctx, event.SettingsEdit{}))
			seen, disk := h.watch(h.s, 0), h.holdCommit(c.held)
			var accepted, done atomic.Bool
			finished := background(h, func() (event.Receipt, error) {
				r, err := h.s.Followup(h.ctx, "task")
				if accepted.Store(true); err != nil {
					return r, err
				}
				defer done.Store(true)
				return h.s.Wait(h.ctx, r.ID, event.UntilDone)
			})
			h.reach(disk)
			equal(h, "the watcher has the event", slices.Contains(types(seen()), c.held), false)
			// The first claim shares the commit of the send that woke the session.
			equal(h, "the sender has a receipt", accepted.Load(), c.asked > 0)
			equal(h, "the wait has ended", done.Load(), false)
			h.asked(c.asked)
			h.ran(c.ran...)
			disk.Release()
			h.must(finished())
			equal(h, "the watcher has the event", slices.Contains(types(seen()), c.held), true)
		})
	}
}

func TestFailedCommitGivesNoReceipt(t *testing.T) {
	for _, exists := range []bool{false, true} {
		runCase(t, fmt.Sprint("session exists: ", exists), func(h *harness) {
			h.start()
			if exists {
				h.must(h.s.Configure(h.ctx, event.SettingsEdit{}))
			}
			h.store.disturb(failing)
			r, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "task"})
			h.refused(err, event.ErrUnavailable)
			h.contains(err.Error(), errDisk.Error())
			equal(h, "receipt", r, event.Receipt{})
			settle()
			h.asked(0)
			_, err = h.s.Receipt(h.ctx, "task")
			h.refused(err, event.ErrNotFound)
			h.store.heal()
			h.ask("task")
			h.saw("task")
		})
	}
}

func TestResultOfACallOutlastsAnOutage(t *testing.T) {
	run(t, func(h *harness) {
		busy := newHold()
		h.tool("work", event.Irreversible, busy.Wait)
		h.start(say("", call("work")))
		h.send(event.Followup, "task")
		h.reach(busy)
		seen := h.watch(h.s, h.info().Seq)
		h.store.disturb(failing)
		busy.Release()
		time.Sleep(time.Minute)
		_, err := h.s.Steer(h.ctx, "refused")
		h.refused(err, event.ErrUnavailable)
		_, err = h.s.Pause(h.ctx)
		h.refused(err, event.ErrUnavailable)
		equal(h, "events", types(seen()), nil)
		h.asked(1)
		h.store.heal()
		h.completedAt("task", 1, 1)
		h.saw("task", ">", "= work done")
		h.ran("work")
	})
}

func TestReplyOutlastsASendThatFailedAheadOfIt(t *testing.T) {
	run(t, func(h *harness) {
		busy, disk := newHold(), newHold()
		h.tool("work", event.Read, nil)
		h.start(busy.Before(say("", call("work"))))
		h.send(event.Followup, "task")
		h.reach(busy)
		h.store.disturb(func([][]store.Write, func() error) error {
			_ = disk.Wait(h.ctx) // the commit fails either way
			return errDisk
		})
		sent := background(h, func() (event.Receipt, error) { return h.s.Followup(h.ctx, "refused") })
		busy.Release()
		settle()
		disk.Release()
		_, err := sent()
		h.refused(err, event.ErrUnavailable)
		h.store.heal()
		h.completedAt("task", 1, 1)
		h.saw("task", ">", "= work done")
	})
}

// The store applies one commit and reports a failure. It then answers again at
// once, or only after the engine has given up on that commit.
func TestAmbiguousCommitLeavesEverythingOnce(t *testing.T) {
	for _, at := range []string{"inbox.accepted", "lease.taken", "call.started", "call.finished", "turn.ended"} {
		for _, outage := range []time.Duration{0, 2 * time.Second} {
			runCase(t, fmt.Sprint(at, "/", outage), func(h *harness) {
				h.tool("work", event.Irreversible, nil)
				h.start(say("", call("work")))
				var lostAt atomic.Pointer[time.Time]
				h.store.disturb(func(txs [][]store.Write, apply func() error) error {
					if lost := lostAt.Load(); lost != nil && time.Since(*lost) < outage {
						return errDisk
					}
					err := apply()
					if carries(txs, at) && lostAt.CompareAndSwap(nil, new(time.Now())) {
						return errDisk
					}
					return err
				})
				if _, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "task", Mode: event.Followup}); err != nil {
					h.refused(err, event.ErrUnavailable)
				}
				settle()
				settle()
				equal(h, "repeat", h.send(event.Followup, "task").Repeat, true)
				h.completedAt("task", 1, 1)
				equal(h, "a reply was lost", lostAt.Load() != nil, true)
				equal(h, "log", types(h.log()), []string{
					"session.created", "inbox.accepted", "turn.started", "lease.taken", "step.started", "inbox.delivered",
					"step.gated", "step.replied", "call.started", "call.finished", "step.started", "step.replied", "turn.ended",
				})
				h.ran("work")
				h.asked(2)
			})
		}
	}
}
