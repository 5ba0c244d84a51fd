package scheduler

import (
	"slices"
	"time"

	"github.com/steerway/steerway/store"
)

// maxQueued bounds a node's queue. The store has the rest, and a poll brings them.
const maxQueued = 10_000

// A queue holds the sessions that wait for a free worker, in one lane for each class.
type queue struct {
	lanes map[class]*lane
	byID  map[string]*queued
	// tickets is the latest number given to a lane or a session. A later one is higher.
	tickets uint64
}

// A lane holds the waiting sessions of one class, longest due first. It is never empty.
type lane struct {
	class
	sessions []*queued
	// ticket is from when the lane was made, or was last given a worker.
	ticket uint64
}

type queued struct {
	head store.Head
	lane *lane
	// ticket is from when the session was last seen to be due.
	ticket uint64
}

func (q *queue) nextTicket() uint64 {
	q.tickets++
	return q.tickets
}

func (q *queue) add(head store.Head) {
	if old := q.byID[head.ID]; old != nil {
		if old.head.Log == head.Log && old.head.Seq >= head.Seq {
			old.ticket = q.nextTicket()
			return
		}
		q.remove(old)
	}
	c := classOf(head)
	l := q.lanes[c]
	if l == nil {
		l = &lane{class: c, ticket: q.nextTicket()}
		q.lanes[c] = l
	}
	at, _ := slices.BinarySearchFunc(l.sessions, head.Due, func(other *queued, due time.Time) int {
		if other.head.Due.After(due) {
			return 1
		}
		return -1
	})
	added := &queued{head: head, lane: l, ticket: q.nextTicket()}
	l.sessions, q.byID[head.ID] = slices.Insert(l.sessions, at, added), added
	if len(q.byID) <= maxQueued {
		return
	}
	// The longest lane makes room, so that a backlog keeps no other tenant out.
	for _, other := range q.lanes {
		if len(other.sessions) > len(l.sessions) {
			l = other
		}
	}
	q.remove(l.sessions[len(l.sessions)-1])
}

func (q *queue) remove(gone *queued) {
	l := gone.lane
	at := slices.Index(l.sessions, gone)
	if l.sessions = slices.Delete(l.sessions, at, at+1); len(l.sessions) == 0 {
		delete(q.lanes, l.class)
	}
	delete(q.byID, gone.head.ID)
}

// removeUnseenSince removes the sessions of agents that have not been added again since a ticket.
func (q *queue) removeUnseenSince(ticket uint64, agents []string) {
	for _, session := range q.byID {
		if session.ticket < ticket && slices.Contains(agents, session.head.Agent) {
			q.remove(session)
		}
	}
}

// pop takes the first session of the tenant that runs fewest turns, of those that may
// start one. Tenants that run equally many take turns.
func (q *queue) pop(running *shares) (head store.Head, c class, found bool) {
	var best *lane
	fewest := 0
	for _, l := range q.lanes {
		turns := running.byTenant[l.tenant]
		if running.admits(l.class) && (best == nil || turns < fewest || turns == fewest && l.ticket < best.ticket) {
			best, fewest = l, turns
		}
	}
	if best == nil {
		return head, c, false
	}
	first := best.sessions[0]
	best.ticket = q.nextTicket()
	q.remove(first)
	return first.head, best.class, true
}
