package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// opening holds the params of session/new, session/load and session/resume.
type opening struct {
	SessionID  sdk.SessionId
	Cwd        string
	MCPServers []mcpServer
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }

func (a *agent) newSession(call *call, p opening) (any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	p.SessionID = sdk.SessionId(newID("acp-"))
	options, err := a.open(call, p, func(ctx context.Context, s *session, remote *client.Session) error {
		info, err := remote.Configure(ctx, event.SettingsEdit{Workspace: new(filepath.Clean(p.Cwd))})
		s.live, s.state.Agent = true, info.Agent
		return err
	})
	return sdk.NewSessionResponse{SessionId: p.SessionID, ConfigOptions: options}, err
}

func (a *agent) loadSession(call *call, p opening) (any, error) {
	options, err := a.reopen(call, p, false)
	return sdk.LoadSessionResponse{ConfigOptions: options}, err
}

// resumeSession is loadSession for an editor that still has the thread.
func (a *agent) resumeSession(call *call, p opening) (any, error) {
	options, err := a.reopen(call, p, true)
	return sdk.ResumeSessionResponse{ConfigOptions: options}, err
}

func (a *agent) reopen(call *call, p opening, hidePast bool) ([]sdk.SessionConfigOption, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	if p.SessionID == "" {
		return nil, event.ErrInvalid.Errorf("sessionId is missing; session/list gives the ids")
	}
	if old, err := a.session(p.SessionID); err == nil {
		if old.hasPrompts() {
			return nil, event.ErrInvalid.Errorf("session %q has a prompt open; cancel that, or wait for it, and load the session again", p.SessionID)
		}
		old.close()
	}
	return a.open(call, p, func(ctx context.Context, s *session, remote *client.Session) error {
		info, err := remote.Info(ctx)
		// Looking in on a session must not move its tools to another folder, or give a tenant this one.
		if err == nil && info.Workspace == "" && info.Tenant == "" {
			info, err = remote.Configure(ctx, event.SettingsEdit{Workspace: new(filepath.Clean(p.Cwd))})
		}
		if err != nil {
			return err
		}
		s.muted = hidePast
		if err = s.replay(ctx, remote, info, p.Cwd); err == nil && info.Tenant != "" && len(p.MCPServers) > 0 {
			s.note("This session does not get the editor's MCP servers, as it belongs to a tenant.")
		}
		return err
	})
}

// open gives a session its MCP servers and a server to run it, calls prepare, and then
// follows the session.
func (a *agent) open(call *call, p opening, prepare func(context.Context, *session, *client.Session) error) (options []sdk.SessionConfigOption, err error) {
	id := string(p.SessionID)
	reportMCP := a.attachMCP(id, p)
	defer func() {
		if err != nil {
			a.Server.SessionMCP.Detach(id)
		}
	}()
	link, err := a.linkFor(id)
	if err != nil {
		return nil, err
	}
	s := a.track(link, id, call)
	if err := s.use(func(ctx context.Context, remote *client.Session) error { return prepare(ctx, s, remote) }); err != nil {
		s.close()
		return nil, err
	}
	s.locked(func() { options = s.configOptions() })
	a.keep(s)
	go reportMCP(s)
	return options, nil
}

// closeSession stops a session as session/cancel does, ends its MCP servers, and lets
// another command open it. Nothing is deleted.
func (a *agent) closeSession(call *call, p sdk.CloseSessionRequest) (any, error) {
	a.mu.Lock()
	s := a.sessions[p.SessionId]
	a.mu.Unlock()
	if s == nil {
		return nil, errNotOpen(p.SessionId)
	}
	if s.ctx.Err() == nil {
		if _, err := a.cancel(call, sdk.CancelNotification{SessionId: s.id}); err != nil {
			return nil, err
		}
		if err := s.link.Release(s.ctx, string(s.id)); err != nil {
			return nil, err
		}
	}
	s.locked(func() { s.respondToAll(sdk.StopReasonCancelled) })
	s.close()
	a.mu.Lock()
	delete(a.sessions, s.id)
	a.mu.Unlock()
	awaitServers := a.Server.SessionMCP.Detach(string(s.id))
	call.release() // a server may take seconds to end
	awaitServers()
	return sdk.CloseSessionResponse{}, nil
}

// linkFor opens a session on a server that has the model which it remembers, and
// starts one if need be.
func (a *agent) linkFor(id string) (*host.Link, error) {
	a.linking.Lock()
	defer a.linking.Unlock()
	for _, link := range a.links {
		err := link.Open(a.life, id)
		held, is := errors.AsType[*host.HeldError](err)
		if !errors.Is(err, host.ErrOtherModel) && (!is || held.Holder.PID != os.Getpid()) {
			return link, err
		}
	}
	opts := a.Server
	opts.Session, opts.Addr = id, "127.0.0.1:0"
	link, err := host.NewLink(a.life, opts)
	if err == nil {
		a.links = append(a.links, link)
	}
	return link, err
}

func (p opening) check() error {
	if info, err := os.Stat(p.Cwd); !filepath.IsAbs(p.Cwd) || err != nil || !info.IsDir() {
		return event.ErrInvalid.Errorf("cwd must be the absolute path of a folder, and %q is not", p.Cwd)
	}
	return checkMCP(p.MCPServers)
}

func (a *agent) keep(s *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[s.id] = s
	go s.follow()
}

func (a *agent) session(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.sessions[id]
	if s == nil {
		return nil, errNotOpen(id)
	}
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	return s, nil
}

func errNotOpen(id sdk.SessionId) error {
	return event.ErrNotFound.Errorf("session %.140q is not open here; use session/new or session/load first", id)
}
