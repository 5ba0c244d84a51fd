package sqlite

import (
	"context"
	"slices"

	"github.com/steerway/steerway/store"
)

var _ store.Roster = (*Store)(nil)

// Announce implements [store.Roster]. Like an owner, its agents are not in the database.
func (s *Store) Announce(ctx context.Context, owner string, agents []string) (others []string, err error) {
	if err = ctx.Err(); err == nil && s.peer != nil {
		others, err = s.peer.Announce(owner, agents)
	} else if err == nil {
		others, err = s.owners.announce(owner, agents)
	}
	slices.Sort(others)
	return slices.Compact(others), s.failed("announce agents in", err)
}

func (o *owners) announce(owner string, agents []string) (others []string, err error) {
	alive := o.alive()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, errClosed
	}
	kept := map[string][]string{owner: slices.Clone(agents)}
	for other, theirs := range o.agents {
		if other != owner && slices.Contains(alive, other) {
			kept[other], others = theirs, append(others, theirs...)
		}
	}
	o.agents = kept
	return others, nil
}
