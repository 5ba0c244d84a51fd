package scenario

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// stallingStore stops answering some of its calls until a hold is released or their contexts end.
type stallingStore struct {
	store.Store
	hold *steerwaytest.Hold
	// all stalls every call, and log only the reads of that log's events.
	all atomic.Bool
	log atomic.Int64
}

// stallable starts a runtime that has nothing in memory, on a store that can be stalled.
func (h *harness) stallable() (*steerway.Runtime, *stallingStore) {
	s := &stallingStore{Store: borrowedStore{h.store}, hold: newHold()}
	rt := h.runtime(s)
	h.Cleanup(s.hold.Release)
	return rt, s
}

func stalled[R any](ctx context.Context, s *stallingStore, stalls bool, call func() (R, error)) (R, error) {
	if stalls || s.all.Load() {
		if err := s.hold.Wait(ctx); err != nil {
			return *new(R), err
		}
	}
	return call()
}

func (s *stallingStore) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	return stalled(ctx, s, false, func() ([]error, error) { return s.Store.Commit(ctx, txs) })
}

func (s *stallingStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	return stalled(ctx, s, false, func() ([]store.Head, error) { return s.Store.Heads(ctx, q) })
}

func (s *stallingStore) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	return stalled(ctx, s, log == s.log.Load(), func() ([][]byte, error) { return s.Store.Read(ctx, log, after, limit, maxBytes) })
}

func (s *stallingStore) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	return stalled(ctx, s, false, func() ([]byte, error) { return s.Store.Get(ctx, log, key) })
}

func (s *stallingStore) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	_, err := stalled(ctx, s, false, func() (any, error) { return nil, s.Store.Renew(ctx, owner, ttl) })
	return err
}

// givesUp checks that a call returns its context's error soon after a deadline of 100 ms,
// on the test's own clock.
func (h *harness) givesUp(name string, call func(context.Context) error) {
	h.Helper()
	ctx, cancel := context.WithTimeout(h.ctx, 100*time.Millisecond)
	defer cancel()
	began := time.Now()
	if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 400*time.Millisecond {
		h.Errorf("%s returned %v after %v", name, err, time.Since(began))
	}
}

func errorOf[R any](_ R, err error) error { return err }

func lastError[R any](all iter.Seq2[R, error]) (last error) {
	for _, err := range all {
		last = err
	}
	return last
}

func TestASlowReadDelaysNoOtherSessionsStop(t *testing.T) {
	run(t, func(h *harness) {
		deploying := h.heldTool("deploy", event.Irreversible)
		h.mayRun = func(event.Overview) bool { return false }
		h.start(say("", call("deploy")))
		// A sweep takes its sessions in order, so this one comes before "s".
		h.must(h.rt.Session("a").Inject(h.ctx, "context"))
		h.mayRun = nil
		owner, slow := h.stallable()
		h.send(event.Followup, "task")
		h.reach(deploying)

		slow.log.Store(h.head("a").Log)
		read := background(h, func() (event.Session, error) { return owner.Session("a").Info(h.ctx) })
		h.reach(slow.hold)
		began := time.Now()
		report := h.stop(event.Stop{})
		equal(h, "the calls", statuses(report.Calls), []string{"interrupted, check"})
		if took := time.Since(began); took > 2500*time.Millisecond {
			h.Errorf("the stop took %v, which is more than one poll on each node", took)
		}
		slow.hold.Release()
		h.must(read())
	})
}

