package config_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/steerway/steerway/internal/cli/config"
)

var placed = regexp.MustCompile(`^c\.yaml(:[1-9]\d*)?: `)

// A file is refused in one line that says where, or it means what the YAML
// library says that it means. Saved on Windows, it means the same.
func FuzzLoad(f *testing.F) {
	f.Add(`agents:
  a: &a
    model: demo
    instructions: |
      One.
    tools: [read_file, "x"]
    allow: [go test]
    gate: Write
    command_timeout: 1m
    agents_md: no
    steer_advisory: ""
    mcp:
      s: {command: [a, ~], env: {K: v, L: {env: M, prefix: p}}, tools: {"*": {effect: read, approval: false}}}
      t: {url: "http://h/mcp", headers: {A: b}, timeout: 2s}
  b: *a
  c: {loop: external}
limits: {steps: 1_0, depth: 2}
`)
	f.Add("agents:\n  a:\n    instructions: !!str 'a: b'\n---\n")
	f.Add("agents: &x\n  a: *x\n")
	f.Add("agents: {a: {mcp: {s: {env: {\"A\\nB\": []}}}}}")
	f.Add("agents: {a: {instructions: !!binary aGk=}}")
	f.Add("agents: !!null {a: {}}")
	f.Add("agents: {a: {instructions: !env PROMPT}}")
	f.Chdir(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) (config.File, error) {
			if err := os.WriteFile("c.yaml", []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return config.Load("c.yaml")
		}
		file, err := read(text)
		if err != nil {
			if !placed.MatchString(err.Error()) || strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Errorf("%q: %q", text, err)
			}
			return
		}
		agreesWithLibrary(t, text, file)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		if other, err := read("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")); err != nil || !cmp.Equal(file, other) {
			t.Errorf("%q differs on Windows: %v\n%s", text, err, cmp.Diff(file, other))
		}
	})
}

func agreesWithLibrary(t *testing.T, text string, file config.File) {
	t.Helper()
	var plain struct {
		Agents map[string]struct {
			Model, Instructions string
			Tools, Allow        []string
		}
	}
	// The library knows keys in small letters only, and refuses more tags.
	if yaml.Unmarshal([]byte(text), &plain) != nil || plain.Agents == nil {
		return
	}
	for _, agent := range file.Agents {
		want := plain.Agents[agent.Name]
		delete(plain.Agents, agent.Name)
		same := func(want string, got config.Value) bool { return strings.TrimSpace(want) == got.Text }
		if want.Model != "" && !same(want.Model, agent.Model) ||
			want.Instructions != "" && want.Instructions != agent.Instructions ||
			want.Tools != nil && (agent.Tools == nil || !slices.EqualFunc(want.Tools, agent.Tools, same)) ||
			want.Allow != nil && !slices.EqualFunc(want.Allow, agent.Allow, same) {
			t.Errorf("%q: got %+v, want %+v", text, agent, want)
		}
	}
	if len(plain.Agents) > 0 {
		t.Errorf("%q: lost the agents %q", text, slices.Collect(maps.Keys(plain.Agents)))
	}
}
