package host

import (
	"context"
	"log/slog"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// mcpTools joins the changing tools of one agent's MCP servers.
type mcpTools struct {
	servers     mcpServers
	serverNames []string
	logger      *slog.Logger

	mu sync.Mutex
	// owners has, for each name, the server that first used it, or "" for the agent's
	// own tool. A name never passes on, or a waiting call would run another server's tool
	// under the rules of the first.
	owners map[string]string
	// warned has the server and the name of each tool that was reported as left out.
	warned map[[2]string]bool
}

func equipMCP(agent *steerway.Agent, servers mcpServers, serverNames []string, logger *slog.Logger) {
	m := &mcpTools{servers: servers, serverNames: serverNames, logger: logger, owners: map[string]string{}, warned: map[[2]string]bool{}}
	for _, tool := range agent.Tools {
		m.owners[tool.Name] = ""
	}
	m.join() // so that a clash is reported at the start
	agent.MoreTools, agent.MoreInstructions = m.current, joinInstructions(m.instructions, agent.MoreInstructions)
}

func (m *mcpTools) current(ctx context.Context, _ string, _ event.Settings) ([]steerway.Tool, error) {
	var refreshing errgroup.Group
	for _, server := range m.servers {
		refreshing.Go(func() error {
			_, err := server.CurrentTools(ctx)
			return err
		})
	}
	if err := refreshing.Wait(); err != nil {
		return nil, err
	}
	return m.join(), nil
}

// join returns the tools that the servers last listed, without those whose names are taken.
func (m *mcpTools) join() (tools []steerway.Tool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, server := range m.serverNames {
		for _, tool := range m.servers[i].Tools() {
			if owner, taken := m.owners[tool.Name]; !taken || owner == server {
				m.owners[tool.Name], tools = server, append(tools, tool)
			} else if clash := [2]string{server, tool.Name}; !m.warned[clash] {
				m.warned[clash] = true
				m.logger.Warn("an MCP tool is left out, as the agent has another of that name; give the server another name", "server", server, "tool", tool.Name)
			}
		}
	}
	return tools
}

func (m *mcpTools) instructions(context.Context, string, event.Settings) (string, error) {
	var all []string
	for _, server := range m.servers {
		if text := server.Instructions(); text != "" {
			all = append(all, text)
		}
	}
	return strings.Join(all, "\n\n"), nil
}
