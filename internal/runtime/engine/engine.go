// Package engine runs the machine against a store. It decides each tree's
// commands in order, in memory, commits them in groups, and lets nothing that
// depends on them out before they are on disk.
//
// Begin with [Do] in command.go, which also names the ways of waiting and gives the order
// of the locks. driver.go says which goroutine runs a tree, tree.go follows a command from
// its decision to its answer, and commit.go groups the commits of all trees.
package engine

import (
	"container/list"
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/cluster"
	"github.com/steerway/steerway/store"
)

const (
	// A tree that nobody uses stays in memory this long, in case it is used
	// again, unless there are more than maxIdleTrees of them.
	linger       = 5 * time.Second
	maxIdleTrees = 512

	// StoreTimeout bounds each call of the store.
	StoreTimeout = 30 * time.Second
)

// ErrClosed answers whatever comes after a shutdown has begun.
var ErrClosed = event.ErrUnavailable.Errorf("Steerway is shutting down; try again once it is back")

// ErrStopNotStored answers a stop that took effect on this node while the store was failing.
var ErrStopNotStored = event.ErrUnavailable.Errorf("this node has ended what it was running for the session, but the stop is not stored yet")

// Config is what an Engine is made of.
type Config struct {
	Store  store.Store
	Policy func(agent string) (machine.Policy, bool)
	// Draining is closed once a shutdown has begun, after which loops begin nothing.
	Draining <-chan struct{}
	// Committed is told of what this engine has stored. It must not block.
	Committed func(store.Head, []event.Event)
	// Runnable is offered a head that is not stored yet, and reports whether it has
	// started a worker for it. It must not block.
	Runnable func(store.Head) bool
	// Due is told of each agent for which another node has left a turn to run.
	Due func(agent string)
	// OutboxGrew is told that some node has stored a change. It must not block.
	OutboxGrew func()
	// Failed is told of each failure of the store.
	Failed func(session string, err error)
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	// keepsTimers says that the store is a [store.Timers].
	keepsTimers bool
	committer   committer
	pacer       pacer
	node        *cluster.Node
	closing     chan struct{}
	// busy counts the commands that have not been answered.
	busy sync.WaitGroup

	// mu guards the fields below. A tree's count of users rises only under it.
	mu    sync.Mutex
	trees map[string]*tree
	idle  list.List // of *tree, longest idle first
}

// New makes an engine. It has no goroutine while nothing is being committed.
func New(config Config) *Engine {
	_, shared := config.Store.(store.Bus)
	_, keepsTimers := config.Store.(store.Timers)
	return &Engine{
		Config: config, keepsTimers: keepsTimers, committer: committer{store: config.Store, overlaps: shared}, node: cluster.Join(config.Store),
		closing: make(chan struct{}), trees: map[string]*tree{}, pacer: pacer{lanes: map[string]*lane{}},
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
	t.users.Add(1)
	return t, nil
}

// begin counts a command, which may outlive its caller. It refuses one for a tree that
// nobody uses, since that may have left memory.
func (e *Engine) begin(t *tree) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(e.closing) || t.users.Load() == 0 {
		return ErrClosed
	}
	t.users.Add(1)
	e.busy.Add(1)
	return nil
}

func (e *Engine) release(t *tree) {
	if t.users.Add(-1) > 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.users.Load() == 0 && t.idle == nil { // another user may have come, or even gone, since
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

// StoreError words the failure of a call of the store that was made under ctx. If ctx
// has ended, that is the cause.
func StoreError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return event.ErrUnavailable.Errorf("the store failed: %v", err)
}
