package engine

import (
	"context"
	"errors"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// Erase deletes a tree without reading it, for one whose log cannot be used or added to.
func (e *Engine) Erase(ctx context.Context, root string) error {
	heads, err := e.heads(ctx, []string{root})
	head, exists := heads[root]
	if !exists {
		return err
	}
	return Outlast(ctx, func(context.Context) error {
		if err := e.erase(head); err != nil {
			return inDoubt(err)
		}
		return nil
	})
}

// erase deletes a tree whose root is still at head, or returns store.ErrConflict.
func (e *Engine) erase(head store.Head) error {
	w := store.Write{Head: store.Head{ID: head.ID, Log: head.Log}, Expect: head.Seq, Delete: true, Changes: [][]byte{deletionOf(head)}}
	if err := e.committer.commitAlone([]store.Write{w}); err != nil {
		return err
	}
	e.announce(&w)
	e.catchUp(head.ID)
	return nil
}

// EraseIdle deletes the root sessions that have been idle since before a time,
// with their descendants. One that gets a message meanwhile stays.
func (e *Engine) EraseIdle(ctx context.Context, before time.Time) (erased int, err error) {
	q := store.Query{Status: string(event.Idle), Limit: 1000}
	for {
		heads, err := e.Store.Heads(ctx, q)
		if err != nil || len(heads) == 0 {
			return erased, err
		}
		for _, head := range heads {
			if !head.Updated.Before(before) || !head.Due.IsZero() || !head.WakeAt.IsZero() || awaitsResults(head) || ctx.Err() != nil {
				continue
			}
			if err := e.erase(head); err == nil {
				erased++
			} else if !errors.Is(err, store.ErrConflict) {
				return erased, err
			}
		}
		q.After = heads[len(heads)-1].ID
	}
}
