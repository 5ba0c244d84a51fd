//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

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
