package tui

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

const (
	resendAfter = time.Second
	// outboxLimit is how many messages may wait for a server that does not answer.
	outboxLimit = 100
)

// outgoing is a message that has left the composer, and that the server has not confirmed.
// It keeps its id, its mode and its place, so no retry can double or reorder it.
type outgoing struct {
	event.Message
	session string
	// typed and attachments go back to the composer if the server refuses the message. Typed has the
	// command too, without which Enter would send the text at another time or in another mode.
	text, typed string
	attachments []event.Part

	// abandon ends the attempt that is under way, and is nil while there is none.
	abandon context.CancelFunc
	// failed says that an attempt got no reply, and resting that the next must wait.
	failed, resting bool
	stored          bool
	// stopped, unless nil, is closed once a stop that overtook the message has ended.
	stopped chan struct{}
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:12]) }

var errOutboxFull = errors.New("too many messages are waiting for the server; send this one once it is back")

// submit sends the draft as a message, and clears it.
func (m *model) submit(message event.Message) tea.Cmd {
	if strings.TrimSpace(message.Text) == "" && len(m.drafts.attachments) == 0 {
		return nil
	}
	if err := m.send(message); err != nil {
		m.notice = err.Error()
		return nil
	}
	m.drafts.remember(m.composer.text())
	m.composer.set("")
	return nil
}

// send moves a message, and the draft's attachments, to the outbox.
func (m *model) send(message event.Message) error {
	d := &m.drafts
	if len(m.outbox) == outboxLimit {
		return errOutboxFull
	}
	o := &outgoing{Message: withParts(message, d.attachments), session: m.info.ID, text: message.Text, typed: m.composer.text(), attachments: d.attachments}
	o.ID, o.Create = newID("m-"), new(false) // a message must not bring a deleted session back
	if o.Mode == "" {
		o.Mode = m.enterMode()
	}
	m.outbox, d.attachments = append(m.outbox, o), nil
	return nil
}

// withParts puts images and files behind a message's text.
func withParts(message event.Message, parts []event.Part) event.Message {
	if len(parts) == 0 {
		return message
	}
	if strings.TrimSpace(message.Text) != "" {
		message.Parts = []event.Part{{Type: event.TextPart, Text: message.Text}}
	}
	message.Text, message.Parts = "", append(message.Parts, parts...)
	return message
}

// confirm settles a message that the log shows, even if its reply never comes.
func (m *model) confirm(id string) {
	for _, o := range m.outbox {
		if o.ID == id {
			if o.stored = true; o.abandon != nil {
				o.abandon()
			}
		}
	}
}

// sendNext drops the confirmed messages, and sends the first of the others unless it is under way.
func (m *model) sendNext() tea.Cmd {
	if len(m.outbox) == 0 {
		return nil
	}
	switch o := m.outbox[0]; {
	case o.stored:
		m.outbox = m.outbox[1:]
		return tea.Batch(m.holdOvertaken(o), m.sendNext())
	case o.abandon != nil:
	case m.quitting && o.failed:
		m.page.note(warning, "The server did not confirm these messages. It may have the first, and has none of the others:")
		for _, o := range m.outbox {
			m.page.note(plain, o.said())
		}
		m.outbox = nil
	case !o.resting && m.preparing == 0 && !m.restarting:
		return m.attempt(o)
	}
	return nil
}

func (m *model) attempt(o *outgoing) tea.Cmd {
	ctx, abandon := context.WithCancel(m.work)
	o.abandon = abandon
	message := o.Message
	return m.start(func() error {
		defer abandon()
		return m.Link.Try(ctx, o.session, func(ctx context.Context, s *client.Session) error {
			_, err := s.Send(ctx, message)
			return err
		})
	}, func(err error) {
		switch o.abandon = nil; {
		case err == nil || o.stored:
			o.stored = true
		case isLost(err) || errors.Is(err, event.ErrUnavailable) || m.work.Err() != nil:
			o.failed, o.resting = true, true
			time.AfterFunc(resendAfter, func() { m.onLoop(m.work, func() tea.Cmd { o.resting = false; return nil }) })
		default:
			m.outbox = slices.DeleteFunc(m.outbox, func(other *outgoing) bool { return other == o })
			m.giveBack(draft{o.typed, o.attachments}, "The "+render.Mode(event.Receipt{Mode: o.Mode})+" was refused", err)
		}
	})
}

func (o *outgoing) said() string {
	return render.Said("", event.Content{Text: o.text, Parts: o.attachments})
}

// outboxRows draws the messages that the server has not confirmed.
func (m *model) outboxRows() (rows []string) {
	for i, o := range m.outbox {
		state := "sending"
		switch {
		case o.failed:
			state = "not confirmed; trying again"
		case i > 0:
			state = "waits to be sent"
		}
		if o.session != m.info.ID {
			state += " · to " + o.session
		}
		r := event.Receipt{Mode: o.Mode, Urgent: o.Urgent}
		if o.Wake != nil {
			r.Mode, r.Held = event.Followup, true
		}
		rows = append(rows, m.messageRows("  "+modeStyles[r.Mode].Render(render.Mode(r))+" ", o.said(), state)...)
	}
	return rows
}
