package engine

import (
	"bytes"
	"encoding/json"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// overview is the part of a session's line in a list that stores need not know.
type overview struct {
	Title   string        `json:"title,omitempty"`
	Turn    int           `json:"turn"`
	Open    int           `json:"open,omitempty"`
	Model   string        `json:"model"`
	Outcome event.Outcome `json:"outcome,omitempty"`
	Held    int           `json:"held,omitempty"`
	// Attention is here as well as in the head, for a store that is no Catalog.
	Attention bool `json:"attention,omitempty"`
	// Deferred counts the calls that wait for a result.
	Deferred int   `json:"deferred,omitempty"`
	Asked    asked `json:"asked,omitzero"`
	// Crashes is [machine.State.Crashes].
	Crashes int `json:"crashes,omitempty"`
}

// head says where the session stands. keepsTimers says whether the store is a [store.Timers].
func (c *cachedSession) head(keepsTimers bool) store.Head {
	s := c.state
	line := s.Overview()
	now := overview{
		Title: line.Title, Turn: line.Turn, Open: s.OpenTurn(), Model: line.Model, Outcome: line.Outcome,
		Held: line.Held, Attention: line.Attention, Deferred: len(s.Deferred), Asked: askedIn(s), Crashes: s.Crashes(),
	}
	if now != c.overview || c.encodedOverview == nil {
		c.overview = now
		c.encodedOverview, _ = json.Marshal(now) // strings and numbers always encode
	}
	head := store.Head{
		ID: s.ID, Log: s.Log, Parent: s.Parent, Agent: line.Agent, Status: string(line.Status),
		Seq: s.Seq, Updated: s.Updated, Overview: c.encodedOverview, Title: line.Title, Tenant: s.Settings.Tenant, Attention: line.Attention,
	}
	schedule := s.Schedule()
	head.Due, head.Owner = schedule.Due, schedule.Owner
	if keepsTimers {
		head.WakeAt = schedule.WakeAt
	} else if schedule.Due.IsZero() && !schedule.WakeAt.IsZero() {
		// A worker takes the turn when it is due, which ends a wait before a retry as a Tick does.
		// A timer that was set through another store must not put off work that is due now.
		head.Due, head.Owner = schedule.WakeAt, ""
	}
	return head
}

// isSameHead reports whether two heads of a session differ only in Seq and Updated.
func isSameHead(a, b *store.Head) bool {
	return a.Log == b.Log && a.Agent == b.Agent && a.Status == b.Status && a.Owner == b.Owner && a.Due.Equal(b.Due) && a.WakeAt.Equal(b.WakeAt) &&
		a.Tenant == b.Tenant && a.Title == b.Title && a.Attention == b.Attention && bytes.Equal(a.Overview, b.Overview)
}

// OverviewOf reads a session's line in a list from its head.
func OverviewOf(head store.Head) (event.Overview, error) {
	rest, err := decodeOverview(head)
	return event.Overview{
		ID: head.ID, Agent: head.Agent, Title: rest.Title, Status: event.Status(head.Status),
		Model: rest.Model, Turn: rest.Turn, Seq: head.Seq, Updated: head.Updated.UTC(),
		Outcome: rest.Outcome, Held: rest.Held, Attention: rest.Attention || head.Attention,
	}, err
}

// OpenTurnOf reads from a head the number of the open turn, or 0.
func OpenTurnOf(head store.Head) (int, error) {
	rest, err := decodeOverview(head)
	return rest.Open, err
}

// awaitsResults reports whether a head's session, or a subagent of it, has a deferred call.
func awaitsResults(head store.Head) bool {
	rest, _ := decodeOverview(head) // a damaged one can have no result delivered
	return rest.Deferred > 0
}

// CrashesOf reads from a head how many crashes the session's work has been through without
// getting further.
func CrashesOf(head store.Head) int {
	rest, _ := decodeOverview(head) // OpenTurnOf reports a damaged one to the worker
	return rest.Crashes
}

func decodeOverview(head store.Head) (rest overview, err error) {
	rest.Model = event.UnnamedModel // for a head of format 1, which does not say
	if err := json.Unmarshal(head.Overview, &rest); err != nil {
		return rest, event.ErrUnreadable.Errorf("the overview of session %q is damaged: %v", head.ID, err)
	}
	return rest, nil
}
