package feed

import (
	"context"
	"sync"
	"time"
)

const (
	// textGap is the time between two writes of streamed text, over all of a gatherer's followers.
	textGap = time.Second / 2000
	// textBurst is how many such writes may come at once before any follower pauses.
	textBurst = 500
	// maxTextPause is the longest that a follower lets text gather.
	maxTextPause = 250 * time.Millisecond
)

// Gatherer makes followers pause between pieces of streamed text while together they take very
// many. Each then gets longer pieces. A write to a socket costs far more than a token does, so
// without the pauses a crowd of watchers would leave no processor for steers and stops.
//
// The zero value is ready to use, and is safe for concurrent use.
type Gatherer struct {
	// resuming lets one follower at a time take its text after a pause. During a collection, a
	// goroutine that allocates is first made to help, and a crowd of those would fill every processor.
	// It is taken before a feed's lock.
	resuming sync.Mutex

	mu sync.Mutex
	// booked is the time up to which writes are spoken for, at one in each textGap.
	booked time.Time
}

type gathererKey struct{}

// WithGatherer has the followers that run under ctx share g.
func WithGatherer(ctx context.Context, g *Gatherer) context.Context {
	return context.WithValue(ctx, gathererKey{}, g)
}

// pause counts a write of text, and returns how long its follower should wait before the next.
// That is not positive if it need not wait, as with a nil gatherer.
func (g *Gatherer) pause() time.Duration {
	if g == nil {
		return 0
	}
	const burst = textBurst * textGap
	now := time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	ahead := min(max(g.booked.Sub(now), 0)+textGap, burst+maxTextPause)
	g.booked = now.Add(ahead)
	return ahead - burst
}
