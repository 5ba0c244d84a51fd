package sim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/storetest"
)

func TestMemoryConforms(t *testing.T) {
	storetest.Conform(t, func(*testing.T) store.Store { return newMemory() })
}

var errClosed = errors.New("the store is closed")

// memory is a store without faults, which a [node] adds.
type memory struct {
	mu     sync.Mutex
	closed bool
	heads  map[string]store.Head
	events map[int64][][]byte
	values map[int64]map[string][]byte
	alive  map[string]time.Time
	// changes has all that were ever stored, of which the first so many have expired.
	changes []storedChange
	expired int64
	cursors map[string]int64
	// claims has the owner that last claimed each reader.
	claims map[string]string
}

type storedChange struct {
	store.Change
	stored time.Time
}

func newMemory() *memory {
	return &memory{
		heads: map[string]store.Head{}, events: map[int64][][]byte{},
		values: map[int64]map[string][]byte{}, alive: map[string]time.Time{},
		cursors: map[string]int64{}, claims: map[string]string{},
	}
}

func using[T any](m *memory, do func() T) (result T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return result, errClosed
	}
	return do(), nil
}

func (m *memory) Commit(_ context.Context, txs [][]store.Write) ([]error, error) {
	if slices.ContainsFunc(txs, malformed) {
		return nil, errors.New("a write is malformed")
	}
	return using(m, func() []error {
		refused := make([]error, len(txs))
		for i, tx := range txs {
			if slices.ContainsFunc(tx, m.conflicts) {
				refused[i] = store.ErrConflict
				continue
			}
			for _, w := range tx {
				m.apply(w)
			}
		}
		return refused
	})
}

func malformed(tx []store.Write) bool {
	named := map[string]bool{}
	for _, w := range tx {
		switch adds, puts := len(w.Events) > 0, len(w.Put) > 0; {
		case named[w.Head.ID], w.Delete && (adds || puts), adds && w.Head.Log <= 0, puts && !adds && w.Expect == 0:
			return true
		}
		for _, change := range w.Changes {
			if len(change) == 0 || len(change) > store.MaxChange || len(w.Events) == 0 && !w.Delete {
				return true
			}
		}
		for _, value := range w.Put {
			if len(value) == 0 {
				return true
			}
		}
		named[w.Head.ID] = true
	}
	return false
}

func (m *memory) conflicts(w store.Write) bool {
	head := m.heads[w.Head.ID]
	return head.Seq != w.Expect || w.Expect > 0 && head.Log != w.Head.Log
}

func (m *memory) apply(w store.Write) {
	h := w.Head
	if len(w.Events) > 0 {
		h.Due, h.Updated = h.Due.Truncate(time.Microsecond), h.Updated.Truncate(time.Microsecond)
		h.WakeAt = h.WakeAt.Truncate(time.Microsecond)
		m.heads[h.ID], m.events[h.Log] = h, append(m.events[h.Log], w.Events...)
	}
	for _, data := range w.Changes {
		m.changes = append(m.changes, storedChange{store.Change{Cursor: int64(len(m.changes) + 1), Session: h.ID, Data: data}, time.Now()})
	}
	if len(w.Put) > 0 {
		if m.values[h.Log] == nil {
			m.values[h.Log] = map[string][]byte{}
		}
		maps.Copy(m.values[h.Log], w.Put)
	}
	if !w.Delete {
		return
	}
	for id, gone := range m.heads {
		if id == h.ID || strings.HasPrefix(id, h.ID+"~") {
			delete(m.heads, id)
			delete(m.events, gone.Log)
			delete(m.values, gone.Log)
		}
	}
}

func (m *memory) Heads(_ context.Context, q store.Query) ([]store.Head, error) {
	return using(m, func() (heads []store.Head) {
		for _, h := range m.heads {
			if m.selects(q, h) {
				heads = append(heads, h)
			}
		}
		slices.SortFunc(heads, func(a, b store.Head) (order int) {
			if q.Recent {
				order = b.Updated.Compare(a.Updated)
			} else if !q.DueBy.IsZero() {
				order = a.Due.Compare(b.Due)
			}
			return cmp.Or(order, strings.Compare(a.ID, b.ID))
		})
		if q.IDs == nil && q.Limit > 0 {
			heads = heads[:min(len(heads), q.Limit)]
		}
		return heads
	})
}