func TestEveryCallOnASessionHonoursItsContext(t *testing.T) {
	type session = *steerway.Session
	calls := map[string]func(context.Context, session) error{
		"Steer":    func(ctx context.Context, s session) error { return errorOf(s.Steer(ctx, "x")) },
		"Followup": func(ctx context.Context, s session) error { return errorOf(s.Followup(ctx, "x")) },
		"Inject":   func(ctx context.Context, s session) error { return errorOf(s.Inject(ctx, "x")) },
		"Receipt":  func(ctx context.Context, s session) error { return errorOf(s.Receipt(ctx, "m")) },
		"Wait":     func(ctx context.Context, s session) error { return errorOf(s.Wait(ctx, "m", event.UntilDone)) },
		"Edit": func(ctx context.Context, s session) error {
			return errorOf(s.Edit(ctx, "m", event.Edit{Text: new("x")}))
		},
		"Cancel": func(ctx context.Context, s session) error { return errorOf(s.Cancel(ctx, "m")) },
		"Redact": func(ctx context.Context, s session) error { return errorOf(s.Redact(ctx, "m")) },

		"Interrupt":  func(ctx context.Context, s session) error { return errorOf(s.Interrupt(ctx, event.Stop{})) },
		"Pause":      func(ctx context.Context, s session) error { return errorOf(s.Pause(ctx)) },
		"Resume":     func(ctx context.Context, s session) error { return errorOf(s.Resume(ctx)) },
		"CancelCall": func(ctx context.Context, s session) error { return s.CancelCall(ctx, "c") },
		"Compact":    func(ctx context.Context, s session) error { return errorOf(s.Compact(ctx)) },
		"Configure":  func(ctx context.Context, s session) error { return errorOf(s.Configure(ctx, event.SettingsEdit{})) },
		"Delete":     func(ctx context.Context, s session) error { return s.Delete(ctx) },

		"Question":       func(ctx context.Context, s session) error { return errorOf(s.Question(ctx, "q")) },
		"Answer":         func(ctx context.Context, s session) error { return s.Answer(ctx, "q", event.Answer{Text: "x"}) },
		"Dismiss":        func(ctx context.Context, s session) error { return s.Dismiss(ctx, "q", "") },
		"ClearApprovals": func(ctx context.Context, s session) error { return errorOf(s.ClearApprovals(ctx)) },

		"Info":       func(ctx context.Context, s session) error { return errorOf(s.Info(ctx)) },
		"Turn":       func(ctx context.Context, s session) error { return errorOf(s.Turn(ctx, 1)) },
		"Transcript": func(ctx context.Context, s session) error { return errorOf(s.Transcript(ctx, event.TranscriptQuery{})) },
		"Image":      func(ctx context.Context, s session) error { return errorOf(s.Image(ctx, "digest")) },
		"SavedFile":  func(ctx context.Context, s session) error { return errorOf(s.SavedFile(ctx, "digest")) },
		"Events":     func(ctx context.Context, s session) error { return lastError(s.Events(ctx, 0)) },
		"View":       func(ctx context.Context, s session) error { return lastError(s.View(ctx, event.ViewQuery{})) },
	}
	run(t, func(h *harness) {
		h.start()
		h.ask("task")
		rt, slow := h.stallable()
		warm := rt.Session("s")
		h.must(warm.Info(h.ctx))
		slow.all.Store(true)
		for name, call := range calls {
			h.givesUp(name+" on a cold session", func(ctx context.Context) error { return call(ctx, rt.Session(name)) })
			h.givesUp(name+" on a warm session", func(ctx context.Context) error { return call(ctx, warm) })
		}
		h.givesUp("Ready", rt.Ready)
		h.givesUp("Sessions", func(ctx context.Context) error { return errorOf(rt.Sessions(ctx, event.SessionQuery{})) })
		h.givesUp("Shutdown", rt.Shutdown)
	})
}

func TestAReaderOfOldEventsHonoursItsContext(t *testing.T) {
	run(t, func(h *harness) {
		h.start()
		h.ask("first")
		for range 300 - h.info().Seq {
			h.must(h.s.Inject(h.ctx, "context"))
		}
		rt, slow := h.stallable()
		s := rt.Session("s")
		h.must(s.Info(h.ctx))
		slow.log.Store(h.head("s").Log)
		h.givesUp("Events", func(ctx context.Context) error { return lastError(s.Events(ctx, 0)) })
		h.givesUp("Transcript", func(ctx context.Context) error { return errorOf(s.Transcript(ctx, event.TranscriptQuery{})) })
		h.must(s.Inject(h.ctx, "the session goes on"))
	})
}

