package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
)

// A batch is the commands of one tree that will share a transaction.
type batch struct {
	commit string
	ops    []*op
	writes []*write
	// urgent says that somebody waits for the batch, so it is committed as soon as it can be.
	urgent  bool
	deletes bool
	// room spares allocations in the usual batch: a step's half, in one session.
	room struct {
		ops    [4]*op
		writes [1]*write
		write  write
		events [2]event.Event
		raw    [2][]byte
		tx     [1]store.Write
	}
}

func newBatch() *batch {
	b := &batch{commit: NewID("")}
	b.ops, b.writes = b.room.ops[:0], b.room.writes[:0]
	return b
}

func (b *batch) newWrite(seen touch) *write {
	w := &b.room.write
	if len(b.writes) == 0 {
		w.events, w.Events = b.room.events[:0], b.room.raw[:0]
	} else {
		w = &write{}
	}
	w.session, w.Expect, w.Head.ID, w.Head.Log = seen.session, seen.seq, seen.session.id, seen.session.state.Log
	b.writes = append(b.writes, w)
	return w
}

// A write is one session's share of a batch. It is a mere check if the session
// was only looked at.
type write struct {
	store.Write
	session *cachedSession
	events  []event.Event
	signal  machine.Signal
}

func (b *batch) find(c *cachedSession) *write {
	if b == nil {
		return nil
	}
	for _, w := range b.writes {
		if w.session == c {
			return w
		}
	}
	return nil
}

func (b *batch) add(o *op, touched []touch, changes []*machine.Change) error {
	b.ops = append(b.ops, o)
	for _, seen := range touched {
		w := b.find(seen.session)
		if w == nil {
			w = b.newWrite(seen)
		}
		for _, change := range changes {
			if change.State != seen.session.state {
				continue
			}
			if err := w.add(change, b.commit); err != nil {
				return err
			}
			b.deletes = b.deletes || change.Delete
		}
	}
	return nil
}

func (w *write) add(change *machine.Change, commit string) error {
	for _, e := range change.Events {
		e.Commit = commit
		data, err := e.MarshalJSON()
		if err != nil {
			return err
		}
		w.events, w.Events = append(w.events, e), append(w.Events, data)
		if listed := changeOf(change.State, e); listed != nil {
			w.Changes = append(w.Changes, listed)
		}
	}
	for _, r := range change.Records {
		w.session.records.add(r.Key, r.Value)
	}
	if w.Put == nil {
		w.Put = change.Put
	} else {
		maps.Copy(w.Put, change.Put)
	}
	w.Delete = w.Delete || change.Delete
	return nil
}

// seal makes the transaction, while the states are exactly as the batch leaves
// them.
func (b *batch) seal(keepsTimers bool) []store.Write {
	for _, w := range b.writes {
		if w.Delete {
			b.addDeletion(w)
		}
	}
	tx := slices.Grow(b.room.tx[:0], len(b.writes))[:len(b.writes)]
	for i, w := range b.writes {
		if b.erases(w) {
			w.events, w.Events, w.Put = nil, nil, nil
		}
		if len(w.Events) > 0 {
			w.Head, w.signal = w.session.head(keepsTimers), w.session.state.Signal()
			w.SameHead = w.session.lastHead.Seq == w.Expect && isSameHead(&w.session.lastHead, &w.Head)
			w.session.snapshotIfDue(&w.Write)
		}
		tx[i] = w.Write
		tx[i].Delete = w.Delete && w.Expect > 0
	}
	return tx
}

func (b *batch) erases(w *write) bool {
	return b.deletes && slices.ContainsFunc(b.writes, func(other *write) bool {
		return other.Delete && within(w.Head.ID, other.Head.ID)
	})
}

func within(id, ancestor string) bool { return id == ancestor || strings.HasPrefix(id, ancestor+"~") }

// publish lets out what the batch did, now that it is on disk.
func (b *batch) publish(t *tree) {
	for _, w := range b.writes {
		if len(w.Events) > 0 {
			if slices.ContainsFunc(w.events, machine.WakesOthers) {
				t.landed.Wake()
			}
			w.session.stored, w.session.lastHead = w.Head.Seq, w.Head
			if w.Head.Updated.Sub(t.active) > activeFor/10 {
				t.active = w.Head.Updated
				t.engine.pacer.count(w.Head.Tenant, 0)
			}
			w.session.feed.Publish(w.Head.Seq, w.events, w.Events, w.signal)
			t.engine.Committed(w.Head, w.events)
		}
		if len(w.Events) > 0 || w.Delete {
			t.engine.announce(&w.Write)
		}
		if !w.Delete {
			continue
		}
		for id, c := range t.sessions {
			if within(id, w.Head.ID) {
				c.forget(t)
			}
		}
	}
}
