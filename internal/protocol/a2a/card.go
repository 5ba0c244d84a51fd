package a2a

import (
	"context"
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/steerway/steerway/internal/version"
)

// CardPath is where clients look for the agent card.
const CardPath = a2asrv.WellKnownAgentCardPath

// Card returns an agent card that both versions read. It is public, so it says
// nothing of how the agent is configured.
func Card(ctx context.Context, endpoint string) ([]byte, error) {
	bearer := a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}
	card := &a2a.AgentCard{
		Name: "Steerway", Version: version.String(),
		Description: "An AI agent that you can talk to while it works.",
		SupportedInterfaces: []*a2a.AgentInterface{
			{URL: endpoint, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2a.Version},
			{URL: endpoint, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
		Capabilities:         a2a.AgentCapabilities{Streaming: true},
		DefaultInputModes:    rawTypes,
		DefaultOutputModes:   []string{"text/plain", "application/json"},
		SecuritySchemes:      a2a.NamedSecuritySchemes{"bearer": bearer},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"bearer": {}}},
		Skills: []a2a.AgentSkill{{
			ID: "work", Name: "Work on a task", Tags: []string{"steering"},
			Description: "A message to a working task steers it, and one to a task that needs input answers it.",
		}},
	}
	both, err := a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(ctx)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := json.Unmarshal(both, &fields); err != nil {
		return nil, err
	}
	// The SDK writes the scheme of 1.0 under a name that no client of 1.0 reads, not even its own.
	fields["securitySchemes"] = map[string]any{"bearer": map[string]any{
		"type": "http", "scheme": bearer.Scheme, "httpAuthSecurityScheme": bearer,
	}}
	return json.MarshalIndent(fields, "", "  ")
}
