package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

const (
	// A snapshot is stored once the log's tail has this many more events, or
	// bytes, than the snapshot would cost. That bounds both the time to open a
	// session and the share of snapshots in what is written.
	tailEvents = 128
	tailBytes  = 1 << 20

	readEvents = 512
	readBytes  = 4 << 20
)

// A member is one session of a tree.
type member struct {
	id string
	// state is nil until it is read. stored is how much of it is on disk.
	state  *machine.State
	stored int64
	// current says that state was up to date when last heard of.
	current bool
	used    time.Time
	feed    *Feed
	records records

	overview        overview
	encodedOverview []byte

	tail struct{ events, bytes int }
}

// distrust has the member read again: all of it if its state is ahead of the
// store or may be half changed, and otherwise only what is new.
func (m *member) distrust(wholly bool) {
	m.current = false
	if wholly || m.state != nil && m.state.Seq != m.stored {
		m.state = nil
	}
}

// forget is for a session that was deleted.
func (m *member) forget() {
	if m.feed != nil {
		m.feed.end()
	}
	*m = member{id: m.id, used: m.used}
}

// load brings the member up to date with the store.
func (m *member) load(t *tree) error {
	e := t.engine
	heads, err := e.heads([]string{m.id})
	if err != nil {
		return err
	}
	head, exists := heads[m.id]
	if !exists {
		head.Log = 1 + rand.Int64N(math.MaxInt64)
	}
	if m.feed == nil || m.feed.log != head.Log {
		m.forget()
		m.feed = newFeed(t, m.id, head.Log)
	}
	if m.state == nil {
		if err := m.loadSnapshot(e, head); err != nil {
			return err
		}
	}
	var events []event.Event
	var raw [][]byte
	for m.state.Seq < head.Seq {
		page, rawPage, err := e.read(head.Log, m.state.Seq, readEvents)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			panic(fmt.Sprintf("it ends at event %d instead of %d", m.state.Seq, head.Seq))
		}
		for _, next := range page {
			if next.Seq <= head.Seq {
				if key, value := machine.RecordOf(m.state, next); key != "" {
					m.records.add(key, value)
				}
				m.state.Apply(next)
				events, raw = append(events, next), append(raw, rawPage[next.Seq-page[0].Seq])
			}
		}
	}
	m.grow(raw)
	m.stored, m.current = m.state.Seq, true
	m.feed.publish(m.stored, events, raw, m.state.Signal())
	return nil
}

func (m *member) loadSnapshot(e *Engine, head store.Head) error {
	state := &machine.State{ID: m.id, Log: head.Log}
	if head.Seq > 0 {
		data, err := e.get(head.Log, machine.SnapshotKey)
		if err != nil {
			return err
		}
		// A snapshot only saves time, so one that cannot be read is passed over.
		if data != nil && json.Unmarshal(data, state) != nil {
			state = &machine.State{ID: m.id, Log: head.Log}
		}
	}
	m.state, m.records, m.tail.events, m.tail.bytes = state, records{}, 0, 0
	if state.Seq == 0 {
		m.records.saved = map[uint64]struct{}{}
	}
	return nil
}

func (m *member) grow(events [][]byte) {
	m.tail.events += len(events)
	for _, data := range events {
		m.tail.bytes += len(data)
	}
}

func (m *member) snapshotIfDue(w *store.Write) {
	m.grow(w.Events)
	const bytesPerWeight = 256
	if weight := m.state.Weight(); m.tail.events < tailEvents+weight && m.tail.bytes < tailBytes+weight*bytesPerWeight {
		return
	}
	data, err := json.Marshal(m.state)
	if err != nil {
		return // the log alone is enough
	}
	if w.Put == nil {
		w.Put = map[string][]byte{}
	}
	w.Put[machine.SnapshotKey] = data
	m.records.saveInto(w.Put)
	m.tail.events, m.tail.bytes = 0, 0
}

func (e *Engine) get(log int64, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	data, err := e.Store.Get(ctx, log, key)
	if err != nil {
		return nil, Unavailable(err)
	}
	return data, nil
}

func (e *Engine) read(log, after int64, limit int) ([]event.Event, [][]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	raw, err := e.Store.Read(ctx, log, after, limit, readBytes)
	if errors.Is(err, store.ErrDamaged) {
		return nil, nil, event.ErrUnreadable.Errorf("the session's log cannot be read after event %d: %v", after, err)
	}
	if err != nil {
		return nil, nil, Unavailable(err)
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
