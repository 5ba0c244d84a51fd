package process

import (
	"slices"
	"strings"
)

var wellKnown = []string{
	"PGPASSWORD", // which may be that of the sessions' own database
	"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY",
	"DEEPSEEK_API_KEY", "OPENROUTER_API_KEY", "MISTRAL_API_KEY",
}

// WithoutSecrets takes Steerway's own variables, model keys and those named in
// more out of env. Names match in any letter case, as they do on Windows.
func WithoutSecrets(env, more []string) []string {
	hidden := slices.Concat(wellKnown, more)
	return slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(strings.ToUpper(name), "STEERWAY_") ||
			slices.ContainsFunc(hidden, func(secret string) bool { return strings.EqualFold(name, secret) })
	})
}
