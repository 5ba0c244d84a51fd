package host

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/config"
	"github.com/steerway/steerway/provider/demo"
	"github.com/steerway/steerway/provider/openai"
)

// DemoModel is the model of an agent that is given none.
const DemoModel = "demo"

// A provider makes the model with this name, from the agent's other settings.
type provider func(name string, agent config.Agent) (steerway.Model, error)

var providers = map[string]provider{
	DemoModel:           demoModel,
	"openai-compatible": compatibleModel,
}

// newModel also returns the model's PROVIDER/NAME, as it is shown.
func newModel(agent config.Agent) (model steerway.Model, label string, err error) {
	kind, name, _ := strings.Cut(cmp.Or(agent.Model.Text, DemoModel), "/")
	kind, name = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(name)
	build, known := providers[kind]
	if !known {
		return nil, "", agent.Model.Errorf("unknown provider %q; write the model as PROVIDER/NAME, where PROVIDER is %s",
			kind, config.OneOf(slices.Sorted(maps.Keys(providers))))
	}
	model, err = build(name, agent)
	return model, strings.TrimSuffix(kind+"/"+name, "/"), err
}

func demoModel(name string, agent config.Agent) (steerway.Model, error) {
	if name != "" {
		return nil, agent.Model.Errorf("the demo provider has no model %q; write just demo", name)
	}
	// Beside any model but the demo, these show that one was meant and forgotten.
	if unused := cmp.Or(agent.BaseURL, agent.APIKeyEnv); unused.Text != "" && (agent.Model.Text == "" || unused.Origin == baseURLFlag) {
		return nil, unused.Errorf("the demo model has no use for this; name a real one, as in --model openai-compatible/NAME")
	}
	return demo.New(demo.Options{}), nil
}

func compatibleModel(name string, agent config.Agent) (steerway.Model, error) {
	const example = "http://127.0.0.1:8080/v1"
	if name == "" {
		return nil, agent.Model.Errorf("the model has no name; write openai-compatible/NAME, with the name that its host knows it by")
	}
	if agent.BaseURL.Text == "" {
		return nil, agent.Model.Errorf("openai-compatible needs its host's address; give --base-url or the agent's base_url, such as %s", example)
	}
	// Neither the URL nor the variable's name is quoted: it may be a misplaced key.
	if base, err := url.Parse(agent.BaseURL.Text); err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, agent.BaseURL.Errorf("the base URL must start with http:// or https:// and a host, as in %s", example)
	}
	key := strings.TrimSpace(os.Getenv(cmp.Or(agent.APIKeyEnv.Text, "STEERWAY_API_KEY")))
	if key == "" && agent.APIKeyEnv.Text != "" {
		return nil, agent.APIKeyEnv.Errorf("the environment variable that api_key_env names is not set; set it to the key")
	}
	return openai.Compatible(name, openai.Options{BaseURL: agent.BaseURL.Text, APIKey: key}), nil
}
