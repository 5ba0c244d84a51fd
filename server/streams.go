package server

import (
	"sync"

	"github.com/steerway/steerway/event"
)

// allowance names the streams and long-polls that count against one limit.
type allowance struct {
	// tenant is empty for a caller without one, who is counted by name instead.
	tenant, name string
	// leased marks a worker's waits under a lease. They are counted apart, so that a tenant's
	// watchers cannot cost a running turn its lease, or keep a stop from its worker.
	leased bool
}

// streamCounts holds how many streams and long-polls are open on this node.
type streamCounts struct {
	limit int
	mu    sync.Mutex
	open  map[allowance]int
}

func (c *streamCounts) take(a allowance) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[a] >= c.limit {
		return false
	}
	c.open[a]++
	return true
}

func (c *streamCounts) release(a allowance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open[a]--; c.open[a] == 0 {
		delete(c.open, a)
	}
}

// countStream counts the request as a stream or a long-poll until its handler returns, or
// refuses it. Call it once, before anything is stored. The server's own token has no limit.
func (x *exchange) countStream() error {
	if x.caller.owner {
		return nil
	}
	a, kind, who := allowance{tenant: x.caller.Tenant, leased: x.r.PathValue("lease") != ""}, "tenant", x.caller.Tenant
	if a.tenant == "" {
		a.name, kind, who = x.caller.Name, "caller", x.caller.Name
	}
	if !x.server.streams.take(a) {
		// Kept alive, each refused connection would hold a descriptor just as its stream would have.
		x.w.Header().Set("Connection", "close")
		x.w.Header().Set("Retry-After", "1")
		return event.ErrTooManyStreams.Errorf("the %s %q has %d streams and long-polls open on this server, which is the limit; close some, or have the limit streams raised",
			kind, who, x.server.streams.limit)
	}
	x.counted = &a
	return nil
}

func (x *exchange) uncountStream() {
	if x.counted != nil {
		x.server.streams.release(*x.counted)
	}
}
