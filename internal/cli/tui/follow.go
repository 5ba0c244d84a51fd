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

// pageEntries is how much of a conversation is shown on coming back to it.
const pageEntries = 150

// within has the event loop run change, unless ctx has ended by then.
func (m *model) within(ctx context.Context, change func() tea.Cmd) {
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
	m.info, m.thread, m.progress = session, newThread(&m.page, session.ID), map[string]string{}
	m.focus, m.sheets = onComposer, map[string]*sheet{}
	owner, who := m.Link.Conn().Owner, "agent "+session.Agent
	if session.Agent == owner.Agent {
		who = owner.Model
	}
	m.page.gap()
	m.page.print("", bold.Render("Steerway")+" "+faint.Render(render.Line(who+" · session "+session.ID, lineLimit)))
	m.page.note(faint, session.Workspace)
	if who == host.DemoModel && session.Turn == 0 {
		m.page.note(faint, `Send "edits" to have the demo change ten files, and steer it while it works.`)
	}
	m.page.gap()
	m.followers.Go(func() {
		err := m.follow(ctx, session.ID)
		m.within(ctx, func() tea.Cmd {
			m.fatal = fmt.Errorf("cannot follow the session %s: %w", session.ID, err)
			return m.quit()
		})
	})
}

// follow passes on a session's latest page and all that comes after it, from
// one server to the next. It runs outside the event loop.
func (m *model) follow(ctx context.Context, id string) error {
	seq := int64(-1)
	for {
		err := m.Link.Try(ctx, id, func(request context.Context, s *client.Session) error {
			if seq < 0 {
				page, err := s.Transcript(request, event.TranscriptQuery{Limit: pageEntries})
				if err != nil {
					return err
				}
				if seq = 0; page.Next != 0 {
					seq = page.Entries[0].Seq - 1
					m.within(ctx, func() tea.Cmd {
						m.page.note(faint, "… /console and `steerway watch` have what came before")
						return nil
					})
				}
			}
			for e, err := range s.Events(request, seq) {
				if err != nil {
					return err
				}
				seq = max(seq, e.Seq)
				m.within(ctx, func() tea.Cmd { return m.receive(e) })
			}
			return nil
		})
		if !isLost(err) {
			return err
		}
		m.within(ctx, func() tea.Cmd { m.lost = true; return nil })
		if err := m.Link.Await(ctx); err != nil {
			return err
		}
		if err := m.Link.Open(ctx, id); err != nil && !isLost(err) {
			return err
		}
		m.within(ctx, func() tea.Cmd {
			m.lost, m.stale, m.notice = false, true, ""
			return nil
		})
	}
}

func isLost(err error) bool {
	return errors.Is(err, host.ErrGone) || errors.Is(err, host.ErrNoServer)
}

func (m *model) receive(e event.Event) tea.Cmd {
	m.thread.show(e)
	m.stale = m.stale || e.Seq > m.info.Seq
	return nil
}

// refresh fetches the session's state if it is stale, one request at a time.
func (m *model) refresh() tea.Cmd {
	if !m.stale || m.fetching || m.lost {
		return nil
	}
	m.stale, m.fetching = false, true
	ctx, id := m.session, m.info.ID
	return func() tea.Msg {
		var info event.Session
		err := m.Link.Try(ctx, id, func(ctx context.Context, s *client.Session) (err error) {
			info, err = s.Info(ctx)
			return err
		})
		return func() tea.Cmd {
			m.fetching = false
			switch {
			case ctx.Err() != nil, isLost(err):
			case err != nil:
				m.notice, m.stale = err.Error(), m.stale || errors.Is(err, event.ErrUnavailable)
			default:
				m.info = info
			}
			return nil
		}
	}
}

// watchSubagents follows each one that is at work, for a line on its progress.
func (m *model) watchSubagents() {
	for _, d := range m.info.Delegations {
		if _, watched := m.progress[d.Session]; watched || d.Status != event.CallRunning || m.lost || m.stale {
			continue
		}
		m.progress[d.Session] = "starting"
		ctx := m.session
		m.followers.Go(func() {
			err := m.Link.Try(ctx, d.Session, func(request context.Context, s *client.Session) error {
				return followSubagent(request, s, d.Session, func(progress string) {
					m.within(ctx, func() tea.Cmd { m.progress[d.Session] = progress; return nil })
				})
			})
			m.within(ctx, func() tea.Cmd {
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

func followSubagent(ctx context.Context, s *client.Session, session string, report func(string)) error {
	reply := &event.StepReplied{}
	var streaming render.StreamingCalls
	atCall := func(id string) {
		for _, call := range reply.Calls {
			if call.ID == id {
				report(fmt.Sprintf("step %d · %s", reply.Step, render.Call(call, lineLimit)))
			}
		}
	}
	for e, err := range s.Events(ctx, 0) {
		if err != nil {
			return err
		}
		news := streaming.Apply(e.Body)
		switch b := e.Body.(type) {
		case *event.CallDelta:
			if call := streaming.Latest; news {
				report(fmt.Sprintf("step %d · writing call %d: %s %s", b.Step, call.Index+1, call.Tool, call.Gist))
			}
		case *event.StepStarted:
			report(fmt.Sprintf("step %d · thinking", b.Step))
		case *event.StepReplied:
			reply = b
		case *event.CallStarted:
			atCall(b.Call)
		case *event.QuestionOpened:
			if b.Session == session {
				atCall(b.Call)
			}
		case *event.SessionClosed:
			return nil
		}
	}
	return nil
}
