package store

import "context"

// Roster is a [Store] through which nodes tell each other which agents they have.
type Roster interface {
	// Announce records the agents of a live owner, and returns those of all other live
	// owners, sorted and without repeats. An owner's agents may be forgotten once it is
	// not alive, so a node announces them again and again. That writes nothing while they
	// stay the same. An agent's name has only letters, digits, "_" and "-".
	Announce(ctx context.Context, owner string, agents []string) (others []string, err error)
}
