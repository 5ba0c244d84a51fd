package steerway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// Sessions lists root sessions. Attention, Search and pages in the order recent need a store
// that is a [store.Catalog].
func (rt *Runtime) Sessions(ctx context.Context, q event.SessionQuery) (event.SessionPage, error) {
	status, order := machine.Folded(q.Status), machine.Folded(q.Order)
	if !slices.Contains([]event.Status{"", event.Idle, event.Running, event.Waiting, event.Stopping, event.Paused}, status) {
		return event.SessionPage{}, event.ErrInvalid.Errorf("%.40q is not a status: use idle, running, waiting, stopping or paused", string(q.Status))
	}
	recent := order == event.ByRecency
	if !recent && order != "" && order != event.ByID {
		return event.SessionPage{}, event.ErrInvalid.Errorf("%.40q is not an order: use id or recent", string(q.Order))
	}
	if len(q.Search) > store.MaxSearchBytes {
		return event.SessionPage{}, event.ErrInvalid.Errorf("the search has %d bytes; use at most %d", len(q.Search), store.MaxSearchBytes)
	}
	limit, err := pageSize(q.Limit, 100)
	after := store.Position{ID: q.After}
	if recent && err == nil {
		after, err = parsePosition(q.After)
	}
	if err != nil {
		return event.SessionPage{}, err
	}
	heads, hasPages, err := rt.findHeads(ctx, store.Search{
		Status: string(status), Prefix: q.Prefix, Attention: q.Attention, Words: strings.Fields(q.Search), Recent: recent, After: after, Limit: limit + 1,
	})
	if err != nil {
		return event.SessionPage{}, err
	}
	var page event.SessionPage
	if len(heads) > limit && hasPages {
		last := heads[limit-1]
		if page.Next = last.ID; recent {
			page.Next = formatPosition(store.Position{Time: last.Updated, ID: last.ID})
		}
	}
	heads = heads[:min(len(heads), limit)]
	page.Sessions = make([]event.Overview, len(heads))
	for i, head := range heads {
		if page.Sessions[i], err = engine.OverviewOf(head); err != nil {
			return event.SessionPage{}, err
		}
	}
	return page, nil
}

// findHeads runs a search, and reports whether the store could go on to its next page.
func (rt *Runtime) findHeads(ctx context.Context, q store.Search) (heads []store.Head, hasPages bool, err error) {
	catalog, able := rt.engine.Store.(store.Catalog)
	switch {
	case able:
		heads, err = catalog.Find(ctx, q)
	case q.Attention || len(q.Words) > 0 || !q.After.Time.IsZero():
		return nil, false, event.ErrInvalid.Errorf("this store cannot search, select by attention or give pages in the order recent, as it does not implement store.Catalog; use one that does")
	default:
		heads, err = rt.engine.Store.Heads(ctx, store.Query{Status: q.Status, Prefix: q.Prefix, After: q.After.ID, Recent: q.Recent, Limit: q.Limit})
	}
	if err != nil {
		return nil, false, engine.StoreError(ctx, err)
	}
	return heads, able || !q.Recent, nil
}

// formatPosition returns the Next of a page of a list that is ordered by time. No root
// session's id has this form, so an id is not taken for one.
func formatPosition(p store.Position) string { return fmt.Sprintf("%d~%s", p.Time.UnixMicro(), p.ID) }

// parsePosition is the inverse of formatPosition. It gives the start of the list for "".
func parsePosition(next string) (store.Position, error) {
	if next = strings.TrimSpace(next); next == "" {
		return store.Position{}, nil
	}
	digits, id, _ := strings.Cut(next, "~")
	micros, err := strconv.ParseUint(digits, 10, 57) // as far as every database's times go
	if err != nil || id == "" {
		return store.Position{}, event.ErrInvalid.Errorf("after is %.40q; give the next of the page before, from the same list in the same order", next)
	}
	return store.Position{Time: time.UnixMicro(int64(micros)), ID: id}, nil
}

func pageSize(limit, byDefault int) (int, error) {
	if limit < 0 || limit > 1000 {
		return 0, event.ErrInvalid.Errorf("limit is %d; use 1 to 1000", limit)
	}
	return cmp.Or(limit, byDefault), nil
}
