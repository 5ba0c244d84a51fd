package scheduler

import (
	"slices"

	"github.com/steerway/steerway/store"
)

// A queue holds the sessions that wait for a free worker, longest due first. It
// keeps only the first pollLimit: the store has the rest, and a poll brings them.
type queue struct{ heads []store.Head }

func (q *queue) add(head store.Head) {
	if i := slices.IndexFunc(q.heads, func(h store.Head) bool { return h.ID == head.ID }); i >= 0 {
		if q.heads[i].Log == head.Log && q.heads[i].Seq >= head.Seq {
			return
		}
		q.heads = slices.Delete(q.heads, i, i+1)
	}
	at := len(q.heads)
	for at > 0 && q.heads[at-1].Due.After(head.Due) {
		at--
	}
	q.heads = slices.Insert(q.heads, at, head)
	q.heads = q.heads[:min(len(q.heads), pollLimit)]
}

func (q *queue) pop() (head store.Head, found bool) {
	if len(q.heads) == 0 {
		return head, false
	}
	head, q.heads = q.heads[0], q.heads[1:]
	return head, true
}
