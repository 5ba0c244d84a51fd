// Package scheduler finds the sessions that need a worker and gives them one.
// What is due is stored with the events, so a wake-up only shortens the wait:
// a poll finds whatever one missed.
//
// Begin with [Scheduler.Consider], which is told of each commit. queue.go and shares.go say
// which session is next, isolation.go when one runs alone, owners.go has the poll, wake.go the
// timers, and external.go and waiters.go the search for an outside worker's next turn.
package scheduler

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

const (
	pollEvery = time.Second
	pollLimit = 1000
	// lookAhead is how near a time must be to get a timer. It outlasts one late poll.
	lookAhead = 2 * pollEvery
	// headStart is how long a node leaves a turn to the node that stored it.
	headStart = pollEvery / 4
)

// Config is what a Scheduler is made of.
type Config struct {
	Engine *engine.Engine
	// Owner names this run of this process in leases, which last for Lease.
	Owner string
	Lease time.Duration
	// EraseIdleAfter, unless zero, is how long an idle session is kept.
	EraseIdleAfter time.Duration
	// KeepChanges is how long the store's outbox keeps a change.
	KeepChanges time.Duration
	// MaxWorkers bounds the sessions that this node runs at once.
	MaxWorkers int
	// Agents are those whose turns this node runs, and External those whose turns
	// workers take.
	Agents, External []string
	// Runs, unless nil, says which sessions of Agents this node may run.
	Runs func(store.Head) bool
	// Work takes a session's lease, if it is still free, and runs it to its end.
	// Its error says why it could not take it, or end it.
	Work   func(store.Head) error
	Logger *slog.Logger
}

// Scheduler is safe for concurrent use.
type Scheduler struct {
	Config
	// polling ends at Stop.
	polling context.Context
	cancel  context.CancelFunc
	loops   sync.WaitGroup
	workers sync.WaitGroup
	started time.Time
	// pollNow and pollWorkNow bring the next poll and pollWork forward.
	pollNow, pollWorkNow chan struct{}
	// ticking has an element for each timer that is being fired.
	ticking chan struct{}
	// preloadedBytes is the size of the sessions that are in memory for their timers.
	preloadedBytes atomic.Int64
	// othersAgents has the agents of the other live nodes, once they are known.
	othersAgents atomic.Pointer[[]string]
	// loggedUnserved has the agents that were logged as unserved. Only announce uses it.
	loggedUnserved map[string]bool

	mu       sync.Mutex
	draining bool
	// renewed is when this node last renewed its owner.
	renewed time.Time
	// reconnected is when a renewal last succeeded after one was missed.
	reconnected time.Time
	// timers has those of the sessions that will soon be due.
	timers map[string]*time.Timer
	// wakes has the timer of each Tick that is near, until the Tick is over.
	wakes map[wake]*time.Timer
	// expiring has the sessions that are being taken from a dead owner.
	expiring map[string]bool
	// asides counts, by session, the side questions that this node is storing or answering.
	asides map[string]int
	// working has the position at which each worker found its session. While the
	// store takes no commits, every poll finds the same one again.
	working map[machine.Position]bool
	shares  shares
	waiting queue
	// occupants wait in Occupy, and occupied counts its calls.
	occupants []*occupant
	occupied  int64
	// isolation is nil unless the node is kept for one turn.
	isolation *isolation
	// pollsSoon says that a timer is set for a poll ahead of the next.
	pollsSoon bool
	// waiters has the outside workers that want a turn, longest waiting first.
	waiters []*waiter
	// foundNoWork has when a poll found no due turn of each external agent, unless one has come since.
	foundNoWork map[string]time.Time
	// workNoted counts the external agents' turns that have come due, so that a poll can tell that it is outdated.
	workNoted uint64
	// foreign has, for each agent that this node lacks, a session seen due since the last announcement.
	foreign map[string]string
	// lastServed has the queue's ticket from when each tenant last got an outside worker.
	lastServed map[string]uint64
	// taking has the sessions that some worker on this node is about to take.
	taking map[string]bool
	// quarantined has, by log, when each unreadable session is to be tried again.
	quarantined map[int64]time.Time
}

