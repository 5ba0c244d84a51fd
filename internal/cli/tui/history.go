package tui

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

// deliveredLimit is how many of the latest messages can be chosen.
const deliveredLimit = 1000

// delivered is a person's message that the model has read.
type delivered struct {
	event.Receipt
	excerpt string
}

func (d delivered) String() string {
	if d.Imported {
		return d.excerpt + ", which was imported"
	}
	return fmt.Sprintf("%s, of turn %d, step %d", d.excerpt, d.Turn, d.Step)
}

// choice is a command that waits for the person to choose a delivered message.
type choice struct {
	message delivered
	// allowsNone adds a place behind the last message, where message is zero.
	allowsNone bool
	question   func(delivered) string
	// key confirms the choice, and verb says what that does.
	key, verb string
	// declined is the notice for any other key.
	declined string
	confirm  func(delivered) tea.Cmd
}

// choose offers the last message that the model read, or none if c allows that.
func (m *model) choose(c choice) tea.Cmd {
	if all := m.thread.delivered; len(all) == 0 && !c.allowsNone {
		m.notice = "There is no message here that the model has read and still sees."
		return nil
	} else if !c.allowsNone {
		c.message = all[len(all)-1]
	}
	m.focus, m.choice = onChoice, c
	return nil
}

func (m *model) pressInChoice(key tea.KeyPressMsg) tea.Cmd {
	c, all := &m.choice, m.thread.delivered
	at := slices.IndexFunc(all, func(d delivered) bool { return d.ID == c.message.ID })
	if at < 0 {
		at = len(all)
	}
	switch name := key.String(); {
	case name == "up":
		if at > 0 {
			c.message = all[at-1]
		}
	case name == "down":
		if at+1 < len(all) {
			c.message = all[at+1]
		} else if c.allowsNone {
			c.message = delivered{}
		}
	case name == c.key, name == "Y" && c.key == "y":
		m.focus = onComposer
		return c.confirm(c.message)
	default:
		m.focus, m.notice = onComposer, c.declined
	}
	return nil
}

func (m *model) compact() tea.Cmd {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Compact(ctx)
		return err
	}, nil)
}

func (m *model) openRedaction() tea.Cmd {
	return m.choose(choice{
		key: "y", verb: "redact", declined: "Nothing was redacted.",
		question: func(d delivered) string {
			return "Redact " + d.String() + "? This cannot be undone.\n" +
				"The model gets a placeholder from now on. Summaries made from it are discarded; the log keeps it."
		},
		confirm: func(d delivered) tea.Cmd {
			return m.request(func(ctx context.Context, s *client.Session) error {
				_, err := s.Redact(ctx, d.ID)
				return err
			}, nil)
		},
	})
}

func (m *model) openFork() tea.Cmd {
	return m.choose(choice{
		allowsNone: true, key: "enter", verb: "fork", declined: "Nothing was forked.",
		question: func(d delivered) string {
			const files = "\nBoth sessions work on the same files, as they are now."
			if d.ID == "" {
				return "Go on in a new session, with every turn that has ended?" + files
			}
			return "Go on in a new session, from just before " + d.String() + "?" + files
		},
		confirm: func(d delivered) tea.Cmd {
			from, id := m.info.ID, m.NewID(m.workspace())
			return m.switchTo(id, func(ctx context.Context, _ *client.Session) (event.Session, error) {
				return m.Link.Conn().Session(from).Fork(ctx, event.Fork{ID: id, Before: d.ID})
			})
		},
	})
}
