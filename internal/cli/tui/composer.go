package tui

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

const recallLimit = 100

// drafts keeps the texts that have left the composer, so that none is lost or doubled.
type drafts struct {
	// unsent waits for the composer to be empty, to go back there.
	unsent []string
	// unconfirmed holds, by text, the messages that may or may not be stored.
	unconfirmed map[string]event.Message
	sent        []string
	// back is how far Up has gone into sent.
	back int
}

var commandWord = regexp.MustCompile(`(?s)^/([A-Za-z]+)(?:\s+(.*))?$`)

func (m *model) pressInComposer(key tea.KeyPressMsg) tea.Cmd {
	text := m.composer.text()
	words := commandWord.FindStringSubmatch(text)
	send := func(mode event.Mode, urgent bool) tea.Cmd {
		if words != nil {
			m.notice = "Only enter runs a command. To send this as a message, start it with a space."
			return nil
		}
		return m.send(event.Message{Text: text, Mode: mode, Urgent: urgent})
	}
	switch name := key.String(); name {
	case "enter":
		if words != nil {
			return m.command(strings.ToLower(words[1]), words[2])
		}
		return m.send(event.Message{Text: text})
	case "tab":
		if found := matchingCommands(text); len(found) > 0 {
			m.composer.set("/" + found[0].name + " ")
			return nil
		}
		return send(event.Followup, false)
	case "ctrl+t":
		return send(event.Inject, false)
	case "ctrl+x":
		return send(event.Steer, true)
	case "esc":
		return m.stop()
	case "ctrl+l":
		return m.openList()
	case "ctrl+d":
		if text == "" {
			return m.quit()
		}
	case "up", "down":
		if name == "up" && text == "" && len(m.items()) > 0 {
			return m.openList()
		}
		if m.recall(text, name == "up") {
			return nil
		}
	}
	return m.composer.press(key)
}

// recall steps through earlier messages, unless the draft is the person's own.
func (m *model) recall(text string, earlier bool) bool {
	d := &m.drafts
	if text == "" {
		d.back = 0
	} else if d.back == 0 || text != d.sent[len(d.sent)-d.back] {
		return false
	}
	if earlier {
		d.back = min(d.back+1, len(d.sent))
	} else {
		d.back = max(d.back-1, 0)
	}
	m.composer.set("")
	if d.back > 0 {
		m.composer.set(d.sent[len(d.sent)-d.back])
	}
	return true
}

func (m *model) turnIsOpen() bool { return m.thread.turnIsOpen() || m.info.Status == event.Running }

// enterMode is the mode of a message that is sent with Enter.
func (m *model) enterMode() event.Mode {
	if m.turnIsOpen() {
		return event.Steer
	}
	return event.Followup
}

func (m *model) send(message event.Message) tea.Cmd {
	if strings.TrimSpace(message.Text) == "" {
		return nil
	}
	d := &m.drafts
	earlier, retry := d.unconfirmed[message.Text]
	delete(d.unconfirmed, message.Text)
	switch {
	case retry && message.Mode == "":
		message = earlier
	case retry:
		message.ID = earlier.ID
	default:
		message.ID = "m-" + strings.ToLower(rand.Text()[:12])
		d.sent, d.back = append(d.sent[max(len(d.sent)-recallLimit+1, 0):], message.Text), 0
	}
	if message.Mode == "" {
		message.Mode = m.enterMode()
	}
	m.composer.set("")
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Send(ctx, message)
		return err
	}, func(err error) {
		if err == nil {
			return
		}
		if !errors.Is(err, event.ErrIDConflict) {
			d.unconfirmed[message.Text] = message
		}
		d.unsent = append(d.unsent, message.Text)
		m.notice = "The send failed, and your draft is kept: " + err.Error()
		if m.quitting {
			m.page.note(warning, "The send failed ("+err.Error()+"):\n"+message.Text)
		}
	})
}

func (m *model) restoreDraft() {
	if d := &m.drafts; len(d.unsent) > 0 && m.composer.empty() {
		m.composer.set(d.unsent[0])
		d.unsent = d.unsent[1:]
	}
}
