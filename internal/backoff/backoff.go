// Package backoff paces the requests of all sessions to a model's host that is in trouble.
//
// A [Limiter] lets every request through until several sessions in a row have failed. From
// then on requests queue, and leave at a rate that failures lower and answers raise. pace.go
// has the rules for that rate, and this file has the queue.
package backoff

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// stepPatience is how long a step's request waits before it is deferred. It is short because
	// a waiting request holds a worker, and lacks any steer that has arrived since it was made.
	stepPatience = 2 * time.Second
	// summaryPatience is longer because a summary may take several requests, and deferring
	// one of them loses the others. It is well below the time after which a request has stalled.
	summaryPatience = time.Minute
	// longestDeferral bounds how late a session learns that the host is back.
	longestDeferral = 15 * time.Second
	// keepPlace is how long a deferred session keeps its place in the queue.
	keepPlace = 2 * longestDeferral
	// sweepEvery is how often sessions that have not come back are forgotten.
	sweepEvery = 5 * time.Second
)

// Limiter decides when requests go to one model at one host. It is safe for concurrent use.
type Limiter struct {
	mu   sync.Mutex
	pace pace
	// waiters are the requests that are in Wait, oldest first.
	waiters []*waiter
	// lastAdmitted has when each tenant last had a request leave the queue.
	lastAdmitted map[string]time.Time
	// places has each session that is waiting or was deferred.
	places map[string]place
	// timer admits the first waiter. It is nil while there is none.
	timer *time.Timer
	swept time.Time
}

// A place is a session's position in the queue. It outlasts a deferred request, so that
// newer sessions do not overtake the next one.
type place struct{ since, expires time.Time }

type waiter struct {
	tenant, session string
	since           time.Time
	// admitted is closed when the request may go.
	admitted chan struct{}
}

// DeferredError says that a request was not sent, and should be made again later.
type DeferredError struct {
	After time.Duration
	// RateLimited says that the host's latest failure was a rate limit.
	RateLimited bool
}

func (*DeferredError) Error() string { return "the request was held back" }

// Wait returns nil once a session's request may be sent, which is at once if the host is
// healthy. Otherwise it returns ctx's error or, after a bounded wait, a [*DeferredError].
// Report what became of a sent request to Answered or Failed.
func (l *Limiter) Wait(ctx context.Context, tenant, session string, summary bool) error {
	patience := stepPatience
	if summary {
		patience = summaryPatience
	}
	w := l.join(tenant, session, summary, patience)
	if w == nil {
		return nil
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case <-w.admitted:
		return nil
	case <-timeout.C:
	case <-ctx.Done():
	}
	return l.leave(w, ctx.Err())
}

// join queues a request, or returns nil if it need not wait.
func (l *Limiter) join(tenant, session string, summary bool, patience time.Duration) *waiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.sweep(now)
	if !l.pace.isSlowed() || l.pace.takeProbe(session, now) {
		delete(l.places, session)
		return nil
	}
	w := &waiter{tenant: tenant, session: session, since: now, admitted: make(chan struct{})}
	if kept, found := l.places[session]; found {
		w.since = kept.since
	}
	l.places[session] = place{since: w.since, expires: now.Add(patience + keepPlace)}
	// A summary goes first, since its session must still queue for the step that follows.
	if summary && !l.pace.hasFailed(session) {
		w.since = time.Time{}
	}
	behind, _ := slices.BinarySearchFunc(l.waiters, w, func(other, w *waiter) int {
		if other.since.After(w.since) {
			return 1
		}
		return -1
	})
	l.waiters = slices.Insert(l.waiters, behind, w)
	l.admit(now)
	return w
}

// leave takes a request out of the queue because it was cancelled or, if cancelled is nil,
// because it has waited long enough. It returns Wait's result.
func (l *Limiter) leave(w *waiter, cancelled error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.waiters, w)
	if i < 0 {
		return cancelled // it was admitted meanwhile
	}
	l.waiters = slices.Delete(l.waiters, i, i+1)
	now := time.Now()
	l.admit(now)
	if cancelled != nil {
		return cancelled // the place stays for the request that follows an urgent steer
	}
	// Deferred sessions come back spread over the time that the queue needs to empty.
	spread := min(max(l.pace.timeFor(len(l.places), now), time.Second), longestDeferral)
	return &DeferredError{After: 1 + rand.N(spread), RateLimited: l.pace.rateLimited}
}

// admit lets go the waiters that are due, and sets the timer for the next.
func (l *Limiter) admit(now time.Time) {
	for len(l.waiters) > 0 && l.pace.take(now) {
		// Tenants take turns, each with its oldest request.
		w := slices.MinFunc(l.waiters, func(a, b *waiter) int { return l.lastAdmitted[a.tenant].Compare(l.lastAdmitted[b.tenant]) })
		l.waiters, l.lastAdmitted[w.tenant] = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w }), now
		delete(l.places, w.session)
		close(w.admitted)
	}
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if len(l.waiters) > 0 {
		l.timer = time.AfterFunc(l.pace.due().Sub(now), func() { l.update(func(time.Time) {}) })
	}
}

// update applies a change to the pace, and then admits whoever is due.
func (l *Limiter) update(change func(now time.Time)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	change(now)
	l.admit(now)
}

// Answered records that the host has taken a session's request.
func (l *Limiter) Answered(session string) {
	l.update(func(time.Time) { l.pace.answered(session) })
}

// Failed records a passing failure of a request that the host has not answered.
func (l *Limiter) Failed(f Failure) {
	l.update(func(now time.Time) { l.pace.failed(f, now) })
}

// sweep forgets the sessions that have not come back, and ends a back-off that is over.
func (l *Limiter) sweep(now time.Time) {
	if now.Sub(l.swept).Abs() < sweepEvery {
		return
	}
	l.swept = now
	maps.DeleteFunc(l.places, func(_ string, p place) bool { return now.After(p.expires) })
	maps.DeleteFunc(l.lastAdmitted, func(_ string, at time.Time) bool { return now.Sub(at) > keepPlace })
	l.pace.forget(now, l.places)
	if len(l.places) == 0 && len(l.waiters) == 0 {
		l.pace.endIfCalm(now)
	}
}
