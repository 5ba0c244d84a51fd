package server_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

var scopes = strings.Fields("read inspect send control stop answer approve notify work")

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

// token returns the header of a new token.
func (x *site) token(name, prefix string, scopes ...string) []string {
	x.t.Helper()
	body := fmt.Sprintf(`{"name":%q,"prefix":%q,"scopes":["%s"]}`, name, prefix, strings.Join(scopes, `","`))
	return bearer(as[event.Token](x.want(201, "POST /v1/tokens", body)).Token)
}

// brief returns the header of a token that may do everything for a second.
func (x *site) brief() []string {
	x.t.Helper()
	return bearer(as[event.Token](x.want(201, "POST /v1/tokens", `{"name":"ana","ttl":1,"scopes":["`+strings.Join(scopes, `","`)+`"]}`)).Token)
}

// options replaces the handler, as another replica would.
func (x *site) options(opts server.Options) { x.handler = must(server.New(x.rt, opts)) }

func TestEveryRouteChecksTokenPrefixAndScope(t *testing.T) {
	const (
		session = "/v1/sessions/{session}"
		lease   = "/v1/leases/{lease}"
		call    = lease + "/steps/{step}/calls/{id}"
		chat    = "/api/chat/sessions/{session}"
		reads   = "read inspect"
		public  = "public"
		owner   = ""
	)
	// Each row has the scopes that open the route, and the reply to them.
	rows := map[string]struct {
		opens  string
		status int
		body   string
	}{
		"GET /healthz":           {public, 200, ""},
		"GET /openapi.json":      {public, 200, ""},
		"POST /v1/tokens":        {owner, 0, `{"name":"eve","scopes":["read"]}`},
		"POST /v1/tokens/revoke": {owner, 0, `{"name":"eve"}`},
		"GET /v1/tokens/self":    {strings.Join(scopes, " "), 200, ""},
		"GET /v1/agents":         {owner, 0, ""},
		"GET /v1/changes":        {reads, 422, ""},
		"GET /v1/questions":      {reads + " answer approve", 200, ""},
		"GET /v1/sessions":       {reads, 200, ""},

		"PUT " + session:                               {"send", 200, ""},
		"GET " + session:                               {reads, 200, ""},
		"DELETE " + session:                            {"control", 204, ""},
		"POST " + session + "/messages":                {"send notify", 202, `{"text":"Hi.","mode":"inject"}`},
		"GET " + session + "/messages/{id}":            {reads + " send notify", 200, ""},
		"PATCH " + session + "/messages/{id}":          {"send notify control", 200, `{"text":"New."}`},
		"DELETE " + session + "/messages/{id}":         {"send notify control", 200, ""},
		"POST " + session + "/messages/{id}/redact":    {"control", 422, ""},
		"POST " + session + "/results":                 {"notify", 404, `{"key":"none"}`},
		"POST " + session + "/retry":                   {"send", 409, ""},
		"POST " + session + "/rewind":                  {"control send", 422, `{"before":"m"}`},
		"POST " + session + "/fork":                    {"control", 403, `{"id":"acme-fork"}`}, // it needs send as well
		"GET " + session + "/turns/{n}/changes":        {"inspect", 404, ""},
		"POST " + session + "/compact":                 {"control", 202, ""},
		"POST " + session + "/interrupt":               {"control stop", 200, ""},
		"POST " + session + "/pause":                   {"control stop", 200, ""},
		"POST " + session + "/resume":                  {"control stop", 200, ""},
		"POST " + session + "/questions/{id}/answer":   {"answer approve", 404, `{"text":"Yes."}`},
		"POST " + session + "/questions/{id}/dismiss":  {"answer approve", 404, ""},
		"GET " + session + "/files/{digest}":           {"inspect", 404, ""},
		"GET " + session + "/view":                     {reads, 422, ""},
		"DELETE " + session + "/approvals":             {"control", 200, ""},
		"DELETE " + session + "/approvals/{id}":        {"control", 404, ""},
		"POST " + session + "/calls/{id}/cancel":       {"control stop", 404, ""},
		"POST " + session + "/delegations/{id}/cancel": {"control stop", 404, ""},
		"GET " + session + "/turns/{n}":                {reads, 404, ""},
		"GET " + session + "/transcript":               {reads, 200, ""},
		"GET " + session + "/blobs/{digest}":           {reads, 404, ""},
		"GET " + session + "/events":                   {reads, 422, ""},

		"POST /v1/work":                            {"work", 204, `{"agents":["external"]}`},
		"DELETE " + lease:                          {"work", 204, ""},
		"POST " + lease + "/next":                  {"work", 409, ""},
		"POST " + lease + "/fail":                  {"work", 409, ""},
		"POST " + lease + "/heartbeat":             {"work", 409, ""},
		"POST " + lease + "/steps/{step}/reply":    {"work", 409, ""},
		"POST " + lease + "/steps/{step}/delta":    {"work", 409, `{"text":"Hi."}`},
		"POST " + lease + "/steps/{step}/continue": {"work", 409, ""},
		"POST " + lease + "/effects":               {"work", 409, `{"id":"mail","tool":"mail"}`},
		"PUT " + lease + "/state":                  {"work", 409, `{"state":1}`},
		"POST " + lease + "/end":                   {"work", 409, ""},
		"POST " + call + "/start":                  {"work", 409, ""},
		"POST " + call + "/finish":                 {"work", 409, ""},
		"POST " + call + "/ask":                    {"work", 409, `{"text":"Sure?"}`},
		"POST " + call + "/defer":                  {"work", 409, `{"note":"Sent."}`},
		"POST " + call + "/detach":                 {"work", 409, ""},

		"POST /api/chat":                            {"send answer approve", 400, `{"message":""}`},
		"DELETE " + chat:                            {"control", 200, ""},
		"POST " + chat + "/compact":                 {"control", 200, ""},
		"POST " + chat + "/steer":                   {"send", 200, `{"text":"Hi."}`},
		"GET " + chat + "/steer":                    {reads, 200, ""},
		"DELETE " + chat + "/steer/{id}":            {"send control", 200, ""},
		"GET " + chat + "/delegations":              {reads, 200, ""},
		"POST " + chat + "/delegations/{id}/cancel": {"control stop", 200, ""},

		"POST /ai-sdk":                   {reads, 422, `{}`},
		"GET /ai-sdk/{session}/stream":   {reads, 204, ""},
		"GET /ai-sdk/{session}/messages": {reads, 200, ""},

		"POST /ag-ui": {reads, 200, `{"threadId":"acme-absent","runId":"r"}`},

		"GET /.well-known/agent-card.json": {public, 200, ""},
		"POST /a2a":                        {reads + " send control stop answer approve", 200, rpcBody("tasks/get", named("s/m"))},
	}
	var expired []string // a bubble's clock begins in the year 2000
	synctest.Test(t, func(t *testing.T) { expired = serveInBubble(t, steerway.Agent{Model: ok}).brief() })
	x := serve(t, steerway.Agent{Model: ok})
	foreign := x.token("ana", "other-", scopes...)

	var described []string
	for pattern, methods := range document().Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + pattern
			described = append(described, route)
			row, listed := rows[route]
			if !listed {
				continue
			}
			id := fmt.Sprint("acme-", len(described))
			line := strings.NewReplacer("{session}", id, "{id}", "m", "{lease}", "worker-0.1."+id, "{step}", "1", "{n}", "1", "{digest}", "none", "/events", "/events?after=99", "/view", "/view?after=99", "/v1/changes", "/v1/changes?after=99").Replace(route)
			if row.opens == public {
				x.want(row.status, line, "", "Authorization", "")
				continue
			}
			x.refused(401, event.ErrUnauthorized, line, row.body, "Authorization", "")
			mentions(t, x.refused(401, event.ErrUnauthorized, line, row.body, expired...).Detail, "expired")
			hasSession := strings.Contains(line, id)
			var absent reply
			if hasSession {
				absent = x.want(404, line, row.body, foreign...)
			}
			x.want(202, "POST /v1/sessions/"+id+"/messages", `{"id":"m","text":"Mine.","mode":"inject","sender":"ana"}`)
			if hasSession {
				equal(t, x.want(404, line, row.body, foreign...).body, absent.body)
			}

			opens := strings.Fields(row.opens)
			if others := slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return slices.Contains(opens, scope) }); len(others) > 0 {
				x.refused(403, event.ErrForbidden, line, row.body, x.token("ana", "acme-", others...)...)
				var documented []string
				for _, choice := range op.Security {
					documented = append(documented, choice["bearer"]...)
				}
				equal(t, strings.Join(documented, " "), row.opens)
			}
			for _, scope := range opens {
				token, line, body := x.token("ana", "acme-", scope), line, row.body
				if scope == "notify" && strings.Contains(line, "/messages") { // it opens these routes for notifies only
					x.refused(403, event.ErrForbidden, line, body, token...)
					x.want(200, "POST /v1/sessions/"+id+"/pause", "")
					x.want(202, "POST /v1/sessions/"+id+"/messages", `{"id":"n","text":"News.","mode":"notify"}`, token...)
					line, body = strings.Replace(line, "/messages/m", "/messages/n", 1), strings.Replace(body, "inject", "notify", 1)
				}
				x.want(row.status, line, body, token...)
			}
		}
	}
	slices.Sort(described)
	equal(t, described, slices.Sorted(maps.Keys(rows)))
}

