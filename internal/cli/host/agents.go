package host

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/tool/workspace"
	"github.com/steerway/steerway/webhook"
)

const (
	modelFlag   = "--model"
	baseURLFlag = "--base-url"
	leastWindow = 1000
)

// plan is what the flags and the config file ask for, once checked.
type plan struct {
	agents []steerway.Agent
	// demos is the server's [Owner.Demos].
	demos map[string]bool
	// file was read from path, if that is not empty, and has the flags applied.
	file config.File
	path string
	// usualModel is the first agent's in the file, whatever a flag or a session has replaced it with.
	usualModel string
	// hasUsualURL says that the file gives that model an address.
	hasUsualURL bool
	// secrets names the variables that the file reads, also for a model that a flag or a session has replaced.
	secrets []string
	// webhooks is empty except for `steerway serve`. The other commands are too short-lived to retry.
	webhooks []webhook.Endpoint
}

// modelOf returns the name that an agent's sessions remember.
func (p plan) modelOf(agent string) string {
	if i := slices.IndexFunc(p.agents, func(a steerway.Agent) bool { return a.Name == agent }); i >= 0 {
		return p.agents[i].ModelName
	}
	return ""
}

// hasOwnModel reports whether an agent is beyond the flags: it is not the first, and names its model.
func (p plan) hasOwnModel(agent string) bool {
	source := namerOfModel(p.file, agent)
	return source != nil && source != &p.file.Agents[0]
}

// newPlan touches nothing but the config file. Reopened, unless zero, is a session
// whose model is to be used again.
func newPlan(opts Options, reopened storedSession) (p plan, err error) {
	var file config.File
	if p.path = cmp.Or(opts.Config, config.UserFile()); p.path != "" {
		if file, err = config.Load(p.path); err != nil {
			return p, err
		}
	}
	if opts.Command == "" {
		if p.webhooks, err = planWebhooks(file.Webhooks); err != nil {
			return p, err
		}
	}
	p.secrets = secretVariables(file)
	place := workspace.Options{Dir: opts.Workspace, Protect: protectedPaths(opts), HideEnv: p.secrets}
	if _, err := workspace.Tools(place); err != nil {
		return p, fmt.Errorf("--workspace: %w", err)
	}
	if len(file.Agents) == 0 {
		file.Agents = []config.Agent{{Name: "default"}}
	}
	named := file
	if !slices.ContainsFunc(file.Agents, func(a config.Agent) bool { return a.Name == config.ExternalAgent }) {
		file.Agents = append(file.Agents, config.Agent{Name: config.ExternalAgent, External: true})
	}
	first := &file.Agents[0]
	p.usualModel, p.hasUsualURL = first.Model.Text, first.BaseURL.Text != ""
	if err := applyFlags(first, opts); err != nil {
		return p, err
	}
	if source := modelSource(file, opts, reopened); source == first {
		err = recall(source, reopened.Overview)
	} else if source != nil {
		err = recallBeyondFlags(source, reopened.Overview, p.path)
	}
	if err != nil {
		return p, err
	}

	p.demos = map[string]bool{}
	for _, given := range file.Agents {
		if given.Model.Text == "" && given.Name != first.Name && !given.External {
			if stray := cmp.Or(given.HostSettings()...); stray.Text != "" {
				return p, stray.Errorf("agent %q names no model for this to apply to; add its model", given.Name)
			}
			given.Model, given.BaseURL, given.APIKeyEnv, given.Headers = first.Model, first.BaseURL, first.APIKeyEnv, first.Headers
			given.ContextWindow = cmp.Or(given.ContextWindow, first.ContextWindow)
			given.MaxOutput, given.Effort = cmp.Or(given.MaxOutput, first.MaxOutput), cmp.Or(given.Effort, first.Effort)
		}
		agent := steerway.Agent{
			Name: given.Name, Instructions: given.Instructions, ContinueOnFailure: given.ContinueOnFailure, RetryFor: given.RetryFor,
			SteerAdvisory: given.SteerAdvisory, InjectAdvisory: given.InjectAdvisory, QuestionTimeout: given.QuestionTimeout,
			Gate: steerway.Gate(given.Gate), CutOnSteer: given.CutOnSteer, AutoApprove: opts.AutoApprove, External: given.External,
		}
		if agent.ContextWindow, err = given.ContextWindow.Number("the context window", leastWindow, math.MaxInt32); err != nil {
			return p, err
		}
		// The demo model must not summarise a real agent's conversation.
		if !given.External || given.Model.Text != "" {
			agent.ModelName = storedName(given)
			agent.Model, err = newModel(given, opts.Logger)
		}
		if err == nil && !given.External {
			err = equip(&agent, given, place, otherAgents(named, given.Name))
		}
		if agent.ModelName == DemoModel && !given.External {
			p.demos[agent.Name] = given.Model.Text != ""
		}
		if agent.ModelName == DemoModel && !given.External && given.Tools == nil {
			agent.Tools = append(agent.Tools, demo.Tools(opts.Folder.file(demoFolder))...)
		}
		if err != nil {
			return p, err
		}
		p.agents = append(p.agents, agent)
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

// applyFlags lets the flags replace the first agent's keys. A host, a key and headers
// that were not named for the provider of --model are never used with it.
func applyFlags(agent *config.Agent, opts Options) error {
	inFile := agent.Model.Text
	override(&agent.Model, modelFlag, opts.Model)
	was, _ := splitModel(inFile)
	kind, _ := splitModel(agent.Model.Text)
	if inFile != "" && kind != was {
		agent.BaseURL, agent.APIKeyEnv, agent.Headers = config.Value{}, config.Value{}, nil
	}
	override(&agent.BaseURL, baseURLFlag, opts.BaseURL)
	override(&agent.ContextWindow, "--context-window", opts.ContextWindow)
	override(&agent.MaxOutput, "--max-output", opts.MaxOutput)
	override(&agent.Effort, "--effort", opts.Effort)

	if _, known := providers()[kind]; inFile != "" || !known || kind == compatible {
		return nil
	}
	for _, setting := range agent.HostSettings() {
		if setting.Text != "" && setting.Origin != baseURLFlag {
			return setting.Errorf("the file does not say which provider this is for; add model: %s to the agent, or remove this line", agent.Model.Text)
		}
	}
	return nil
}

func override(setting *config.Value, flag, given string) {
	if given = strings.TrimSpace(given); given != "" {
		*setting = config.Value{Text: given, Origin: flag}
	}
}
