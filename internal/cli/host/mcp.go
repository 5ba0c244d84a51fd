package host

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/tool/mcp"
)

// mcpServers are the connections of all agents.
type mcpServers []*mcp.Conn

// connect adds the tools and instructions of each agent's MCP servers to it. A failure leaves
// none running.
func (p plan) connect(ctx context.Context, opts Options) (servers mcpServers, err error) {
	for i, given := range p.file.Agents {
		first := len(servers)
		var names []string
		for _, entry := range given.MCP {
			server, err := p.connectOne(ctx, entry, opts)
			if err != nil {
				return nil, errors.Join(err, servers.close())
			}
			servers, names = append(servers, server), append(names, entry.Name.Text)
		}
		if names != nil {
			equipMCP(&p.agents[i], servers[first:], names, opts.Logger)
		}
	}
	return servers, nil
}

func (p plan) connectOne(ctx context.Context, entry config.MCPServer, opts Options) (*mcp.Conn, error) {
	env, err := resolve(entry.Env)
	if err != nil {
		return nil, err
	}
	headers, err := resolve(entry.Headers)
	if err != nil {
		return nil, err
	}
	rules := map[string]mcp.Rule{}
	for _, rule := range entry.Tools {
		rules[rule.Name] = mcp.Rule{Effect: event.Effect(rule.Effect), Approval: rule.Approval}
	}
	options := mcp.Options{
		Name: entry.Name.Text, Command: entry.Command, Env: env, URL: entry.URL.Text, Headers: headers,
		HideEnv: p.secrets, Timeout: entry.Timeout, Tools: rules, Logger: opts.Logger,
		Include: textsOrNil(entry.Include), Exclude: textsOrNil(entry.Exclude), SendMetadata: textsOrNil(entry.SendMetadata),
	}
	if entry.Command != nil {
		options.Dir = opts.Workspace
	}
	server, err := mcp.Connect(ctx, options)
	if err != nil {
		return nil, entry.Name.Errorf("%v", err)
	}
	return server, nil
}

// textsOrNil keeps an empty list, which chooses nothing, apart from a missing one.
func textsOrNil(values []config.Value) []string {
	if values == nil {
		return nil
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = value.Text
	}
	return texts
}

func resolve(settings []config.Setting) (map[string]string, error) {
	values := map[string]string{}
	for _, setting := range settings {
		value := strings.TrimSpace(os.Getenv(setting.Env.Text))
		if value == "" && setting.Env.Text != "" {
			// The variable's name is not quoted: it may be a misplaced key.
			return nil, setting.Env.Errorf("the environment variable that %s takes its value from is not set; set it", setting.Name)
		}
		values[setting.Name] = setting.Text + value
	}
	return values, nil
}

func (servers mcpServers) close() error {
	errs := make([]error, len(servers))
	var closing sync.WaitGroup
	for i, server := range servers {
		closing.Go(func() { errs[i] = server.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}
