// Package changes hands the store's list of all sessions' changes to a node's readers.
// Readers that keep up share one poller, which runs only while there is one. A reader that
// is behind reads the store itself, so it holds nobody up.
//
// Begin with [Hub.Follow]. poller.go has the shared part. consumer.go has the readers whose
// cursors are kept in the store.
package changes

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

const (
	// checkpointEvery is the least time between two checkpoints for one reader.
	checkpointEvery = time.Second
	// catchUpPage bounds the changes that a reader which is behind holds at once.
	catchUpPage = 256
)

// Hub is a node's source of changes. It is safe for concurrent use.
type Hub struct {
	// outbox is nil if the store keeps no changes.
	outbox store.Outbox
	// open ends at Close.
	open    context.Context
	end     context.CancelFunc
	pollNow chan struct{}
	pollers sync.WaitGroup
	// consumers end after Close, once they have saved their cursors.
	consumers sync.WaitGroup

	// mu guards the fields below, and each poller's count of readers.
	mu            sync.Mutex
	consumerNames map[string]bool
	// poller is nil while there is no reader, and after a failure.
	poller *poller
}

// NewHub makes a hub, which has no goroutine until it has a reader.
func NewHub(s store.Store) *Hub {
	h := &Hub{pollNow: make(chan struct{}, 1), consumerNames: map[string]bool{}}
	h.outbox, _ = s.(store.Outbox)
	h.open, h.end = context.WithCancel(context.Background())
	return h
}

// Wake says that a change has been committed. It never blocks.
func (h *Hub) Wake() {
	select {
	case h.pollNow <- struct{}{}:
	default:
	}
}

// Close ends every reader with [engine.ErrClosed], and waits for the poller and the consumers.
func (h *Hub) Close() {
	h.mu.Lock()
	h.end()
	h.mu.Unlock()
	h.consumers.Wait()
	h.pollers.Wait()
}

// Follow yields a checkpoint and then the changes that q selects, until it yields an error.
func (h *Hub) Follow(ctx context.Context, q event.ChangeQuery) iter.Seq2[event.FleetChange, error] {
	return func(yield func(event.FleetChange, error) bool) {
		reading, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(h.open, cancel)()
		err := h.follow(reading, q, func(c event.FleetChange) bool { return yield(c, nil) })
		switch {
		case err == nil:
		case ctx.Err() != nil:
			yield(event.FleetChange{}, ctx.Err())
		case h.open.Err() != nil:
			yield(event.FleetChange{}, engine.ErrClosed)
		default:
			yield(event.FleetChange{}, err)
		}
	}
}

// follow returns nil once yield has returned false.
func (h *Hub) follow(ctx context.Context, q event.ChangeQuery, yield func(event.FleetChange) bool) error {
	types, err := ParseTypes(q.Types)
	if err != nil {
		return err
	}
	at, end, err := h.locate(ctx, machine.Folded(q.After))
	if err != nil {
		return err
	}
	p, err := h.join(end)
	if err != nil {
		return err
	}
	defer h.leave(p)

	// told is the last cursor that the reader was given.
	told := at
	if !yield(checkpoint(at)) {
		return nil
	}
	checkpointDue := time.NewTimer(checkpointEvery)
	defer checkpointDue.Stop()
	for {
		page, next, grown, err := p.after(at)
		if errors.Is(err, errBehind) {
			page, next, err = h.read(ctx, at, q.Prefix, catchUpPage)
		}
		if err != nil {
			return err
		}
		for _, e := range page {
			if !strings.HasPrefix(e.Session, q.Prefix) || len(types) > 0 && !slices.Contains(types, e.Type) {
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if told = e.place; !yield(e.FleetChange) {
				return nil
			}
		}
		at = next
		var due <-chan time.Time
		if told != at {
			due = checkpointDue.C
		}
		select {
		case <-grown:
		case <-due:
			if told = at; !yield(checkpoint(at)) {
				return nil
			}
			checkpointDue.Reset(checkpointEvery)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func checkpoint(place int64) event.FleetChange {
	return event.FleetChange{Type: event.FleetCheckpoint, Cursor: FormatCursor(place)}
}

// ParseTypes returns types in their usual spelling and without blanks, or refuses one that no change has.
func ParseTypes(types []string) (parsed []string, _ error) {
	known := event.FleetTypes()
	for _, given := range types {
		switch name := machine.Folded(given); {
		case name == "" || slices.Contains(parsed, name):
		case slices.Contains(known, name):
			parsed = append(parsed, name)
		default:
			return nil, event.ErrInvalid.Errorf("%.40q is not a type of change: use %s", given, strings.Join(known, ", "))
		}
	}
	return parsed, nil
}

// locate returns the place that after names, and the end of the list.
func (h *Hub) locate(ctx context.Context, after string) (at, end int64, err error) {
	if h.outbox == nil {
		return 0, 0, event.ErrInvalid.Errorf("this store keeps no changes, as it does not implement store.Outbox; use one that does")
	}
	if after != "" && after != event.FromStart {
		if at, err = ParseCursor(after); err != nil {
			return 0, 0, err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, engine.StoreTimeout)
	defer cancel()
	since := time.Now()
	start, end, err := h.outbox.ChangeRange(bounded)
	// After a failover, a place that the standby lacked would go to another change.
	if confirmer, needed := h.outbox.(store.Confirmer); needed && err == nil {
		err = confirmer.Confirm(bounded, since)
	}
	switch {
	case err != nil:
		return 0, 0, engine.StoreError(ctx, err)
	case after == "":
		return end, end, nil
	case after == event.FromStart:
		return start, end, nil
	case at < start:
		return 0, 0, errExpired
	case at > end:
		return 0, 0, errUnknown
	}
	return at, end, nil
}

var (
	errExpired = event.ErrCursorExpired.Errorf("changes after this cursor are no longer kept; list the sessions to catch up, and follow again from start")
	errUnknown = event.ErrInvalid.Errorf("this cursor is not from this database, or is later than the backup that it was restored from; follow again from start")
)

// An entry is a change and the store's cursor just after it.
type entry struct {
	event.FleetChange
	place int64
}

// read returns a page from the store that has at least the changes with the prefix.
func (h *Hub) read(ctx context.Context, after int64, prefix string, limit int) (page []entry, next int64, err error) {
	bounded, cancel := context.WithTimeout(ctx, engine.StoreTimeout)
	defer cancel()
	// A subagent's last changes may be stored under the ancestor that was deleted.
	root, _, _ := strings.Cut(prefix, "~")
	stored, next, err := h.outbox.Changes(bounded, after, root, limit)
	switch {
	case errors.Is(err, store.ErrCursorExpired):
		return nil, after, errExpired
	case errors.Is(err, store.ErrCursorUnknown):
		return nil, after, errUnknown
	case err != nil:
		return nil, after, engine.StoreError(ctx, err)
	}
	page = make([]entry, len(stored))
	for i, c := range stored {
		cursor := FormatCursor(c.Cursor)
		if err := json.Unmarshal(c.Data, &page[i].FleetChange); err != nil {
			if i > 0 { // the reader gets those ahead of it first
				return page[:i], page[i-1].place, nil
			}
			return nil, after, event.ErrUnreadable.Errorf("a change is damaged (%v); to pass it over, follow again after %s", err, cursor)
		}
		page[i].Cursor, page[i].place = cursor, c.Cursor
	}
	return page, next, nil
}
