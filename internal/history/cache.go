package history

import (
	"context"
	"sync/atomic"
	"time"
	"weak"
)

// cacheLinger is how long a cache waits for a session's next turn.
const cacheLinger = 5 * time.Second

// Cache is where a provider keeps what it has made of one session's history, for that
// session's next request. A feed has it beside the history, so it never outlasts
// that, and replaces it whenever the history is rewritten. A nil Cache keeps nothing.
type Cache struct{ kept atomic.Pointer[any] }

// Take empties the cache, and returns what it held, or nil. So no two requests share a value.
func (c *Cache) Take() any {
	if c == nil {
		return nil
	}
	if kept := c.kept.Swap(nil); kept != nil {
		return *kept
	}
	return nil
}

// Put replaces what the cache holds.
func (c *Cache) Put(value any) {
	if c != nil {
		c.kept.Store(&value)
	}
}

// Rest is called when a turn ends or parks. It empties the cache soon, unless a request uses
// it first, since a watcher can keep a resting session's history in memory for days.
func (c *Cache) Rest() {
	kept := c.kept.Load()
	if kept == nil {
		return
	}
	// The timer must keep nothing of a session that is deleted or evicted meanwhile.
	cache, value := weak.Make(c), weak.Make(kept)
	time.AfterFunc(cacheLinger, func() {
		if c := cache.Value(); c != nil {
			c.kept.CompareAndSwap(value.Value(), nil)
		}
	})
}

type cacheKey struct{}

// WithCache returns a context that carries a cache to the provider of a step's request.
func WithCache(ctx context.Context, c *Cache) context.Context {
	return context.WithValue(ctx, cacheKey{}, c)
}

// CacheOf returns the cache that ctx carries, or nil.
func CacheOf(ctx context.Context) *Cache {
	c, _ := ctx.Value(cacheKey{}).(*Cache)
	return c
}
