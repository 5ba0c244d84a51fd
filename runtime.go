// Package steerway lets people talk to an AI agent while it works.
//
// A [Session] takes each message at once, on disk, and delivers it by an
// explicit policy: [Session.Steer] at the next model call, [Session.Followup] in
// a turn of its own, [Session.Inject] as context that wakes nobody, and
// [Session.Interrupt] to stop and learn what really happened. No message is lost
// or doubled by a race or a restart.
//
// Refusals carry a code from package event; match them with errors.Is.
package steerway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/changes"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/memory"
	"github.com/steerway/steerway/internal/runtime/scheduler"
	"github.com/steerway/steerway/internal/runtime/worker"
	"github.com/steerway/steerway/store"
)

// Config is what a [Runtime] is made of.
type Config struct {
	// Store belongs to the runtime once New succeeds, and is closed with it.
	Store store.Store
	// Agents holds at least one agent. The first is the default.
	Agents []Agent
	Limits Limits
	// Lease is how long after this process, or an external agent's worker, dies or
	// freezes its turns move to another: 10 s if zero.
	Lease time.Duration
	// EraseIdleAfter, unless zero, erases a session once it has been idle for so
	// long, with its subagents and any held messages. A session that is paused, or
	// waits on a question, a scheduled message or a deferred call, is not idle.
	EraseIdleAfter time.Duration
	// KeepChanges is how long [Runtime.Changes] can be resumed from a cursor, and so how long
	// a deleted session's id stays in the store: 7 days if zero. Among the runtimes of one
	// store, the shortest wins.
	KeepChanges time.Duration
	// BeforeStore, unless nil, sees a person's words before they are stored, and may
	// change or refuse them.
	BeforeStore func(ctx context.Context, in *Incoming) error
	// Runs, unless nil, says which sessions this runtime may run. The others take
	// messages, and wait for a runtime that runs them. A side question cannot wait, and
	// ends unanswered. Runs is asked again about once a second.
	// It must return at once, and must not call the runtime.
	Runs func(event.Overview) bool
	// Observe, unless nil, is told of each event that this runtime has stored, for
	// metrics and traces. It may miss those of a commit that was in doubt. It must
	// return at once, and must not call the runtime or change the event.
	Observe func(session, agent string, e event.Event)
	// Logger is slog.Default() if nil. No message's text is logged.
	Logger *slog.Logger
}

// Limits bound a session, or the runtime. A zero field takes its default.
type Limits struct {
	TextBytes     int // of one message: 1 MiB
	ImageBytes    int // of all the images and files of one message: 20 MiB
	Pending       int // messages of each mode in an inbox: 1,000
	PendingBytes  int // of all the text in an inbox: 32 MiB
	Steps         int // of one turn, apart from retries: 500
	ParallelCalls int // of one step that are under way at once: 16
	Depth         int // of subagents below a root session: 4
	// Concurrency bounds the turns that this runtime runs at once: 10,000. The others
	// wait for a worker; a parked turn does not count. A free worker goes to the tenant
	// that runs fewest turns, and no tenant holds more than four fifths of them.
	Concurrency int
	// MemoryBytes is what the process may use. Large histories, and a server's large bodies
	// and replies, wait for room in parts of it. The default is Go's own limit, which is
	// GOMEMLIMIT unless the program has set it. With neither, nothing waits.
	MemoryBytes int64
}

// Runtime runs the sessions of a store. It is safe for concurrent use.
type Runtime struct {
	engine      *engine.Engine
	scheduler   *scheduler.Scheduler
	changes     *changes.Hub
	agents      map[string]*agent
	agentList   []event.AgentInfo
	limits      Limits
	logger      *slog.Logger
	workers     *worker.Pool
	background  backgroundRuns
	asides      asides
	localWork   allLocalWork
	turnMemory  *memory.Budget
	beforeStore func(context.Context, *Incoming) error
	runs        func(event.Overview) bool

	// A shutdown ends draining first: nothing new starts. It ends running last:
	// calls are stopped.
	draining, running context.Context
	drain, abort      context.CancelCauseFunc
	shutdown          sync.Once
	// closed is closed once a shutdown is complete, and closeErr is then its error.
	closed   chan struct{}
	closeErr error
}

