package host

import (
	"context"
	"errors"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// A session that names no workspace works in the server's. Tenants would read and change each
// other's files there, so an agent lets them in only if its config lists its tools.

var errNoWorkspace = errors.New("this session belongs to a tenant and has no workspace, so it can use no files or commands. " +
	"Whoever runs the server can set the session's workspace, or list this tool under the agent's tools to share the server's")

func lacksWorkspace(tenant, workspace string) bool { return tenant != "" && workspace == "" }

// keepFromTenants makes a tool refuse a tenant's session that names no workspace. It asks for no
// approval there, since the question could tell of the server's files.
func keepFromTenants(tool steerway.Tool) steerway.Tool {
	run, approval := tool.Run, tool.Approval
	tool.Run = func(ctx context.Context, call *steerway.Call) (string, error) {
		if lacksWorkspace(call.Tenant, call.Workspace) {
			return "", errNoWorkspace
		}
		return run(ctx, call)
	}
	if approval != nil {
		tool.Approval = func(p steerway.Proposal) bool { return !lacksWorkspace(p.Tenant, p.Workspace) && approval(p) }
	}
	return tool
}

// keepInstructionsFromTenants gives such a session neither the workspace's path nor its AGENTS.md.
func keepInstructionsFromTenants(instructions moreInstructions) moreInstructions {
	return func(ctx context.Context, session string, settings event.Settings) (string, error) {
		if lacksWorkspace(settings.Tenant, settings.Workspace) {
			return "This session has no workspace, so the tools for files and commands fail.", nil
		}
		return instructions(ctx, session, settings)
	}
}
