package postgres_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
)

// watchedContext tells when a call first looks at its end, which the call does as it queues.
type watchedContext struct {
	context.Context
	queued func()
}

func (c watchedContext) Done() <-chan struct{} {
	c.queued()
	return c.Context.Done()
}

func TestACommitDoesNotQueueBehindAFloodOfReads(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url+"&pool_max_conns=1")
	lock := must(admin(t, url).Begin(t.Context()))
	must(lock.Exec(t.Context(), "LOCK steerway_values"))

	var calls, queuing sync.WaitGroup
	queue := func(call func(context.Context) error) {
		queuing.Add(1)
		calls.Go(func() {
			if err := call(watchedContext{t.Context(), sync.OnceFunc(queuing.Done)}); err != nil {
				t.Error(err)
			}
		})
		queuing.Wait()
	}
	const reads = 1000
	var overtaken atomic.Int64
	for range reads {
		queue(func(ctx context.Context) error {
			value, err := s.Get(ctx, 1, "k")
			if value != nil {
				overtaken.Add(1)
			}
			return err
		})
	}
	queue(func(ctx context.Context) error {
		_, err := s.Commit(ctx, [][]store.Write{appending(0, 0)})
		return err
	})
	ok(t, lock.Rollback(t.Context()))
	calls.Wait()
	if n := overtaken.Load(); n < reads/10 {
		t.Errorf("the commit went ahead of only %d of %d reads that were waiting", n, reads)
	}
}
