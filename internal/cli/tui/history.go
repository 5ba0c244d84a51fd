package tui

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
)

// redactableLimit is how many of the latest messages /redact can reach.
const redactableLimit = 1000

// delivered is a message that the model has read.
type delivered struct {
	id, excerpt string
	turn, step  int
}

// redactableIndex returns a message's place in t.redactable, or -1.
func (t *thread) redactableIndex(id string) int {
	return slices.IndexFunc(t.redactable, func(d delivered) bool { return d.id == id })
}

func (m *model) compact() tea.Cmd {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Compact(ctx)
		return err
	}, nil)
}

func (m *model) openRedaction() tea.Cmd {
	if all := m.thread.redactable; len(all) > 0 {
		m.focus, m.redacting = onRedaction, all[len(all)-1]
	} else {
		m.notice = "There is no message here that the model has read and still sees."
	}
	return nil
}

func (m *model) pressInRedaction(key tea.KeyPressMsg) tea.Cmd {
	all, id := m.thread.redactable, m.redacting.id
	switch at := m.thread.redactableIndex(id); key.String() {
	case "up":
		if at > 0 {
			m.redacting = all[at-1]
		}
	case "down":
		if at+1 < len(all) {
			m.redacting = all[at+1]
		}
	case "y", "Y":
		m.focus = onComposer
		return m.request(func(ctx context.Context, s *client.Session) error {
			_, err := s.Redact(ctx, id)
			return err
		}, nil)
	default:
		m.focus, m.notice = onComposer, "Nothing was redacted."
	}
	return nil
}

func (d delivered) confirmation() string {
	return fmt.Sprintf("Redact %s, of turn %d, step %d? This cannot be undone.\n"+
		"The model gets a placeholder from now on. Summaries made from it are discarded; the log keeps it.", d.excerpt, d.turn, d.step)
}
