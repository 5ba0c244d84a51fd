package tui

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

// runner names an agent's model, and the agent too unless it is the default one.
func (m *model) runner(agent string) string {
	owner := m.Link.Conn().Owner
	if agent == owner.Agent {
		return owner.Model
	}
	if i := slices.IndexFunc(owner.Models, func(a host.AgentModel) bool { return a.Agent == agent }); i >= 0 {
		return "agent " + agent + " · " + owner.Models[i].Model
	}
	return "agent " + agent
}

// changeModel starts the chat's own server again with another model. The view follows it there.
func (m *model) changeModel(name string) (tea.Cmd, error) {
	if name == "" {
		m.thread.remark("· This session runs with " + m.runner(m.info.Agent) + ". /model PROVIDER/NAME changes the model, and /agent lists the agents.")
		return nil, nil
	}
	session := m.info
	m.restarting = true
	return m.inOrder(m.start(func() error { return m.Link.Restart(m.work, session.ID, name, func() {}) }, func(err error) {
		m.restarting = false
		m.report("This session now runs with " + m.runner(session.Agent) + ".")(err)
	})), nil
}

func (m *model) changeAgent(name string) (tea.Cmd, error) {
	if name == "" {
		return m.listAgents(), nil
	}
	return m.prepare(func(ctx context.Context, s *client.Session) (err error) {
		if name, err = m.Link.Conn().ChooseAgent(ctx, s.ID(), name); err == nil {
			_, err = s.Configure(ctx, event.SettingsEdit{Agent: name})
		}
		return err
	}, func(err error) { m.report("This session now runs with " + m.runner(name) + ".")(err) }), nil
}

func (m *model) listAgents() tea.Cmd {
	var all event.Agents
	return m.request(func(ctx context.Context, _ *client.Session) (err error) {
		all, err = m.Link.Conn().Agents(ctx)
		return err
	}, func(err error) {
		if err == nil {
			m.page.gap()
			m.page.add(verbatim("  ", plain, render.Agents(all.Agents), m.page.width)...)
		}
		m.report("This session has the agent " + m.info.Agent + ". /agent NAME gives it another.")(err)
	})
}
