package server_test

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
)

// wait is a request that stays open while the turn of the message m does.
type wait struct {
	line, body string
	// revoked is its status when its token is revoked.
	revoked int
}

func (w wait) headers() []string {
	if strings.Contains(w.body, `"method":"S`) {
		return []string{"A2A-Version", "1.0"}
	}
	return nil
}

func oldSend(id, configuration string) string {
	return fmt.Sprintf(`{"configuration":{%s},"message":{"kind":"message","messageId":%q,"contextId":"s","role":"user","parts":[{"kind":"text","text":"Hi."}]}}`, configuration, id)
}

func waits() []wait {
	return []wait{
		{"GET " + s + "/events", "", 200},
		{"GET " + s + "/view", "", 200},
		{"GET /v1/changes", "", 200},
		{"GET " + s + "/messages/m?wait=done&timeout=300", "", 401},
		{"POST /v1/work", `{"agents":["external"],"wait":60}`, 401},
		{"GET /ai-sdk/s/stream", "", 200},
		{"POST /ai-sdk", `{"id":"s","messages":[{"id":"u","role":"user","parts":[{"type":"text","text":"Hi."}]}]}`, 200},
		{"POST /api/chat", `{"session_id":"s","message":"Hi."}`, 200},
		{"POST /ag-ui", `{"threadId":"s","runId":"r","messages":[{"id":"u","role":"user","content":"Hi."}]}`, 200},
		{"POST /a2a", rpcBody("SendMessage", post("a", "s", "Hi.")), 200},
		{"POST /a2a", rpcBody("SendStreamingMessage", post("b", "s", "Hi.")), 200},
		{"POST /a2a", rpcBody("SubscribeToTask", named("s/m")), 200},
		{"POST /a2a", rpcBody("message/send", oldSend("c", "")), 200},
		{"POST /a2a", rpcBody("message/stream", oldSend("d", "")), 200},
		{"POST /a2a", rpcBody("tasks/resubscribe", named("s/m")), 200},
	}
}

func (x *site) tenantToken(name, tenant string) []string {
	x.t.Helper()
	body := fmt.Sprintf(`{"name":%q,"tenant":%q,"scopes":["%s"]}`, name, tenant, strings.Join(scopes, `","`))
	return bearer(as[event.Token](x.want(201, "POST /v1/tokens", body)).Token)
}

func TestATenantAtItsLimitCannotWaitButCanSendAndStop(t *testing.T) {
	x := serve(t, steerway.Agent{Model: steerwaytest.NewHold().Before(ok)})
	var mu sync.Mutex
	refusals := map[event.Code]int{}
	x.options(server.Options{Token: secret, Streams: 2, Refused: func(code event.Code) {
		mu.Lock()
		defer mu.Unlock()
		refusals[code]++
	}})
	x.send(`{"id":"m","text":"Go."}`)
	x.want(200, "GET "+s+"/messages/m?wait=delivered", "")
	ana := x.tenantToken("ana", "acme")
	first := x.listen("?after=1", ana...)
	x.listen("", x.tenantToken("bo", "acme")...)

	refused := append(waits(), wait{line: "POST /api/chat/sessions/s/compact"})
	for _, w := range refused {
		mentions(t, x.refused(429, event.ErrTooManyStreams, w.line, w.body, append(w.headers(), ana...)...).Detail, `"acme"`)
	}
	equal(t, x.info().Inbox, []event.Receipt{})
	mu.Lock()
	equal(t, refusals, map[event.Code]int{event.ErrTooManyStreams: len(refused)})
	mu.Unlock()

	x.listen("", x.tenantToken("ana", "globex")...)
	x.want(200, "GET "+s+"/messages/m", "", ana...)
	x.want(204, "POST /v1/work", `{"agents":["external"]}`, ana...)
	x.peer(ana...).say(atOnce(post("a", "s", "Hi.")))
	x.want(200, "POST /a2a", rpcBody("message/send", oldSend("b", `"blocking":false`)), ana...)
	x.peer(ana...).task("CancelTask", "s/m")
	x.want(200, "POST "+s+"/interrupt", "", ana...)
	equal(t, len(x.info().Inbox), 2)

	first.Close()
	x.awaitFinished(s + "/events?after=1")
	x.listen("", ana...)
	x.want(429, "GET "+s+"/events", "", ana...)
}

func TestEveryKindOfWaitCountsWhileItIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: steerwaytest.NewHold().Before(ok)})
		x.options(server.Options{Token: secret, Streams: len(waits())})
		x.send(`{"id":"m","text":"Go."}`)
		token := x.tenantToken("ana", "acme")
		var open sync.WaitGroup
		for _, w := range waits() {
			open.Go(func() {
				resp := must(x.http.Client().Do(x.request(w.line, w.body, append(w.headers(), token...)...))) //nolint:bodyclose // the next line closes it
				defer resp.Body.Close()
				must(io.ReadAll(resp.Body))
			})
		}
		synctest.Wait()
		x.want(429, "GET "+s+"/events", "", token...)
		x.want(204, revoke, `{"name":"ana"}`)
		open.Wait()
		synctest.Wait()
		token = x.tenantToken("ana", "acme")
		for range waits() {
			x.listen("", token...)
		}
	})
}

func TestCallersWithoutATenantAreCountedByNameAndTheServersTokenNotAtAll(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	x.options(server.Options{Token: secret, Streams: 1})
	x.want(201, "PUT "+s, "")
	for _, token := range [][]string{nil, nil, x.token("ana", "", "read"), x.token("bo", "", "read"), x.tenantToken("cy", "ana")} {
		x.listen("", token...)
	}
	x.want(429, "GET "+s+"/events", "", x.token("ana", "", "read")...)
}

func TestWatchersCannotKeepAWorkerFromItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Name: "billing", External: true})
		x.options(server.Options{Token: secret, Streams: 1})
		w, _ := x.begin()
		token := x.tenantToken("ana", "acme")
		x.listen("", token...)
		var beat sync.WaitGroup
		beat.Go(func() { x.want(200, w.line("heartbeat"), `{"wait":3}`, token...) })
		synctest.Wait()
		x.refused(429, event.ErrTooManyStreams, w.line("heartbeat"), `{"wait":3}`, token...)
		beat.Wait()
	})
}

func TestTheDefaultLimitLeavesAThousandConnectionsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: ok})
		x.want(201, "PUT "+s, "")
		token := x.token("ana", "s", "read")
		for range 1000 {
			x.listen("?after=1", token...)
		}
		resp := must(x.http.Client().Do(x.request("GET "+s+"/events", "", token...))) //nolint:bodyclose // the next line closes it
		defer resp.Body.Close()
		equal(t, []any{resp.StatusCode, resp.Close, resp.Header.Get("Retry-After")}, []any{429, true, "1"})
		x.listen("", x.tenantToken("bo", "globex")...)
	})
}
