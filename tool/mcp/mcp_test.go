package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/mcp"
)

func TestResultsBecomeBoundedText(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		s := connect(t, r.opts)
		wantOutput(t, s, "fx_echo", `{"id":12345678901234567890}`, `{"id":12345678901234567890}`)
		wantOutput(t, s, "fx_mixed", "{}", "[image (image/png, 3 bytes), not shown]\n[resource note:1]\nhello\n{\"n\":1}")
		wantOutput(t, s, "fx_big", "{}", strings.Repeat("€", 32<<10/3)+"\n[cut: 267232 more bytes]")
		_, err := call(t.Context(), s, "fx_fail", "{}", io.Discard)
		wantError(t, err, "no such ticket")
	})
}

func TestLargeIntegersKeepTheirDigits(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		s := connect(t, r.opts)
		wantOutput(t, s, "fx_reply", `{"texts":["Made."],"structured":{"id":1850000000000000124}}`, "Made.\n"+`{"id":1850000000000000124}`)
		if got := string(s.Tools()[0].Schema); got != schema {
			t.Errorf("the schema is %s", got)
		}
	})
}

func TestStructuredContentIsShownOnlyIfItAddsToTheText(t *testing.T) {
	s := connect(t, overStdio(t).opts)
	for _, c := range []struct{ texts, structured, want string }{
		{`["hello"]`, `null`, "hello"},
		{`["hello"]`, `{"result":"hello"}`, "hello"},
		{`["12"]`, `{"result":"12"}`, "12"},
		{`["1850000000000000124"]`, `{"result":1850000000000000124}`, "1850000000000000124"},
		{`["a","{\"n\": 1}"]`, `{"result":["a",{"n":1}]}`, "a\n" + `{"n": 1}`},
		{`["[]"]`, `{"result":[]}`, "[]"},
		{`["{\"result\": 1}"]`, `{"result":1}`, `{"result": 1}`},
		{`[]`, `{"result":[]}`, `{"result":[]}`},
		{`["a"]`, `{"result":["a","b"]}`, "a\n" + `{"result":["a","b"]}`},
		{`["a"]`, `{"n":1,"result":"a"}`, "a\n" + `{"n":1,"result":"a"}`},
	} {
		wantOutput(t, s, "fx_reply", fmt.Sprintf(`{"texts":%s,"structured":%s}`, c.texts, c.structured), c.want)
	}
}

func TestStrayLinesAreSkipped(t *testing.T) {
	wantOutput(t, connect(t, overStdio(t).opts), "fx_print", "{}", "printed")
}

func TestARequestForInputFailsOnlyThatCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		s := connect(t, r.opts)
		_, err := call(t.Context(), s, "fx_ask", "{}", io.Discard)
		if err == nil || !regexp.MustCompile("more input|elicitation").MatchString(err.Error()) || r.calls("ask") != 1 {
			t.Errorf("after %d calls the error is %v", r.calls("ask"), err)
		}
		wantOutput(t, s, "fx_echo", "{}", "{}")
	})
}

