package steerway

import (
	"cmp"
	"context"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// Sessions lists root sessions.
func (rt *Runtime) Sessions(ctx context.Context, q event.SessionQuery) (event.SessionPage, error) {
	status, order := machine.Folded(q.Status), machine.Folded(q.Order)
	if !slices.Contains([]event.Status{"", event.Idle, event.Running, event.Waiting, event.Stopping, event.Paused}, status) {
		return event.SessionPage{}, event.ErrInvalid.Errorf("%.40q is not a status: use idle, running, waiting, stopping or paused", string(q.Status))
	}
	recent := order == event.ByRecency
	if !recent && order != "" && order != event.ByID {
		return event.SessionPage{}, event.ErrInvalid.Errorf("%.40q is not an order: use id or recent", string(q.Order))
	}
	if recent && q.After != "" {
		return event.SessionPage{}, event.ErrInvalid.Errorf("a list in the order recent has one page; leave out after, or order by id")
	}
	limit, err := pageSize(q.Limit, 100)
	if err != nil {
		return event.SessionPage{}, err
	}
	heads, err := rt.engine.Store.Heads(ctx, store.Query{Status: string(status), Prefix: q.Prefix, After: q.After, Recent: recent, Limit: limit + 1})
	if err != nil {
		return event.SessionPage{}, engine.StoreError(ctx, err)
	}
	var page event.SessionPage
	if len(heads) > limit && !recent {
		page.Next = heads[limit-1].ID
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

func pageSize(limit, byDefault int) (int, error) {
	if limit < 0 || limit > 1000 {
		return 0, event.ErrInvalid.Errorf("limit is %d; use 1 to 1000", limit)
	}
	return cmp.Or(limit, byDefault), nil
}
