package steerway

import (
	"context"
	"errors"

	"github.com/steerway/steerway/internal/engine"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// work leases a session, if it is still free, and runs its agent's loop.
func (rt *Runtime) work(head store.Head) error {
	engine.GrowStack()
	turn, err := engine.OpenTurnOf(head)
	if err != nil {
		return err
	}
	t := &Turn{session: rt.Session(head.ID), agent: rt.agents[head.Agent], taken: machine.Take{
		Fence: machine.Fence{Lease: engine.NewID(""), Turn: turn},
		Log:   head.Log, Agent: head.Agent, Owner: rt.scheduler.Owner,
	}}
	// The lease shares its commit with the loop's first claim.
	if taken, err := command(context.Background(), t, t.taken, recording); !taken {
		return err
	}
	ctx, cancel := context.WithCancel(rt.running)
	defer cancel()
	if turn == 0 {
		_, err := t.Next(ctx) // which compacts, and finds nothing more to do
		t.end(err)
		return nil
	}
	t.end(t.guard(func() error { return t.agent.Loop(ctx, t) }))
	return nil
}

// end leaves no lease behind a loop that has returned, whatever it did.
func (t *Turn) end(loopErr error) {
	rt, ctx := t.session.rt, context.Background()
	if rt.draining.Err() == nil && (t.hold == nil || !t.hold.IsOver()) {
		t.fail(ctx, loopErr)
	}
	if t.hold == nil {
		_, _ = command(ctx, t, machine.Release{Fence: t.taken.Fence}, finally) // if this fails, the lease expires
		return
	}
	defer t.hold.Close()
	select {
	case <-t.hold.Over():
	case <-rt.draining.Done():
	}
	if !t.hold.IsOver() {
		t.calls.Wait()
		_, _ = command(ctx, t, machine.Release{Fence: t.taken.Fence}, finally) // if this fails, the lease expires
	}
}

func (t *Turn) fail(ctx context.Context, cause error) {
	if cause == nil {
		cause = errors.New("the loop returned while its turn was still open")
	}
	fail := machine.Fail{Fence: t.taken.Fence, Reason: cause.Error()}
	if t.step != nil {
		if cut, _ := t.step.keepIfCut(ctx); !cut { // its error would be Fail's too
			fail.Text, fail.Reasoning = t.step.streamed()
		}
	}
	if _, err := command(ctx, t, fail, finally); err == nil {
		t.startHolding()
	}
}
