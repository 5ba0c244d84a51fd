package tui

import (
	"regexp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/event"
)

var commandWord = regexp.MustCompile(`(?s)^/([A-Za-z]+)(?:\s+(.*))?$`)

func (m *model) pressInComposer(key tea.KeyPressMsg) tea.Cmd {
	text := m.composer.text()
	words := commandWord.FindStringSubmatch(text)
	send := func(mode event.Mode, urgent bool) tea.Cmd {
		if words != nil {
			m.notice = "Only enter runs a command. To send this as a message, start it with a space."
			return nil
		}
		return m.submit(event.Message{Text: text, Mode: mode, Urgent: urgent})
	}
	name := key.String()
	if m.switching && text != "" && slices.Contains([]string{"enter", "tab", "ctrl+t", "ctrl+x"}, name) {
		m.notice = "That was not sent, since the session was changing. Send it again."
		return nil
	}
	isStray := slices.Contains(m.strayKeys, name)
	if isStray || name == "enter" {
		m.strayKeys = nil
	}
	switch {
	case isStray && name == "esc" && m.turnIsOpen():
		m.notice = "The question has closed. Press esc again to stop the agent."
		return nil
	case isStray && name != "esc" && text != "" && !strings.HasPrefix(text, "/"):
		m.notice = "The question has closed. Press " + name + " again to send this as a message."
		return nil
	}
	switch name {
	case "enter":
		if words != nil {
			return m.command(strings.ToLower(words[1]), words[2])
		}
		return m.submit(event.Message{Text: text})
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
		if time.Since(m.escaped) < doublePress && m.turnIsOpen() {
			m.escaped, m.notice = time.Time{}, "Press esc again to stop the agent."
			return nil
		}
		return m.stop()
	case "ctrl+l":
		return m.openList()
	case "ctrl+d":
		if text == "" {
			return m.quit()
		}
	case "up", "down":
		if name == "up" && text == "" && len(m.items()) > 0 && !m.drafts.discarded {
			return m.openList()
		}
		if m.recall(text, name == "up") {
			return nil
		}
	}
	return m.composer.press(key)
}

func (m *model) turnIsOpen() bool { return m.thread.turnIsOpen() || m.info.Status == event.Running }

// enterMode is the mode of a message that is sent with Enter.
func (m *model) enterMode() event.Mode {
	if m.turnIsOpen() {
		return event.Steer
	}
	return event.Followup
}
