package acp

import (
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/mcp"
)

// maxMCPServers is how many servers an editor may name for one session.
const maxMCPServers = 64

// mcpServer is an entry of mcpServers. One with no type is a command.
type mcpServer struct {
	Type, Name   string
	Command, URL string
	Args         []string
	Env, Headers []namedValue
}

type namedValue struct{ Name, Value string }

func byName(entries []namedValue) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		values[entry.Name] = entry.Value
	}
	return values
}

// mcpOptions returns how to reach the editor's servers, and an error for each that has
// a transport which Steerway does not speak.
func mcpOptions(p opening) (wanted []mcp.Options, unusable []error) {
	for _, server := range p.MCPServers {
		switch strings.ToLower(server.Type) {
		case "", "stdio":
			command := append([]string{server.Command}, server.Args...)
			wanted = append(wanted, mcp.Options{Name: server.Name, Command: command, Env: byName(server.Env), Dir: p.Cwd})
		case "http":
			wanted = append(wanted, mcp.Options{Name: server.Name, URL: server.URL, Headers: byName(server.Headers)})
		default:
			unusable = append(unusable, fmt.Errorf("MCP server %.80q has the transport %.20q; use stdio or http", server.Name, server.Type))
		}
	}
	return wanted, unusable
}

func checkMCP(servers []mcpServer) error {
	if len(servers) > maxMCPServers {
		return event.ErrInvalid.Errorf("mcpServers has %d entries, and the limit is %d; turn some off in the editor", len(servers), maxMCPServers)
	}
	return nil
}

// attachMCP begins to start the editor's servers for a session. It must come before the
// session is opened, which lets an unfinished turn go on. Report, which may wait, tells
// the person of each server that the session has to do without.
func (a *agent) attachMCP(id string, p opening) (report func(*session)) {
	wanted, unusable := mcpOptions(p)
	conn := a.link.Conn()
	if conn.Host == nil {
		// No request can make `steerway serve` start a command, as none would have been approved.
		return func(s *session) {
			if len(p.MCPServers) > 0 {
				s.warn(fmt.Sprintf("This session lacks the editor's MCP servers, because %v runs it. List them under `mcp:` in that server's config file, or stop it and restart this agent.", conn.Owner))
			}
		}
	}
	attachment := conn.Host.Attach(id, wanted)
	return func(s *session) {
		for _, err := range append(unusable, attachment.Failures(s.ctx)...) {
			s.warn("This session goes on without one of the editor's MCP servers:\n" + fenced(err.Error()))
		}
	}
}

// warn tells both the thread and the editor's log, once the editor knows the session.
func (s *session) warn(text string) {
	if <-s.opened; s.ctx.Err() == nil {
		s.agent.Warn("%s", text)
		s.note("%s", text)
	}
}
