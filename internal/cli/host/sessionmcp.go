package host

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/mcp"
)

// SessionMCP holds the MCP servers that belong to single sessions, as an editor's do.
// All the hosts of one process share it through [Options], so that a session has its
// servers before any of them takes up its open turn. The zero value is ready for use.
type SessionMCP struct {
	mu        sync.Mutex
	bySession map[string]*Attachment
	// running counts the attachments whose servers have not yet ended.
	running sync.WaitGroup
}

// Attachment is the MCP servers of one session.
type Attachment struct {
	wanted []mcp.Options
	end    context.CancelFunc
	// ready is closed once each server has connected or failed, and ended once none runs.
	ready, ended chan struct{}
	// servers and failures do not change once ready is closed.
	servers  mcpServers
	failures []error
	// warned has the names of the tools that were reported as left out.
	warned sync.Map
}

// Attach gives a session these MCP servers in place of those that it had, and does not
// wait for them to start: the session's turns do. Servers that are already running as
// wanted are kept, since a call may be using them.
func (h *Host) Attach(session string, wanted []mcp.Options) *Attachment {
	m := h.opts.SessionMCP
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.bySession[session]
	if old != nil && reflect.DeepEqual(old.wanted, wanted) && !old.hasFailed() {
		return old
	}
	if old != nil {
		old.end()
	}
	life, end := context.WithCancel(context.Background())
	a := &Attachment{wanted: wanted, end: end, ready: make(chan struct{}), ended: make(chan struct{})}
	if m.bySession == nil {
		m.bySession = map[string]*Attachment{}
	}
	m.bySession[session] = a
	m.running.Go(func() {
		defer close(a.ended)
		if old != nil {
			<-old.ended // a server may hold a lock or a port that its successor needs
		}
		a.connect(life, h)
		<-life.Done()
		if err := a.servers.close(); err != nil {
			h.opts.Logger.Warn("an MCP server did not end cleanly", "session", session, "error", err)
		}
	})
	return a
}

// connect starts the servers side by side. One that fails costs only its own tools.
func (a *Attachment) connect(ctx context.Context, h *Host) {
	defer close(a.ready)
	servers, failures := make(mcpServers, len(a.wanted)), make([]error, len(a.wanted))
	var connecting sync.WaitGroup
	for i, options := range a.wanted {
		options.HideEnv, options.Logger = h.plan.secrets, h.opts.Logger
		connecting.Go(func() { servers[i], failures[i] = mcp.Connect(ctx, options) })
	}
	connecting.Wait()
	a.servers = slices.DeleteFunc(servers, func(server *mcp.Conn) bool { return server == nil })
	a.failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
}

func (a *Attachment) hasFailed() bool {
	select {
	case <-a.ready:
		return len(a.failures) > 0
	default:
		return false
	}
}

// Failures waits for the servers to start, and returns an error for each that did not.
// It returns none if ctx ends first.
func (a *Attachment) Failures(ctx context.Context) []error {
	select {
	case <-a.ready:
		return a.failures
	case <-ctx.Done():
		return nil
	}
}

// Detach takes a session's servers from it at once. Wait returns when they have ended.
func (m *SessionMCP) Detach(session string) (wait func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.bySession[session]
	if a == nil {
		return func() {}
	}
	delete(m.bySession, session)
	a.end()
	return func() { <-a.ended }
}

// Close ends every server. Call it after the hosts' shutdown, which lets calls finish.
func (m *SessionMCP) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.bySession {
		a.end()
	}
	m.running.Wait()
}

// attachmentOf returns the started servers that a session may use, or nil. A subagent has
// those of its root session only if it is the same agent: another may have been given
// fewer tools on purpose. A tenant's session has none, as they hold the files and keys of
// the person who looks in on it.
func (h *Host) attachmentOf(ctx context.Context, session string, settings event.Settings) (*Attachment, error) {
	m := h.opts.SessionMCP
	m.mu.Lock()
	a, isOwn := m.bySession[session]
	if !isOwn {
		a = m.bySession[rootOf(session)]
	}
	m.mu.Unlock()
	if a == nil || len(a.wanted) == 0 || settings.Tenant != "" {
		return nil, nil
	}
	if !isOwn {
		if root, err := h.root(ctx, session); err != nil || root.Agent != settings.Agent {
			return nil, err
		}
	}
	select {
	case <-a.ready:
		return a, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// equipSessionMCP lets each agent use the servers of the session that it runs.
func (h *Host) equipSessionMCP() {
	for i := range h.plan.agents {
		agent := &h.plan.agents[i]
		if h.opts.SessionMCP == nil || agent.External {
			continue
		}
		configured := agent.MoreTools
		agent.MoreTools = func(ctx context.Context, session string, settings event.Settings) (tools []steerway.Tool, err error) {
			if configured != nil {
				tools, err = configured(ctx, session, settings)
			}
			more, errMore := h.sessionTools(ctx, session, settings, toolNames(slices.Concat(agent.Tools, tools)))
			return slices.Concat(tools, more), errors.Join(err, errMore)
		}
		agent.MoreInstructions = joinInstructions(h.sessionInstructions, agent.MoreInstructions)
	}
}

// sessionTools returns the tools of a session's servers, without those whose names are taken.
func (h *Host) sessionTools(ctx context.Context, session string, settings event.Settings, taken []string) (tools []steerway.Tool, err error) {
	a, err := h.attachmentOf(ctx, session, settings)
	if a == nil {
		return nil, err
	}
	listed := make([][]steerway.Tool, len(a.servers))
	var listing sync.WaitGroup
	for i, server := range a.servers {
		listing.Go(func() { listed[i], _ = server.CurrentTools(ctx) }) // the only error is that of ctx
	}
	listing.Wait()
	for _, tool := range slices.Concat(listed...) {
		if !slices.Contains(taken, tool.Name) {
			tools, taken = append(tools, tool), append(taken, tool.Name)
		} else if _, before := a.warned.LoadOrStore(tool.Name, true); !before {
			h.opts.Logger.Warn("a tool of the editor's MCP server is left out, as the agent has another of that name; give the server another name", "tool", tool.Name)
		}
	}
	return tools, ctx.Err()
}

func (h *Host) sessionInstructions(ctx context.Context, session string, settings event.Settings) (string, error) {
	a, err := h.attachmentOf(ctx, session, settings)
	if a == nil {
		return "", err
	}
	var all []string
	for _, server := range a.servers {
		if text := server.Instructions(); text != "" {
			all = append(all, text)
		}
	}
	return strings.Join(all, "\n\n"), nil
}
