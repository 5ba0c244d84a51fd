// Package config reads the YAML file that describes a server's agents, limits and
// webhooks. It checks the file's shape. Each name keeps its line, so that whoever
// finds it unknown can say where it is.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes       = 1 << 20
	maxDepth           = 64
	maxQuestionTimeout = 366 * 24 * time.Hour
)

// ExternalAgent is the name of the one that always exists.
const ExternalAgent = "external"

// File is a whole configuration.
type File struct {
	// Agents are in the file's order. The first is the default.
	Agents   []Agent
	Limits   Limits
	Webhooks []Webhook
	// KeepChanges is zero if the key is omitted.
	KeepChanges time.Duration
}

// Agent is one entry under "agents".
type Agent struct {
	Name                             string
	Model, BaseURL, APIKeyEnv        Value
	ContextWindow, MaxOutput, Effort Value
	// Headers go with every request to the model.
	Headers       []Setting
	HeadersOrigin string
	Instructions  string
	// External says that workers run its turns.
	External bool
	// Tools is nil if the key is omitted, which means all of them.
	Tools                         []Value
	ContinueOnFailure             bool
	RetryFor, QuestionTimeout     time.Duration
	SteerAdvisory, InjectAdvisory *string

	Allow []Value
	// PassEnv names the variables that commands get although they look like secrets.
	PassEnv []Value
	Gate    string
	// CutOnSteer is nil if the key is omitted.
	CutOnSteer     *bool
	CommandTimeout time.Duration
	// AgentsMD is nil if the key is omitted.
	AgentsMD *bool
	MCP      []MCPServer
}

// HostSettings returns the keys that were written for one host, and must reach no
// other. Those that the agent lacks have no Text.
func (a Agent) HostSettings() []Value {
	all := []Value{a.BaseURL, a.APIKeyEnv}
	if len(a.Headers) > 0 {
		all = append(all, Value{Text: "headers", Origin: a.HeadersOrigin})
	}
	return all
}

// Limits are zero where the file sets none.
type Limits struct {
	PendingBytes, ParallelCalls, Streams        int
	TextBytes, BodyBytes, Pending, Steps, Depth int
}

// Value is a setting with where it was given: "file:line", or a flag.
type Value struct {
	Text, Origin string
}

// Errorf returns an error that begins with the value's origin.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", v.Origin, fmt.Sprintf(format, args...))
}

// Number reads the value as a whole number, which is 0 if it was not given. What
// is its name in an error.
func (v Value) Number(what string, least, most int) (int, error) {
	if v == (Value{}) {
		return 0, nil
	}
	n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(v.Text), "_", ""))
	if err != nil || n < least || n > most {
		return 0, v.Errorf("%s must be a whole number from %d to %d, with no unit", what, least, most)
	}
	return n, nil
}

// Load reads a file of at most 1 MiB. An error in it names the line.
func Load(path string) (File, error) {
	data, err := read(path)
	if err != nil {
		return File{}, fmt.Errorf("cannot read the config file; mend it, or name another with --config: %w", err)
	}
	var document, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return File{}, nil
	} else if err != nil {
		return File{}, syntaxError(path, data, err)
	}
	for {
		if err := decoder.Decode(&another); errors.Is(err, io.EOF) {
			return parseFile(node{document.Content[0], path, "the file"})
		} else if err != nil {
			return File{}, syntaxError(path, data, err)
		}
		if another.Content[0].Tag != nullTag {
			return File{}, node{&another, path, ""}.errorf("a second document begins here; remove the --- line")
		}
	}
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

