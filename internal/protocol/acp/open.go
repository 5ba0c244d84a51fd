package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// opening holds the params of session/new and session/load.
type opening struct {
	SessionID  sdk.SessionId
	Cwd        string
	MCPServers []struct{ Name string }
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }

func (a *agent) newSession(call *call, p opening) (any, error) {
	if err := a.check(p); err != nil {
		return nil, err
	}
	id := newID("acp-")
	if err := a.link.Open(a.life, id); err != nil {
		return nil, err
	}
	s := a.track(a.link, id, call)
	s.live = true
	if err := s.use(func(ctx context.Context, remote *client.Session) error {
		_, err := remote.Configure(ctx, event.SettingsEdit{Workspace: new(filepath.Clean(p.Cwd))})
		return err
	}); err != nil {
		s.close()
		return nil, err
	}
	a.keep(s)
	return sdk.NewSessionResponse{SessionId: s.id}, nil
}

func (a *agent) loadSession(call *call, p opening) (any, error) {
	if err := a.check(p); err != nil {
		return nil, err
	}
	if old, err := a.session(p.SessionID); err == nil {
		if old.hasPrompts() {
			return nil, event.ErrInvalid.Errorf("session %q has a prompt open; cancel that, or wait for it, and load the session again", p.SessionID)
		}
		old.close()
	}
	link, err := a.linkFor(string(p.SessionID))
	if err != nil {
		return nil, err
	}
	s := a.track(link, string(p.SessionID), call)
	if err := s.use(func(ctx context.Context, remote *client.Session) error {
		info, err := remote.Info(ctx)
		// Looking in on a session must not move its tools to another folder.
		if err == nil && info.Workspace == "" {
			info, err = remote.Configure(ctx, event.SettingsEdit{Workspace: new(filepath.Clean(p.Cwd))})
		}
		if err != nil {
			return err
		}
		return s.replay(ctx, remote, info, p.Cwd)
	}); err != nil {
		s.close()
		return nil, err
	}
	a.keep(s)
	return sdk.LoadSessionResponse{}, nil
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

func (a *agent) check(p opening) error {
	if info, err := os.Stat(p.Cwd); !filepath.IsAbs(p.Cwd) || err != nil || !info.IsDir() {
		return event.ErrInvalid.Errorf("cwd must be the absolute path of a folder, and %q is not", p.Cwd)
	}
	var names []string
	for _, server := range p.MCPServers {
		names = append(names, fmt.Sprintf("%q", server.Name))
	}
	if len(names) > 0 {
		a.Warn("ignoring the editor's MCP servers (%s): none is started or contacted, as an agent's tools belong to its server. To use one, add it under mcp: in the config file",
			strings.Join(names, ", "))
	}
	return nil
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
		return nil, event.ErrNotFound.Errorf("session %.140q is not open here; use session/new or session/load first", id)
	}
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	return s, nil
}

func sameFolder(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
