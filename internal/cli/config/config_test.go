package config_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/internal/cli/config"
)

func load(t *testing.T, text string) (config.File, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load("c.yaml")
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = `agents:
  zed:
    model: demo
    instructions: |
      One.
      Two.
    tools: &mine [read_file]
    on_failure: continue
    steer_advisory:
  abe:
    tools: []
    inject_advisory: Context.
  all:
  same: {tools: *mine}
limits:
  pending: 1_000
  streams: 20
`
	mine := []config.Value{{Text: "read_file", Origin: "c.yaml:7"}}
	want := config.File{
		Agents: []config.Agent{
			{
				Name: "zed", Model: config.Value{Text: "demo", Origin: "c.yaml:3"}, Instructions: "One.\nTwo.\n",
				Tools: mine, ContinueOnFailure: true, SteerAdvisory: new(""),
			},
			{Name: "abe", Tools: []config.Value{}, InjectAdvisory: new("Context.")},
			{Name: "all"},
			{Name: "same", Tools: mine},
		},
		Limits: config.Limits{Pending: 1000, Streams: 20},
	}
	for name, text := range map[string]string{
		"clean":            clean,
		"on Windows":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"in capitals":      strings.NewReplacer("continue", "Continue", "model", "Model").Replace(clean),
		"with a last rule": clean + "---\n",
	} {
		got, err := load(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
	if got, err := load(t, "# nothing yet\n"); err != nil || got.Agents != nil {
		t.Errorf("an empty file gave %v, %v", got, err)
	}
}

func TestAnErrorNamesTheLineAndTheFix(t *testing.T) {
	const server = "agents:\n  a:\n    mcp:\n      s:\n        "
	for text, want := range map[string]string{
		"```yaml\nagents:\n":                             "c.yaml:1: not valid YAML",
		"agent:\n":                                       `c.yaml:1: unknown key "agent" in the file; use agents, keep_changes, limits or webhooks`,
		"agents:\n  a:\n    tool: []\n":                  `c.yaml:3: unknown key "tool" in agent "a"; use agents_md, allow, api_key_env,`,
		"agents:\n  a:\n  b:\n  a:\n":                    `c.yaml:4: "a" is already on line 2`,
		"agents:\n  - a\n":                               `c.yaml:2: agents must be made of "key: value" lines`,
		"agents:\n  my agent:\n":                         `c.yaml:2: "my agent" cannot name an agent`,
		"agents:\n  a:\n\tmodel: demo\n":                 "c.yaml:3: this line is indented with a tab",
		"agents:\n  a:\n    model: [demo]\n":             "c.yaml:3: model must be text",
		"agents:\n  a:\n    model:\n":                    "c.yaml:3: model is empty",
		"agents:\n  a:\n    tools: x\n":                  "c.yaml:3: tools must be a list",
		"agents:\n  a:\n    tools:\n":                    "c.yaml:3: tools must be a list",
		"agents:\n  a:\n    tools: [x, X]\n":             `c.yaml:3: "X" is in tools twice`,
		"agents:\n  a:\n    on_failure: go\n":            "c.yaml:3: on_failure must be hold or continue",
		"agents:\n  a:\n    steer_advisory: off\n":       `c.yaml:3: steer_advisory must be text; write ""`,
		"agents:\n  a:\n    gate: off\n   x: y\n":        "in the block that begins here",
		"agents:\n  a:\n    instructions: a: b\n":        "c.yaml:3: not valid YAML",
		"limits:\n  text_bytes: 1MB\n":                   "c.yaml:2: text_bytes must be a whole number",
		"agents:\n  a:\n    gate: on\n":                  "c.yaml:3: gate must be write, irreversible or off",
		"agents:\n  a:\n    cut_on_steer: 2\n":           "c.yaml:3: cut_on_steer must be",
		"agents:\n  a:\n    command_timeout: 30\n":       "c.yaml:3: command_timeout must be a time",
		"agents:\n  a:\n    agents_md: x\n":              "c.yaml:3: agents_md must be true or false",
		server + "timeout: 1s":                           `c.yaml:4: MCP server "s" needs either`,
		server + "command: a b":                          "c.yaml:5: command must be a list",
		server + "env: {A=b}":                            `c.yaml:5: "A=b" cannot name a variable`,
		server + "env: {A: !env KEY}":                    `c.yaml:5: the tag "!env" means nothing`,
		server + "url: host/mcp":                         "c.yaml:5: url must start with",
		server + "headers: {A: Bearer $KEY}":             "c.yaml:5: $ reads no variable in A",
		server + "tools: {x: {effect: safe}}":            "c.yaml:5: effect must be read,",
		"webhooks:\n  url: http://a\n":                   "c.yaml:2: webhooks must be a list",
		"webhooks:\n- url: http://a\n":                   "c.yaml:2: a webhook needs a url, and a secret_env",
		"webhooks:\n- secret: x\n":                       `c.yaml:2: unknown key "secret" in a webhook`,
		"webhooks: [{url: a, secret_env: S, types: []}]": "c.yaml:1: this webhook's types is empty",
		"limits:\n  depth: 65\n":                         "c.yaml:2: depth must be a whole number from 1 to 64",
		"limits:\n---\nagents:\n":                        "c.yaml:2: a second document",
		"# caf\xe9 au lait\n":                            "save the file as UTF-8",
		strings.Repeat("#", 1<<20+1):                     "larger than 1 MiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}
