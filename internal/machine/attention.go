package machine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// Overview is the session's line in a list.
func (s *State) Overview() event.Overview {
	return event.Overview{
		ID: s.ID, Agent: s.Settings.Agent, Title: cmp.Or(s.Settings.Title, s.Preview),
		Status: s.Status(), Model: s.Model, Turn: s.Turns, Seq: s.Seq, Updated: s.Updated,
		Outcome: s.outcome(), Held: s.Inbox.held, Attention: s.needsAttention(),
	}
}

// outcome is that of the session's last turn, and is empty while a turn is open and after a rewind.
func (s *State) outcome() event.Outcome {
	if s.Turn != nil || s.Rewind != nil || s.RewoundTurn == s.Turns {
		return ""
	}
	return s.LastEnd.Outcome
}

// needsAttention reports whether a person should look at the session. Whoever has paused all
// of it needs no reminder that its subagents are paused too.
func (s *State) needsAttention() bool {
	return len(s.Questions) > 0 || s.Inbox.held > 0 || s.outcome() == event.Failed || len(s.PausedSubagents) > 0 && !s.Paused
}

// setPaused pauses or resumes one session. The root hears of a subagent's pause, since a
// list of sessions reads only the root's head.
func (d *decision) setPaused(s *State, paused bool) {
	switch {
	case paused == s.Paused:
		return
	case paused:
		d.emit(s, &event.SessionPaused{})
	default:
		d.emit(s, &event.SessionResumed{})
	}
	if root, _, isChild := strings.Cut(s.ID, "~"); isChild {
		d.emit(d.Session(root), &event.SubagentPause{Session: s.ID, Paused: paused})
	}
}

func (s *State) applySubagentPause(b *event.SubagentPause) {
	s.PausedSubagents = slices.DeleteFunc(s.PausedSubagents, func(id string) bool { return id == b.Session })
	if b.Paused {
		s.PausedSubagents = append(s.PausedSubagents, b.Session)
	}
}
