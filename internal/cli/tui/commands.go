package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// command sends its text as message, or takes none and calls run, or passes it to runWith.
// If runWith returns an error, the draft stays as it was typed.
type command struct {
	name, key, help string
	message         event.Message
	run             func(*model) tea.Cmd
	runWith         func(*model, string) (tea.Cmd, error)
	// takes names the text that follows it, in brackets if it may be left out.
	takes string
}

func commands() []command {
	return []command{
		{name: "steer", takes: "TEXT", key: "enter", help: "redirect the work at its next step", message: event.Message{Mode: event.Steer}},
		{name: "queue", takes: "TEXT", key: "tab", help: "add a follow-up, for a turn of its own", message: event.Message{Mode: event.Followup}},
		{name: "context", takes: "TEXT", key: "ctrl+t", help: "add context, and start nothing", message: event.Message{Mode: event.Inject}},
		{name: "now", takes: "TEXT", key: "ctrl+x", help: "steer at once, cutting the reply short", message: event.Message{Mode: event.Steer, Urgent: true}},
		{name: "aside", takes: "TEXT", help: "ask a side question, outside the conversation", runWith: (*model).askAside},
		{name: "later", takes: "WHEN TEXT", help: "send a follow-up later, as in 10m or 15:30", runWith: (*model).sendLater},
		{name: "attach", takes: "PATH", help: "add an image, a PDF or a text file to your next message", runWith: (*model).attach},
		{name: "stop", key: "esc", help: "stop all work, and hold what is pending", run: (*model).stop},
		{name: "pause", key: "ctrl+p", help: "finish this step, and start no other", run: (*model).pause},
		{name: "resume", key: "ctrl+r", help: "lift a pause, and release what is held", run: (*model).resume},
		{name: "retry", help: "try again after a turn that failed or reached a limit", run: (*model).retry},
		{name: "select", key: "ctrl+l", help: "change a pending message, or cancel a call", run: (*model).openList},
		{name: "answer", key: "ctrl+o", help: "go to the open question", run: (*model).openQuestion},
		{name: "approvals", takes: "[clear]", help: "list what you have approved always, or end all of that", runWith: (*model).approvals},
		{name: "diff", takes: "[TURN]", help: "show what a turn changed in files", runWith: (*model).diff},
		{name: "edit", help: "change a message that you sent, and go on from there", run: (*model).openResend},
		{name: "rewind", help: "go back to before a message, with or without the files", run: (*model).openRewind},
		{name: "fork", help: "go on in a copy of this session", run: (*model).openFork},
		{name: "compact", help: "have the oldest part summarised for the model", run: (*model).compact},
		{name: "redact", help: "choose a message to hide from the model", run: (*model).openRedaction},
		{name: "new", help: "start another session in this folder", run: (*model).newSession},
		{name: "sessions", takes: "[WORDS]", help: "find a session, and open it", runWith: (*model).openPicker},
		{name: "rename", takes: "TITLE", help: "give this session another title", runWith: (*model).rename},
		{name: "model", takes: "[NAME]", help: "show the model, or change it to PROVIDER/NAME", runWith: (*model).changeModel},
		{name: "agent", takes: "[NAME]", help: "list the agents, or choose one", runWith: (*model).changeAgent},
		{name: "console", help: "show this session's link in the web console", run: (*model).console},
		{name: "help", help: "list the keys and commands", run: (*model).help},
		{name: "quit", key: "ctrl+c ×2", help: "leave; the session is kept", run: (*model).quit},
	}
}

func (c command) String() string {
	line := fmt.Sprintf("%-18s %s", c.usage(), c.help)
	if c.key != "" {
		line += " " + bold.Render("("+c.key+")")
	}
	return line
}

func (c command) usage() string { return strings.TrimSpace("/" + c.name + " " + c.takes) }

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
		case c.runWith != nil && blank && c.takes[0] != '[':
			m.notice = "Type it as " + c.usage() + "."
		case c.runWith != nil:
			cmd, err := c.runWith(m, strings.TrimSpace(text))
			if err != nil {
				m.notice = err.Error()
				return nil
			}
			m.drafts.remember(m.composer.text()) // so that Up brings it back if the server refuses it
			m.composer.set("")
			return cmd
		case c.run == nil && blank:
			m.notice = "/" + name + " needs a message after it."
		case c.run == nil:
			c.message.Text = text
			return m.submit(c.message)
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

func (m *model) retry() tea.Cmd {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Retry(ctx, newID("r-"))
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

func (m *model) approvals(text string) (tea.Cmd, error) {
	if text != "" && !strings.EqualFold(text, "clear") {
		return nil, errors.New("/approvals takes the word clear, or nothing for the list")
	}
	if text == "" || len(m.info.Approvals) == 0 {
		m.page.gap()
		m.page.add(verbatim("  ", plain, render.Approvals(m.info.Approvals), m.page.width)...)
		return nil, nil
	}
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.ClearApprovals(ctx)
		return err
	}, nil), nil
}

func (m *model) console() tea.Cmd {
	link := m.Link.Conn().ConsoleLink(m.info.ID)
	m.page.gap()
	m.page.note(faint, "This link holds the server's token, so keep it to yourself:")
	m.page.add(inert(link)) // the terminal wraps it, which keeps it whole for a click
	return nil
}