var (
	syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent  = regexp.MustCompile(`(?m)^ *\t`)
	agentName  = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

func syntaxError(path string, data []byte, err error) error {
	problem := syntaxLine.ReplaceAllString(err.Error(), "")
	aboutTabs := strings.Contains(problem, "tab character") || strings.Contains(problem, "cannot start any token")
	if tab := tabIndent.FindIndex(data); tab != nil && aboutTabs {
		return fmt.Errorf("%s:%d: this line is indented with a tab; YAML needs spaces", path, 1+bytes.Count(data[:tab[0]], []byte("\n")))
	}
	if strings.Contains(problem, "UTF-8") {
		return fmt.Errorf("%s: %s; save the file as UTF-8", path, problem)
	}
	if line := syntaxLine.FindStringSubmatch(err.Error()); line != nil && line[1] != "" {
		path += ":" + line[1]
	} else if !strings.Contains(problem, "anchor") && !strings.Contains(problem, "control characters") {
		path += ":1" // the parser numbers every line but the first; those two have none
	}
	if strings.HasPrefix(problem, "did not find expected") { // the parser then names the start of the block
		problem += " in the block that begins here"
	}
	return fmt.Errorf("%s: not valid YAML: %s; check the indentation, and put quotes around text that has a colon", path, problem)
}

func parseFile(root node) (file File, err error) {
	if err := root.refuseTags(); err != nil {
		return File{}, err
	}
	err = root.fields(fields{
		"agents": func(n node) error {
			return n.each(func(name, body node) error {
				agent, err := parseAgent(name, body)
				file.Agents = append(file.Agents, agent)
				return err
			})
		},
		"webhooks":     webhooks(&file.Webhooks),
		"keep_changes": retention(&file.KeepChanges),
		"limits": func(n node) error {
			return n.fields(fields{
				"text_bytes":     number(&file.Limits.TextBytes, math.MaxInt32),
				"body_bytes":     number(&file.Limits.BodyBytes, math.MaxInt32),
				"pending":        number(&file.Limits.Pending, math.MaxInt32),
				"pending_bytes":  number(&file.Limits.PendingBytes, math.MaxInt32),
				"parallel_calls": number(&file.Limits.ParallelCalls, math.MaxInt32),
				"steps":          number(&file.Limits.Steps, math.MaxInt32),
				"streams":        number(&file.Limits.Streams, math.MaxInt32),
				"depth":          number(&file.Limits.Depth, maxDepth),
			})
		},
	})
	return file, err
}

func parseAgent(name, body node) (a Agent, err error) {
	a.Name = name.Value
	if !agentName.MatchString(a.Name) {
		return a, name.errorf(`%q cannot name an agent; use 1 to 64 letters, digits, "_" and "-"`, a.Name)
	}
	body.what = fmt.Sprintf("agent %q", a.Name)
	var loop, onFailure string
	err = body.fields(fields{
		"loop":        choice(&loop, "builtin", "external"),
		"model":       value(&a.Model),
		"base_url":    value(&a.BaseURL),
		"api_key_env": value(&a.APIKeyEnv),
		"headers": func(n node) error {
			a.HeadersOrigin = n.origin()
			return settings(&a.Headers)(n)
		},
		"context_window":  value(&a.ContextWindow),
		"max_output":      value(&a.MaxOutput),
		"effort":          value(&a.Effort),
		"instructions":    text(&a.Instructions),
		"tools":           names(&a.Tools),
		"allow":           names(&a.Allow),
		"pass_env":        names(&a.PassEnv),
		"gate":            choice(&a.Gate, "write", "irreversible", "off"),
		"cut_on_steer":    boolean(&a.CutOnSteer),
		"command_timeout": duration(&a.CommandTimeout),
		"agents_md":       boolean(&a.AgentsMD),
		"mcp":             mcpServers(&a.MCP),
		"retry_for":       duration(&a.RetryFor),
		"question_timeout": func(n node) error {
			if err := duration(&a.QuestionTimeout)(n); err != nil || a.QuestionTimeout <= maxQuestionTimeout {
				return err
			}
			return n.errorf("%s must be at most 366d; leave it out to let questions wait for ever", n.what)
		},
		"on_failure":      choice(&onFailure, "hold", "continue"),
		"steer_advisory":  optionalText(&a.SteerAdvisory),
		"inject_advisory": optionalText(&a.InjectAdvisory),
	})
	a.External, a.ContinueOnFailure = loop == "external" || loop == "" && a.Name == ExternalAgent, onFailure == "continue"
	switch {
	case err != nil:
	case a.Name == ExternalAgent && !a.External:
		err = name.errorf("the name %s is kept for an agent with loop: external; choose another", a.Name)
	case a.External && (a.Tools != nil || a.Allow != nil || a.PassEnv != nil || a.MCP != nil || a.CommandTimeout != 0 || a.AgentsMD != nil):
		err = name.errorf("agent %q has loop: external, so its workers bring the tools; remove tools, allow, pass_env, mcp, command_timeout and agents_md", a.Name)
	}
	return a, err
}
