package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

const (
	maxGroup   = 512
	maxWriters = 2
	// So many are worth a commit beside the one in flight, rather than a wait for it, if
	// that has no more. Groups of one size keep both this process and the database busy.
	secondGroup = 16
	// A transaction of this many bytes commits alone, so that a group of small
	// ones is never as slow as it is.
	heavyBytes = 256 << 10
)

var commitWaits = []time.Duration{10 * time.Millisecond, 100 * time.Millisecond}

// commit stores a transaction, or returns store.ErrConflict or an error after
// which it may or may not be stored.
func (e *Engine) commit(tx []store.Write, id string) error {
	if !slices.ContainsFunc(tx, func(w store.Write) bool { return len(w.Events) > 0 || len(w.Put) > 0 || w.Delete }) {
		return e.check(tx)
	}
	for attempt := 0; ; attempt++ {
		err := e.committer.commit(tx)
		switch conflict := errors.Is(err, store.ErrConflict); {
		case conflict && attempt > 0:
			return e.checkLanded(tx, id)
		case conflict || err == nil:
			return err
		case attempt == len(commitWaits) || !e.sleep(commitWaits[attempt]):
			return inDoubt(err)
		}
	}
}

func inDoubt(err error) error {
	return event.ErrUnavailable.Errorf("the commit failed, so the change may not be stored; repeat it, under the same id, once this is mended: %v", err)
}

// IsStoreFailure reports whether a command was refused because the store failed, and not
// because of a shutdown or of other nodes' writes.
func IsStoreFailure(err error) bool {
	return errors.Is(err, event.ErrUnavailable) && !errors.Is(err, ErrClosed) && !errors.Is(err, errContended)
}

// check does for a transaction that writes nothing what a commit would, without
// waiting behind the commits of other sessions.
func (e *Engine) check(tx []store.Write) error {
	ids := make([]string, len(tx))
	for i, w := range tx {
		ids[i] = w.Head.ID
	}
	heads, err := e.heads(context.Background(), ids)
	if err != nil {
		return err
	}
	for _, w := range tx {
		if head := heads[w.Head.ID]; head.Seq != w.Expect || w.Expect > 0 && head.Log != w.Head.Log {
			return store.ErrConflict
		}
	}
	return nil
}

func (e *Engine) heads(ctx context.Context, ids []string) (map[string]store.Head, error) {
	bounded, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	heads, err := e.Store.Heads(bounded, store.Query{IDs: ids})
	if err != nil {
		return nil, StoreError(ctx, err)
	}
	byID := make(map[string]store.Head, len(heads))
	for _, head := range heads {
		byID[head.ID] = head
	}
	return byID, nil
}

// checkLanded finds out whether a repeated transaction conflicted with itself,
// which it did if the first event that it wrote carries its commit id.
func (e *Engine) checkLanded(tx []store.Write, id string) error {
	i := slices.IndexFunc(tx, func(w store.Write) bool { return len(w.Events) > 0 })
	if i < 0 {
		return store.ErrConflict
	}
	since := time.Now()
	events, _, err := e.read(context.Background(), tx[i].Head.Log, tx[i].Expect, 1, 1)
	switch {
	case err != nil:
		return inDoubt(err)
	case len(events) == 0 || events[0].Commit != id:
		return store.ErrConflict
	}
	if err := e.confirm(since); err != nil {
		return inDoubt(err)
	}
	return nil
}

// confirm returns nil once what was read since a time is as durable as a commit. A store
// may show a commit whose writer was told that it failed, and lose it in a failover.
func (e *Engine) confirm(since time.Time) error {
	confirmer, needed := e.Store.(store.Confirmer)
	if !needed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), StoreTimeout)
	defer cancel()
	return confirmer.Confirm(ctx, since)
}

// A committer groups transactions without a timer: those that arrive while one
// group is being written form the next.
type committer struct {
	store store.Store
	// overlaps says that the store is a server, which can take two groups at once.
	overlaps bool

	mu      sync.Mutex
	waiting []*request
	// writers counts the groups in flight, and writing their transactions.
	writers, writing int
	// gathering says that a transaction is letting others join it before their group sets out.
	gathering bool
	// lastLog is a log of the latest group.
	lastLog int64
}

type request struct {
	tx   []store.Write
	done chan error
}

func (c *committer) commit(tx []store.Write) error {
	if size(tx) >= heavyBytes {
		return c.commitAlone(tx)
	}
	r := &request{tx: tx, done: make(chan error, 1)}
	c.mu.Lock()
	c.waiting = append(c.waiting, r)
	if c.writers == 0 && !c.gathering && c.lastLog != tx[0].Head.Log {
		// Other sessions are at work, so those that can run get to join first. With one
		// processor they could not do so during the commit, and each would have its own.
		c.gathering = true
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
		c.gathering = false
	}
	group := c.nextGroup()
	c.mu.Unlock()
	// The first to arrive writes, which spares a lone session two hand-overs.
	if group = c.writeGroup(group); group != nil {
		go func() {
			for group != nil {
				group = c.writeGroup(group)
			}
		}()
	}
	return <-r.done
}

// commitAlone keeps a transaction from sharing the delay, or the failure, of others.
func (c *committer) commitAlone(tx []store.Write) error {
	r := &request{tx: tx, done: make(chan error, 1)}
	c.write([]*request{r})
	return <-r.done
}

// nextGroup returns nil unless a group may set out now.
func (c *committer) nextGroup() []*request {
	n := min(len(c.waiting), maxGroup)
	if n == 0 || c.gathering || c.writers > 0 && (c.writers == maxWriters || !c.overlaps || n < max(secondGroup, c.writing)) {
		return nil
	}
	group := c.waiting[:n:n]
	c.lastLog = group[0].tx[0].Head.Log
	c.waiting, c.writers, c.writing = c.waiting[n:], c.writers+1, c.writing+n
	return group
}

func (c *committer) writeGroup(group []*request) (next []*request) {
	if group == nil {
		return nil
	}
	c.write(group)
	clear(group)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writers, c.writing = c.writers-1, c.writing-len(group)
	return c.nextGroup()
}

func (c *committer) write(group []*request) {
	txs := make([][]store.Write, len(group))
	for i, r := range group {
		txs[i] = r.tx
	}
	ctx, cancel := context.WithTimeout(context.Background(), StoreTimeout)
	defer cancel()
	refused, err := c.store.Commit(ctx, txs)
	for i, r := range group {
		if err != nil {
			r.done <- err
		} else {
			r.done <- refused[i]
		}
	}
}

func size(tx []store.Write) (bytes int) {
	for _, w := range tx {
		for _, data := range w.Events {
			bytes += len(data)
		}
		for _, data := range w.Put {
			bytes += len(data)
		}
	}
	return bytes
}