func TestEveryCallOfAWorkerHonoursItsContext(t *testing.T) {
	for name, warm := range map[string]bool{"cold": false, "warm": true} {
		runCase(t, name, func(h *harness) {
			h.agent.External = true
			h.start()
			h.send(event.Followup, "task")
			id := h.take(h.rt)
			rt, slow := h.stallable()
			l := h.lease(rt, id)
			if warm {
				h.next(l)
			}
			slow.all.Store(true)
			// The warm lease is renewed during these, since they take longer than a renewal stands.
			for name, call := range map[string]func(context.Context) error{
				"Take":      func(ctx context.Context) error { return errorOf(rt.Take(ctx, event.WorkQuery{Session: "s"})) },
				"Next":      func(ctx context.Context) error { return errorOf(l.Next(ctx, 0)) },
				"Reply":     func(ctx context.Context) error { return errorOf(l.Reply(ctx, 1, event.Reply{Text: "x"})) },
				"Start":     func(ctx context.Context) error { return errorOf(l.Start(ctx, 1, "c")) },
				"Finish":    func(ctx context.Context) error { return l.Finish(ctx, 1, "c", "", "") },
				"Ask":       func(ctx context.Context) error { return l.Ask(ctx, 1, "c", event.Ask{Text: "x"}) },
				"Detach":    func(ctx context.Context) error { return l.Detach(ctx, 1, "c") },
				"Emit":      func(ctx context.Context) error { return l.Emit(ctx, 1, event.Piece{Text: "x"}) },
				"Fail":      func(ctx context.Context) error { return l.Fail(ctx, event.Failure{Reason: "x"}) },
				"Heartbeat": func(ctx context.Context) error { return errorOf(l.Heartbeat(ctx, 0, time.Minute)) },
				"Release":   l.Release,
			} {
				h.givesUp(name, call)
			}
		})
	}
}

func TestATakeThatIsGivenUpLeavesTheTurnToOthers(t *testing.T) {
	run(t, func(h *harness) {
		h.agent.External = true
		h.start()
		h.send(event.Followup, "task")
		rt, slow := h.stallable()
		slow.log.Store(h.head("s").Log)
		h.givesUp("Take", func(ctx context.Context) error { return errorOf(rt.Take(ctx, event.WorkQuery{Session: "s"})) })
		slow.hold.Release()
		settle()
		equal(h, "the owner", h.head("s").Owner, "")
		equal(h, "the step", h.next(h.lease(h.rt, h.take(h.rt))).Step, 1)
	})
}

func TestALoopsCallsHonourTheirContexts(t *testing.T) {
	run(t, func(h *harness) {
		h.tool("pay", event.Irreversible, nil)
		committing := newHold()
		h.agent.Loop = func(ctx context.Context, turn *steerway.Turn) error {
			step, err := turn.Next(ctx)
			if err == nil {
				err = step.Reply(ctx, event.Reply{Calls: []event.Call{call("pay")}})
			}
			if err != nil {
				return err
			}
			h.store.disturb(func(_ [][]store.Write, apply func() error) error {
				_ = committing.Wait(h.ctx)
				return apply()
			})
			h.givesUp("Start", func(ctx context.Context) error { return errorOf(step.Start(ctx, step.Recorded().Calls[0].ID)) })
			h.givesUp("Next", func(ctx context.Context) error { return errorOf(turn.Next(ctx)) })
			committing.Release()
			return h.ownCalls(ctx, turn)
		}
		h.start()
		h.ask("task")
		h.ran("pay")
	})
}

func TestShutdownReturnsItsContextsErrorWhileAToolStillRuns(t *testing.T) {
	run(t, func(h *harness) {
		paying := newHold()
		h.tool("pay", event.Irreversible, h.deaf(paying))
		h.start(say("", call("pay")))
		h.send(event.Followup, "task")
		h.reach(paying)
		h.givesUp("Shutdown", h.rt.Shutdown)
		h.givesUp("a second Shutdown", h.rt.Shutdown)

		// Close waits for the rest, and a result that comes meanwhile is kept.
		closed := background(h, func() (any, error) { return nil, h.rt.Close() })
		paying.Release()
		h.must(closed())
		h.open()
		equal(h, "the calls", statuses(h.firstTurnEnded(event.Completed).Calls), []string{"completed"})
	})
}
