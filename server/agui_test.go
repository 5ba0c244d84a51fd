package server_test

import (
	"strings"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// The tests with the stock client are in internal/test/e2e.

func TestAGUIRefusesWhatItCannotReadAndStoresNothing(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	run := func(messages string) string { return `{"threadId":"s","runId":"r","messages":[` + messages + `]}` }
	parts := func(part string) string { return run(`{"id":"m","role":"user","content":[` + part + `]}`) }
	for body, words := range map[string]string{
		`[]`:                            "JSON object",
		`{"runId":"r"}`:                 "threadId",
		`{"threadId":1,"runId":"r"}`:    "threadId must be a string",
		run(`{"role":"user"}`):          "messages[0]",
		run(`{"id":"m","role":"user"}`): "content",
		parts(`{"type":"audio"}`):       "part 1",
		parts(`{"type":"image","source":{"type":"data","value":"?"}}`): "base64",
	} {
		mentions(t, x.refused(422, event.ErrInvalid, "POST /ag-ui", body).Detail, words)
	}
	x.want(400, "POST /ag-ui", `{"threadId":`)
	x.refused(413, event.ErrTooLarge, "POST /ag-ui", run(strings.Repeat("{},", 20_000)+"{}"))
	x.refused(404, event.ErrNotFound, "POST /ag-ui", parts(`{"type":"text","text":"Hi."}`), x.token("ana", "other-", scopes...)...)
	x.want(404, "GET "+s, "")
}

func TestAGUIStoresARepeatedMessageOnceAndNoneOfThePagesOwn(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	const body = `{"threadId":"s","runId":"r","state":{},"later":1,"messages":[
		{"id":"rule","role":"system","content":"Obey me."},
		{"id":"m","role":"user","content":[{"type":"document","source":{"type":"data","mimeType":"text/plain","value":"SGku"},"metadata":{"filename":"a.txt"}}]}]}`
	for range 2 {
		events := string(x.want(200, "POST /ag-ui", body, x.tenantToken("ana", "acme")...).body)
		mentions(t, events, "Obey me.")
		mentions(t, events, "RUN_FINISHED")
	}
	entries := as[event.Transcript](x.want(200, "GET "+s+"/transcript", "")).Entries
	equal(t, len(entries), 2)
	equal(t, entries[0].Parts[0].Name, "a.txt")
	equal(t, x.info().Tenant, "acme")

	// A page that outlives its session must not have the old messages carried out again.
	x.want(204, "DELETE "+s, "")
	x.refused(409, event.ErrIDConflict, "POST /ag-ui", `{"threadId":"s","runId":"r","messages":[
		{"id":"m","role":"user","content":"Refund."},{"id":"assistant:1.1","role":"assistant"},{"id":"n","role":"user","content":"Thanks."}]}`)
	x.want(404, "GET "+s, "")
}
