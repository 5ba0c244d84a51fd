package steerway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// Turn is the sole right to run one turn, given to an [Agent.Loop]. Once it has
// passed to another worker, its methods and its steps' return
// event.ErrLeaseLost, and change nothing. They wait out a failing store.
type Turn struct {
	session *Session
	agent   *agent
	taken   machine.Take
	// tenant is the session's when the turn was taken. It is empty for an outside worker's turn.
	tenant string
	// loopCtx is the context that the loop was given. It is nil for an outside worker's turn.
	loopCtx context.Context
	// unlist takes the turn out of the runtime's localWork. It is nil until the turn is there.
	unlist func()
	// watch is nil until the lease is known to be on disk.
	watch *feed.LeaseWatch
	// lost says that the last try to cross a boundary found no such lease or session.
	lost bool
	step *Step
	// tools and moreInstructions are set before the first step.
	tools            *toolset
	moreInstructions string
	// memory has room for a step's history until its reply. It is nil for an outside worker's turn.
	memory *memory.Account
	// calls counts the goroutines of Step.Run.
	calls sync.WaitGroup
}

// beginning is how the turn waits for a command that begins a step or a call.
func (t *Turn) beginning() engine.Wait {
	if machine.IsWorker(t.taken.Lease) {
		return engine.WorkerBegin
	}
	return engine.LoopBegin
}

// hasNoDeadline reports whether ctx ends only with the loop or the runtime, so that its
// caller's goroutine may wait for the store itself.
func (t *Turn) hasNoDeadline(ctx context.Context) bool { return ctx == t.loopCtx || ctx.Done() == nil }

func command[R any](ctx context.Context, t *Turn, cmd machine.Command[R], wait engine.Wait) (R, error) {
	if t.hasNoDeadline(ctx) {
		return engine.DoInline(ctx, t.session.rt.engine, t.session.id, cmd, wait)
	}
	return engine.Do(ctx, t.session.rt.engine, t.session.id, cmd, wait)
}

// outlast runs work that is finished even if ctx ends, as [engine.Outlast] does.
func (t *Turn) outlast(ctx context.Context, work func(context.Context) error) error {
	if t.hasNoDeadline(ctx) {
		ctx = context.WithoutCancel(ctx)
	}
	return engine.Outlast(ctx, work)
}

// Session returns the turn's session.
func (t *Turn) Session() *Session { return t.session }

// Number returns the turn's number in its session.
func (t *Turn) Number() int { return t.taken.Turn }

// Next crosses a boundary: in one commit it claims the messages that are due and
// opens a step. It returns nil once the turn has ended, or has been parked to
// wait for a person, a subagent or a retry; the loop then returns, and is called
// again when there is work. A step that is still open is returned again.
//
// Unlike a step's methods, Next is not for concurrent use.
func (t *Turn) Next(ctx context.Context) (*Step, error) {
	if t.step != nil {
		if _, err := t.step.keepIfCut(ctx); err != nil {
			return nil, err
		}
	}
	if err := t.reserveForClaim(ctx); err != nil {
		return nil, err
	}
	boundary, err := t.cross(ctx)
	if err != nil || boundary.IsOver() {
		return nil, err
	}
	return t.open(ctx, boundary)
}

// cross does what a boundary asks for, until it has a step or the lease is over.
func (t *Turn) cross(ctx context.Context) (machine.Boundary, error) {
	next := machine.Next{Fence: t.taken.Fence}
	for {
		boundary, err := command(ctx, t, next, t.beginning())
		if t.lost = errors.Is(err, event.ErrLeaseLost) || errors.Is(err, event.ErrNotFound); err != nil {
			return boundary, err
		}
		if err := t.watchLease(ctx); err != nil {
			return boundary, err
		}
		switch {
		case boundary.IsOver() || boundary.Step != 0:
			return boundary, nil
		case boundary.Compact != nil:
			next.Compacted, err = t.compact(ctx, *boundary.Compact)
		case boundary.Rewind != nil:
			err = t.rewind(ctx, *boundary.Rewind)
		case boundary.Judge != nil:
			next.Verdicts, err = t.judge(ctx, boundary.Judge)
		case !boundary.RetryAt.IsZero():
			t.memory.Release()
			t.waitUntil(ctx, boundary.RetryAt)
		}
		if err != nil {
			return boundary, err
		}
	}
}

// waitUntil returns early on a stop or a shutdown.
func (t *Turn) waitUntil(ctx context.Context, at time.Time) {
	wait, done := t.watch.RequestContext(t.session.rt.draining, 0)
	defer done(nil)
	select {
	case <-time.After(time.Until(at)):
	case <-wait.Done():
	case <-ctx.Done():
	}
}

func (t *Turn) watchLease(ctx context.Context) (err error) {
	if t.watch != nil {
		return nil
	}
	rt := t.session.rt
	if t.watch, err = rt.engine.WatchLease(ctx, t.session.id, t.taken); err == nil && t.loopCtx != nil {
		t.unlist = rt.localWork.add(&localWork{session: t.session.id, turn: t.taken.Turn, end: t.watch.Stop})
	}
	return err
}

func (t *Turn) open(ctx context.Context, boundary machine.Boundary) (*Step, error) {
	if t.step != nil && t.step.number == boundary.Step {
		if len(boundary.Effects) > 0 { // or the loop would get this step for ever
			return nil, errEffectOpen(boundary.Effects[0])
		}
		return t.step, nil
	}
	if t.step == nil {
		if err := t.prepare(boundary.Settings); err != nil {
			return nil, err
		}
	}
	past, err := t.stepHistory(ctx, boundary)
	if err != nil {
		return nil, err
	}
	t.step = newStep(t, boundary, past)
	return t.step, nil
}

// prepare gets the tools and instructions that the turn's steps will have.
func (t *Turn) prepare(settings event.Settings) error {
	if t.tools = t.agent.tools; t.agent.MoreInstructions == nil && t.agent.MoreTools == nil {
		return nil
	}
	ctx, done := t.watch.RequestContext(t.session.rt.draining, 0)
	defer done(nil)
	tools, err := t.session.tools(ctx, t.agent, settings)
	if err == nil {
		t.tools = tools
		t.moreInstructions, err = t.session.moreInstructions(ctx, t.agent, settings)
	}
	if errors.Is(context.Cause(ctx), feed.ErrStopped) {
		return nil // the step finds the stop, and ends at once
	}
	return err
}

// history returns history without its large images.
func (t *Turn) history(ctx context.Context, base history.Base, seq int64) (past feed.Past, _ error) {
	err := t.outwaitStore(ctx, func() (err error) {
		past, err = t.watch.History(ctx, base, seq)
		return err
	})
	return past, err
}

// outwaitStore repeats a read while the store fails, as a loop's commands are repeated.
func (t *Turn) outwaitStore(ctx context.Context, read func() error) error {
	for {
		err := read()
		if !errors.Is(err, event.ErrUnavailable) {
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-t.session.rt.draining.Done():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
