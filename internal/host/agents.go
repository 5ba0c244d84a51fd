package host

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/config"
	"github.com/steerway/steerway/tool/workspace"
)

const (
	modelFlag   = "--model"
	baseURLFlag = "--base-url"
)

// plan is what the flags and the config file ask for, once checked.
type plan struct {
	agents []steerway.Agent
	// models holds each agent's PROVIDER/NAME.
	models []string
	file   config.File
}

// newPlan touches nothing but the config file.
func newPlan(opts Options) (p plan, err error) {
	var file config.File
	protect := []string{string(opts.Folder)}
	if opts.Config != "" {
		if file, err = config.Load(opts.Config); err != nil {
			return p, err
		}
		protect = append(protect, opts.Config)
	}
	place := workspace.Options{Dir: opts.Workspace, Protect: protect, HideEnv: secretVariables(file)}
	if _, err := workspace.Tools(place); err != nil {
		return p, fmt.Errorf("--workspace: %w", err)
	}
	if len(file.Agents) == 0 {
		file.Agents = []config.Agent{{Name: "default"}}
	}
	first := &file.Agents[0]
	override(&first.Model, modelFlag, opts.Model)
	override(&first.BaseURL, baseURLFlag, opts.BaseURL)

	for _, given := range file.Agents {
		if given.Model.Text == "" && given.Name != first.Name {
			if stray := cmp.Or(given.BaseURL, given.APIKeyEnv); stray.Text != "" {
				return p, stray.Errorf("agent %q names no model for this to apply to; add its model", given.Name)
			}
			given.Model, given.BaseURL, given.APIKeyEnv = first.Model, first.BaseURL, first.APIKeyEnv
		}
		agent := steerway.Agent{
			Name: given.Name, Instructions: given.Instructions, ContinueOnFailure: given.ContinueOnFailure,
			SteerAdvisory: given.SteerAdvisory, InjectAdvisory: given.InjectAdvisory,
			Gate: steerway.Gate(given.Gate), AutoApprove: opts.AutoApprove,
		}
		var label string
		if agent.Model, label, err = newModel(given); err != nil {
			return p, err
		}
		if err := equip(&agent, given, place, otherAgents(file, given.Name)); err != nil {
			return p, err
		}
		p.agents, p.models = append(p.agents, agent), append(p.models, label)
	}
	p.file = file
	return p, nil
}

func otherAgents(file config.File, name string) (others []string) {
	for _, agent := range file.Agents {
		if agent.Name != name {
			others = append(others, agent.Name)
		}
	}
	return others
}

func override(setting *config.Value, flag, given string) {
	if given = strings.TrimSpace(given); given != "" {
		*setting = config.Value{Text: given, Origin: flag}
	}
}
