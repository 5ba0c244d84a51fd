package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/store"
)

const (
	// A snapshot is stored once the log's tail has this many more events, or
	// bytes, than the snapshot would cost. That bounds both the time to open a
	// session and the share of snapshots in what is written.
	tailEvents = 128
	tailBytes  = 1 << 20

	readEvents = 512
)

// A cachedSession is what a tree keeps in memory of one of its sessions. Only the tree's
// driver uses it.
type cachedSession struct {
	id string
	// state is nil until it is read.
	state *machine.State
	// stored is the seq up to which state is on disk.
	stored int64
	// current says that state was up to date when last heard of.
	current bool
	used    time.Time
	feed    *feed.Feed
	records records

	// lastHead is the latest that this node has stored.
	lastHead store.Head
	// overview is the latest that was encoded. It may be ahead of lastHead, by a batch in flight.
	overview        overview
	encodedOverview []byte

	// tail is the size of the log since its last snapshot.
	tail struct{ events, bytes int }
}

// distrust has the session read again: all of it if its state is ahead of the
// store or may be half changed, and otherwise only what is new.
func (c *cachedSession) distrust(wholly bool) {
	c.current = false
	if wholly || c.state != nil && c.state.Seq != c.stored {
		c.state = nil
	}
}

// forget empties a session that was deleted, and tells its readers.
func (c *cachedSession) forget(t *tree) {
	if c.feed != nil {
		t.removeFeed(c.id)
		c.feed.End()
	}
	*c = cachedSession{id: c.id, used: c.used}
}

// load brings the session up to date with the store. That counts against tenant, or else
// against the session's own.
func (c *cachedSession) load(t *tree, tenant string) (err error) {
	e, since := t.engine, time.Now()
	var head store.Head
	if tenant == "" {
		if head, err = e.Head(context.Background(), c.id); err != nil {
			return err
		}
	}
	pacing := t.pacing
	if tenant == "" && head.Due.IsZero() && (head.Seq == 0 || head.Status == string(event.Idle)) {
		pacing = context.Background() // there is nothing to stop, so a flood of stops is paced too
	}
	done, waited := e.BeginLoad(pacing, cmp.Or(tenant, head.Tenant))
	defer done()
	if waited || tenant != "" {
		since = time.Now()
		if head, err = e.Head(context.Background(), c.id); err != nil {
			return err
		}
	}
	exists := head.Seq > 0
	if !exists {
		head.Log = 1 + rand.Int64N(math.MaxInt64)
	}
	if c.feed == nil || c.feed.Log() != head.Log {
		c.forget(t)
		c.feed = t.addFeed(c.id, head.Log)
	}
	if c.state == nil {
		if err := c.loadSnapshot(e, head); err != nil {
			return err
		}
	}
	var events []event.Event
	var raw [][]byte
	for c.state.Seq < head.Seq {
		page, rawPage, err := e.read(context.Background(), head.Log, c.state.Seq, int(min(head.Seq-c.state.Seq, readEvents)), feed.ReadBytes)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			panic(fmt.Sprintf("it ends at event %d instead of %d", c.state.Seq, head.Seq))
		}
		for _, next := range page {
			if key, value := machine.RecordOf(c.state, next); key != "" {
				c.records.add(key, value)
			}
			c.state.Apply(next)
		}
		events, raw = append(events, page...), append(raw, rawPage...)
	}
	// What is new to this node, be it a deletion, may come from a commit in doubt.
	if c.state.Seq != c.stored || !exists {
		if err := e.confirm(since); err != nil {
			return StoreError(context.Background(), err)
		}
	}
	c.grow(raw)
	c.stored, c.current = c.state.Seq, true
	c.feed.Publish(c.stored, events, raw, c.state.Signal())
	return nil
}

func (c *cachedSession) loadSnapshot(e *Engine, head store.Head) error {
	state := &machine.State{ID: c.id, Log: head.Log}
	if head.Seq > 0 {
		data, err := e.get(context.Background(), head.Log, machine.SnapshotKey)
		if err != nil {
			return err
		}
		// A snapshot only saves time, so one that cannot be read is passed over.
		if data != nil && json.Unmarshal(data, state) != nil {
			state = &machine.State{ID: c.id, Log: head.Log}
		}
	}
	c.state, c.records, c.tail.events, c.tail.bytes = state, records{}, 0, 0
	if state.Seq == 0 {
		c.records.saved = map[uint64]struct{}{}
	}
	return nil
}

func (c *cachedSession) grow(events [][]byte) {
	c.tail.events += len(events)
	for _, data := range events {
		c.tail.bytes += len(data)
	}
}

func (c *cachedSession) snapshotIfDue(w *store.Write) {
	c.grow(w.Events)
	const bytesPerWeight = 256
	if weight := c.state.Weight(); c.tail.events < tailEvents+weight && c.tail.bytes < tailBytes+weight*bytesPerWeight {
		return
	}
	data, err := json.Marshal(c.state)
	if err != nil {
		return // the log alone is enough
	}
	if w.Put == nil {
		w.Put = map[string][]byte{}
	}
	w.Put[machine.SnapshotKey] = data
	c.records.saveInto(w.Put)
	c.tail.events, c.tail.bytes = 0, 0
}

// Head reads a session's head, whose Seq is 0 if there is no such session.
func (e *Engine) Head(ctx context.Context, session string) (store.Head, error) {
	began := time.Now()
	heads, err := e.heads(ctx, []string{session})
	if err == nil {
		e.pacer.observe(time.Since(began))
	}
	return heads[session], err
}

func (e *Engine) get(ctx context.Context, log int64, key string) ([]byte, error) {
	bounded, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	data, err := e.Store.Get(bounded, log, key)
	if err != nil {
		return nil, StoreError(ctx, err)
	}
	return data, nil
}

func (e *Engine) read(ctx context.Context, log, after int64, limit, maxBytes int) ([]event.Event, [][]byte, error) {
	bounded, cancel := context.WithTimeout(ctx, StoreTimeout)
	defer cancel()
	raw, err := e.Store.Read(bounded, log, after, limit, maxBytes)
	if errors.Is(err, store.ErrDamaged) {
		return nil, nil, event.ErrUnreadable.Errorf("the session's log cannot be read after event %d: %v", after, err)
	}
	if err != nil {
		return nil, nil, StoreError(ctx, err)
	}
	events := make([]event.Event, len(raw))
	for i, data := range raw {
		seq := after + int64(i) + 1
		if err := events[i].UnmarshalJSON(data); err != nil {
			return nil, nil, event.ErrUnreadable.Errorf("event %d of the session's log is damaged: %v", seq, err)
		}
		if events[i].Seq != seq {
			return nil, nil, event.ErrUnreadable.Errorf("event %d of the session's log is missing", seq)
		}
	}
	return events, raw, nil
}
