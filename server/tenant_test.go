package server_test

import (
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func (x *site) tenantOf(id string) string {
	x.t.Helper()
	return as[event.Session](x.want(200, "GET /v1/sessions/"+id, "")).Tenant
}

func TestASessionHasTheTenantOfTheTokenThatCreatedIt(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	acme, globex := x.tenantToken("ana", " acme "), x.tenantToken("bo", "globex")
	for _, w := range []wait{
		{line: "PUT /v1/sessions/put"},
		{line: "POST /v1/sessions/send/messages", body: `{"id":"m","text":"Hi."}`},
		{line: "POST /v1/sessions/stop/interrupt", body: `{"message":{"text":"Hi."}}`},
		{line: "POST /api/chat", body: `{"session_id":"chat","message":"Hi."}`},
		{line: "POST /api/chat/sessions/steer/steer", body: `{"text":"Hi."}`},
		{line: "POST /a2a", body: rpcBody("SendMessage", post("m", "a2a", "Hi."))},
	} {
		x.do(x.request(w.line, w.body, append(w.headers(), acme...)...))
	}
	for id := range strings.FieldsSeq("put send stop chat steer a2a") {
		x.want(202, "POST /v1/sessions/"+id+"/messages", `{"text":"Hi.","mode":"inject","create":false}`, globex...)
		equal(t, id+": "+x.tenantOf(id), id+": acme")
	}
	x.want(201, "PUT /v1/sessions/web:1", "", x.token("cy", "web:", "send")...)
	equal(t, x.tenantOf("web:1"), "web:")
	mentions(t, x.refused(422, event.ErrInvalid, "POST /v1/tokens", `{"name":"a","tenant":"a\nb","scopes":["read"]}`).Detail, "tenant")
}

func TestOnlyTheServersTokenSetsATenant(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT "+s, "")
	equal(t, x.tenantOf("s"), "")
	x.want(200, "PUT "+s, `{"tenant":"acme"}`)
	for _, body := range []string{`{"tenant":"globex"}`, `{"tenant":""}`} {
		x.refused(403, event.ErrForbidden, "PUT "+s, body, x.tenantToken("bo", "globex")...)
	}
	equal(t, x.tenantOf("s"), "acme")
}