func TestNamesSuitEveryProvider(t *testing.T) {
	opts := overHTTP(t, true).opts
	opts.Name = "1 é"
	s := connect(t, opts)
	tools, seen := s.Tools(), map[string]bool{}
	for _, tool := range tools {
		if !regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`).MatchString(tool.Name) || seen[tool.Name] {
			t.Errorf("%q is unsafe or repeated", tool.Name)
		}
		seen[tool.Name] = true
	}
	wantOutput(t, s, tools[0].Name, "{}", "dot")
	wantOutput(t, s, "_1___a_b", "{}", "underscore")
	wantOutput(t, s, tools[len(tools)-1].Name, "{}", "long")
}

// Every tool of the fixture claims to be read-only.
func TestOnlyRulesLowerTheGuard(t *testing.T) {
	opts := overHTTP(t, true).opts
	for _, c := range []struct {
		rules      map[string]mcp.Rule
		echo, fail string
	}{
		{nil, "irreversible true", "irreversible true"},
		{map[string]mcp.Rule{"echo": {Effect: "Read"}}, "read true", "irreversible true"},
		{map[string]mcp.Rule{"echo": {}, "*": {Effect: event.Write, Approval: new(false)}}, "irreversible true", "write false"},
	} {
		opts.Tools = c.rules
		got := map[string]string{}
		for _, tool := range connect(t, opts).Tools() {
			got[tool.Name] = fmt.Sprint(tool.Effect, " ", tool.Approval != nil && tool.Approval(steerway.Proposal{}))
		}
		if got["fx_echo"] != c.echo || got["fx_fail"] != c.fail {
			t.Errorf("the rules %v give %v", c.rules, got)
		}
	}
}

func TestBadOptionsNameTheCause(t *testing.T) {
	for want, change := range map[string]func(*mcp.Options){
		"needs a name":              func(o *mcp.Options) { o.Name = " " },
		"either a command or a URL": func(o *mcp.Options) { o.Command = nil },
		"its URL must":              func(o *mcp.Options) { *o = mcp.Options{Name: "fx", URL: "mcp"} },
		"is not an effect":          func(o *mcp.Options) { o.Tools = map[string]mcp.Rule{"*": {Effect: "safe"}} },
		`"die" "echo"`:              func(o *mcp.Options) { o.Tools = map[string]mcp.Rule{"fx_echo": {}} },
		"could not start":           func(o *mcp.Options) { o.Command[0] += "-missing" },
		"line of more than 16 MiB":  func(o *mcp.Options) { o.Env["FIXTURE"] = "endless line" },
		"exit status 3":             func(o *mcp.Options) { o.Env["FIXTURE"] = "broken" },
		"noise\nno database":        func(o *mcp.Options) { o.Env["FIXTURE"] = "broken" },
	} {
		opts := overStdio(t).opts
		change(&opts)
		_, err := mcp.Connect(t.Context(), opts)
		wantError(t, err, want)
		if n := len(err.Error()); n > 5000 {
			t.Errorf("the error has %d bytes", n)
		}
	}
}

func TestACommandGetsOnlyTheSecretsThatEnvNames(t *testing.T) {
	for _, name := range []string{"STEERWAY_TOKEN", "OPENAI_API_KEY", "MISTRAL_API_KEY", "OWN_KEY"} {
		t.Setenv(name, "hush-hush")
	}
	t.Setenv("PLAIN", "kept")
	opts := overStdio(t).opts
	opts.HideEnv, opts.Env["MISTRAL_API_KEY"] = []string{"OWN_KEY"}, "given"
	env := must(call(t.Context(), connect(t, opts), "fx_env", "{}", io.Discard))
	for part, want := range map[string]bool{"hush-hush": false, "PLAIN=kept": true, "MISTRAL_API_KEY=given": true} {
		if strings.Contains(env, part) != want {
			t.Errorf("the environment has %s: %v", part, !want)
		}
	}
}

func TestHeadersReachNoOtherHostAndNoError(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"bad token %s"}}`, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer web.Close()
	for path, want := range map[string]string{"/moved?key=s3cret": "redirects to", "/": "bad token [hidden]"} {
		_, err := mcp.Connect(t.Context(), mcp.Options{Name: "fx", URL: web.URL + path, Headers: map[string]string{"authorization": "Bearer s3cret\n"}})
		wantError(t, err, want)
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestABrokenStreamDoesNotShowTheURL(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			panic(http.ErrAbortHandler) // the stream cannot be resumed
		}
		body, _ := io.ReadAll(r.Body)
		if gjson.GetBytes(body, "method").Str == "tools/call" {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\nretry: 1\ndata: \n\n")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// One result serves for every other request.
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"tools":[{"name":"a","inputSchema":{}}]}}`,
			gjson.GetBytes(body, "id").Int())
	}))
	defer web.Close()
	s := connect(t, mcp.Options{Name: "fx", URL: strings.Replace(web.URL, "://", "://s3cret-user@", 1) + "/s3cret-path/mcp?key=s3cret-query"})
	_, err := call(t.Context(), s, "fx_a", "{}", io.Discard)
	wantError(t, err, "failed to reconnect")
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a secret is in %q", err)
	}
}

func TestAServerThatDiedIdleFailsNoCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		s := connect(t, r.opts)
		r.kill(s)
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() { wantOutput(t, s, "fx_echo", "{}", "{}") })
		}
		calls.Wait()
	})
}

func TestASlowCallEndsAtTheTimeout(t *testing.T) {
	opts := overStdio(t).opts
	opts.Timeout = 20 * time.Millisecond
	_, err := call(t.Context(), connect(t, opts), "fx_wait", "{}", io.Discard)
	wantError(t, err, "no result within 20ms", "may have had effects")
}

func TestCloseCancelsCalls(t *testing.T) {
	eachTransport(t, func(t *testing.T, r rig) {
		s := connect(t, r.opts)
		var closing sync.WaitGroup
		_, err := call(t.Context(), s, "fx_wait", "{}", onWrite(func() { closing.Go(func() { s.Close() }) }))
		closing.Wait()
		wantError(t, err, "closed during the call", "may have had effects")
		_, err = call(t.Context(), s, "fx_echo", "{}", io.Discard)
		wantError(t, err, "not sent")
		if r.opts.URL != "" {
			wantOutput(t, connect(t, r.opts), "fx_await_cancel", "{}", "cancelled")
		}
	})
}
