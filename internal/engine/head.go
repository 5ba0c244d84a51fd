package engine

import (
	"encoding/json"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// summary is the part of a session's line in a list that stores need not know.
type summary struct {
	Title string `json:"title,omitempty"`
	Turn  int    `json:"turn"`
	Open  int    `json:"open,omitempty"`
}

func (m *member) head() store.Head {
	s := m.state
	line := s.Summary()
	if now := (summary{Title: line.Title, Turn: line.Turn, Open: s.OpenTurn()}); now != m.summary || m.encodedSummary == nil {
		m.summary = now
		m.encodedSummary, _ = json.Marshal(now) // strings and numbers always encode
	}
	head := store.Head{
		ID: s.ID, Log: s.Log, Parent: s.Parent, Agent: line.Agent, Status: string(line.Status),
		Seq: s.Seq, Due: s.Due(), Updated: s.Updated, Summary: m.encodedSummary,
	}
	if s.Lease != nil {
		head.Owner = s.Lease.Owner
	}
	return head
}

// SummaryOf reads a session's line in a list from its head.
func SummaryOf(head store.Head) (event.Summary, error) {
	rest, err := decodeSummary(head)
	return event.Summary{
		ID: head.ID, Agent: head.Agent, Title: rest.Title, Status: event.Status(head.Status),
		Turn: rest.Turn, Seq: head.Seq, Updated: head.Updated.UTC(),
	}, err
}

// OpenTurnOf reads from a head the number of the open turn, or 0.
func OpenTurnOf(head store.Head) (int, error) {
	rest, err := decodeSummary(head)
	return rest.Open, err
}

func decodeSummary(head store.Head) (rest summary, err error) {
	if err := json.Unmarshal(head.Summary, &rest); err != nil {
		return rest, event.ErrUnreadable.Errorf("the summary of session %q is damaged: %v", head.ID, err)
	}
	return rest, nil
}