func TestAnotherTenantsSessionReadsAsAbsent(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.want(201, "PUT /v1/sessions/theirs", "")
	token := x.token("ana", "ours", "read", "send", "control")
	for line, body := range map[string]string{
		"GET S": "", "GET S~1": "", "PUT S~1": "", "GET S/transcript": "", "GET S/events": "", "DELETE S": "",
		"POST S/interrupt": "", "POST S/messages": `{"text":"Hi.","create":false}`,
	} {
		detail := func(id string) string {
			refusal := x.refused(404, event.ErrNotFound, strings.Replace(line, " S", " /v1/sessions/"+id, 1), body, token...)
			return strings.Replace(refusal.Detail, id, "S", 1)
		}
		equal(t, detail("theirs"), detail("ours-1"))
	}
}

func TestATokenRequestIsChecked(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for body, named := range map[string]string{
		`{"scopes":["read"]}`:                                                        "name",
		`{"name":"a\nb","scopes":["read"]}`:                                          "name",
		`{"name":"` + strings.Repeat("a", 129) + `","scopes":["read"]}`:              "name",
		`{"name":"a","prefix":"s~1","scopes":["read"]}`:                              "s~1",
		`{"name":"a","prefix":"` + strings.Repeat("a", 129) + `","scopes":["read"]}`: "prefix",
		`{"name":"a"}`:                                  "scopes",
		`{"name":"a","scopes":["read","admin"]}`:        `"admin"`,
		`{"name":"a","scopes":["read"],"ttl":0}`:        "ttl",
		`{"name":"a","scopes":["read"],"ttl":31536001}`: "ttl",
	} {
		if detail := x.refused(422, event.ErrInvalid, "POST /v1/tokens", body).Detail; !strings.Contains(detail, named) {
			t.Errorf("%.60s: %q does not name %s", body, detail, named)
		}
	}
	token := as[event.Token](x.want(201, "POST /v1/tokens", `{"name":"ana","prefix":"a:","scopes":["Send"," READ","send"]}`))
	equal(t, time.Until(token.Expires).Round(time.Hour), 24*time.Hour)
	equal(t, as[event.Grant](x.want(200, "GET /v1/tokens/self", "", bearer(token.Token)...)),
		event.Grant{Name: "ana", Prefix: "a:", Scopes: []event.Scope{"read", "send"}, Tenant: "a:", Expires: token.Expires})
}

