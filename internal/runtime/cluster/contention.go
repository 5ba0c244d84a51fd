package cluster

import (
	"maps"
	"sync"
	"time"

	"github.com/steerway/steerway/internal/runtime/feed"
)

// A command that looks at many busy subagents, as a stop does, can take longer to read
// them than other nodes take to change one, and would then conflict for ever. So a node
// that keeps losing asks the others to yield: to delay that tree's commits for its next try.
// The store still checks every commit. If the bus loses the request, callers are refused
// after maxContention.
const (
	askAfter = 3 // conflicts in a row
	minYield = 50 * time.Millisecond
	maxYield = 5 * time.Second

	maxContention = 15 * time.Second
)

// Contention tracks how often one tree's commits have lost to other nodes, and which
// nodes have asked it to yield. Only the tree's driver may call its methods, except Yield.
type Contention struct {
	// conflicts counts the commits lost in a row, of which first and last are the times.
	conflicts   int
	first, last time.Time

	mu sync.Mutex
	// askers says until when each other node has asked this one to yield.
	askers  map[string]time.Time
	changed feed.Broadcast
}

func (c *Contention) isAsking() bool { return c.conflicts >= askAfter }

// Lose counts a conflict. After a few it asks other nodes to yield for twice as long as the try took.
func (c *Contention) Lose(n *Node, root string) {
	if c.conflicts == 0 {
		c.first = time.Now()
	}
	took := time.Since(c.last)
	c.conflicts, c.last = c.conflicts+1, time.Now()
	if c.isAsking() {
		n.send(note{Kind: yieldNote, Session: root, For: minYield + 2*min(took, maxYield)})
	}
}

// End ends a row of conflicts, and lets the other nodes go on.
func (c *Contention) End(n *Node, root string) {
	if c.isAsking() {
		n.send(note{Kind: yieldNote, Session: root})
	}
	c.conflicts = 0
}

// IsHopeless reports whether to give up the commands that have a caller to tell.
func (c *Contention) IsHopeless(closing <-chan struct{}) bool {
	select {
	case <-closing:
		return c.isAsking()
	default:
		return c.isAsking() && time.Since(c.first) > maxContention
	}
}

// ShouldYield reports whether to call Yield before the next commit. Of two nodes that
// both ask, neither yields, and one of them wins the next try.
func (c *Contention) ShouldYield() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.askers) > 0 && !c.isAsking()
}

// Yield waits while another node asks for that, for at most maxYield.
func (c *Contention) Yield(closing <-chan struct{}) {
	for began := time.Now(); ; {
		var wait time.Duration
		c.mu.Lock()
		for _, until := range c.askers {
			wait = max(wait, time.Until(until))
		}
		changed := c.changed.Wait()
		c.mu.Unlock()
		if wait = min(wait, maxYield-time.Since(began)); wait <= 0 {
			return
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-closing:
			return
		}
	}
}

// askedBy takes another node's request to yield for a time. Zero takes its request back.
func (c *Contention) askedBy(node string, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.askers == nil {
		c.askers = map[string]time.Time{}
	}
	now := time.Now()
	c.askers[node] = now.Add(d)
	maps.DeleteFunc(c.askers, func(_ string, until time.Time) bool { return !until.After(now) })
	c.changed.Wake()
}
