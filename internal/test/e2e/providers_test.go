//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

// refuser is a host of any wire format that refuses each request, and keeps it.
type refuser struct {
	*httptest.Server
	got chan refused
}

type refused struct {
	path, key string
	body      object
}

func newRefuser(t *testing.T, status int, words string) refuser {
	got := make(chan refused, 100)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		r := refused{path: in.URL.Path, key: in.Header.Get("X-Api-Key") + strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer ")}
		_ = json.NewDecoder(in.Body).Decode(&r.body) // a test finds the body empty
		got <- r
		http.Error(w, string(must(json.Marshal(object{"error": object{"message": words + " " + r.key}}))), status)
	}))
	t.Cleanup(host.Close)
	return refuser{host, got}
}

var keyVariables = map[string]string{
	"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY", "deepseek": "DEEPSEEK_API_KEY",
	"openrouter": "OPENROUTER_API_KEY", "mistral": "MISTRAL_API_KEY", "openai-compatible": "STEERWAY_API_KEY",
}

func (u user) withEveryKey() user {
	for provider, variable := range keyVariables {
		u = u.with(variable + "=secret-of-" + provider)
	}
	return u.with("MY_KEY=secret-of-mine")
}

func TestEachProviderSendsItsOwnKeyAndNamesItsVariable(t *testing.T) {
	u := newUser(t).withEveryKey()
	host := newRefuser(t, http.StatusUnauthorized, "no such key:")
	for provider, variable := range keyVariables {
		complaint := u.fails(3, "run", "--addr", "127.0.0.1:0", "--model", provider+"/m", "--base-url", host.URL+"/v1", "hi")
		contains(t, complaint, "the key is read from "+variable)
		r := <-host.got
		path := map[string]string{"anthropic": "/v1/messages", "openai": "/v1/responses"}[provider]
		if path == "" {
			path = "/v1/chat/completions"
		}
		equal(t, []string{r.path, r.key}, []string{path, "secret-of-" + provider})
		if strings.Contains(complaint+fmt.Sprint(u.files()), "secret-of") {
			t.Errorf("%s: the key is in the output or the data folder", provider)
		}
	}
	contains(t, u.fails(3, "run", "--addr", "127.0.0.1:0", "--model", "ollama/m", "--base-url", host.URL+"/v1", "hi"), "OLLAMA_API_KEY")
	equal(t, (<-host.got).key, "")
}

func TestAMissingKeyFailsTheStart(t *testing.T) {
	u := newUser(t).with("STEERWAY_API_KEY=not-theirs")
	for provider, variable := range keyVariables {
		if provider != "openai-compatible" {
			contains(t, u.fails(1, "serve", "--addr", "127.0.0.1:0", "--model", provider+"/m"), "set "+variable)
		}
	}
}

func TestAHostAndAKeyStayWithTheProviderTheyWereNamedFor(t *testing.T) {
	u := newUser(t)
	inFile, inFlag := newRefuser(t, http.StatusUnauthorized, "no"), newRefuser(t, http.StatusUnauthorized, "no")
	settings := "    base_url: " + inFile.URL + "\n    api_key_env: MY_KEY\n"
	u.write("c.yaml", "agents:\n  a:\n    model: mistral/m\n"+settings+"  heir:\n")
	u.write("nameless.yaml", "agents:\n  a:\n"+settings)
	serve := func(args ...string) []string { return append([]string{"serve", "--addr", "127.0.0.1:0"}, args...) }
	contains(t, u.with("MY_KEY=x").fails(1, serve("--config", "c.yaml", "--model", "anthropic/m")...), "set ANTHROPIC_API_KEY")
	u = u.withEveryKey()
	contains(t, u.fails(1, serve("--config", "c.yaml", "--model", "openai-compatible/m")...), "needs its host's address")
	contains(t, u.fails(1, serve("--config", "nameless.yaml", "--model", "openai/m")...), "nameless.yaml:3: the file does not say which provider")

	for _, c := range []struct {
		flags       []string
		host        refuser
		key, advice string
	}{
		{[]string{"--model", "Mistral/other"}, inFile, "secret-of-mine", "c.yaml:5 says"},
		{[]string{"--model", "anthropic/m", "--base-url", inFlag.URL}, inFlag, "secret-of-anthropic", "read from ANTHROPIC_API_KEY"},
	} {
		s := u.serve(append(c.flags, "--config", "c.yaml")...)
		for _, agent := range []string{"a", "heir"} {
			must(u.client(s).Session(agent).Configure(t.Context(), event.SettingsEdit{Agent: agent}))
			contains(t, u.fails(3, "send", agent, "--wait", "hi"), c.advice)
			equal(t, (<-c.host.got).key, c.key)
		}
		s.signal(syscall.SIGTERM).exits(0)
	}
	equal(t, len(inFile.got)+len(inFlag.got), 0)
}

func TestAFailureNamesTheLineOrFlagToMend(t *testing.T) {
	u := newUser(t)
	host := newRefuser(t, http.StatusNotFound, "model not found")
	u.write("c.yaml", "agents:\n  a:\n    model: openai/m\n    max_output: 4_000\n    effort: Low\n  heir: {effort: high}\n")
	s := u.serve("--config", "c.yaml", "--base-url", host.URL+"/v1", "--max-output", "500")
	for agent, effort := range map[string]string{"a": "low", "heir": "high"} {
		must(u.client(s).Session(agent).Configure(t.Context(), event.SettingsEdit{Agent: agent}))
		contains(t, u.fails(3, "send", agent, "--wait", "hi"), "the model is set by", "c.yaml:3")
		body := (<-host.got).body
		equal(t, []any{body["max_output_tokens"], body["reasoning"].(object)["effort"]}, []any{500.0, effort})
	}

	// A host that is down is tried again, and each wait says why.
	host.Close()
	u.ok("send", "a", "again")
	u.start("watch", "a", "--json").prints(`cannot be reached.*the base URL is set by --base-url.*"retry_at"`)
}

func TestHistoryIsRedactedAndCompactedByCommandAndByTheWindow(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.write("c.yaml", "agents:\n  a:\n    tools: []\n    context_window: 1000\n")
	u.serve(m.flags("--config", "c.yaml")...)
	u.ok("send", "s", "--id", "m1", "forbidden")
	m.next().refuse("content refused")
	watch := u.start("watch", "s", "--json")
	watch.prints(`"turn.ended"`)
	contains(t, u.ok("redact", "s", "m1"), "Redacted m1")
	contains(t, u.fails(1, "redact", "s", "m2"), "m2")
	u.ok("send", "s", "hello")
	r := m.next()
	equal(t, r.said(), []string{"hello"})
	r.answer("Hello.")

	contains(t, u.ok("compact", "s"), "steerway watch s")
	r = m.next()
	contains(t, r.last(), "Write the summary")
	r.answer("They greeted each other.")
	watch.prints(`"compaction.finished"`)
	u.ok("send", "s", "go on")
	r = m.next()
	contains(t, strings.Join(r.texts("user"), "\n"), "They greeted each other.")
	r.answer(strings.Repeat("On and on. ", 400))

	u.ok("send", "s", "enough")
	contains(t, m.next().last(), "Write the summary")
}
