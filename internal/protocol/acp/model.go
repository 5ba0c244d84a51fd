package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

// modelOption is the id of the editor's model picker. A model comes with an address, a
// key and limits, which only an agent has, so the picker's values are the agents' names.
const modelOption = "model"

// configOptions returns the session's picker. A session that workers run has none.
// The caller holds s.mu.
func (s *session) configOptions() []sdk.SessionConfigOption {
	agents, current := s.link.Conn().Owner.Models, cmp.Or(s.chosenAgent, s.state.Agent)
	if !slices.ContainsFunc(agents, func(a host.AgentModel) bool { return a.Agent == current }) {
		return []sdk.SessionConfigOption{}
	}
	var choices sdk.SessionConfigSelectOptionsUngrouped
	for _, a := range agents {
		name := a.Model
		if len(agents) > 1 {
			name = fmt.Sprintf("%s (%s)", a.Model, a.Agent)
		}
		choices = append(choices, sdk.SessionConfigSelectOption{
			Value: sdk.SessionConfigValueId(a.Agent), Name: name, Description: new(fmt.Sprintf("The agent %q, with its tools and instructions", a.Agent)),
		})
	}
	return []sdk.SessionConfigOption{{Select: &sdk.SessionConfigOptionSelect{
		Type: "select", Id: modelOption, Name: "Model", Category: new(sdk.SessionConfigOptionCategoryModel),
		CurrentValue: sdk.SessionConfigValueId(current), Options: sdk.SessionConfigSelectOptions{Ungrouped: &choices},
	}}}
}

type configChoice struct {
	SessionID       sdk.SessionId
	ConfigID, Value string
}

// setConfigOption only notes the choice, which the next prompt stores. The agent cannot
// change during a turn, and a session that was reopened before its new agent had run
// would give that agent the model of the old one.
func (a *agent) setConfigOption(_ *call, p configChoice) (any, error) {
	s, err := a.session(p.SessionID)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := s.link.Conn().Owner
	var names []string
	for _, choice := range owner.Models {
		names = append(names, choice.Agent)
	}
	if p.ConfigID != modelOption || len(s.configOptions()) == 0 {
		return nil, event.ErrInvalid.Errorf("this session has no option %.80q", p.ConfigID)
	}
	if !slices.Contains(names, p.Value) {
		return nil, event.ErrInvalid.Errorf("%.80q is not one of %q; to offer another model, add an agent for it to the config file", p.Value, names)
	}
	changed := s.state.Overview
	changed.Agent = p.Value
	if err := owner.CheckDemo(changed); err != nil {
		return nil, event.ErrInvalid.Errorf("%v", err)
	}
	// The picker shows the choice at once, and a turn that waits for an answer looks ended.
	if s.turn != 0 && p.Value != s.state.Agent {
		s.thread.note("The open turn keeps its model, which also gets your answers and steers. The choice takes effect with the first prompt after that turn.")
	}
	s.chosenAgent = p.Value
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: s.configOptions()}, nil
}

// storeChoice gives the session the agent that was chosen, if any. If it fails, the prompt
// must not be sent, as it would go to a model that the person has turned away from.
func (s *session) storeChoice() error {
	var chosen string
	if s.locked(func() { chosen = s.chosenAgent }); chosen == "" {
		return nil
	}
	err := s.use(func(ctx context.Context, remote *client.Session) error {
		info, err := remote.Info(ctx)
		if err != nil {
			return err
		}
		info.Agent = chosen
		if err := s.link.Conn().Owner.CheckDemo(info.Overview); err != nil {
			return event.ErrInvalid.Errorf("%v", err)
		}
		_, err = remote.Configure(ctx, event.SettingsEdit{Agent: chosen})
		return err
	})
	if errors.Is(err, event.ErrInvalid) {
		return fmt.Errorf("nothing was sent, as the session cannot have the chosen model yet: %w", err)
	}
	if err == nil {
		s.locked(func() { s.chosenAgent, s.state.Agent = "", chosen })
	}
	return err
}

// showAgent updates the picker, after someone else has changed the session's agent.
func (s *session) showAgent() {
	s.thread.update(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: s.configOptions()}})
}
