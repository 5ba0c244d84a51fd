package engine

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
)

// A command that looks at many busy subagents, as a stop does, can take longer to read
// them than other nodes take to change one, and would then conflict for ever. So a node
// that keeps losing asks the others to hold that tree's commits back for its next try.
// No guarantee rests on this: the store still checks every commit. If the bus loses the
// request, callers are refused after maxContest.
const (
	askAfter = 3 // conflicts in a row
	minWay   = 50 * time.Millisecond
	maxWay   = 5 * time.Second

	maxContest = 15 * time.Second
)

var errContested = event.ErrUnavailable.Errorf("nothing was changed, as other nodes keep writing to this session or its subagents first; try again, or at another node")

// A contest is a tree's part in that.
type contest struct {
	// Guarded by the turnstile.
	conflicts         int
	began, conflicted time.Time

	// Guarded by the engine's lock: until when each other node has asked for way.
	askers  map[string]time.Time
	changed broadcast
	// asked spares the commits of a tree that was never contested that lock.
	asked atomic.Bool
}

func (c *contest) isAsking() bool { return c.conflicts >= askAfter }

// isHopeless reports whether to give up the commands that have a caller to tell.
func (t *tree) isHopeless() bool {
	return t.contest.isAsking() && (time.Since(t.contest.began) > maxContest || isClosed(t.engine.closing))
}

// lost counts a conflict, and asks for twice as long as the try took.
func (t *tree) lost() {
	c := &t.contest
	if c.conflicts == 0 {
		c.began = time.Now()
	}
	took := time.Since(c.conflicted)
	if c.conflicts, c.conflicted = c.conflicts+1, time.Now(); c.isAsking() {
		t.engine.link.send(note{Kind: wayNote, Session: t.root, For: minWay + 2*min(took, maxWay)})
	}
}

func (t *tree) stopAsking() {
	if t.contest.isAsking() {
		t.engine.link.send(note{Kind: wayNote, Session: t.root})
	}
	t.contest.conflicts = 0
}

func (e *Engine) noteWay(n note) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.trees[n.Session]
	if t == nil {
		return
	}
	c, now := &t.contest, time.Now()
	if c.askers == nil {
		c.askers = map[string]time.Time{}
		c.asked.Store(true)
	}
	c.askers[n.Node] = now.Add(n.For)
	maps.DeleteFunc(c.askers, func(_ string, until time.Time) bool { return !until.After(now) })
	c.changed.wake()
}

// giveWay waits while another node asks, for at most maxWay.
func (t *tree) giveWay() {
	e, began := t.engine, time.Now()
	for {
		var wait time.Duration
		e.mu.Lock()
		for _, until := range t.contest.askers {
			wait = max(wait, time.Until(until))
		}
		changed := t.contest.changed.wait()
		e.mu.Unlock()
		if wait = min(wait, maxWay-time.Since(began)); wait <= 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-e.closing:
			return
		}
	}
}
