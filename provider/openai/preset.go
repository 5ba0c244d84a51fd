package openai

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

// dialect is one host's version of Chat Completions.
type dialect struct {
	name   string
	vendor endpoint.Vendor
	// alternating says that the host needs the strict shape from the start.
	alternating bool
	// alwaysReasoning puts reasoning_content on every assistant message.
	alwaysReasoning bool
	// signedCalls says that the host refuses calls with no thought signature.
	signedCalls bool
	// cachesClaude says that the host passes a mark for caching on to Claude.
	cachesClaude bool
	// pdfPart is for a host that wants a PDF in another form than OpenAI's.
	pdfPart func(event.Part) object
	// adjust changes the top-level fields of a request.
	adjust func(body object, c client)
}

var presets = []dialect{
	{
		name:            "deepseek",
		vendor:          endpoint.Vendor{BaseURL: "https://api.deepseek.com/v1", KeyVariable: "DEEPSEEK_API_KEY", NoPDFs: true},
		alwaysReasoning: true,
		adjust: func(body object, c client) {
			if c.effort == "none" {
				delete(body, "reasoning_effort")
				body["thinking"] = object{"type": "disabled"}
			}
		},
	},
	{
		name: "gemini",
		vendor: endpoint.Vendor{
			BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai", KeyVariable: "GEMINI_API_KEY",
			BaseURLVariable: "GOOGLE_GEMINI_BASE_URL", ExpandBaseURL: geminiBaseURL,
		},
		signedCalls: true,
		pdfPart:     imageURLPart,
	},
	{
		name:        "mistral",
		vendor:      endpoint.Vendor{BaseURL: "https://api.mistral.ai/v1", KeyVariable: "MISTRAL_API_KEY"},
		alternating: true,
		pdfPart:     documentURLPart,
		// It refuses fields that it does not know, and reports usage unasked.
		adjust: func(body object, _ client) { delete(body, "stream_options") },
	},
	{
		name: "ollama",
		vendor: endpoint.Vendor{
			BaseURL: "http://127.0.0.1:11434/v1", KeyVariable: "OLLAMA_API_KEY", KeyOptional: true, NoPDFs: true,
			BaseURLVariable: "OLLAMA_HOST", ExpandBaseURL: ollamaBaseURL,
		},
	},
	{
		name:         "openrouter",
		vendor:       endpoint.Vendor{BaseURL: "https://openrouter.ai/api/v1", KeyVariable: "OPENROUTER_API_KEY"},
		cachesClaude: true,
		adjust: func(body object, c client) {
			if c.effort != "" {
				delete(body, "reasoning_effort")
				body["reasoning"] = object{"effort": c.effort}
			}
		},
	},
}

func isClaude(model string) bool { return strings.Contains(strings.ToLower(model), "claude") }

// Preset is [Compatible] for one of the hosts in [Presets], whose address and
// rules it knows. The key defaults to the host's name in capitals followed by
// _API_KEY, which ollama does not need. The
// address defaults to OLLAMA_HOST for ollama, and to GOOGLE_GEMINI_BASE_URL for gemini.
func Preset(host, name string, opts Options) (steerway.Model, error) {
	i := slices.IndexFunc(presets, func(d dialect) bool { return strings.EqualFold(d.name, strings.TrimSpace(host)) })
	if i < 0 {
		return nil, fmt.Errorf("there is no preset for the host %q: use one of %s", host, strings.Join(Presets(), ", "))
	}
	return newChatModel(presets[i], name, opts)
}

// Presets returns the hosts that [Preset] knows, in alphabetical order.
func Presets() []string {
	names := make([]string, len(presets))
	for i, d := range presets {
		names[i] = d.name
	}
	return names
}