// New starts a runtime, which at once continues whatever the store's sessions
// were doing.
func New(config Config) (*Runtime, error) {
	l := config.Limits
	switch {
	case config.Store == nil:
		return nil, errors.New("steerway: Config.Store is nil; open one with package store/sqlite")
	case len(config.Agents) == 0:
		return nil, errors.New("steerway: Config.Agents is empty; give it an agent with a Model")
	case min(l.TextBytes, l.ImageBytes, l.Pending, l.PendingBytes, l.Steps, l.ParallelCalls, l.Depth, l.Concurrency) < 0 || l.MemoryBytes < 0 || l.Depth > 64:
		return nil, errors.New("steerway: no field of Config.Limits may be negative, nor Depth above 64")
	case config.EraseIdleAfter < 0:
		return nil, errors.New("steerway: Config.EraseIdleAfter is negative; use 0 to keep sessions")
	case config.KeepChanges < 0:
		return nil, errors.New("steerway: Config.KeepChanges is negative; use 0 for 7 days")
	case config.Lease != 0 && config.Lease < 100*time.Millisecond:
		return nil, fmt.Errorf("steerway: a lease of %v is too short; use at least 100ms", config.Lease)
	}
	rt := &Runtime{
		agents: map[string]*agent{}, closed: make(chan struct{}),
		logger: cmp.Or(config.Logger, slog.Default()), beforeStore: config.BeforeStore,
		limits: Limits{
			TextBytes: cmp.Or(l.TextBytes, 1<<20), ImageBytes: cmp.Or(l.ImageBytes, 20<<20),
			Pending: cmp.Or(l.Pending, 1000), Steps: cmp.Or(l.Steps, 500), Depth: cmp.Or(l.Depth, 4),
			PendingBytes: cmp.Or(l.PendingBytes, 32<<20), ParallelCalls: cmp.Or(l.ParallelCalls, 16),
		},
	}
	rt.setMemoryLimit(l.MemoryBytes)
	_, keepsTimers := config.Store.(store.Timers)
	own, external, err := rt.addAgents(config.Agents, keepsTimers)
	if err != nil {
		return nil, fmt.Errorf("steerway: %w", err)
	}
	var abort context.CancelCauseFunc
	rt.running, abort = context.WithCancelCause(context.Background())
	rt.draining, rt.drain = context.WithCancelCause(rt.running)
	// Draining must end first: a loop that returns before it has is taken to have failed.
	rt.abort = func(cause error) {
		rt.drain(cause)
		abort(cause)
	}
	rt.changes = changes.NewHub(config.Store)
	rt.runs = config.Runs
	rt.engine = engine.New(engine.Config{
		Store: config.Store, Policy: rt.policy, Draining: rt.draining.Done(), OutboxGrew: rt.changes.Wake,
		Committed: func(head store.Head, events []event.Event) {
			rt.scheduler.Consider(head)
			if config.Observe == nil {
				return
			}
			for _, e := range events {
				_ = rt.guard(head.ID, func() error { // it has logged the panic
					config.Observe(head.ID, head.Agent, e)
					return nil
				})
			}
		},
		Runnable: func(head store.Head) bool { return rt.scheduler.StartNow(head) },
		Due:      func(agent string) { rt.scheduler.DueElsewhere(agent) },
		Failed:   func(session string, err error) { rt.logger.Error("the store failed", "session", session, "error", err) },
	})
	rt.scheduler = scheduler.New(scheduler.Config{
		Engine: rt.engine, Owner: engine.NewID("node-"), Lease: cmp.Or(config.Lease, 10*time.Second),
		MaxWorkers: cmp.Or(l.Concurrency, 10_000), Agents: own, External: external, Work: rt.work, Logger: rt.logger,
		EraseIdleAfter: config.EraseIdleAfter, KeepChanges: cmp.Or(config.KeepChanges, 7*24*time.Hour), Runs: byHead(config.Runs),
	})
	rt.workers = worker.NewPool(worker.Config{
		Engine: rt.engine, Scheduler: rt.scheduler, Draining: rt.draining, Running: rt.running, NewTurn: rt.newExternalTurn,
	})
	if err := rt.scheduler.Start(); err != nil {
		return nil, fmt.Errorf("steerway: the store cannot be used: %w", err)
	}
	return rt, nil
}

