package undo

import (
	"cmp"
	"slices"
	"time"
)

// A place orders the saves of a session and its subagents, which are in different logs.
type place struct {
	time time.Time
	// seqs settle a tie. They are those of the delegations that lead to the event's log, and then the event's own.
	seqs []int64
}

func (p place) compare(other place) int {
	return cmp.Or(p.time.Compare(other.time), slices.Compare(p.seqs, other.seqs))
}

// bounds keep a subagent's saves between the start and the end of its delegation, whatever
// the clock of its replica says. The zero value bounds nothing.
type bounds struct {
	start place
	// end is zero while the delegation is open.
	end time.Time
}

func (b bounds) place(seq int64, at time.Time) place {
	if at.Before(b.start.time) {
		at = b.start.time
	}
	if !b.end.IsZero() && at.After(b.end) {
		at = b.end
	}
	return place{time: at, seqs: append(slices.Clone(b.start.seqs), seq)}
}
