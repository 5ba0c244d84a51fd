package scenario

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// dieAt lets n commits reach the disk and no more. The runtime hears that the
// last of them did only if acknowledged is set.
func (h *harness) dieAt(n int64, acknowledged bool) (dead *atomic.Bool) {
	var commits atomic.Int64
	dead = new(atomic.Bool)
	h.store.disturb(func(_ [][]store.Write, apply func() error) error {
		if dead.Load() {
			return errDisk
		}
		err := apply()
		if commits.Add(1) == n {
			dead.Store(true)
			if !acknowledged {
				return errDisk
			}
		}
		return err
	})
	return dead
}

func TestSubagentsSurviveACrashAtEveryCommit(t *testing.T) {
	const beyondTheLast = 26
	for n := int64(1); n <= beyondTheLast; n++ {
		for _, acknowledged := range []bool{true, false} {
			runCase(t, fmt.Sprintf("%d,acknowledged=%t", n, acknowledged), func(h *harness) {
				h.tool("deploy", event.Irreversible, nil)
				h.openTeam(scripts{
					"task": {say("", delegate("a"), delegate("b"))},
					"a":    {say("", askHuman("Which?"))},
					"b":    {say("", named("deploy"))},
				})
				if crashed := h.driveThrough(h.dieAt(n, acknowledged)); crashed && n == beyondTheLast {
					h.Fatal("the run has more commits than were tried")
				}

				turn := h.finished("= a done + this", "= b done")
				h.in(turn.Calls[0].Session, func() { h.saw("a", ">", "= this") })
				h.in(turn.Calls[1].Session, func() {
					if turn.Calls[1].Calls[0].Status == event.CallCompleted {
						h.saw("b", ">", "= deploy done")
						h.ran("deploy")
						return
					}
					h.saw("b", ">", "= unknown")
					equal(h, "deployed twice", len(h.runs) > 1, false)
				})
				counts := map[string]int{}
				for _, eventType := range types(h.log()) {
					counts[eventType]++
				}
				for eventType, want := range map[string]int{"call.delegated": 2, "call.finished": 2, "question.opened": 1, "turn.ended": 1} {
					equal(h, eventType, counts[eventType], want)
				}
			})
		}
	}
}

// driveThrough is a client that sends "task" and answers its questions, and
// repeats whichever request a crash has swallowed.
func (h *harness) driveThrough(dead *atomic.Bool) (crashed bool) {
	h.Helper()
	for range 5 {
		_, err := h.s.Send(h.ctx, event.Message{ID: "task", Text: "task", Mode: event.Followup})
		settle()
		if err == nil && (crashed || !dead.Load()) {
			for _, q := range h.info().Questions {
				err = h.s.Answer(h.ctx, q.ID, event.Answer{Text: "this"})
			}
			settle()
		}
		if dead.Load() && !crashed {
			h.crash()
			crashed = true
			continue
		}
		h.ok(err)
		if h.info().Status == event.Idle {
			break
		}
	}
	return crashed
}
