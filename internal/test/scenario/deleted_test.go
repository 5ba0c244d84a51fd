package scenario

import (
	"errors"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

func TestASendMakesAnewASessionThatWasDeletedWithoutItsNodeHearing(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		first := event.Message{ID: "first", Text: strings.Repeat("long ", 40_000)}
		h.must(h.s.Send(h.ctx, first))
		for _, text := range []string{"it", "leaves", "memory"} {
			h.ask(text)
		}
		h.ok(h.runtime(borrowedStore{h.store}).Session("s").Delete(h.ctx))
		settle()
		clear(h.requests)
		receipt, err := h.s.Send(h.ctx, first)
		h.ok(err)
		equal(h, "whether it is a repeat", receipt.Repeat, false)
	})
}

func TestALeaseIsLostWithItsSessionThoughAnotherHasTheID(t *testing.T) {
	run(t, func(h *harness) {
		l := h.startWorker()
		h.must(l.Reply(h.ctx, 1, event.Reply{Text: "ok"}))
		h.next(l)
		h.send(event.Followup, "more")
		l = h.lease(h.rt, h.take(h.rt))
		h.ok(h.s.Delete(h.ctx))
		h.send(event.Followup, "anew")
		_, err := l.Next(h.ctx, 0)
		h.refused(err, event.ErrLeaseLost)
	})
}

func TestALeaseIsLostWhenItsSessionIsReplacedInTheMiddleOfARequest(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.External = true
		h.start()
		h.must(h.s.Followup(h.ctx, strings.Repeat("too long to stay in memory ", 20_000)))
		h.send(event.Inject, "context")
		l := h.lease(h.rt, h.take(h.rt))
		elsewhere := h.runtime(borrowedStore{h.store}).Session("s")
		h.store.disturb(func(txs [][]store.Write, apply func() error) error {
			h.store.heal()
			claimErr := apply()
			head := txs[0][0].Head
			_, deleteErr := h.store.Commit(h.ctx, [][]store.Write{{{Head: head, Expect: head.Seq, Delete: true}}})
			_, sendErr := elsewhere.Followup(h.ctx, "anew")
			return errors.Join(claimErr, deleteErr, sendErr)
		})
		_, err := l.Next(h.ctx, 0)
		h.refused(err, event.ErrLeaseLost)
	})
}

func TestAWorkerIsNotToldOfASessionThatIsDeletedAsItTakesIt(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.External = true
		h.start()
		h.send(event.Followup, "task")
		h.store.disturb(func(txs [][]store.Write, apply func() error) error {
			h.store.heal()
			if err := apply(); err != nil {
				return err
			}
			head := txs[0][0].Head
			_, err := h.store.Commit(h.ctx, [][]store.Write{{{Head: head, Expect: head.Seq, Delete: true}}})
			return err
		})
		work, err := h.rt.Take(h.ctx, event.WorkQuery{Agents: []string{"default"}})
		h.ok(err)
		equal(h, "the work", work, nil)
	})
}
