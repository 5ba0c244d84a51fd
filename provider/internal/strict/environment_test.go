package strict

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

func connect(provider string, opts openai.Options) (steerway.Model, error) {
	switch provider {
	case "anthropic":
		return anthropic.New("m", anthropic.Options(opts))
	case "openai":
		return openai.New("m", opts)
	case "compatible":
		return openai.Compatible("m", opts)
	}
	return openai.Preset(provider, "m", opts)
}

// setVariables leaves the vendors' variables as pairs says, with HOST standing for host.
func setVariables(t *testing.T, host string, pairs ...string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if vendor, _, _ := strings.Cut(name, "_"); strings.Contains(" ANTHROPIC OPENAI OLLAMA GEMINI GOOGLE ", " "+vendor+" ") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, strings.ReplaceAll(value, "HOST", host))
	}
}

func TestTheVendorsVariablesAreRead(t *testing.T) {
	for _, c := range []struct {
		provider, path string
		env            []string
		opts           openai.Options
		want           map[string]string
	}{
		{
			"anthropic", "/claude/v1/messages",
			[]string{"ANTHROPIC_BASE_URL=http://HOST/claude/", "ANTHROPIC_AUTH_TOKEN=hush-token", "ANTHROPIC_CUSTOM_HEADERS=x-a: hush-one:1\r\n\nX-B:hush-lost"},
			openai.Options{Headers: map[string]string{"x-b": "Bearer hush-given"}},
			map[string]string{"Authorization": "Bearer hush-token", "X-Api-Key": "", "X-A": "hush-one:1", "X-B": "Bearer hush-given"},
		},
		{
			"anthropic", "/v1/messages", []string{"ANTHROPIC_BASE_URL=http://HOST", "ANTHROPIC_AUTH_TOKEN=hush-token", "ANTHROPIC_API_KEY=hush-key"},
			openai.Options{}, map[string]string{"Authorization": "", "X-Api-Key": "hush-key"},
		},
		{
			"openai", "/openai/v1/responses",
			[]string{"OPENAI_BASE_URL=http://HOST/openai/v1", "OPENAI_ORG_ID=org", "OPENAI_PROJECT_ID=proj", "OPENAI_CUSTOM_HEADERS=api-key: hush-azure"},
			openai.Options{}, map[string]string{"OpenAI-Organization": "org", "OpenAI-Project": "proj", "Api-Key": "hush-azure"},
		},
		{"openai", "/own/responses", []string{"OPENAI_BASE_URL=http://HOST/v1"}, openai.Options{BaseURL: "http://HOST/own"}, nil},
		{
			"compatible", "/v1/chat/completions", []string{"OPENAI_API_KEY=hush-key", "OPENAI_ORG_ID=org", "OPENAI_CUSTOM_HEADERS=X-A: hush-one"},
			openai.Options{BaseURL: "http://HOST/v1", Headers: map[string]string{"X-B": "hush-given"}},
			map[string]string{"Authorization": "", "OpenAI-Organization": "", "X-A": "", "X-B": "hush-given"},
		},
		{"gemini", "/g/v1beta/openai/chat/completions", []string{"GOOGLE_GEMINI_BASE_URL=http://HOST/g/"}, openai.Options{}, nil},
		{
			"ollama", "/v1/chat/completions", []string{"OLLAMA_HOST=HOST", "OLLAMA_API_KEY=hush-key"},
			openai.Options{}, map[string]string{"Authorization": "Bearer hush-key"},
		},
	} {
		t.Run(c.provider, func(t *testing.T) {
			got := make(chan *http.Request, 16)
			host := strings.TrimPrefix(providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == c.path {
					got <- r
				}
				http.Error(w, strings.ReplaceAll(encode(r.Header), "Bearer ", ""), http.StatusBadRequest)
			}), "http://")
			setVariables(t, host, c.env...)
			c.opts.BaseURL = strings.ReplaceAll(c.opts.BaseURL, "HOST", host)
			req := steerway.Request{History: []event.Entry{providertest.Says(event.UserRole, "Go.")}}
			_, err := providertest.Must(connect(c.provider, c.opts)).Generate(t.Context(), req, func(steerway.Chunk) {})
			if len(got) == 0 || err == nil || strings.Contains(err.Error(), "hush") {
				t.Fatalf("%d requests for %s, and the error %v", len(got), c.path, err)
			}
			r := <-got
			for name, want := range c.want {
				if value := r.Header.Get(name); value != want {
					t.Errorf("%s is %q, want %q", name, value, want)
				}
			}
		})
	}
}

func TestAMalformedVariableOrHeaderIsNamedButNotQuoted(t *testing.T) {
	for variable, want := range map[string]string{
		"ANTHROPIC_BASE_URL=hush":                     "ANTHROPIC_BASE_URL must start with",
		"ANTHROPIC_CUSTOM_HEADERS=hush":               "ANTHROPIC_CUSTOM_HEADERS has a line without a colon",
		"ANTHROPIC_CUSTOM_HEADERS=Bearer hush:1":      "a header's name",
		"ANTHROPIC_CUSTOM_HEADERS=X-A: hush\x01":      "the header X-A has a line break",
		"ANTHROPIC_CUSTOM_HEADERS=content-length: 12": "Content-Length belongs to the connection",
	} {
		setVariables(t, "", variable)
		if _, err := connect("anthropic", openai.Options{APIKey: apiKey}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gave %v", variable, err)
		}
	}
}
