package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

const (
	pickerPage   = 50
	pickerHeight = 10
)

// picker is the list of sessions. It changes only when the person asks, so no session
// takes the place of the selected one.
type picker struct {
	search    *editor
	attention bool
	// asked is the query that sessions answer, or will once loading ends.
	asked    event.SessionQuery
	loading  bool
	sessions []event.Overview
	next     string
	at       int
}

func (m *model) openPicker(words string) (tea.Cmd, error) {
	m.focus, m.picker = onPicker, &picker{search: newEditor()}
	m.picker.search.set(words)
	return nil, nil
}

func (p *picker) query() event.SessionQuery {
	return event.SessionQuery{Order: event.ByRecency, Search: strings.TrimSpace(p.search.text()), Attention: p.attention, Limit: pickerPage}
}

// loadSessions asks for the first page of a new search, or for the next as the selection nears the end.
func (m *model) loadSessions() tea.Cmd {
	p := m.picker
	if m.focus != onPicker || p.loading {
		return nil
	}
	q := p.query()
	switch {
	case q != p.asked:
		p.asked = q
	case p.next != "" && p.at+pickerHeight >= len(p.sessions):
		q.After = p.next
	default:
		return nil
	}
	p.loading = true
	var page event.SessionPage
	return m.requestNow(m.info.ID, func(ctx context.Context, _ *client.Session) (err error) {
		page, err = m.Link.Conn().Sessions(ctx, q)
		return err
	}, func(err error) {
		if q.After == "" {
			p.sessions, p.at = nil, 0
		}
		if p.sessions, p.next, p.loading = append(p.sessions, page.Sessions...), page.Next, false; err != nil {
			m.notice = err.Error()
		}
	})
}

func (m *model) pressInPicker(key tea.KeyPressMsg) tea.Cmd {
	switch p := m.picker; key.String() {
	case "esc":
		m.focus = onComposer
	case "tab":
		p.attention = !p.attention
	case "up":
		p.at = max(p.at-1, 0)
	case "down":
		p.at = max(min(p.at+1, len(p.sessions)-1), 0)
	case "enter":
		if p.loading || len(p.sessions) == 0 {
			break
		}
		if m.focus = onComposer; p.sessions[p.at].ID != m.info.ID {
			return m.switchTo(p.sessions[p.at].ID, func(ctx context.Context, s *client.Session) (event.Session, error) { return s.Info(ctx) })
		}
	default:
		return p.search.press(key)
	}
	return nil
}

func (m *model) pickerRows() (rows []string) {
	p := m.picker
	for i, s := range p.sessions {
		mark, about := "  ", render.StatusOf(s)+" · "+s.Updated.Local().Format("Jan 2 15:04")+" · "+s.ID
		if i == p.at {
			mark = bold.Render("▸ ")
		}
		if s.ID == m.info.ID {
			about = "open here · " + about
		}
		if s.Attention {
			mark += warning.Render("needs you") + " "
		}
		rows = append(rows, mark+render.Line(cmp.Or(s.Title, "(untitled)"), excerptWidth)+faint.Render(" · "+inert(about)))
	}
	if len(rows) == 0 && !p.loading {
		return []string{faint.Render("  No session matches.")}
	}
	return rows
}

func (p *picker) prompt() (label, keys string) {
	if p.attention {
		return "Search the sessions that need you", "enter open · ↑↓ select · tab all sessions · esc back"
	}
	return "Search the sessions", "enter open · ↑↓ select · tab only those that need you · esc back"
}

// switchTo has the server run a session, gets or makes it with load, and shows it in place
// of the present one.
func (m *model) switchTo(id string, load func(context.Context, *client.Session) (event.Session, error)) tea.Cmd {
	var next event.Session
	stopFollowing := m.closeSession
	m.switching = true
	return m.inOrder(m.start(func() error {
		err := m.Link.Open(m.work, id)
		if errors.Is(err, host.ErrOtherModel) {
			err = m.Link.Restart(m.work, id, "", stopFollowing)
		}
		if err != nil {
			return err
		}
		return m.Link.Try(m.work, id, func(ctx context.Context, s *client.Session) (err error) {
			next, err = load(ctx, s)
			return err
		})
	}, func(err error) {
		switch m.switching = false; {
		case m.quitting:
		case err == nil:
			m.thread.endReply()
			m.page.gap()
			m.page.note(faint, fmt.Sprintf("Left %s, which is %s; /sessions opens it again.", m.info.ID, m.info.Status))
			m.open(next)
		default:
			if m.notice = err.Error(); m.session.Err() != nil {
				m.open(m.info)
			}
		}
	}))
}

// workspace returns the folder where the session's tools work. Unless the session names it in full,
// it starts at the server's, which need not be where this chat was started.
func (m *model) workspace() string {
	path := m.Link.Conn().Owner.WorkspaceOf(m.info)
	if filepath.IsAbs(m.info.Workspace) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved // as a chat that starts there spells it
	}
	return path
}

func (m *model) newSession() tea.Cmd {
	settings := event.SettingsEdit{Agent: m.info.Agent, Workspace: new(m.info.Workspace)}
	return m.switchTo(m.NewID(m.workspace()), func(ctx context.Context, s *client.Session) (event.Session, error) { return s.Configure(ctx, settings) })
}

func (m *model) rename(title string) (tea.Cmd, error) {
	return m.request(func(ctx context.Context, s *client.Session) error {
		_, err := s.Configure(ctx, event.SettingsEdit{Title: &title})
		return err
	}, m.report("The session is now titled “"+title+"”.")), nil
}

// report returns the end of a request whose success the view does not show.
func (m *model) report(success string) func(error) {
	return func(err error) {
		if err != nil {
			m.notice = err.Error()
			return
		}
		m.thread.remark("· " + success)
	}
}