func (m *memory) selects(q store.Query, h store.Head) bool {
	switch {
	case q.IDs != nil:
		return slices.Contains(q.IDs, h.ID)
	case q.Owner != "":
		return h.Owner == q.Owner && !h.Due.IsZero()
	case q.DueBy.IsZero():
		return h.Parent == "" && h.ID > q.After && strings.HasPrefix(h.ID, q.Prefix) && (q.Status == "" || h.Status == q.Status)
	case h.Due.IsZero() || h.Due.After(q.DueBy) || !strings.HasPrefix(h.ID, q.Prefix):
		return false
	case h.Owner == "":
		return slices.Contains(q.Agents, h.Agent)
	}
	return !time.Now().Before(m.alive[h.Owner])
}

func (m *memory) Waking(_ context.Context, q store.WakeQuery) ([]store.Head, error) {
	order := func(a, b store.Head) int { return cmp.Or(a.WakeAt.Compare(b.WakeAt), strings.Compare(a.ID, b.ID)) }
	return using(m, func() (heads []store.Head) {
		for _, h := range m.heads {
			if !h.WakeAt.IsZero() && !h.WakeAt.After(q.By) && strings.HasPrefix(h.ID, q.Prefix) && order(h, store.Head{WakeAt: q.After.Time, ID: q.After.ID}) > 0 {
				heads = append(heads, h)
			}
		}
		slices.SortFunc(heads, order)
		return heads[:min(len(heads), cmp.Or(q.Limit, len(heads)))]
	})
}

func (m *memory) Read(_ context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	return using(m, func() (page [][]byte) {
		all := m.events[log]
		for _, data := range all[min(after, int64(len(all))):] {
			page = append(page, data)
			if maxBytes -= len(data); len(page) == limit || maxBytes <= 0 {
				break
			}
		}
		return page
	})
}

func (m *memory) Get(_ context.Context, log int64, key string) ([]byte, error) {
	return using(m, func() []byte { return m.values[log][key] })
}

func (m *memory) Renew(_ context.Context, owner string, ttl time.Duration) error {
	_, err := using(m, func() any {
		m.alive[owner] = time.Now().Add(ttl)
		return nil
	})
	return err
}

func (m *memory) Changes(_ context.Context, after int64, prefix string, limit int) (page []store.Change, next int64, _ error) {
	refusal, err := using(m, func() error {
		switch next = after; {
		case after < 0 || after > int64(len(m.changes)):
			return store.ErrCursorUnknown
		case after < m.expired:
			return store.ErrCursorExpired
		}
		limit = min(cmp.Or(limit, store.MaxChangePage), store.MaxChangePage)
		for ; next < int64(len(m.changes)) && len(page) < limit; next++ {
			if c := m.changes[next]; strings.HasPrefix(c.Session, prefix) {
				page = append(page, c.Change)
			}
		}
		return nil
	})
	return page, next, cmp.Or(err, refusal)
}

func (m *memory) ChangeRange(context.Context) (start, end int64, err error) {
	both, err := using(m, func() [2]int64 { return [2]int64{m.expired, int64(len(m.changes))} })
	return both[0], both[1], err
}

func (m *memory) ExpireChanges(_ context.Context, age time.Duration) error {
	_, err := using(m, func() any {
		for m.expired < int64(len(m.changes)) && time.Since(m.changes[m.expired].stored) >= age {
			m.expired++
		}
		return nil
	})
	return err
}

func (m *memory) SaveCursor(_ context.Context, reader string, cursor int64) error {
	_, err := using(m, func() any {
		m.cursors[reader] = max(m.cursors[reader], cursor)
		return nil
	})
	return err
}

func (m *memory) SavedCursor(_ context.Context, reader string) (cursor int64, found bool, err error) {
	found, err = using(m, func() (found bool) {
		cursor, found = m.cursors[reader]
		return found
	})
	return cursor, found, err
}

func (m *memory) ClaimReader(_ context.Context, reader, owner string) (claimed bool, err error) {
	isAlive := func(owner string) bool { return time.Now().Before(m.alive[owner]) }
	return using(m, func() bool {
		if _, saved := m.cursors[reader]; saved && isAlive(owner) && !isAlive(m.claims[reader]) {
			m.claims[reader] = owner
		}
		return m.claims[reader] == owner && isAlive(owner)
	})
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	return nil
}