// New makes a scheduler that does nothing until Start.
func New(config Config) *Scheduler {
	polling, cancel := context.WithCancel(context.Background())
	return &Scheduler{
		Config: config, polling: polling, cancel: cancel, started: time.Now(), pollNow: make(chan struct{}, 1),
		timers: map[string]*time.Timer{}, wakes: map[wake]*time.Timer{}, expiring: map[string]bool{}, working: map[machine.Position]bool{},
		asides: map[string]int{}, ticking: make(chan struct{}, maxTicks),
		pollWorkNow: make(chan struct{}, 1), foundNoWork: map[string]time.Time{}, taking: map[string]bool{}, quarantined: map[int64]time.Time{},
		lastServed: map[string]uint64{}, foreign: map[string]string{}, loggedUnserved: map[string]bool{},
		shares: newShares(config.MaxWorkers), waiting: queue{lanes: map[class]*lane{}, byID: map[string]*queued{}},
	}
}

// Start declares the owner alive, and keeps it so and polls until Stop.
func (s *Scheduler) Start() error {
	ctx := s.polling
	if err := s.renew(ctx); err != nil {
		s.cancel()
		return err
	}
	if roster, kept := s.Engine.Store.(store.Roster); kept {
		announce := func(ctx context.Context) error { return s.announce(ctx, roster) }
		_ = announce(ctx) // for the first receipts; the loop tries again at once, and logs a failure
		s.every(ctx, pollEvery, nil, "announce its agents", announce)
	}
	s.every(ctx, s.Lease/3, nil, "renew the lease", s.renew)
	s.every(ctx, pollEvery, s.pollNow, "look for due sessions", s.poll)
	s.every(ctx, pollEvery, s.pollWorkNow, "look for waiting workers' turns", s.pollWork)
	s.every(ctx, pollEvery, nil, "look for other nodes' events", s.Engine.Sweep)
	s.every(ctx, s.Lease, nil, "look for its own lost turns", s.reclaim)
	if timers, kept := s.Engine.Store.(store.Timers); kept {
		s.every(ctx, pollEvery, nil, "look for timers", func(ctx context.Context) error { return s.pollTimers(ctx, timers) })
	}
	if s.EraseIdleAfter > 0 {
		s.every(ctx, min(max(s.EraseIdleAfter/10, pollEvery), time.Hour), nil, "erase idle sessions", s.eraseIdle)
	}
	if outbox, kept := s.Engine.Store.(store.Outbox); kept {
		expire := func(ctx context.Context) error { return outbox.ExpireChanges(ctx, s.KeepChanges) }
		s.every(ctx, min(max(s.KeepChanges/10, pollEvery), time.Minute), nil, "erase old changes", expire)
	}
	s.loops.Go(func() { s.Engine.Listen(ctx) })
	return nil
}

func (s *Scheduler) every(ctx context.Context, period time.Duration, sooner <-chan struct{}, what string, do func(context.Context) error) {
	s.loops.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for ctx.Err() == nil {
			if err := do(ctx); err != nil && ctx.Err() == nil {
				s.Logger.Warn("could not "+what, "error", err)
			}
			select {
			case <-ticker.C:
			case <-sooner:
			case <-ctx.Done():
			}
		}
	})
}

func (s *Scheduler) eraseIdle(ctx context.Context) error {
	erased, err := s.Engine.EraseIdle(ctx, time.Now().Add(-s.EraseIdleAfter))
	if erased > 0 {
		s.Logger.Info("erased idle sessions", "count", erased)
	}
	return err
}

// Consider gives a session a worker or a timer, if its head says that it needs one.
func (s *Scheduler) Consider(head store.Head) {
	if !head.WakeAt.IsZero() && time.Until(head.WakeAt) <= lookAhead {
		s.setTimer(head, false)
	}
	if head.Due.IsZero() || head.Owner != "" {
		s.noteProgress(head)
		return
	}
	isOwn := slices.Contains(s.Agents, head.Agent) || s.isExternalWithoutTurn(head)
	if !isOwn && !slices.Contains(s.External, head.Agent) {
		s.noteForeign(head)
		return
	}
	if isOwn && !s.runs(head) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if timer := s.timers[head.ID]; timer != nil {
		timer.Stop()
		delete(s.timers, head.ID)
	}
	at := machine.Position{Log: head.Log, Seq: head.Seq}
	switch wait := time.Until(head.Due); {
	case s.draining || s.working[at]:
	case wait <= 0 && !isOwn:
		s.offer(head)
	case wait <= 0:
		s.waiting.add(head)
		s.dispatch()
	case wait < lookAhead:
		s.considerAfter(wait, head)
	}
}

