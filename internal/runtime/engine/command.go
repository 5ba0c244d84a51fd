package engine

import (
	"context"
	"errors"
	"time"

	"github.com/steerway/steerway/internal/machine"
)

// The order of the locks. A goroutine that holds one may take only those below it:
//
//  1. steerway.Step.mu, for a step's reply and its calls
//  2. feed.Gatherer.resuming, for the watcher that is next to take its text
//  3. feed.Feed.mu, for a feed with its streams and lease watches
//  4. the innermost locks, under which no other is taken: Engine.mu, tree.mu, committer.mu, pacer.mu,
//     cluster.Node.mu, cluster.Contention.mu, feed.Gatherer.mu, scheduler.Scheduler.mu and worker.Pool.mu
//
// None is held across a call of the store, and no function unlocks its caller's lock. A
// tree's states have no lock: they belong to its driver, which is described in driver.go.
// The driver holds no lock when it calls the functions of Config.

// Wait is a way of waiting for a command.
type Wait int

const (
	// Stored is for a person's or a worker's request. It is answered once the answer is true
	// of what is on disk, and is refused if the store fails.
	Stored Wait = iota
	// WorkerBegin is Stored for a worker that begins a step or a call. It is refused once a
	// shutdown has begun, and may share the commit of whatever it had to wait for.
	WorkerBegin

	// LoopStored is Stored for a loop in this process. Like every Loop way, it keeps the
	// command through failures of the store until the engine closes, so the command must
	// be harmless to repeat.
	LoopStored
	// LoopBegin is LoopStored for the beginning of a step or a call. It is refused once a
	// shutdown has begun. If it is on its way by then, the shutdown does not end the wait,
	// because a call whose start is stored but not heard of becomes unknown.
	LoopBegin
	// LoopRecord is for a reply or a result. It is answered as soon as it is decided in memory,
	// and is committed with the tree's next command, or else in a moment. If it changed
	// nothing it never will, even if the state that it saw turns out to be stale.
	LoopRecord
	// LoopAwait is LoopRecord for a loop that waits for its calls. It is refused as LoopBegin is.
	LoopAwait

	// refresh is for a query that nobody waits for. It only has its session read anew.
	refresh
)

func (w Wait) isOfLoop() bool { return w == WorkerBegin || w.isPersistent() }
func (w Wait) isPersistent() bool {
	return w == LoopStored || w == LoopBegin || w == LoopRecord || w == LoopAwait
}
func (w Wait) isLazy() bool         { return w == LoopRecord || w == LoopAwait || w == refresh }
func (w Wait) endsAtShutdown() bool { return w == WorkerBegin || w == LoopBegin || w == LoopAwait }

// Do carries out a command, waiting first if the machine says not yet. If ctx ends
// first, Do returns at once, and the command may still take effect.
func Do[R any](ctx context.Context, e *Engine, session string, cmd machine.Command[R], wait Wait) (R, error) {
	return do(ctx, e, session, cmd, wait, false)
}

// DoInline is Do for a caller that has no deadline. If the tree is free, the caller's own
// goroutine decides and commits the command, which spares a step four hand-overs between
// goroutines. It does not notice the end of ctx while it is calling the store.
func DoInline[R any](ctx context.Context, e *Engine, session string, cmd machine.Command[R], wait Wait) (R, error) {
	return do(ctx, e, session, cmd, wait, true)
}

// Post has a command carried out as [LoopStored], ahead of any that is given later. Nobody
// hears how it ends.
func Post[R any](e *Engine, session string, cmd machine.Command[R]) {
	t, err := e.acquire(session)
	if err != nil {
		return
	}
	defer e.release(t)
	if e.begin(t) == nil {
		o := newOp(session, cmd, LoopStored)
		t.post(func() { t.submit(&o.op) })
	}
}

func do[R any](ctx context.Context, e *Engine, session string, cmd machine.Command[R], wait Wait, inline bool) (zero R, _ error) {
	t, err := e.acquire(session)
	if err != nil {
		return zero, err
	}
	defer e.release(t)
	if machine.StopsWork(cmd) {
		t.endPacing()
	}
	var draining <-chan struct{}
	if wait.endsAtShutdown() {
		draining = e.Draining
	}
	for !isClosed(draining) {
		o := newOp(session, cmd, wait)
		if err := t.await(ctx, &o.op, inline); err != nil {
			return zero, err
		}
		if o.refusal == nil {
			return o.result, nil
		}
		if !errors.Is(o.refusal, machine.ErrNotYet) {
			return zero, o.refusal
		}
		select {
		case <-o.changed:
		case <-draining:
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-e.closing:
			return zero, ErrClosed
		}
	}
	return zero, ErrClosed
}

// await gives a command to the tree's driver, and returns nil once it has its reply.
func (t *tree) await(ctx context.Context, o *op, inline bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.engine.begin(t); err != nil {
		return err
	}
	task := func() {
		if err := ctx.Err(); err != nil {
			t.answer(o, err) // its caller left while it waited for the driver
		} else {
			t.submit(o)
		}
	}
	if !inline {
		t.post(task)
	} else if t.claim(task) {
		t.drive(task, o)
	}
	if isClosed(o.done) {
		return nil
	}
	select {
	case <-o.done:
	case <-ctx.Done():
		if o.wait != LoopBegin || !errors.Is(context.Cause(ctx), ErrClosed) {
			return ctx.Err()
		}
		<-o.done
	}
	return nil
}

// An op is one try of a command. Only the tree's driver changes it.
type op struct {
	session string
	wait    Wait
	// creator is the tenant who gave the command, if that is known.
	creator string
	// command is nil for a mere look at the session.
	command interface {
		decide(machine.World, time.Time, string) ([]*machine.Change, error)
	}
	// lazy says that the caller gets its reply before the commit.
	lazy bool
	// decided says that the op is in a batch, and err is the machine's refusal, if any.
	decided bool
	err     error
	panics  int

	// done is closed by the reply. The caller may then read refusal and changed.
	done    chan struct{}
	refusal error
	// changed goes with machine.ErrNotYet. It is closed when another try is worth making.
	changed <-chan struct{}
}

// reply lets the caller go on. Only the first reply counts.
func (o *op) reply(err error) {
	if isClosed(o.done) {
		return
	}
	o.refusal = err
	close(o.done)
}

// A typedOp is an op with its result.
type typedOp[R any] struct {
	op
	cmd    machine.Command[R]
	result R
}

func newOp[R any](session string, cmd machine.Command[R], wait Wait) *typedOp[R] {
	o := &typedOp[R]{op: op{session: session, wait: wait, creator: machine.CreatorOf(cmd), lazy: wait.isLazy(), done: make(chan struct{})}, cmd: cmd}
	o.command = o
	return o
}

func (o *typedOp[R]) decide(w machine.World, now time.Time, session string) ([]*machine.Change, error) {
	result, changes, err := machine.Decide(w, now, session, o.cmd)
	if !isClosed(o.done) { // after a conflict, a lazy op is decided again while its caller has the result
		o.result = result
	}
	return changes, err
}

// outlastWait is long enough for a store that is well, so that its answer is still heard.
const outlastWait = 100 * time.Millisecond

// Outlast runs work that must not be left half done, under a context that does not end
// with ctx. If ctx ends, Outlast waits a moment more and then returns its error, while
// the work goes on.
func Outlast(ctx context.Context, work func(context.Context) error) error {
	if ctx.Done() == nil {
		return work(ctx)
	}
	done := make(chan error, 1)
	go func() { done <- work(context.WithoutCancel(ctx)) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(outlastWait):
		return ctx.Err()
	}
}
