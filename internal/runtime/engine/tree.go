package engine

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

const (
	// lazyWait is how long a lazy command waits for another to share its commit, at
	// least; at most it is twice that.
	lazyWait = 5 * time.Millisecond
	// outageWait is the pause between tries while the store is failing.
	outageWait = 250 * time.Millisecond
	// A decision can panic because it saw a parent from before another node's
	// commit and a child from after. Only one that keeps doing so is a fault.
	maxPanics = 3
)

// A tree is a root session and its descendants: the unit of ordering and of
// commit. Its states run ahead of the store by the batch in flight and the open
// one. If the store refuses a batch, they are read again and every unanswered
// command is decided anew.
type tree struct {
	engine  *Engine
	root    string
	contest contest

	// Guarded by the engine's lock.
	users     int
	idle      *list.Element
	idleSince time.Time
	// behind has the sessions that other nodes have written to, until catchUp.
	behind []string

	// turnstile guards the rest. It is held across reads of the store, so it is
	// a channel, which a caller can give up on.
	turnstile    chan struct{}
	members      map[string]*member
	open, flight *batch
	flushing     bool
	// halted says that the states cannot be decided on; commands go to queue.
	halted bool
	queue  []*op
	// outage is the store's failure, if that is what halted it.
	outage error
	world  world
	// timed is the batch for which a timer runs, if one does.
	timed *batch
	// A loop's commands wait for what is decided, since they may share its
	// commit. Others wait for what has landed, which happens less often.
	decided, landed broadcast
}

// An op is a command on its way.
type op struct {
	Options
	session string
	// command is nil for a mere look at the session.
	command interface {
		decide(machine.World, time.Time, string) ([]*machine.Change, error)
	}
	decided bool
	wrote   bool
	panics  int

	answered bool
	// done is made only for a caller that has to wait.
	done    chan struct{}
	err     error
	changed <-chan struct{}
}

func newTree(e *Engine, root string) *tree {
	return &tree{engine: e, root: root, turnstile: make(chan struct{}, 1), members: map[string]*member{}}
}

func (t *tree) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t.turnstile <- struct{}{}: // the usual case, and far cheaper than the choice below
		return nil
	default:
	}
	select {
	case t.turnstile <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *tree) mustLock() { t.turnstile <- struct{}{} }
func (t *tree) unlock()   { <-t.turnstile }

func (t *tree) wakeAll() {
	t.decided.wake()
	t.landed.wake()
}

func (t *tree) admit(o *op) error {
	if err := t.engine.begin(t); err != nil {
		return err
	}
	// A loop's command waits for the store in any case, so it commits its own
	// batch, which spares a step four hand-overs between goroutines.
	leads := o.Persistent && !o.Lazy && !t.flushing
	t.flushing = t.flushing || leads
	t.submit(o)
	if leads {
		if t.open != nil && t.open.urgent {
			t.commit()
		}
		t.flushing = false
		t.startFlush()
	}
	return nil
}

func (t *tree) answer(o *op, err error) {
	if o.err = err; o.done != nil {
		close(o.done)
	}
	o.answered = true
	t.engine.release(t)
	t.engine.busy.Done()
}

// submit decides a command and adds it to the open batch. Even one that changes
// nothing goes there: its answer may rest on what is not on disk yet, or on a
// state that another node has left behind.
func (t *tree) submit(o *op) {
	if t.halted {
		t.queue = append(t.queue, o)
		return
	}
	w := &t.world
	w.tree, w.touched = t, w.touched[:0]
	changes, fault := w.run(o)
	switch {
	case fault != nil:
		t.halt([]*op{o}, fault)
		return
	case o.command == nil:
		// Its session has just been read anew. If it is busy, checking it again would fail batch after batch.
		t.answer(o, nil)
		return
	case errors.Is(o.err, machine.ErrNotYet):
		if o.Persistent || o.OfWorker {
			o.changed = t.decided.wait()
		} else {
			o.changed = t.landed.wait()
		}
		t.answer(o, o.err)
		return
	}
	o.decided, o.wrote = true, len(changes) > 0
	if t.open == nil {
		t.open = newBatch()
	}
	b := t.open
	if err := b.add(o, w.touched, changes); err != nil {
		t.halt(nil, nil)
		t.queue = slices.DeleteFunc(t.queue, func(queued *op) bool { return queued == o })
		t.answer(o, event.ErrInternal.Errorf("an event could not be encoded: %v", err))
		return
	}
	if slices.ContainsFunc(changes, wakesLoops) {
		t.decided.wake()
	}
	// What follows a delete must see the session gone.
	t.halted = b.deletes
	switch {
	case o.err != nil || !o.Lazy && !t.startsWorker(o, changes):
		b.urgent = true
		t.startFlush()
	case t.timed == nil && !b.urgent:
		t.timed = b
		time.AfterFunc(lazyWait, t.hurry)
	}
}

