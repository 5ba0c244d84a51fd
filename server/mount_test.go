package server_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
)

func TestAHookGrantsBesideOrInPlaceOfTheToken(t *testing.T) {
	hook := func(r *http.Request) (event.Grant, error) {
		grant := event.Grant{Name: "ana", Prefix: "s", Scopes: []event.Scope{event.ScopeSend}}
		switch r.Header.Get("X-User") {
		case "ana":
		case "nameless":
			grant.Name = ""
		case "late":
			grant.Expires = time.Now()
		case "banned":
			return grant, event.ErrForbidden.Errorf("the account is closed")
		case "greedy":
			return grant, event.Code("quota").Errorf("over quota")
		case "terse":
			return grant, &event.Error{Code: event.ErrForbidden}
		default:
			return grant, errors.New("private cause")
		}
		return grant, nil
	}
	user := func(name string, more ...string) []string {
		return append([]string{"Authorization", "", "X-User", name}, more...)
	}
	const send, body = "POST " + s + "/messages", `{"text":"Hi.","mode":"inject"}`
	x := serve(t, steerway.Agent{Model: ok})
	for token, status := range map[string]int{secret: 200, "": 401} {
		x.options(server.Options{Token: token, Authorize: hook, CORSOrigins: []string{"https://app.example"}, Logger: slog.New(slog.DiscardHandler)})
		x.want(status, "GET /v1/sessions", "")
		x.want(401, "GET /v1/sessions", "", "Authorization", "Bearer ")
		equal(t, as[event.Receipt](x.want(202, send, body, user("ana")...)).Sender, "ana")
		x.want(403, "GET "+s, "", user("ana")...)
		x.want(403, "POST /v1/tokens", `{"name":"ana","scopes":["read"]}`, user("ana")...)
		x.want(404, "PUT /v1/sessions/other", "", user("ana")...)
		x.want(500, send, body, user("nameless")...)
		x.want(401, send, body, user("late")...)
		equal(t, x.refused(403, event.ErrForbidden, send, body, user("banned")...).Detail, "the account is closed")
		equal(t, x.refused(401, event.ErrUnauthorized, send, body, user("greedy")...).Detail, "over quota")
		mentions(t, x.refused(403, event.ErrForbidden, send, body, user("terse")...).Detail, "not authorised")
		equal(t, strings.Contains(string(x.want(401, send, body, user("eve")...).body), "private"), false)
		x.want(403, send, body, user("ana", "Origin", "https://other.example", "Sec-Fetch-Site", "cross-site")...)
		x.want(202, send, body, user("ana", "Origin", "https://app.example", "Sec-Fetch-Site", "cross-site")...)
	}
}

func TestOnlyListedOriginsMayReadReplies(t *testing.T) {
	for _, bad := range []string{"*", "", "null", "app.example", "https://*.example", "https://app.example/chat", "https://a@app.example"} {
		if _, err := server.New(&steerway.Runtime{}, server.Options{Token: secret, CORSOrigins: []string{bad}}); err == nil {
			t.Errorf("%q was taken for an origin", bad)
		}
	}
	handler := must(server.New(&steerway.Runtime{}, server.Options{Token: secret, CORSOrigins: []string{"HTTPS://App.Example:443/"}}))
	ask := func(method, origin string) []any {
		req, w := httptest.NewRequest(method, s, nil), httptest.NewRecorder()
		req.Header.Set("Origin", origin)
		req.Header.Set("Access-Control-Request-Method", "PUT")
		req.Header.Set("Access-Control-Request-Headers", "authorization,last-event-id")
		handler.ServeHTTP(w, req)
		h := w.Header()
		equal(t, h.Get("Vary"), "Origin")
		return []any{w.Code, h.Get("Access-Control-Allow-Origin"), h.Get("Access-Control-Allow-Headers"), strings.Contains(h.Get("Access-Control-Expose-Headers"), "Steerway-Wait")}
	}
	equal(t, ask("OPTIONS", "https://app.example"), []any{204, "https://app.example", "authorization,last-event-id", true})
	equal(t, ask("PUT", "https://app.example"), []any{401, "https://app.example", "", true})
	for _, other := range []string{"http://app.example", "https://app.example.org", "null"} {
		equal(t, ask("OPTIONS", other), []any{403, "", "", false})
		equal(t, ask("PUT", other), []any{401, "", "", false})
	}
}
