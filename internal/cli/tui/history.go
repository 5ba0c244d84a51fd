package tui

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// redactableLimit is how many of the latest messages /redact can reach.
const redactableLimit = 1000

// delivered is a message that the model has read.
type delivered struct {
	id, excerpt string
	turn, step  int
}

func (t *thread) showHistory(body event.Body) {
	switch b := body.(type) {
	case *event.InboxDelivered:
		if render.Origin(t.session, b.ID, b.Origin) == "" {
			t.redactable = append(t.redactable[max(len(t.redactable)-redactableLimit+1, 0):], delivered{b.ID, excerpt(b.Content), b.Turn, b.Step})
		}
	case *event.HistoryRedacted:
		name := b.ID
		if at := t.placeOf(b.ID); at >= 0 {
			name = t.redactable[at].excerpt
			t.redactable = slices.Delete(t.redactable, at, at+1)
		}
		t.page.add(paragraphs("  ", faint, "· redacted "+name+": the model no longer sees it", t.page.width)...)
	case *event.CompactionStarted:
		t.compacting = true
	case *event.CompactionFinished:
		t.compacting = false
	case *event.CompactionFailed:
		if t.compacting = false; !b.RetryAt.IsZero() {
			t.retryAt = b.RetryAt
		}
	}
}

func (t *thread) placeOf(id string) int {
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
	switch at := m.thread.placeOf(id); key.String() {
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
