package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/provider/openai"
)

// DemoModel is the model of an agent that is given none.
const DemoModel = "demo"

const (
	compatible = "openai-compatible"
	// anthropicToken is the variable that the anthropic provider reads if it has no key.
	anthropicToken = "ANTHROPIC_AUTH_TOKEN"
	exampleURL     = "http://127.0.0.1:8080/v1"
)

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

type provider struct {
	build func(name string, opts openai.Options) (steerway.Model, error)
	// keyVariable holds the key unless the agent names another.
	keyVariable string
}

// baseURLVariables names, by provider, the variable that it reads for an empty base URL.
var baseURLVariables = map[string]string{
	"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL", "ollama": "OLLAMA_HOST",
}

func providers() map[string]provider {
	all := map[string]provider{
		"anthropic": {func(name string, opts openai.Options) (steerway.Model, error) {
			return anthropic.New(name, anthropic.Options(opts))
		}, "ANTHROPIC_API_KEY"},
		"openai":   {openai.New, "OPENAI_API_KEY"},
		compatible: {openai.Compatible, "STEERWAY_API_KEY"},
	}
	for _, host := range openai.Presets() {
		build := func(name string, opts openai.Options) (steerway.Model, error) { return openai.Preset(host, name, opts) }
		all[host] = provider{build, strings.ToUpper(host) + "_API_KEY"}
	}
	return all
}

// baseURLOrigin says where an agent's base URL is set. It is empty for the vendor's own.
func baseURLOrigin(agent config.Agent) string {
	kind, _ := splitModel(agent.Model.Text)
	if variable := baseURLVariables[kind]; agent.BaseURL.Text == "" && strings.TrimSpace(os.Getenv(variable)) != "" {
		return variable
	}
	return agent.BaseURL.Origin
}

func splitModel(model string) (kind, name string) {
	kind, name, _ = strings.Cut(cmp.Or(model, DemoModel), "/")
	return strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
}

// modelLabel spells a model as it is shown: PROVIDER/NAME, or demo.
func modelLabel(model string) string {
	kind, name := splitModel(model)
	return strings.TrimSuffix(kind+"/"+name, "/")
}

func newModel(agent config.Agent, logger *slog.Logger) (model steerway.Model, err error) {
	opts := openai.Options{BaseURL: agent.BaseURL.Text, Effort: strings.ToLower(agent.Effort.Text), Logger: logger}
	if opts.Effort != "" && !slices.Contains(efforts, opts.Effort) {
		return nil, agent.Effort.Errorf("the effort must be %s", config.OneOf(efforts))
	}
	if opts.MaxOutput, err = agent.MaxOutput.Number("the limit on output", 1, math.MaxInt32); err != nil {
		return nil, err
	}
	kind, name := splitModel(agent.Model.Text)
	if kind == DemoModel {
		return demoModel(name, agent)
	}
	p, known := providers()[kind]
	switch {
	case !known:
		return nil, agent.Model.Errorf("unknown provider %q; write the model as PROVIDER/NAME, where PROVIDER is %s", kind, config.OneOf(providerNames()))
	case name == "":
		return nil, agent.Model.Errorf("the model has no name; write %s/NAME, with the name that its host knows it by", kind)
	}
	if err := checkBaseURL(kind, agent); err != nil {
		return nil, err
	}
	if opts.APIKey, err = p.key(agent); err != nil {
		return nil, err
	}
	if opts.Headers, err = resolve(agent.Headers); err != nil {
		return nil, err
	}
	model, err = p.build(name, opts)
	if blamed, found := errors.AsType[settingError](err); found && blamed.Setting() == "api_key" && opts.APIKey == "" && !usesToken(agent) {
		return nil, agent.Model.Errorf("%s needs a key; set %s, or name another variable in the agent's api_key_env", kind, p.keyVariable)
	} else if err != nil {
		return nil, agent.Model.Errorf("%v", err)
	}
	return advisedModel{model, p.advice(agent)}, nil
}

func providerNames() []string {
	names := []string{DemoModel}
	for name := range providers() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func demoModel(name string, agent config.Agent) (steerway.Model, error) {
	if name != "" {
		return nil, agent.Model.Errorf("the demo provider has no model %q; write just demo", name)
	}
	// Beside any model but the demo, these show that one was meant and forgotten.
	if unused := cmp.Or(agent.HostSettings()...); unused.Text != "" && (agent.Model.Text == "" || unused.Origin == baseURLFlag) {
		return nil, unused.Errorf("the demo model has no use for this; name a real one, as in --model openai-compatible/NAME")
	}
	return demo.New(demo.Options{}), nil
}

// checkBaseURL does not quote the URL: it may be a misplaced key.
func checkBaseURL(kind string, agent config.Agent) error {
	if agent.BaseURL.Text == "" {
		if kind == compatible {
			return agent.Model.Errorf("openai-compatible needs its host's address; give --base-url or the agent's base_url, such as %s", exampleURL)
		}
		return nil
	}
	if base, err := url.Parse(agent.BaseURL.Text); err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return agent.BaseURL.Errorf("the base URL must start with http:// or https:// and a host, as in %s", exampleURL)
	}
	return nil
}

// key does not quote api_key_env, for the same reason.
func (p provider) key(agent config.Agent) (string, error) {
	key := strings.TrimSpace(os.Getenv(cmp.Or(agent.APIKeyEnv.Text, p.keyVariable)))
	if key == "" && agent.APIKeyEnv.Text != "" {
		return "", agent.APIKeyEnv.Errorf("the environment variable that api_key_env names is not set; set it to the key")
	}
	return key, nil
}

func usesToken(agent config.Agent) bool {
	kind, _ := splitModel(agent.Model.Text)
	return kind == "anthropic" && strings.TrimSpace(os.Getenv("ANTHROPIC_API_KEY")) == "" && os.Getenv(anthropicToken) != ""
}

// advice says, for each setting that a model's error can blame, where this
// server got it from.
func (p provider) advice(agent config.Agent) map[string]string {
	advice := map[string]string{
		"model":    "the model is set by " + agent.Model.Origin,
		"base_url": "--base-url or the agent's base_url names another address",
		"api_key":  "the agent's api_key_env names a variable for the key",
	}
	if origin := baseURLOrigin(agent); origin != "" {
		advice["base_url"] = "the base URL is set by " + origin
	}
	if agent.APIKeyEnv.Text != "" {
		advice["api_key"] = fmt.Sprintf("the key is read from %s, as %s says", agent.APIKeyEnv.Text, agent.APIKeyEnv.Origin)
	} else if usesToken(agent) {
		advice["api_key"] = "the key is read from " + anthropicToken
	} else {
		advice["api_key"] = "the key is read from " + p.keyVariable
	}
	return advice
}

type advisedModel struct {
	steerway.Model
	advice map[string]string
}

// ContextWindow passes on what the model has learnt from its host.
func (m advisedModel) ContextWindow() int {
	if reporter, reports := m.Model.(steerway.WindowReporter); reports {
		return reporter.ContextWindow()
	}
	return 0
}

type settingError interface {
	error
	Setting() string
}

func (m advisedModel) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	reply, err := m.Model.Generate(ctx, req, emit)
	if blamed, found := errors.AsType[settingError](err); found {
		err = fmt.Errorf("%w (%s; a change takes a restart)", err, m.advice[blamed.Setting()])
	}
	return reply, err
}
