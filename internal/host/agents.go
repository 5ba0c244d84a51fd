package host

import (
	"cmp"
	"fmt"
	"slices"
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
	limits config.Limits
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
	tools, err := workspace.Tools(workspace.Options{Dir: opts.Workspace, Protect: protect})
	if err != nil {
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
		}
		var label string
		if agent.Model, label, err = newModel(given); err != nil {
			return p, err
		}
		if agent.Tools, err = pickTools(tools, given.Tools); err != nil {
			return p, err
		}
		p.agents, p.models = append(p.agents, agent), append(p.models, label)
	}
	p.limits = file.Limits
	return p, nil
}

func override(setting *config.Value, flag, given string) {
	if given = strings.TrimSpace(given); given != "" {
		*setting = config.Value{Text: given, Origin: flag}
	}
}

func pickTools(all []steerway.Tool, wanted []config.Value) (picked []steerway.Tool, err error) {
	if wanted == nil {
		return all, nil
	}
	var names []string
	for _, tool := range all {
		names = append(names, tool.Name)
	}
	for _, name := range wanted {
		i := slices.Index(names, strings.ToLower(name.Text))
		if i < 0 {
			return nil, name.Errorf("unknown tool %q; use %s", name.Text, config.OneOf(names))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}