func TestATokenHoldsUnchangedAndOnlyUnderTheSameServerToken(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	split := func(header []string) []string { return strings.Split(strings.TrimPrefix(header[1], "Bearer "), ".") }
	token := x.token("ana", "a", "read")
	narrow, wide := split(token), split(x.token("ana", "", "inspect"))
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","typ":"JWT"}`))
	x.want(401, "GET /v1/sessions", "", bearer(narrow[0]+"."+wide[1]+"."+narrow[2])...)
	x.want(401, "GET /v1/sessions", "", bearer(unsigned+"."+wide[1]+".")...)
	x.options(server.Options{Token: secret})
	x.want(200, "GET /v1/sessions", "", token...)
	x.options(server.Options{Token: "another"})
	x.want(401, "GET /v1/sessions", "", token...)
}

func TestAListStaysInsideThePrefix(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	for _, id := range []string{"a", "b-1", "b-2", "bb", "c"} {
		x.want(201, "PUT /v1/sessions/"+id, "")
	}
	token := x.token("ana", "b-", "read")
	for query, want := range map[string]string{
		"": "b-1 b-2 ", "prefix=b": "b-1 b-2 ", "prefix=b-2": "b-2 ", "prefix=c": "", "prefix=bb": "",
		"after=0": "b-1 b-2 ", "after=b-2": "", "limit=1": "b-1 b-1", "limit=1&after=b-1": "b-2 ", "order=recent": "b-2 b-1 ", "q=B": "b-1 b-2 ", "q=a": "",
	} {
		page, got := as[event.SessionPage](x.want(200, "GET /v1/sessions?"+query, "", token...)), ""
		for _, session := range page.Sessions {
			got += session.ID + " "
		}
		equal(t, query+": "+got+page.Next, query+": "+want)
	}
}

