package engine

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/cluster"
	"github.com/steerway/steerway/internal/runtime/feed"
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

var errContended = event.ErrUnavailable.Errorf("nothing was changed, as other nodes keep writing to this session or its subagents first; try again, or at another node")

// A tree is a root session and its descendants: the unit of ordering and of
// commit. Its states run ahead of the store by the batch in flight and the open
// one. If the store refuses a batch, they are read again and every unanswered
// command is decided anew.
type tree struct {
	engine *Engine
	root   string
	// contention has a lock of its own.
	contention cluster.Contention
	// pacing ends once the tree is given a stop or runs a turn here. From then on its sessions
	// that are at work are read without waiting, since a stop may depend on that.
	pacing    context.Context
	endPacing context.CancelFunc

	users atomic.Int32
	// Guarded by the engine's lock.
	idle      *list.Element
	idleSince time.Time

	// mu guards the fields from here to behind. It is held only while they are changed.
	mu sync.Mutex
	// driven says that some goroutine is the tree's driver, and tasks is the work that waits for it.
	driven bool
	tasks  []func()
	// feeds has the feed of each session in memory, so that finding one needs no driver.
	feeds map[string]*countedFeed
	// behind has the sessions that other nodes have written to, until the driver reads them.
	behind []string

	// Only the driver uses the rest.
	sessions map[string]*cachedSession
	// open is the batch that commands join, and flight is the one being committed.
	open, flight *batch
	// halted says that the states cannot be decided on. Commands then go to queue.
	halted bool
	queue  []*op
	// outage is the store's failure, if that is what halted the tree.
	outage error
	// backingOff says that a timer will restart the tree, which an outage has halted.
	backingOff bool
	world      world
	// timed is the batch for which a timer runs, if one does.
	timed *batch
	timer *time.Timer
	// active is when the pacer was last told that the tree has stored something.
	active time.Time
	// A loop's commands wait for what is decided, since they may share its
	// commit. Others wait for what has landed, which happens less often.
	decided, landed feed.Broadcast
}

func newTree(e *Engine, root string) *tree {
	t := &tree{engine: e, root: root, sessions: map[string]*cachedSession{}, feeds: map[string]*countedFeed{}}
	t.pacing, t.endPacing = context.WithCancel(context.Background())
	return t
}

func (t *tree) wakeAll() {
	t.decided.Wake()
	t.landed.Wake()
}

// answer ends a command, and replies to its caller if that has not been done.
func (t *tree) answer(o *op, err error) {
	o.reply(err)
	t.engine.release(t)
	t.engine.busy.Done()
}

// submit decides a command and adds it to the open batch. Even one that changes
// nothing goes there: its answer may rest on what is not on disk yet, or on a
// state that is out of date because another node has written since.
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
		if o.wait.isOfLoop() {
			o.changed = t.decided.Wait()
		} else {
			o.changed = t.landed.Wait()
		}
		t.answer(o, o.err)
		return
	}
	o.decided = true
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
		t.decided.Wake()
	}
	// What follows a delete must see the session gone.
	t.halted = b.deletes
	switch {
	case o.err != nil || !o.lazy && !t.startsWorker(o, changes):
		b.urgent = true
	case t.timed == nil && !b.urgent:
		t.hurryLater()
	}
	if o.lazy && o.err == nil {
		o.reply(nil)
		if len(changes) == 0 {
			o.command = nil // its caller goes on as if nothing was done, so nothing may be done later
		}
	}
}

func (t *tree) hurryLater() {
	if t.timed = t.open; t.timer != nil {
		t.timer.Reset(lazyWait)
		return
	}
	hurry := t.hurry
	t.timer = time.AfterFunc(lazyWait, func() {
		if t.claim(hurry) {
			t.drive(hurry, nil)
		}
	})
}

// hurry commits a batch that has waited long enough. Its timer is never stopped
// and serves the batches that follow too, since setting one wakes a thread.
func (t *tree) hurry() {
	switch timed := t.timed; {
	case t.open == timed:
		t.timed, timed.urgent = nil, true
	case t.open != nil && !t.open.urgent:
		t.hurryLater()
	default:
		t.timed = nil
	}
}

// startsWorker has a worker take up a turn that o has made runnable. The commit
// then waits a moment for the worker's claim, so that the two share one commit.
func (t *tree) startsWorker(o *op, changes []*machine.Change) bool {
	if o.wait.isOfLoop() || t.halted || len(changes) != 1 {
		return false
	}
	s := changes[0].State
	return s.Turn != nil && s.Lease == nil && t.engine.Runnable(t.sessions[s.ID].head(t.engine.keepsTimers))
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
		case isConflict && !o.wait.isPersistent() && t.contention.IsHopeless(t.engine.closing):
			t.answer(o, errContended)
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
	for _, c := range t.sessions {
		c.distrust(isPanic)
	}
}

// land takes the store's answer to the batch in flight. If that is stored, land publishes
// its events and answers its callers.
func (t *tree) land(err error) {
	b := t.flight
	t.flight = nil
	if errors.Is(err, store.ErrConflict) {
		t.contention.Lose(t.engine.node, t.root)
	} else {
		t.contention.End(t.engine.node, t.root)
	}
	if err != nil {
		t.halt(b.ops, err)
		return
	}
	b.publish(t)
	for _, o := range b.ops {
		t.answer(o, o.err)
	}
}

// restartIfHalted restarts a halted tree that has nothing left to commit. After a failure
// of the store, it sets a timer for that instead.
func (t *tree) restartIfHalted() {
	for t.halted && !t.backingOff && t.flight == nil && !t.canCommit() {
		if t.outage == nil || len(t.queue) == 0 {
			t.restart()
			continue
		}
		t.backingOff = true
		go func() {
			t.engine.sleep(outageWait)
			t.post(t.restart)
		}()
	}
}

func (t *tree) canCommit() bool { return t.flight == nil && t.open != nil && t.open.urgent }

// restart decides the queued commands, on states that are read anew.
func (t *tree) restart() {
	queue := t.queue
	t.queue, t.halted, t.outage, t.backingOff = nil, false, nil, false
	for _, c := range t.sessions {
		c.distrust(false)
	}
	t.wakeAll()
	for _, o := range queue {
		if o.wait == refresh {
			o.command = nil
		}
		o.lazy = false // if its caller is still there, it is waiting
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

func (t *tree) waitsOutOutage(o *op) bool {
	return o.wait.isPersistent() && !isClosed(t.engine.closing)
}
