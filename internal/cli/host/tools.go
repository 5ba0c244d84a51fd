package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/tool/handoff"
	"github.com/steerway/steerway/tool/workspace"
)

// equip gives an agent its built-in tools and its AGENTS.md. Others are the
// agents that it may delegate to.
func equip(agent *steerway.Agent, given config.Agent, opts workspace.Options, others []string) error {
	for _, entry := range given.Allow {
		// Each is tried alone, so that a refusal can name its line.
		if _, err := workspace.Tools(workspace.Options{Dir: opts.Dir, Allow: []string{entry.Text}}); err != nil {
			return entry.Errorf("%v", err)
		}
		opts.Allow = append(opts.Allow, entry.Text)
	}
	for _, entry := range given.PassEnv {
		if _, err := workspace.Tools(workspace.Options{Dir: opts.Dir, PassEnv: []string{entry.Text}}); err != nil {
			return entry.Errorf("%v", err)
		}
		opts.PassEnv = append(opts.PassEnv, entry.Text)
	}
	opts.CommandTimeout = given.CommandTimeout
	local, err := workspace.Tools(opts)
	if err != nil {
		return fmt.Errorf("agent %q: %w", given.Name, err)
	}
	if given.Tools == nil {
		for i, tool := range local {
			local[i] = keepFromTenants(tool)
		}
	}
	all := slices.Concat(local, []steerway.Tool{
		handoff.AskHuman(), handoff.RequestUserInput(), handoff.Delegate(others...), handoff.CancelCall(), handoff.SteerSubagent(),
	})
	if agent.Tools, err = pickTools(all, given.Tools); err != nil {
		return err
	}
	hasWorkspace := slices.ContainsFunc(toolNames(agent.Tools), func(name string) bool { return slices.Contains(toolNames(local), name) })
	readsAgentsMD := hasWorkspace
	if given.AgentsMD != nil {
		readsAgentsMD = *given.AgentsMD
	}
	if readsAgentsMD {
		read := workspace.Instructions(opts)
		agent.MoreInstructions = func(ctx context.Context, session string, settings event.Settings) (string, error) {
			text, err := read(ctx, session, settings)
			if err != nil {
				err = fmt.Errorf("%w (mend AGENTS.md, copy it if it is a link, or set agents_md: false for this agent)", err)
			}
			return text, err
		}
	}
	if hasWorkspace {
		agent.MoreInstructions = joinInstructions(workspace.Prompt(opts), agent.MoreInstructions)
	}
	if given.Tools == nil {
		agent.MoreInstructions = keepInstructionsFromTenants(agent.MoreInstructions)
	}
	return nil
}

type moreInstructions = func(context.Context, string, event.Settings) (string, error)

// joinInstructions gives the text of first and then that of second, which may be nil.
func joinInstructions(first, second moreInstructions) moreInstructions {
	return func(ctx context.Context, session string, settings event.Settings) (string, error) {
		text, err := first(ctx, session, settings)
		if err != nil || second == nil {
			return text, err
		}
		more, err := second(ctx, session, settings)
		return strings.TrimSpace(text + "\n\n" + more), err
	}
}

// warnOfExposure tells the person if this system cannot keep commands from Steerway's own files.
func (p plan) warnOfExposure(opts Options) {
	if !slices.ContainsFunc(p.agents, func(a steerway.Agent) bool { return slices.Contains(toolNames(a.Tools), "run_command") }) {
		return
	}
	exposure, err := workspace.CommandExposure(workspace.Options{Dir: opts.Workspace, Protect: protectedPaths(opts)})
	if err != nil {
		exposure = err.Error()
	}
	if exposure != "" {
		opts.Warn("%s", exposure)
	}
}

func toolNames(tools []steerway.Tool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}

func pickTools(all []steerway.Tool, wanted []config.Value) (picked []steerway.Tool, err error) {
	if wanted == nil {
		return all, nil
	}
	names := toolNames(all)
	for _, name := range wanted {
		i := slices.Index(names, strings.ToLower(name.Text))
		if i < 0 {
			return nil, name.Errorf("unknown tool %q; use %s", name.Text, config.OneOf(names))
		}
		picked = append(picked, all[i])
	}
	return picked, nil
}

// secretVariables names every variable that the file reads a value from, so that
// no agent's commands see another's key, and those that hold the key to a trace collector.
func secretVariables(file config.File) []string {
	names := []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"}
	for _, agent := range file.Agents {
		names = append(names, agent.APIKeyEnv.Text)
		for _, header := range agent.Headers {
			names = append(names, header.Env.Text)
		}
		for _, server := range agent.MCP {
			for _, setting := range slices.Concat(server.Env, server.Headers) {
				names = append(names, setting.Env.Text)
			}
		}
	}
	for _, hook := range file.Webhooks {
		names = append(names, hook.SecretEnv.Text)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
