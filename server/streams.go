package server

import (
	"sync"

	"github.com/steerway/steerway/event"
)

// openingStreams is how many of a tenant's streams may read their sessions at once as they
// begin. Otherwise a burst of streams would put all its reads ahead of other tenants' sends.
const openingStreams = 2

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
	open  map[allowance]*openStreams
}

// openStreams are those of one allowance.
type openStreams struct {
	allowance allowance
	count     int
	// opening has an element for each stream that is reading its session as it begins.
	opening chan struct{}
}

// take counts one more stream, or returns nil at the limit.
func (c *streamCounts) take(a allowance) *openStreams {
	c.mu.Lock()
	defer c.mu.Unlock()
	streams := c.open[a]
	if streams == nil {
		streams = &openStreams{allowance: a, opening: make(chan struct{}, openingStreams)}
		c.open[a] = streams
	}
	if streams.count >= c.limit {
		return nil
	}
	streams.count++
	return streams
}

func (c *streamCounts) release(streams *openStreams) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if streams.count--; streams.count == 0 {
		delete(c.open, streams.allowance)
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
	if x.counted = x.server.streams.take(a); x.counted == nil {
		// Kept alive, each refused connection would hold a descriptor just as its stream would have.
		x.w.Header().Set("Connection", "close")
		x.w.Header().Set("Retry-After", "1")
		return event.ErrTooManyStreams.Errorf("the %s %q has %d streams and long-polls open on this server, which is the limit; close some, or have the limit streams raised",
			kind, who, x.server.streams.limit)
	}
	return nil
}

func (x *exchange) uncountStream() {
	if x.counted != nil {
		x.server.streams.release(x.counted)
	}
}
