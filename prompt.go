package steerway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/steerway/steerway/event"
)

// tools returns all the tools that an agent has in this session.
func (s *Session) tools(ctx context.Context, a *agent, settings event.Settings) (*toolset, error) {
	if a.MoreTools == nil {
		return a.tools, nil
	}
	more, err := s.moreTools(ctx, a, settings)
	if err != nil {
		return nil, fmt.Errorf("reading the agent's tools: %w", err)
	}
	tools, err := newToolset(slices.Concat(a.Tools, more))
	if err == nil {
		a.moreToolTokens.set(s.id, tools.tokens-a.tools.tokens)
	}
	return tools, err
}

func (s *Session) moreTools(ctx context.Context, a *agent, settings event.Settings) (more []Tool, err error) {
	if a.MoreTools == nil {
		return nil, nil
	}
	settings.Metadata = maps.Clone(settings.Metadata)
	err = s.rt.guard(s.id, func() (err error) {
		more, err = a.MoreTools(ctx, s.id, settings)
		return err
	})
	return more, err
}

func (s *Session) moreInstructions(ctx context.Context, a *agent, settings event.Settings) (string, error) {
	if a.MoreInstructions == nil {
		return "", nil
	}
	settings.Metadata = maps.Clone(settings.Metadata)
	instructions, err := a.MoreInstructions(ctx, s.id, settings)
	if err != nil {
		return "", fmt.Errorf("reading the agent's instructions: %w", err)
	}
	return instructions, nil
}

// sessionTokens holds a count for each of the latest sessions. A full one starts again,
// which makes an estimate too low only until that session's next turn has begun.
type sessionTokens struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *sessionTokens) set(session string, tokens int) {
	const maxSessions = 1 << 14
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil || len(t.counts) >= maxSessions {
		t.counts = map[string]int{}
	}
	t.counts[session] = tokens
}

func (t *sessionTokens) get(session string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[session]
}
