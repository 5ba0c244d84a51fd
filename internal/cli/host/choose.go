package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
)

// ChooseAgent returns the name of the agent that a person typed, in any letter case, if that
// agent would run the session. It returns an empty name for an empty one, and changes nothing.
func (c *Conn) ChooseAgent(ctx context.Context, session, typed string) (string, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return "", nil
	}
	all, err := c.Agents(ctx)
	if err != nil {
		return "", err
	}
	var chosen string
	var names []string
	for _, agent := range all.Agents {
		if agent.Name == typed || chosen == "" && strings.EqualFold(agent.Name, typed) {
			chosen = agent.Name
		}
		names = append(names, agent.Name)
	}
	if chosen == "" {
		return "", fmt.Errorf("there is no agent %.140q; choose %s", typed, config.OneOf(names))
	}
	info, err := c.Session(session).AbridgedInfo(ctx, 1)
	if err != nil && !errors.Is(err, event.ErrNotFound) {
		return "", err
	}
	info.Agent = chosen
	return chosen, c.Owner.CheckDemo(info.Overview)
}
