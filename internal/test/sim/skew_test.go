package sim

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/steerway/steerway/store"
)

// The nodes of a run share one process, and so one time.Now. A node's clock is skewed at its
// edge instead: each time that it sends out is moved ahead by its skew, and each that it
// receives is moved back. Nobody can tell that from a node whose clock is wrong.

// A skew is how far a node's clock is ahead of the world's, in whole milliseconds.
type skew time.Duration

// today begins each time in JSON. A run begins an hour after synctest's midnight, so that no
// skew changes the date.
const today = `"2000-01-01T`

func (w *world) drawSkew() skew {
	return skew((w.upTo(2*w.maxSkew+1) - w.maxSkew).Truncate(time.Millisecond))
}

func (s skew) time(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(time.Duration(s))
}

func (s skew) json(data []byte) []byte {
	if s == 0 || !bytes.Contains(data, []byte(today)) {
		return data
	}
	moved := make([]byte, 0, len(data)+8)
	for {
		start := bytes.Index(data, []byte(today)) + 1
		if start == 0 {
			return append(moved, data...)
		}
		end := start + bytes.IndexByte(data[start:], '"')
		var at time.Time
		if err := at.UnmarshalText(data[start:end]); err != nil {
			panic(err)
		}
		moved, data = s.time(at).AppendFormat(append(moved, data[:start]...), time.RFC3339Nano), data[end:]
	}
}

func (s skew) head(h store.Head) store.Head {
	h.Due, h.Updated, h.WakeAt = s.time(h.Due), s.time(h.Updated), s.time(h.WakeAt)
	return h
}

func (s skew) write(w store.Write) store.Write {
	w.Head, w.Events, w.Changes, w.Put = s.head(w.Head), each(w.Events, s.json), each(w.Changes, s.json), maps.Clone(w.Put)
	for key, value := range w.Put {
		w.Put[key] = s.json(value)
	}
	return w
}

func (s skew) change(c store.Change) store.Change {
	c.Data = s.json(c.Data)
	return c
}

// each returns a copy of a list in which move has been applied to each item.
func each[T any](list []T, move func(T) T) []T {
	list = slices.Clone(list)
	for i := range list {
		list[i] = move(list[i])
	}
	return list
}