// noteProgress acts on the head of a session that needs no further worker.
func (s *Scheduler) noteProgress(head store.Head) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q := s.waiting.byID[head.ID]; q != nil && q.head.Log == head.Log && q.head.Seq < head.Seq {
		s.waiting.remove(q)
	}
	for _, at := range s.shares.clearSuspect(head) {
		s.endIsolation(at)
		s.dispatch()
	}
}

// DueElsewhere is told of an agent for which another node has left a turn to run.
func (s *Scheduler) DueElsewhere(agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.External, agent) {
		s.noteWork(agent)
		nudge(s.pollWorkNow)
	}
	if s.pollsSoon || !slices.Contains(s.Agents, agent) || len(s.working) >= s.MaxWorkers {
		return
	}
	s.pollsSoon = true
	time.AfterFunc(headStart, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pollsSoon = false
		s.PollNow()
	})
}

// Waiting counts the sessions in this node's queue for a worker.
func (s *Scheduler) Waiting() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting.byID)
}

func (s *Scheduler) runs(head store.Head) bool { return s.Runs == nil || s.Runs(head) }

func (s *Scheduler) considerAfter(wait time.Duration, head store.Head) {
	s.timers[head.ID] = time.AfterFunc(wait, func() { s.Consider(head) })
}

// StartNow gives a session a worker if it needs one now and need not queue for it.
func (s *Scheduler) StartNow(head store.Head) (started bool) {
	if head.Due.IsZero() || time.Until(head.Due) > 0 || !slices.Contains(s.Agents, head.Agent) || !s.runs(head) {
		return false
	}
	c := classOf(head)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasFreeWorker() || !s.shares.admits(c) || s.working[machine.Position{Log: head.Log, Seq: head.Seq}] {
		return false
	}
	s.start(head, c)
	return true
}

func (s *Scheduler) hasFreeWorker() bool {
	return len(s.working) < s.MaxWorkers && !s.draining && s.isolation == nil
}

// dispatch gives the free workers to the sessions that wait for one.
func (s *Scheduler) dispatch() {
	s.admitOccupants()
	for s.hasFreeWorker() {
		head, c, found := s.waiting.pop(&s.shares)
		if !found {
			return
		}
		if !s.working[machine.Position{Log: head.Log, Seq: head.Seq}] {
			s.start(head, c)
		}
	}
}

func (s *Scheduler) start(head store.Head, c class) {
	at := machine.Position{Log: head.Log, Seq: head.Seq}
	s.working[at] = true
	s.shares.add(at, c)
	var awaitEmpty func() bool
	if c.lastTry {
		awaitEmpty = s.isolate(at)
	}
	s.workers.Go(func() {
		defer func() { // also if a user's code ends the goroutine
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.working, at)
			s.shares.remove(at, c)
			s.endIsolation(at)
			s.noteIfEmpty()
			s.dispatch()
		}()
		if awaitEmpty == nil || awaitEmpty() {
			s.quarantine(head, s.Work(head))
		}
	})
}

// Drain starts no more workers. The channel closes when the last has returned.
func (s *Scheduler) Drain() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	s.noteIfEmpty()
	for _, timer := range s.timers {
		timer.Stop()
	}
	for _, timer := range s.wakes {
		timer.Stop()
	}
	drained := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(drained)
	}()
	return drained
}

// Stop ends the polls, and the owner with any lease that it still has.
func (s *Scheduler) Stop() error {
	s.cancel()
	s.loops.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), s.Lease)
	defer cancel()
	return s.Engine.Store.Renew(ctx, s.Owner, 0)
}
