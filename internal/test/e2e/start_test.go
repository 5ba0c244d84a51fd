//go:build unix

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestServeMakesAPrivateFolderAndKeepsItsToken(t *testing.T) {
	u := newUser(t)
	first := u.serve()
	contains(t, first.prints(`(?s).*steerway watch demo`)[0], "demo (scripted", u.data)
	equal(t, must(os.Stat(u.data)).Mode().Perm(), 0o700)
	equal(t, must(os.Stat(filepath.Join(u.data, "token"))).Mode().Perm(), 0o600)
	token := u.token()
	equal(t, u.ok("console"), first.url+"/#token="+token+"\n")
	equal(t, u.ok("console", "a@b"), first.url+"/#token="+token+"&session=a%40b\n")
	first.signal(syscall.SIGINT).exits(0)
	contains(t, first.String(), first.url+"/\n", "steerway console")
	if strings.Contains(first.String(), token) {
		t.Errorf("the token was printed to a pipe: %v", first)
	}

	// As an editor on Windows would save it.
	equal(t, os.WriteFile(filepath.Join(u.data, "token"), []byte("\ufeff "+token+"\r\n\r\n"), 0o600), nil)
	second := u.serve()
	contains(t, u.ok("sessions"), "No sessions")
	u.with("STEERWAY_TOKEN="+token).with("STEERWAY_URL="+second.url+"/").ok("sessions", "--data", t.TempDir())
}

func TestATokenFromTheEnvironmentIsNotWrittenDown(t *testing.T) {
	u := newUser(t)
	owner := u.with("STEERWAY_TOKEN=sesame")
	s := owner.serve()
	contains(t, s.prints(`(?s).*steerway watch demo`)[0], "in STEERWAY_TOKEN", s.url+"/\n")
	owner.ok("sessions")
	contains(t, u.fails(1, "sessions"), "set STEERWAY_TOKEN")
	contains(t, u.with("STEERWAY_TOKEN=wrong").fails(1, "send", "s", "hello"), "refused the token from STEERWAY_TOKEN")
	equal(t, asJSON[[]event.Overview](owner, "sessions"), []event.Overview{})
	equal(t, strings.Contains(s.signal(syscall.SIGTERM).exits(0).String(), "sesame"), false)
}

func TestTheFoldersTokenGoesOnlyToItsOwnServer(t *testing.T) {
	u := newUser(t)
	own := u.serve()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another program got a request, with %q", r.Header.Get("Authorization"))
	}))
	defer other.Close()
	u.ok("sessions", "--url", own.url)
	contains(t, u.fails(1, "sessions", "--url", other.URL), "set STEERWAY_TOKEN")

	// A killed server leaves its record, and another program has the port now.
	own.kill()
	u.amendRecord(own.url, other.URL)
	contains(t, u.fails(1, "send", "s", "hello"), "no server is running", "steerway serve")
	equal(t, u.ok("sessions"), "No sessions.\n")
	contains(t, u.fails(1, "sessions", "--url", other.URL), "set STEERWAY_TOKEN")
}

