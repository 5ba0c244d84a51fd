package steerway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// Turn is the sole right to run one turn, given to an [Agent.Loop]. Once it has
// passed to another worker, its methods and its steps' return
// event.ErrLeaseLost, and change nothing. They wait out a failing store.
type Turn struct {
	session *Session
	agent   *agent
	taken   machine.Take
	// hold is nil until the lease is known to be on disk.
	hold *engine.Hold
	// lost says that the last try to cross a boundary found no such lease or session.
	lost bool
	step *Step
	// moreInstructions is set before the first step.
	moreInstructions string
	// calls counts the goroutines of Step.Run.
	calls sync.WaitGroup
}

// How a loop's commands are waited for. What a loop records needs no commit of
// its own; what it begins does, and is refused once a shutdown has begun.
var (
	recording = engine.Options{Persistent: true, Lazy: true}
	finally   = engine.Options{Persistent: true}
)

func (t *Turn) beginning() engine.Options {
	external := machine.IsWorker(t.taken.Lease)
	return engine.Options{Persistent: !external, OfWorker: external, Unless: t.session.rt.draining.Done()}
}

func command[R any](ctx context.Context, t *Turn, cmd machine.Command[R], opts engine.Options) (R, error) {
	return engine.Do(ctx, t.session.rt.engine, t.session.id, cmd, opts)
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
		t.startHolding()
		switch {
		case boundary.IsOver() || boundary.Step != 0:
			return boundary, nil
		case boundary.Compact != nil:
			next.Compacted, err = t.compact(ctx, *boundary.Compact)
		case boundary.Judge != nil:
			next.Verdicts, err = t.judge(ctx, boundary.Judge)
		case !boundary.RetryAt.IsZero():
			t.waitUntil(ctx, boundary.RetryAt)
		}
		if err != nil {
			return boundary, err
		}
	}
}

// waitUntil returns early on a stop or a shutdown.
func (t *Turn) waitUntil(ctx context.Context, at time.Time) {
	wait, done := t.hold.RequestContext(t.session.rt.draining, 0)
	defer done(nil)
	select {
	case <-time.After(time.Until(at)):
	case <-wait.Done():
	case <-ctx.Done():
	}
}

func (t *Turn) startHolding() {
	if t.hold == nil {
		t.hold = t.session.rt.engine.Hold(t.session.id, t.taken)
	}
}

func (t *Turn) open(ctx context.Context, boundary machine.Boundary) (*Step, error) {
	if t.step != nil && t.step.number == boundary.Step {
		return t.step, nil
	}
	if t.agent.MoreInstructions != nil && t.step == nil {
		if err := t.readInstructions(boundary.Settings); err != nil {
			return nil, fmt.Errorf("reading the agent's instructions: %w", err)
		}
	}
	past, err := t.history(ctx, boundary.Base, boundary.Seq)
	if err != nil {
		return nil, err
	}
	t.step = newStep(t, boundary, past.Entries)
	return t.step, nil
}

func (t *Turn) readInstructions(settings event.Settings) (err error) {
	ctx, done := t.hold.RequestContext(t.session.rt.draining, 0)
	defer done(nil)
	settings.Metadata = maps.Clone(settings.Metadata)
	t.moreInstructions, err = t.agent.MoreInstructions(ctx, t.session.id, settings)
	if errors.Is(context.Cause(ctx), engine.ErrStopped) {
		return nil // the step finds the stop, and ends at once
	}
	return err
}

// history waits out a failing store, as a loop's commands do.
func (t *Turn) history(ctx context.Context, base history.Base, seq int64) (engine.Past, error) {
	for {
		past, err := t.hold.History(ctx, base, seq)
		if !errors.Is(err, event.ErrUnavailable) {
			return past, err
		}
		select {
		case <-time.After(time.Second):
		case <-t.session.rt.draining.Done():
			return past, err
		case <-ctx.Done():
			return past, err
		}
	}
}
