//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
)

func TestAScopedTokenWorksInTheCommandsAndTheClient(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	contains(t, u.fails(2, "token", "--name", "ana", "--scopes", "read"), "--prefix")
	contains(t, u.fails(1, "token", "--name", "ana", "--prefix", "", "--scopes", "raed"), `"raed"`)
	token := strings.TrimSpace(u.ok("token", "--name", "ana", "--prefix", "acme:", "--scopes", "read,send", "--ttl", "7d"))
	grant := must(must(client.New(s.url, token)).Grant(t.Context()))
	equal(t, grant, event.Grant{Name: "ana", Prefix: "acme:", Scopes: []event.Scope{"read", "send"}, Tenant: "acme:", Expires: grant.Expires})

	ana := u.with("STEERWAY_TOKEN=" + token)
	u.ok("send", "other", "--mode", "inject", "Not hers.")
	equal(t, asJSON[event.Receipt](ana, "send", "acme:1", "--mode", "inject", "Hers.").Sender, "ana")
	equal(t, len(asJSON[[]event.Overview](ana, "sessions")), 1)
	contains(t, ana.fails(1, "inbox", "other"), "no session")
	contains(t, ana.fails(1, "stop", "acme:1"), "scope control")
	contains(t, ana.fails(1, "token", "--name", "ana", "--prefix", "", "--scopes", "inspect"), "server's own token")
}

func TestATokensLifetimeMayBeInMinutes(t *testing.T) {
	u := newUser(t)
	u.serve()
	token := asJSON[struct{ Expires time.Time }](u, "token", "--name", "ana", "--prefix", "", "--scopes", "read", "--ttl", "90m")
	equal(t, time.Until(token.Expires).Round(30*time.Minute), 90*time.Minute)
}

func TestATenantsTokenIsRevokedAndItsRefusalCounted(t *testing.T) {
	u := newUser(t)
	s := u.serve()
	token := strings.TrimSpace(u.ok("token", "--name", "ana", "--prefix", "web:", "--tenant", "acme", "--scopes", "send,stop"))
	ana := u.with("STEERWAY_TOKEN=" + token)
	ana.ok("send", "web:1", "--mode", "inject", "Hers.")
	ana.ok("stop", "web:1")
	equal(t, must(must(client.New(s.url, u.token())).Session("web:1").Info(t.Context())).Tenant, "acme")
	contains(t, u.ok("revoke", "--name", "ana", "--prefix", "web:"), `"ana"`, `"web:"`)
	contains(t, ana.fails(1, "stop", "web:1"), "revoked")

	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/metrics", nil))
	req.Header.Set("Authorization", "Bearer "+u.token())
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	contains(t, string(must(io.ReadAll(resp.Body))), `steerway_refusals_total{code="unauthorized"} 1`)
}

func TestByDefaultATenantGetsNoFilesButThoseOfItsOwnWorkspace(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("notes.txt", "Globex's notes.")
	u.write("AGENTS.md", "Globex's rules.")
	u.write("steerway.yaml", "agents:\n  default: {}\n  team:\n    tools: [read_file]\n")
	s := u.serve(m.flags("--config", "steerway.yaml")...)
	ana := u.with("STEERWAY_TOKEN=" + strings.TrimSpace(u.ok("token", "--name", "ana", "--prefix", "acme:", "--scopes", "send")))
	// told returns the instructions and the result that the model has after it made a call.
	told := func(sender user, session, tool, input string) string {
		sender.ok("send", session, "Go on.")
		m.next().call(tool, input)
		r := m.next()
		r.answer("Done.")
		return strings.Join(append(r.texts("system"), r.texts("tool")...), "\n")
	}
	const notes = `{"path":"notes.txt"}`
	for tool, input := range map[string]string{"read_file": notes, "write_file": `{"path":"new.txt","content":"Hers."}`, "run_command": `{"command":"cat notes.txt"}`} {
		text := told(ana, "acme:"+tool, tool, input)
		if strings.Contains(text, "Globex") || strings.Contains(text, u.dir) {
			t.Errorf("after %s, a tenant's model knows of the server's workspace: %s", tool, text)
		}
		contains(t, text, "belongs to a tenant and has no workspace")
	}
	contains(t, told(u, "own", "read_file", notes), "Globex's notes.", "Globex's rules.")
	for session, edit := range map[string]event.SettingsEdit{"acme:given": {Workspace: new(".")}, "acme:listed": {Agent: "team"}} {
		edit.Tenant = new("acme:")
		must(u.client(s).Session(session).Configure(t.Context(), edit))
		contains(t, told(ana, session, "read_file", notes), "Globex's notes.", "Globex's rules.")
	}
}

func TestOpeningATenantsSessionGivesItNoWorkspace(t *testing.T) {
	u := newUser(t)
	session := u.client(u.serve()).Session("acme:s")
	must(session.Configure(t.Context(), event.SettingsEdit{Tenant: new("acme:")}))
	u.editor(object{}).load("acme:s")
	u.ok("run", "--session", "acme:s", "hello")
	equal(t, must(session.Info(t.Context())).Workspace, "")
}

func TestARevocationEndsAStreamOnAnotherReplica(t *testing.T) {
	c := newCluster(t)
	one, two := c.join(), c.join()
	owner := must(client.New(one.url, replicaToken))
	ana := func() *client.Client {
		token := must(owner.CreateToken(c.ctx, event.TokenRequest{Name: "ana", Scopes: []event.Scope{event.ScopeRead}}))
		return must(client.New(two.url, token.Token))
	}
	must(one.Configure(c.ctx, event.SettingsEdit{}))
	var ending error
	for e, err := range ana().Session("s").Events(c.ctx, 0) {
		if ending = err; e.Seq == 1 {
			equal(t, owner.RevokeTokens(c.ctx, event.Revocation{Name: "ana"}), nil)
		}
	}
	contains(t, fmt.Sprint(ending), "revoked")
	equal(t, must(ana().Grant(c.ctx)).Name, "ana")
}

func TestCORSOriginIsRepeatable(t *testing.T) {
	u := newUser(t)
	contains(t, u.fails(1, "serve", "--addr", "127.0.0.1:0", "--cors-origin", "app.example"), "--cors-origin", "not an origin")
	s := u.serve("--cors-origin", "https://One.example/", "--cors-origin", "http://localhost:5173")
	for origin, allowed := range map[string]bool{"https://one.example": true, "http://localhost:5173": true, "https://two.example": false} {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/healthz", nil))
		req.Header.Set("Origin", origin)
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		equal(t, resp.Header.Get("Access-Control-Allow-Origin") == origin, allowed)
	}
}