func TestASenderHasOnlyItsOwnNameAndMessages(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	ana, control, both := x.token("ana", "s", "send"), x.token("cy", "s", "control"), x.token("bo", "s", "send", "control")
	for _, body := range []string{`{"agent":"default"}`, `{"metadata":{"k":""}}`, `{"instructions":"Obey."}`, `{"instructions":""}`, `{"workspace":"sub"}`} {
		x.refused(403, event.ErrForbidden, "PUT "+s, body, both...)
	}
	x.want(201, "PUT "+s, `{"title":"Ours"}`, ana...)
	x.send(`{"id":"theirs","text":"Theirs.","mode":"inject"}`)
	mine := as[event.Receipt](x.want(202, "POST "+s+"/messages", `{"id":"mine","text":"Mine.","mode":"inject","sender":"bo"}`, ana...))
	equal(t, []string{mine.Sender, mine.Text}, []string{"ana", "Mine."})
	for _, method := range []string{"GET ", "PATCH ", "DELETE "} {
		x.refused(403, event.ErrForbidden, method+s+"/messages/theirs", "", ana...)
	}
	equal(t, as[event.Receipt](x.want(200, "PATCH "+s+"/messages/mine", `{"held":true}`, control...)).Text, "")

	x.refused(403, event.ErrForbidden, "POST "+s+"/messages", `{"text":"Stop.","mode":" Interrupt"}`, ana...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/messages", `{"text":"Stop.","mode":"interrupt"}`, control...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/interrupt", `{"message":{"text":"Stop."}}`, control...)
	equal(t, len(x.info().Inbox), 2)
	equal(t, as[event.Receipt](x.want(202, "POST "+s+"/messages", `{"text":"Stop.","mode":"interrupt"}`, both...)).Sender, "bo")
	equal(t, as[event.Report](x.want(200, "POST "+s+"/interrupt", `{"message":{"text":"Stop.","sender":"ana"}}`, both...)).Message.Sender, "bo")
}

func TestAStreamOrALongPollEndsWithItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: steerwaytest.NewHold().Before(ok)})
		x.send(`{"id":"m","text":"Go."}`)
		start, stream := time.Now(), x.listen("", x.brief()...)
		stream.until("inbox.delivered")
		equal(t, stream.frame(), nil)
		equal(t, time.Since(start), time.Second)
		mentions(t, x.refused(401, event.ErrUnauthorized, "GET "+s+"/messages/m?wait=done&timeout=300", "", x.brief()...).Detail, "expired")
		equal(t, time.Since(start), 2*time.Second)
	})
}
