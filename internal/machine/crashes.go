package machine

import (
	"slices"

	"github.com/steerway/steerway/event"
)

// MaxCrashes is the count of [State.Crashes] at which a turn or a rewind fails, or an idle
// session's compaction is given up.
const MaxCrashes = 5

// Crashes counts the crashes that the session's work has been through without getting further.
func (s *State) Crashes() int {
	switch {
	case s.Turn == nil && s.Rewind != nil:
		return s.Rewind.Crashes
	case s.Turn == nil:
		return s.Context.IdleCrashes
	}
	return max(s.Turn.Recoveries, s.Turn.CrashesInChanges)
}

// countCrash records that the lease has expired.
func (s *State) countCrash() {
	t := s.Turn
	if t == nil {
		if s.Rewind != nil {
			s.Rewind.Crashes++
		} else if !s.Context.Requested.IsZero() {
			s.Context.IdleCrashes++
		}
		return
	}
	t.Recoveries++
	if slices.ContainsFunc(t.open(), (*Call).isRunningChange) {
		t.CrashesInChanges++
	}
}

func (c *Call) isRunningChange() bool { return c.Phase == running && c.Effect != event.Read }