func TestAFailedStartNamesItsCauseAndChangesNothing(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	// The folder has an open turn, which any runtime would go on with.
	first := u.serve(m.flags()...)
	u.ok("send", "s", "hello")
	m.next()
	contains(t, u.fails(1, m.flags("serve", "--addr", strings.TrimPrefix(first.url, "http://"))...),
		"another server is using the data folder", first.url, "--data")
	first.signal(syscall.SIGTERM).exits(0)
	before := u.files()

	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	u.write("key.yaml", "agents:\n  a:\n    engine: demo\n")
	u.write("tool.yaml", "agents:\n  a:\n    tools:\n      - read_file\n      - rm\n")
	u.write("provider.yaml", "agents:\n  a: {}\n  b:\n    model: acme/x\n")
	u.write("unset.yaml", "agents:\n  a:\n    api_key_env: NOT_SET\n")
	for want, args := range map[string][]string{
		"is already in use; stop the program":                     m.flags("--addr", taken.Addr().String()),
		"give --addr as HOST:PORT":                                m.flags("--addr", "7420"),
		`key.yaml:3: unknown key "engine"`:                        m.flags("--config", "key.yaml"),
		`tool.yaml:5: unknown tool "rm"; use list_files`:          m.flags("--config", "tool.yaml"),
		`provider.yaml:4: unknown provider "acme"`:                m.flags("--config", "provider.yaml"),
		"unset.yaml:3: the environment variable":                  m.flags("--config", "unset.yaml"),
		"is not an origin":                                        m.flags("--cors-origin", "https://a.example/path"),
		"cannot read the config file":                             m.flags("--config", "missing.yaml"),
		"--workspace":                                             m.flags("--workspace", "missing"),
		"--lease: 1ms is too short":                               m.flags("--lease", "1ms"),
		"--model: openai-compatible needs its host's address":     {"--model", "openai-compatible/x"},
		"--base-url: the base URL must start with http://":        {"--model", "openai-compatible/x", "--base-url", "localhost:1"},
		"--base-url: the demo model has no use for this":          {"--base-url", m.url},
		"PROVIDER/NAME, where PROVIDER is anthropic, deepseek, d": {"--model", "qwen3"},
		"--context-window: the context window must be a whole":    m.flags("--context-window", "32k"),
		"--max-output: the limit on output must be a whole":       m.flags("--max-output", "0"),
		"--effort: the effort must be none, minimal":              m.flags("--effort", "hard"),
	} {
		contains(t, u.fails(1, append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...), want)
	}
	equal(t, u.files(), before)
	equal(t, len(m.requests), 0)
}

func TestADamagedDatabaseIsLeftAsItWas(t *testing.T) {
	u := newUser(t)
	u.serve().signal(syscall.SIGTERM).exits(0)
	sound := u.files()["steerway.db"]
	for want, content := range map[string]string{
		"not a SQLite database": "Dear diary,\n",
		"damaged":               sound[:100] + strings.Repeat("\xff", len(sound)-100),
	} {
		equal(t, os.WriteFile(filepath.Join(u.data, "steerway.db"), []byte(content), 0o600), nil)
		before := u.files()
		contains(t, u.fails(1, "serve", "--addr", "127.0.0.1:0"), want, "steerway.db")
		equal(t, u.files(), before)
	}
}

func TestTheConfigFileShapesEachAgent(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.write("steerway.yaml", `
agents:
  reviewer:
    model: OpenAI-Compatible/org/Big
    base_url: http://overridden.invalid
    api_key_env: MY_KEY
    instructions: You review.
    tools: [Read_File]
    on_failure: continue
    steer_advisory: ""
  talker:
    tools: []
limits:
  text_bytes: 20
`)
	s := u.with("MY_KEY=secret").serve("--config", "steerway.yaml", "--base-url", m.url, "--data", "data")
	u.data = filepath.Join(u.dir, "data")
	send := func(args ...string) []string { return append([]string{"send", "--data", "data"}, args...) }
	contains(t, u.fails(1, send("s", strings.Repeat("x", 21))...), "20")

	u.ok(send("s", "go")...)
	r := m.next()
	equal(t, []any{r.Model, r.authorization, r.ownInstructions(), len(r.Tools)}, []any{"org/Big", "Bearer secret", "You review.", 1})
	u.ok(send("s", "--mode", "steer", "left")...)
	r.call("read_file", `{"path":"data/token"}`)
	r = m.next()
	equal(t, r.texts("user"), []string{"go", "left"})
	r.call("read_file", `{"path":"steerway.yaml"}`)
	r = m.next()
	for _, result := range r.texts("tool") {
		if !strings.HasPrefix(result, "[failed]") || strings.Contains(result, u.token()) || strings.Contains(result, "MY_KEY") {
			t.Errorf("a tool reached a protected file: %q", result)
		}
	}
	u.ok(send("s", "next")...)
	r.refuse("over quota")
	equal(t, m.next().last(), "next")

	must(u.client(s).Session("t").Configure(t.Context(), event.SettingsEdit{Agent: "talker"}))
	u.ok(send("t", "hi")...)
	r = m.next()
	equal(t, []any{r.Model, len(r.Tools)}, []any{"org/Big", 0})
}
