package engine

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"
)

// Commits are grouped, so a flood of them is cheap. A load is not: reading a session into memory,
// or taking in a large message. One tenant can keep the store and the processor busy with loads
// alone. So while the store is slow, a tenant that has more loads under way than the others gets
// them one by one. The slower the store is, the further apart they are.
const (
	// freeLoads is how many loads any tenant may have under way without waiting.
	freeLoads = 4
	// usualDelay is how long a read may wait in a store that is not busy. The gap between loads is
	// gapPerDelay times any further delay.
	usualDelay  = 500 * time.Microsecond
	gapPerDelay = 40
	// maxDelay bounds what one slow read, as in an outage, adds to the gap.
	maxDelay = 10 * time.Millisecond
	// maxLoadWait keeps a store that is slow for other reasons from starving a tenant.
	maxLoadWait = 5 * time.Second
	// quickestFor is how often the quickest read is doubled, so that it follows a move to a farther server.
	quickestFor = time.Minute
	// activeFor is how long a tenant counts as being at work.
	activeFor = 5 * time.Minute
)

// A pacer spaces out the loads of the tenants that have most.
type pacer struct {
	mu sync.Mutex
	// quickest and smoothed are of the times that reads of a head took.
	quickest, smoothed time.Duration
	// quickestAt is when quickest was last doubled.
	quickestAt time.Time
	// lanes has the tenants that are at work, and loads is the sum of their loads.
	lanes map[string]*lane
	loads int
}

// A lane is one tenant's part of a pacer.
type lane struct {
	// nextLoad and nextTick each have an element for the one that goes next. The others wait to add theirs.
	nextLoad, nextTick chan struct{}
	// loads counts those that are under way or wait, and active is when the tenant last loaded
	// or stored anything. The pacer's lock guards both.
	loads  int
	active time.Time
}

// observe takes the time of a read of a head. Each costs the store the same, so what it takes
// beyond the quickest is time spent waiting.
func (p *pacer) observe(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.quickestAt) > quickestFor {
		p.quickest, p.quickestAt = cmp.Or(2*p.quickest, took), time.Now()
	}
	p.quickest = min(p.quickest, took)
	// It rises faster than it falls, since the slow reads are those that other tenants feel.
	if change := min(took, 2*p.quickest+maxDelay) - p.smoothed; change > 0 {
		p.smoothed += change / 16
	} else {
		p.smoothed += change / 128
	}
}

// gap returns the present time between a lane's loads. It is not positive if they need not wait.
func (p *pacer) gap(l *lane) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.loads <= freeLoads || l.loads*len(p.lanes) <= p.loads {
		return 0
	}
	return gapPerDelay * (p.smoothed - 2*p.quickest - usualDelay)
}

// count records that a tenant is at work, and changes its number of loads.
func (p *pacer) count(tenant string, change int) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.lanes[tenant]
	if l == nil {
		l = &lane{nextLoad: make(chan struct{}, 1), nextTick: make(chan struct{}, 1)}
		p.lanes[tenant] = l
	}
	l.active, l.loads, p.loads = time.Now(), l.loads+change, p.loads+change
	return l
}

func (p *pacer) forgetIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.lanes, func(_ string, l *lane) bool { return l.loads == 0 && time.Since(l.active) > activeFor })
}

// BeginLoad returns once a tenant may begin a load, or ctx has ended, and reports whether it
// waited. Call done when the load is over.
func (e *Engine) BeginLoad(ctx context.Context, tenant string) (done func(), waited bool) {
	l, done := e.pacer.count(tenant, 1), func() { e.pacer.count(tenant, -1) }
	if e.pacer.gap(l) <= 0 && len(l.nextLoad) == 0 {
		return done, false
	}
	ctx, cancel := context.WithTimeout(ctx, maxLoadWait)
	defer cancel()
	e.queue(ctx, l, l.nextLoad)
	return done, true
}

// BeginTick is BeginLoad for a timer that has fallen due. Timers have a queue of their own, which
// may take any time, so that thousands of them hold up none of the tenant's people.
func (e *Engine) BeginTick(ctx context.Context, tenant string) (done func()) {
	l := e.pacer.count(tenant, 1)
	e.queue(ctx, l, l.nextTick)
	return func() { e.pacer.count(tenant, -1) }
}

// queue waits for those ahead in one of a lane's queues, and then for the gap.
func (e *Engine) queue(ctx context.Context, l *lane, next chan struct{}) {
	select {
	case next <- struct{}{}:
		defer func() { <-next }()
	case <-ctx.Done():
		return
	}
	if gap := e.pacer.gap(l); gap > 0 {
		select {
		case <-time.After(gap):
		case <-ctx.Done():
		case <-e.Draining:
		}
	}
}
