package steerway

import (
	"context"
	"errors"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// work leases a session, if it is still free, and runs its agent's loop.
func (rt *Runtime) work(head store.Head) (err error) {
	engine.GrowStack()
	turn, err := engine.OpenTurnOf(head)
	if err != nil {
		return err
	}
	t := &Turn{session: rt.Session(head.ID), agent: rt.agents[head.Agent], tenant: head.Tenant, taken: machine.Take{
		Fence: machine.Fence{Lease: engine.NewID(""), Turn: turn},
		Log:   head.Log, Agent: head.Agent, Owner: rt.scheduler.Owner,
	}}
	// The lease shares its commit with the loop's first claim.
	if taken, err := command(context.Background(), t, t.taken, engine.LoopRecord); !taken {
		return err
	}
	ctx, cancel := context.WithCancel(rt.running)
	defer cancel()
	t.loopCtx, t.memory = ctx, rt.turnMemory.Account(head.Tenant, 0)
	loopErr := errExited
	defer func() {
		t.memory.Release()
		err = t.end(loopErr)
		if t.unlist != nil {
			t.unlist()
		}
	}()
	if turn == 0 {
		_, loopErr = t.Next(ctx) // which compacts or rewinds, and finds nothing more to do
	} else {
		loopErr = t.guard(func() error { return t.agent.Loop(ctx, t) })
	}
	return nil
}

// end leaves no lease behind a loop that has returned, whatever it did, unless the turn
// cannot even be failed because a log of its tree is unreadable. Given back, it would
// be taken again at once; the scheduler quarantines it, and reclaims it later.
func (t *Turn) end(loopErr error) error {
	rt, ctx := t.session.rt, context.Background()
	// A lease that seemed lost may yet land, in a commit that was given up on. That is
	// no fault of the turn's, so it is only given back.
	if rt.draining.Err() == nil && (t.watch == nil && !t.lost || t.watch != nil && !t.watch.IsOver()) {
		if err := t.fail(ctx, loopErr); errors.Is(err, event.ErrUnreadable) {
			if t.watch != nil {
				t.watch.Close()
			}
			return err
		}
	}
	if t.watch == nil {
		_, _ = command(ctx, t, machine.Release{Fence: t.taken.Fence}, engine.LoopStored) // if this fails, the lease expires
		return nil
	}
	defer t.watch.Close()
	select {
	case <-t.watch.Over():
	case <-rt.draining.Done():
	}
	if !t.watch.IsOver() {
		t.calls.Wait()
		_, _ = command(ctx, t, machine.Release{Fence: t.taken.Fence}, engine.LoopStored) // if this fails, the lease expires
	}
	return nil
}

func (t *Turn) fail(ctx context.Context, cause error) error {
	if cause == nil {
		cause = errors.New("the loop returned while its turn was still open")
	}
	fail := machine.Fail{Fence: t.taken.Fence, Reason: cause.Error()}
	// A step with its reply is on record, and the open request may be that of a step which the loop never got.
	if t.step != nil && !t.step.Replied() {
		if cut, _ := t.step.keepIfCut(ctx); !cut { // its error would be Fail's too
			fail.Text, fail.Reasoning = t.step.streamed()
			fail.Usage = t.step.request.spent(event.Reply{}, cause)
		}
	}
	if _, err := command(ctx, t, fail, engine.LoopStored); err != nil {
		return err
	}
	return t.watchLease(ctx)
}