func byHead(runs func(event.Overview) bool) func(store.Head) bool {
	if runs == nil {
		return nil
	}
	return func(head store.Head) bool {
		overview, err := engine.OverviewOf(head)
		return err == nil && runs(overview)
	}
}

// Session returns a handle on a session, which need not exist yet. An id has 1
// to 128 letters, digits and "._:@-", and a subagent's adds "~" and a number; the
// handle's methods refuse any other.
func (rt *Runtime) Session(id string) *Session { return &Session{rt: rt, id: id} }

// Ready returns nil if the store answers and takes writes, and no shutdown has begun.
// Otherwise it returns an event.ErrUnavailable. It is cheap enough to call often.
func (rt *Runtime) Ready(ctx context.Context) error {
	if rt.draining.Err() != nil {
		return engine.ErrClosed
	}
	if _, err := rt.engine.Store.Heads(ctx, store.Query{Limit: 1}); err != nil {
		return engine.StoreError(ctx, err)
	}
	if prober, ok := rt.engine.Store.(store.Prober); ok {
		if err := prober.Probe(ctx); err != nil {
			return engine.StoreError(ctx, err)
		}
	}
	return nil
}

// WaitingTurns counts the turns that wait for one of this runtime's workers, up to 10,000.
// See [Limits.Concurrency].
func (rt *Runtime) WaitingTurns() int { return rt.scheduler.Waiting() }

// isFull reports whether the store has no room to write.
func (rt *Runtime) isFull(ctx context.Context) bool {
	prober, ok := rt.engine.Store.(store.Prober)
	return ok && errors.Is(prober.Probe(ctx), store.ErrFull)
}

// stopWait is how long Shutdown waits after its context has ended. It is enough for calls
// that heed their contexts to end, and for the store to be closed.
const stopWait = 250 * time.Millisecond

// Shutdown starts no further step or call, drops the model requests in flight, and lets
// running calls finish. Then it stops all background work and closes the store. Open turns
// go on when a runtime next opens it, as after a crash. Messages are accepted until the
// running calls have ended.
//
// If ctx ends first, Shutdown stops the calls and returns ctx's error within a quarter of a
// second. The rest of the shutdown goes on; call [Runtime.Close] to wait for it.
func (rt *Runtime) Shutdown(ctx context.Context) error {
	rt.beginShutdown()
	if ctx.Err() == nil {
		select {
		case <-rt.closed:
			return rt.closeErr
		case <-ctx.Done():
		}
	}
	rt.abort(engine.ErrClosed)
	select {
	case <-rt.closed:
		if rt.closeErr != nil {
			return errors.Join(ctx.Err(), rt.closeErr)
		}
	case <-time.After(stopWait):
	}
	return ctx.Err()
}

// Close is a Shutdown that stops running calls at once, and returns when the store is
// closed. It waits 5 s for a call that ignores its context.
func (rt *Runtime) Close() error {
	rt.abort(engine.ErrClosed)
	return rt.Shutdown(context.Background())
}

func (rt *Runtime) beginShutdown() {
	rt.shutdown.Do(func() {
		drained := rt.scheduler.Drain()
		rt.drain(engine.ErrClosed)
		go func() {
			defer close(rt.closed)
			rt.closeErr = rt.finishShutdown(drained)
		}()
	})
}

func (rt *Runtime) finishShutdown(drained <-chan struct{}) error {
	select {
	case <-drained:
	case <-rt.running.Done():
		select {
		case <-drained:
		case <-time.After(machine.StopGrace):
			rt.logger.Warn("shutting down with a model request, hook or call that ignores its context, or a failing store")
		}
	}
	rt.abort(engine.ErrClosed)
	rt.background.await()
	rt.changes.Close() // while this node is alive, so that no other takes over from a consumer that still runs
	stopErr := rt.scheduler.Stop()
	rt.engine.Close()
	return errors.Join(stopErr, rt.engine.Store.Close())
}
