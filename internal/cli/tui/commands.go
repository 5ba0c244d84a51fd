package tui

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// command either sends its text as message, or takes none and calls run.
type command struct {
	name, key, help string
	message         event.Message
	run             func(*model) tea.Cmd
}

func commands() []command {
	return []command{
		{name: "steer", key: "enter", help: "redirect the work at its next step", message: event.Message{Mode: event.Steer}},
		{name: "queue", key: "tab", help: "add a follow-up, for a turn of its own", message: event.Message{Mode: event.Followup}},
		{name: "context", key: "ctrl+t", help: "add context, and start nothing", message: event.Message{Mode: event.Inject}},
		{name: "now", key: "ctrl+x", help: "steer at once, cutting the reply short", message: event.Message{Mode: event.Steer, Urgent: true}},
		{name: "stop", key: "esc", help: "stop all work, and hold what is pending", run: (*model).stop},
		{name: "pause", key: "ctrl+p", help: "finish this step, and start no other", run: (*model).pause},
		{name: "resume", key: "ctrl+r", help: "lift a pause, and release what is held", run: (*model).resume},
		{name: "select", key: "ctrl+l", help: "change a pending message, or cancel a call", run: (*model).openList},
		{name: "answer", key: "ctrl+o", help: "go to the open question", run: (*model).openQuestion},
		{name: "approvals", help: "list what you have approved always", run: (*model).listApprovals},
		{name: "revoke", help: "end those approvals, so that such calls ask again", run: (*model).clearApprovals},
		{name: "compact", help: "have the oldest part summarised for the model", run: (*model).compact},
		{name: "redact", help: "choose a message to hide from the model", run: (*model).openRedaction},
		{name: "new", help: "start another session in this folder", run: (*model).newSession},
		{name: "console", help: "show this session's link in the web console", run: (*model).console},
		{name: "help", help: "list the keys and commands", run: (*model).help},
		{name: "quit", key: "ctrl+c ×2", help: "leave; the session is kept", run: (*model).quit},
	}
}

func (c command) String() string { return fmt.Sprintf("%-10s %-10s %s", "/"+c.name, c.key, c.help) }

// matchingCommands returns the commands that a draft is the start of.
func matchingCommands(draft string) (found []command) {
	for _, c := range commands() {
		if draft != "" && strings.HasPrefix("/"+c.name, strings.ToLower(draft)) {
			found = append(found, c)
		}
	}
	return found
}

func (m *model) command(name, text string) tea.Cmd {
	for _, c := range commands() {
		switch blank := strings.TrimSpace(text) == ""; {
		case c.name != name:
			continue
		case c.run == nil && blank:
			m.notice = "/" + name + " needs a message after it."
		case c.run == nil:
			c.message.Text = text
			return m.send(c.message)
		case !blank:
			m.notice = "/" + name + " takes no text. To send this as a message, start it with a space."
		default:
			m.composer.set("")
			return c.run(m)
		}
		return nil
	}
	m.notice = "There is no /" + name + "; see /help. To send this as a message, start it with a space."
	return nil
}

func (m *model) help() tea.Cmd {
	m.page.gap()
	for _, c := range commands() {
		m.page.print("  ", c.String())
	}
	m.page.print("  ", faint.Render("ctrl+j starts a new line. With no turn open, enter sends a follow-up."))
	return nil
}

func (m *model) stop() tea.Cmd {
	if !m.turnIsOpen() && !m.info.Compacting && len(m.info.Background) == 0 && m.requests == 0 {
		return nil
	}
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Interrupt(ctx, event.Stop{}) // the report is drawn from the view, as for anyone's stop
		return err
	}, nil)
}

func (m *model) pause() tea.Cmd {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Pause(ctx)
		return err
	}, nil)
}

func (m *model) resume() tea.Cmd {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Resume(ctx)
		return err
	}, nil)
}

func (m *model) listApprovals() tea.Cmd {
	m.page.gap()
	m.page.add(verbatim("  ", plain, render.Approvals(m.info.Approvals), m.page.width)...)
	return nil
}

func (m *model) clearApprovals() tea.Cmd {
	if len(m.info.Approvals) == 0 {
		m.notice = render.Approvals(nil)
	}
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.ClearApprovals(ctx)
		return err
	}, nil)
}

func (m *model) newSession() tea.Cmd {
	var next event.Session
	settings := event.SettingsEdit{Workspace: new(m.info.Workspace)}
	return m.requestOf(m.NewID(), func(ctx context.Context, s *client.Session) (err error) {
		if err = m.Link.Open(ctx, s.ID()); err == nil {
			next, err = s.Configure(ctx, settings)
		}
		return err
	}, func(err error) {
		if err != nil {
			m.notice = err.Error()
			return
		}
		m.thread.endReply()
		m.page.gap()
		m.page.note(faint, fmt.Sprintf("Left %s, which is %s; --session opens it again.", m.info.ID, m.info.Status))
		m.open(next)
	})
}

func (m *model) console() tea.Cmd {
	link := m.Link.Conn().ConsoleLink(m.info.ID)
	m.page.gap()
	m.page.note(faint, "This link holds the server's token, so keep it to yourself:")
	m.page.add(inert(link)) // the terminal wraps it, which keeps it whole for a click
	return nil
}
