package scenario

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestAcknowledgedFollowupsRunOnceAfterARestart(t *testing.T) {
	for name, end := range endings {
		runCase(t, name, func(h *harness) {
			h.startBusy()
			want := []string{"task"}
			for i := range 10 {
				want = append(want, "> ok", h.send(event.Followup, fmt.Sprint(i)).ID)
			}
			end(h)
			settle()
			h.saw(want...)
			h.asked(12)
		})
	}
}

func TestCrashAfterTheClaimRepeatsTheRequest(t *testing.T) {
	run(t, func(h *harness) {
		first, second := newHold(), newHold()
		h.start(first.Before(say("done")), second.After(say("lost")))
		h.send(event.Followup, "task")
		h.reach(first)
		h.send(event.Steer, "steer")
		first.Release()
		h.reach(second)
		h.crash()
		h.completedAt("steer", 1, 2)
		h.asked(3)
		h.saw("task", "> done", "!", "steer")
	})
}

func TestCrashDuringAStopLeavesItStopped(t *testing.T) {
	run(t, func(h *harness) {
		finish := h.startStopping(event.Stop{ID: "stop"}, "backlog")
		h.crash()
		_, err := finish()
		h.refused(err, event.ErrUnavailable)
		h.firstTurnEnded(event.Interrupted)
		h.holds("backlog")
		equal(h, "calls", statuses(h.stop(event.Stop{ID: "stop"}).Calls), []string{"unknown, check"})
		h.asked(1)
		h.ran("work")
	})
}

func TestOnlyCrashesWithoutProgressFailATurn(t *testing.T) {
	dieFiveTimes := func(h *harness, end func(*harness)) {
		h.start(slices.Repeat([]steerwaytest.ModelFunc{newHold().Before(say("never"))}, 5)...)
		h.send(event.Followup, "task", "backlog")
		for i := range 5 {
			settle()
			h.asked(i + 1)
			end(h)
		}
	}
	runCase(t, "crashes", func(h *harness) {
		dieFiveTimes(h, (*harness).crash)
		h.contains(h.firstTurnEnded(event.Failed).Reason, "crashes")
		h.holds("backlog")
		h.asked(5)
	})
	runCase(t, "shutdowns", func(h *harness) {
		dieFiveTimes(h, (*harness).restart)
		h.completedAt("backlog", 2, 1)
	})
}

func TestCallCutShortByARestartFollowsItsEffect(t *testing.T) {
	repeats := map[event.Effect]bool{event.Read: true, event.Idempotent: true, event.Write: false, event.Irreversible: false}
	for name, end := range endings {
		for effect, repeated := range repeats {
			runCase(t, name+"/"+string(effect), func(h *harness) {
				busy, keys := newHold(), make(chan string, 3)
				h.agent.Tools = []steerway.Tool{{Name: "work", Effect: effect, Run: func(ctx context.Context, c *steerway.Call) (string, error) {
					if keys <- c.Key; len(keys) == 1 {
						return "", busy.Wait(ctx)
					}
					return "again", nil
				}}}
				h.tool("before", event.Irreversible, nil)
				h.tool("after", event.Irreversible, nil)
				h.start(say("", call("before"), call("work"), call("after")))
				h.send(event.Followup, "task")
				h.reach(busy)
				end(h)
				h.completedAt("task", 1, 1)
				if repeated {
					h.saw("task", ">", "= before done", "= again", "= after done")
					h.ran("before", "after")
					equal(h, "key", <-keys, <-keys)
				} else {
					h.saw("task", ">", "= before done", "= unknown", "= not_started")
					h.ran("before")
					equal(h, "runs", len(keys), 1)
				}
			})
		}
	}
}

func TestShutdownLetsARunningCallFinish(t *testing.T) {
	prepare := func(h *harness) *steerwaytest.Hold {
		busy := newHold()
		h.tool("work", event.Irreversible, busy.Wait)
		h.tool("after", event.Write, nil)
		h.start(say("", call("work"), call("after")))
		h.send(event.Followup, "task")
		h.reach(busy)
		return busy
	}
	runCase(t, "in time", func(h *harness) {
		busy := prepare(h)
		down := background(h, func() (any, error) { return nil, h.rt.Shutdown(h.ctx) })
		time.Sleep(time.Minute)
		h.send(event.Followup, "meanwhile")
		busy.Release()
		h.must(down())
		h.ran("work")
		h.asked(1)
		_, err := h.s.Followup(h.ctx, "too late")
		h.refused(err, event.ErrUnavailable)
		h.open()
		h.completedAt("meanwhile", 2, 1)
		h.saw("task", ">", "= work done", "= after done", "> ok", "meanwhile")
		h.ran("work", "after")
	})
	runCase(t, "until its context ends", func(h *harness) {
		prepare(h)
		ctx, cancel := context.WithTimeout(h.ctx, time.Second)
		defer cancel()
		h.refused(h.rt.Shutdown(ctx), context.DeadlineExceeded)
		h.open()
		h.completedAt("task", 1, 1)
		h.saw("task", ">", "= unknown", "= not_started")
	})
}