// hurry commits a batch that has waited long enough. Its timer is never stopped
// and serves the batches that follow too, since setting one wakes a thread.
func (t *tree) hurry() {
	t.mustLock()
	defer t.unlock()
	switch timed := t.timed; {
	case t.open == timed:
		t.timed, timed.urgent = nil, true
		t.startFlush()
	case t.open != nil && !t.open.urgent:
		t.timed = t.open
		time.AfterFunc(lazyWait, t.hurry)
	default:
		t.timed = nil
	}
}

// startsWorker has a worker take up a turn that o has made runnable. The commit
// then waits a moment for the worker's claim, so that a wake costs one and not two.
func (t *tree) startsWorker(o *op, changes []*machine.Change) bool {
	if o.Persistent || o.OfWorker || t.halted || len(changes) != 1 {
		return false
	}
	s := changes[0].State
	return s.Turn != nil && s.Lease == nil && t.engine.Runnable(t.members[s.ID].head())
}

func wakesLoops(c *machine.Change) bool { return slices.ContainsFunc(c.Events, machine.WakesLoops) }

// halt throws away what was decided on states that turned out wrong. The failed
// commands, which came first or caused it, are refused or tried again as fits
// the cause; the open batch is decided again.
func (t *tree) halt(failed []*op, cause error) {
	var again []*op
	var panicked *panicError
	isPanic, isConflict := errors.As(cause, &panicked), errors.Is(cause, store.ErrConflict)
	if cause != nil && !isPanic && !isConflict {
		t.outage = cause
		t.engine.Failed(t.root, cause)
	}
	for _, o := range failed {
		if isPanic {
			o.panics++
		}
		switch {
		case isPanic && o.panics >= maxPanics:
			t.engine.Failed(o.session, cause)
			t.answer(o, event.ErrUnreadable.Errorf("session %q was left as it is, because its log cannot be used: %v", o.session, panicked.value))
		case isConflict && !o.Persistent && t.isHopeless():
			t.answer(o, errContested)
		case isPanic || isConflict || t.waitsOutOutage(o):
			again = append(again, o)
		default:
			t.answer(o, cause)
		}
	}
	var open []*op
	if t.open != nil {
		open = t.open.ops
	}
	// A command that failed while being decided came after the open batch.
	if len(failed) == 1 && !failed[0].decided {
		again, open = open, again
	}
	t.queue, t.open, t.halted = slices.Concat(again, open, t.queue), nil, true
	for _, o := range t.queue {
		o.decided = false
	}
	for _, m := range t.members {
		m.distrust(isPanic)
	}
	t.startFlush()
}

func (t *tree) startFlush() {
	if !t.flushing && (t.halted || t.open != nil && t.open.urgent) {
		t.flushing = true
		go t.flush()
	}
}

// flush commits the tree's batches, one at a time, until none is urgent.
func (t *tree) flush() {
	GrowStack()
	t.mustLock()
	defer t.unlock()
	for {
		switch {
		case t.open != nil && t.open.urgent:
			t.commit()
		case t.halted:
			t.restart()
		default:
			t.flushing = false
			t.stopAsking()
			return
		}
	}
}

func (t *tree) commit() {
	b := t.open
	t.open, t.flight = nil, b
	ops, tx := b.ops, b.seal()
	// Of two nodes that both ask, neither gives way: one of them wins the next try.
	yields := t.contest.asked.Load() && !t.contest.isAsking()
	if t.unlock(); yields {
		t.giveWay()
	}
	err := t.engine.commit(tx, b.commit)
	t.mustLock()
	if t.flight = nil; errors.Is(err, store.ErrConflict) {
		t.lost()
	} else {
		t.stopAsking()
	}
	if err != nil {
		t.halt(ops, err)
		return
	}
	b.land(t)
	for _, o := range ops {
		t.answer(o, o.err)
	}
}

func (t *tree) restart() {
	if t.outage != nil && len(t.queue) > 0 {
		t.unlock()
		t.engine.sleep(outageWait)
		t.mustLock()
	}
	queue := t.queue
	t.queue, t.halted, t.outage = nil, false, nil
	for _, m := range t.members {
		m.distrust(false)
	}
	t.wakeAll()
	for _, o := range queue {
		if o.refreshes {
			o.command = nil
		}
		o.Lazy = false // if its caller is still there, it is waiting
		t.submit(o)
	}
	if t.outage == nil {
		return
	}
	// A read failed, and the commands behind it were not even tried. Behind a loop's,
	// they would hang for the whole outage and take effect after it.
	t.queue = slices.DeleteFunc(t.queue, func(o *op) bool {
		refused := !t.waitsOutOutage(o)
		if refused {
			t.answer(o, t.outage)
		}
		return refused
	})
}

func (t *tree) waitsOutOutage(o *op) bool { return o.Persistent && !isClosed(t.engine.closing) }
