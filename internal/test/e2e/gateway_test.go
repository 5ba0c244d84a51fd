//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAGatewayFromTheEnvironmentGetsTheRequestAndIsRemembered(t *testing.T) {
	u, gateway := newUser(t), newRefuser(t, http.StatusUnauthorized, "no such key:")
	behind := u.with("ANTHROPIC_BASE_URL=" + gateway.URL).with("ANTHROPIC_AUTH_TOKEN=secret-token")
	run := []string{"run", "--addr", "127.0.0.1:0", "--session", "s", "hi"}
	complaint := behind.fails(3, append(run, "--model", "anthropic/m")...)
	contains(t, complaint, "the key is read from ANTHROPIC_AUTH_TOKEN")
	equal(t, (<-gateway.got).key, "secret-token")
	equal(t, strings.Contains(complaint+fmt.Sprint(u.files()), "secret-token"), false)
	// Without the variable, the session must not go to the vendor. There is no key, so it could not.
	contains(t, u.fails(1, run...), "an address of your own")
}

func TestHeadersStayWithTheirProvider(t *testing.T) {
	u, host := newUser(t).with("GATE=secret-gate"), newRefuser(t, http.StatusUnauthorized, "no such key:")
	headers := "    headers: {authorization: {prefix: 'Bearer ', env: GATE}}\n"
	u.write("c.yaml", "agents:\n  a:\n    model: openai/m\n"+headers)
	u.write("nameless.yaml", "agents:\n  a:\n"+headers)
	run := func(file string, flags ...string) []string {
		return append([]string{"run", "--addr", "127.0.0.1:0", "--config", file, "--base-url", host.URL + "/v1", "hi"}, flags...)
	}
	complaint := u.fails(3, run("c.yaml")...)
	equal(t, (<-host.got).key, "secret-gate")
	equal(t, strings.Contains(complaint+fmt.Sprint(u.files()), "secret-gate"), false)
	u.fails(3, run("c.yaml", "--model", "mistral/m")...)
	equal(t, (<-host.got).key, "")
	contains(t, u.fails(1, run("nameless.yaml", "--model", "mistral/m")...), "nameless.yaml:3: the file does not say which provider")
	contains(t, u.with("GATE=").fails(1, run("c.yaml")...), "c.yaml:4", "is not set")
}

func TestCommandsInheritNoHeadersOrToken(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("c.yaml", "agents: {a: {allow: [env], headers: {X-Gate: {env: GATE}}}}")
	for _, name := range []string{"GATE", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS", "OLLAMA_API_KEY"} {
		u = u.with(name + "=X-A: hush")
	}
	u.with("PLAIN=seen").start(m.run("--config", "c.yaml", "go")...)
	m.next().command("env")
	if env := m.next().result(); !strings.Contains(env, "PLAIN=seen") || strings.Contains(env, "hush") {
		t.Errorf("a command's environment was:\n%s", env)
	}
}

func TestTheWindowThatAHostReportsReachesTheRuntime(t *testing.T) {
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/ps" {
			fmt.Fprint(w, `{"models":[{"name":"m:latest","context_length":9000}]}`)
			return
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}`+"\n\n")
	}))
	t.Cleanup(ollama.Close)
	u := newUser(t)
	u.with("OLLAMA_HOST="+ollama.Listener.Addr().String()).serve("--model", "ollama/m")
	u.ok("send", "s", "--wait", "hi")
	contains(t, u.fails(1, "send", "s", strings.Repeat("word ", 8000)), "9000")
}
