package scheduler

import (
	"time"

	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// A crash counts against every turn on the node, and a turn fails at its fifth without
// progress. Turns that have been through several therefore run apart, so that the one
// that causes the crashes reaches five alone.

// suspicion says how far a turn is suspected of crashing its nodes.
type suspicion int

const (
	unsuspected suspicion = iota
	crashedTwice
	crashedOften
)

// maxSuspects is how many turns under each suspicion a node runs at once.
var maxSuspects = [...]int{crashedTwice: 16, crashedOften: 1}

// A class is what decides, beside its age, when a due turn gets a worker.
type class struct {
	tenant    string
	suspicion suspicion
	// lastTry says that one more crash fails the turn. It runs in an isolation.
	lastTry bool
}

func classOf(head store.Head) class {
	crashes := engine.CrashesOf(head)
	return class{tenant: head.Tenant, suspicion: min(suspicion(max(crashes-1, 0)), crashedOften), lastTry: crashes >= machine.MaxCrashes-1}
}

// shares counts the workers that each tenant, and the suspected turns, hold on this node.
type shares struct {
	// tenantCap is how many workers one tenant may hold.
	tenantCap int
	byTenant  map[string]int
	// suspects has the suspected turns, by the position at which their workers found them.
	suspects    map[machine.Position]suspicion
	bySuspicion [len(maxSuspects)]int
	// noLastTryBefore is the end of the rest after an isolation.
	noLastTryBefore time.Time
}

func newShares(workers int) shares {
	fifth := (workers-1)/5 + 1 // rounded up
	return shares{tenantCap: max(workers-fifth, 1), byTenant: map[string]int{}, suspects: map[machine.Position]suspicion{}}
}

// admits reports whether a turn of class c may have a worker that is free.
func (s *shares) admits(c class) bool {
	return (c.tenant == "" || s.byTenant[c.tenant] < s.tenantCap) &&
		(c.suspicion == unsuspected || s.bySuspicion[c.suspicion] < maxSuspects[c.suspicion]) &&
		(!c.lastTry || !time.Now().Before(s.noLastTryBefore))
}

func (s *shares) add(at machine.Position, c class) {
	s.byTenant[c.tenant]++
	if c.suspicion != unsuspected {
		s.suspects[at] = c.suspicion
		s.bySuspicion[c.suspicion]++
	}
}

func (s *shares) remove(at machine.Position, c class) {
	if s.byTenant[c.tenant]--; s.byTenant[c.tenant] == 0 {
		delete(s.byTenant, c.tenant)
	}
	s.removeSuspect(at)
}

func (s *shares) removeSuspect(at machine.Position) {
	if was, found := s.suspects[at]; found {
		s.bySuspicion[was]--
		delete(s.suspects, at)
	}
}

// clearSuspect frees the place of a suspected turn if head shows that it has made progress,
// and returns the positions that it freed.
func (s *shares) clearSuspect(head store.Head) (freed []machine.Position) {
	for at := range s.suspects {
		if at.Log == head.Log && at.Seq < head.Seq && engine.CrashesOf(head) == 0 {
			s.removeSuspect(at)
			freed = append(freed, at)
		}
	}
	return freed
}
