package tui

import (
	"context"
	"errors"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

// pageEvents is how much of a session is shown on coming back to it.
const pageEvents = 500

// onLoop has the event loop run change, unless ctx has ended by then.
func (m *model) onLoop(ctx context.Context, change func() tea.Cmd) {
	m.post(func() tea.Cmd {
		if ctx.Err() != nil {
			return nil
		}
		return change()
	})
}

// open shows a session in place of the present one.
func (m *model) open(session event.Session) {
	m.closeSession()
	ctx, cancel := context.WithCancel(m.work)
	m.session, m.closeSession = ctx, cancel
	m.info, m.thread, m.progress = session, newThread(&m.page, session), map[string]string{}
	if m.answersOf[session.ID] == nil {
		m.answersOf[session.ID] = map[string]*answerDraft{}
	}
	m.focus, m.answers, m.pendingContent = onComposer, m.answersOf[session.ID], map[string]event.Content{}
	m.answering, m.lost = "", false
	for _, s := range m.answers {
		s.printed = false
	}
	who := m.runner(session.Agent)
	m.page.gap()
	m.page.print("", bold.Render("Steerway")+" "+faint.Render(render.Line(who+" · session "+session.ID, lineLimit)))
	m.page.note(faint, session.Workspace)
	if who == host.DemoModel && session.Turn == 0 {
		m.page.note(faint, `Send "edits" to have the demo change ten files, and steer it while it works.`)
	}
	m.page.gap()
	m.followers.Go(func() {
		err := m.follow(ctx, session.ID)
		m.onLoop(ctx, func() tea.Cmd {
			m.fatal = fmt.Errorf("cannot follow the session %s: %w", session.ID, err)
			if errors.Is(err, event.ErrNotFound) {
				m.fatal = fmt.Errorf("the session %s was deleted", session.ID)
			}
			return m.quit()
		})
	})
}

// follow passes on a session's latest page and all that comes after it, from
// one server to the next. It runs outside the event loop.
func (m *model) follow(ctx context.Context, id string) error {
	query := event.ViewQuery{Last: pageEvents}
	for {
		err := m.Link.Try(ctx, id, func(request context.Context, s *client.Session) error {
			for frame, err := range s.View(request, query) {
				if err != nil {
					return err
				}
				omitsStart := query.After == "" && frame.From > 0
				query.After = frame.Cursor
				m.onLoop(ctx, func() tea.Cmd { m.receive(frame, omitsStart); return nil })
			}
			return nil
		})
		if !isLost(err) {
			return err
		}
		m.onLoop(ctx, func() tea.Cmd { m.lost = true; return nil })
		if err := m.Link.Await(ctx); err != nil {
			return err
		}
		if err := m.Link.Open(ctx, id); err != nil && !isLost(err) {
			return err
		}
		m.onLoop(ctx, func() tea.Cmd {
			m.lost, m.notice = false, ""
			return nil
		})
	}
}

func isLost(err error) bool {
	return errors.Is(err, host.ErrGone) || errors.Is(err, host.ErrNoServer)
}

// receive shows a frame. omitsStart says that it is the first, and that the session began earlier.
func (m *model) receive(frame event.Frame, omitsStart bool) {
	if omitsStart {
		m.page.note(faint, "… /console and `steerway watch` have what came before")
	}
	for _, u := range frame.Updates {
		if u.Session != nil {
			m.info = *u.Session
		} else {
			m.thread.show(u)
		}
		if u.Message != nil {
			m.confirm(u.Message.ID)
		}
		if r := u.Message; r != nil && r.State == event.MessagePending {
			m.pendingContent[r.ID] = r.Content
		} else if r != nil {
			delete(m.pendingContent, r.ID)
		}
	}
	m.thread.seq = frame.Seq
	m.fillInbox()
}

// fillInbox puts back the long texts that the session's state leaves out.
func (m *model) fillInbox() {
	for i := range m.info.Inbox {
		if r, shown := &m.info.Inbox[i], m.pendingContent[m.info.Inbox[i].ID]; r.TextLeftOut > 0 && r.TextLeftOut == len(shown.Text) {
			r.Content, r.TextLeftOut = shown, 0
		}
	}
}

// watchSubagents follows each subagent that is at work, for a line on its progress.
func (m *model) watchSubagents() {
	for _, d := range m.info.Delegations {
		if _, watched := m.progress[d.Session]; watched || d.Status != event.CallRunning || m.lost {
			continue
		}
		m.progress[d.Session] = "starting"
		ctx := m.session
		m.followers.Go(func() {
			err := m.Link.Try(ctx, d.Session, func(request context.Context, s *client.Session) error {
				return followSubagent(request, s, func(progress string) {
					m.onLoop(ctx, func() tea.Cmd { m.progress[d.Session] = progress; return nil })
				})
			})
			m.onLoop(ctx, func() tea.Cmd {
				if isLost(err) {
					delete(m.progress, d.Session) // the next server is asked again
				} else if err != nil {
					m.progress[d.Session] = err.Error()
				}
				return nil
			})
		})
	}
}

// followSubagent reports each new thing that a subagent does, until its delegation ends.
func followSubagent(ctx context.Context, s *client.Session, report func(string)) error {
	step := 0
	for frame, err := range s.View(ctx, event.ViewQuery{}) {
		if err != nil {
			return err
		}
		for _, u := range frame.Updates {
			switch {
			case u.Turn != nil && u.Turn.Step != step:
				if step = u.Turn.Step; step > 0 {
					report(fmt.Sprintf("step %d · thinking", step))
				}
			case u.Draft != nil:
				report(fmt.Sprintf("step %d · writing call %d: %s %s", step, u.Draft.Index+1, u.Draft.Tool, u.Draft.Gist))
			case u.Call != nil && (u.Call.Change == event.ChangeStarted || u.Call.Asking):
				report(fmt.Sprintf("step %d · %s %s", step, u.Call.Tool, u.Call.Gist))
			case u.Session != nil && u.Session.Closed:
				return nil
			}
		}
	}
	return nil
}
