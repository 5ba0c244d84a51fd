// Package engine runs the machine against a store. It decides each tree's
// commands in order, in memory, commits them in groups, and lets nothing that
// depends on them out before they are on disk.
package engine

import (
	"container/list"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

const (
	// A tree that nobody uses stays in memory this long, in case it is used
	// again, unless there are more than maxIdleTrees of them.
	linger       = 5 * time.Second
	maxIdleTrees = 512

	storeTimeout = 30 * time.Second
)

// ErrClosed answers whatever comes after a shutdown has begun.
var ErrClosed = event.ErrUnavailable.Errorf("Steerway is shutting down; try again once it is back")

// Config is what an Engine is made of.
type Config struct {
	Store  store.Store
	Policy func(agent string) (machine.Policy, bool)
	// Committed is told of what this engine has stored. It must not block.
	Committed func(store.Head, []event.Event)
	// Runnable is offered a head that is not stored yet, and reports whether it has
	// started a worker for it. It must not block.
	Runnable func(store.Head) bool
	// Due is told of each agent for which another node has left a turn to run.
	Due func(agent string)
	// Failed is told of each failure of the store.
	Failed func(session string, err error)
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	committer committer
	link      *link
	closing   chan struct{}
	// busy counts the commands that have not been answered.
	busy sync.WaitGroup

	mu    sync.Mutex
	trees map[string]*tree
	// feeds has those that are in use, so that the bus waits for no tree's lock.
	feeds map[string]*Feed
	idle  list.List // of *tree, longest idle first
}

// New makes an engine. It has no goroutine while nothing is being committed.
func New(config Config) *Engine {
	_, shared := config.Store.(store.Bus)
	return &Engine{
		Config: config, committer: committer{store: config.Store, overlaps: shared}, link: newLink(config.Store),
		closing: make(chan struct{}), trees: map[string]*tree{}, feeds: map[string]*Feed{},
	}
}

// Close refuses further commands, ends every wait, and returns once the commands
// already taken have been committed or have failed.
func (e *Engine) Close() {
	e.mu.Lock()
	close(e.closing)
	e.mu.Unlock()
	e.busy.Wait()
}

// Options say how a command is waited for.
type Options struct {
	// Lazy answers as soon as the command is accepted in memory. It is committed
	// with the tree's next command, or else in a moment. If it changed nothing,
	// it never will, even if the state that it saw turns out to be stale.
	Lazy bool
	// Persistent keeps the command through failures of the store, and tries
	// again until the engine closes. It must be harmless to repeat.
	Persistent bool
	// OfWorker marks the command of a loop outside the process. It is not
	// persistent, since the worker repeats it, but waits for what a loop does.
	OfWorker bool
	// Unless, once closed, refuses the command if it is not on its way yet. One that is,
	// is then waited for even if ctx ends: it could not be repeated, and a call whose start
	// is stored but not heard of becomes unknown.
	Unless <-chan struct{}

	// refreshes says that the command is there only to have its session read anew.
	refreshes bool
}

// Do carries out a command, waiting first if the machine says not yet. Unless it
// is lazy, the answer is true of what is on disk. If ctx ends first, the command
// may still take effect.
func Do[R any](ctx context.Context, e *Engine, session string, cmd machine.Command[R], opts Options) (R, error) {
	var zero R
	t, err := e.acquire(session)
	if err != nil {
		return zero, err
	}
	defer e.release(t)
	for {
		if isClosed(opts.Unless) {
			return zero, ErrClosed
		}
		result, changed, err := attempt(ctx, t, session, cmd, opts)
		if !errors.Is(err, machine.ErrNotYet) {
			return result, err
		}
		select {
		case <-changed:
		case <-opts.Unless:
		case <-ctx.Done():
			return zero, ctx.Err()
		case <-e.closing:
			return zero, ErrClosed
		}
	}
}

// A typedOp is an op with its result.
type typedOp[R any] struct {
	op
	cmd    machine.Command[R]
	result R
}

func (o *typedOp[R]) decide(w machine.World, now time.Time, session string) (changes []*machine.Change, err error) {
	o.result, changes, err = machine.Decide(w, now, session, o.cmd)
	return changes, err
}

// attempt decides a command once, as far as its caller can tell. With ErrNotYet,
// changed is closed when it is worth another try.
func attempt[R any](ctx context.Context, t *tree, session string, cmd machine.Command[R], opts Options) (zero R, changed <-chan struct{}, _ error) {
	o := &typedOp[R]{op: op{Options: opts, session: session}, cmd: cmd}
	o.command = o
	if err := t.lock(ctx); err != nil {
		return zero, nil, err
	}
	if err := t.admit(&o.op); err != nil {
		t.unlock()
		return zero, nil, err
	}
	if opts.Lazy && o.decided && o.err == nil {
		defer t.unlock() // a conflict may decide it again, and write result
		if !o.wrote {
			o.command = nil // its caller goes on as if nothing was done, so nothing may be done later
		}
		return o.result, nil, nil
	}
	if !o.answered {
		o.done = make(chan struct{})
	}
	if t.unlock(); o.done != nil {
		select {
		case <-o.done:
		case <-ctx.Done():
			if !isClosed(opts.Unless) {
				return zero, nil, ctx.Err()
			}
			<-o.done
		}
	}
	if o.err != nil {
		return zero, o.changed, o.err
	}
	return o.result, nil, nil
}

// acquire keeps a session's tree in memory until it is released.
func (e *Engine) acquire(session string) (*tree, error) {
	root, err := machine.Root(session)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trees[root]
	if t == nil {
		t = newTree(e, root)
		e.trees[root] = t
	}
	if t.idle != nil {
		e.idle.Remove(t.idle)
		t.idle = nil
	}
	t.users++
	return t, nil
}

// begin counts a command that may outlive its caller.
func (e *Engine) begin(t *tree) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(e.closing) {
		return ErrClosed
	}
	t.users++
	e.busy.Add(1)
	return nil
}

func (e *Engine) release(t *tree) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.users--; t.users == 0 {
		t.idle, t.idleSince = e.idle.PushBack(t), time.Now()
		e.evict()
	}
}

func (e *Engine) evict() {
	for front := e.idle.Front(); front != nil; front = e.idle.Front() {
		t, _ := front.Value.(*tree)
		if e.idle.Len() <= maxIdleTrees && time.Since(t.idleSince) < linger {
			return
		}
		e.idle.Remove(front)
		delete(e.trees, t.root)
	}
}

// sleep reports whether the whole time passed before the engine began to close.
func (e *Engine) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-e.closing:
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// NewID makes an id that no other will equal. It is no secret.
func NewID(prefix string) string {
	var random [8]byte
	binary.BigEndian.PutUint64(random[:], rand.Uint64())
	return string(hex.AppendEncode(append(make([]byte, 0, 32), prefix...), random[:]))
}

// Unavailable words a failure of the store for the caller of a read.
func Unavailable(err error) error {
	return event.ErrUnavailable.Errorf("the store failed: %v", err)
}

// broadcast wakes everyone who waits, and costs nothing when nobody does. Its
// user guards it with a lock.
type broadcast struct{ c chan struct{} }

func (b *broadcast) wait() <-chan struct{} {
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *broadcast) wake() {
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}
