package webhook_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/webhook"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

var secret, otherSecret = secretOf("a", 32), secretOf("b", 24)

func secretOf(letter string, size int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, size)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A node is a runtime, and what it has logged.
type node struct {
	*steerway.Runtime
	t  *testing.T
	db *sqlite.Shared

	mu  sync.Mutex
	log bytes.Buffer
}

func newDatabase(t *testing.T) string {
	t.Parallel()
	return filepath.Join(t.TempDir(), "steerway.db")
}

func open(t *testing.T, database string) *node {
	n := &node{t: t, db: must(sqlite.OpenShared(t.Context(), database))}
	n.Runtime = must(steerway.New(steerway.Config{
		Store: n.db, Agents: []steerway.Agent{{Model: steerwaytest.Say("The reply's words.")}}, Lease: time.Hour, Logger: slog.New(slog.NewTextHandler(n, nil)),
	}))
	t.Cleanup(func() { n.Close() })
	return n
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(p)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func (n *node) start(endpoint webhook.Endpoint) *steerway.Consumer {
	return must(webhook.Start(n.t.Context(), n.Runtime, endpoint))
}

func (n *node) create(sessions ...string) {
	for _, id := range sessions {
		if _, err := n.Session(id).Configure(n.t.Context(), event.SettingsEdit{}); err != nil {
			n.t.Fatal(err)
		}
	}
}

func (n *node) turn(session string) {
	s := n.Session(session)
	must(s.Wait(n.t.Context(), must(s.Followup(n.t.Context(), "The person's words.")).ID, event.UntilDone))
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("time ran out before " + what)
		}
	}
}

// A receiver checks each request with the Standard Webhooks library, and holds it until the
// test answers.
type receiver struct {
	t        *testing.T
	endpoint webhook.Endpoint
	requests chan request
}

type request struct {
	event.FleetChange
	header http.Header
	body   []byte
	status chan int
	// replyHeader may be set before the answer.
	replyHeader http.Header
}

func newReceiver(t *testing.T) *receiver {
	rc := &receiver{t: t, requests: make(chan request, 100)}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := request{header: r.Header, body: must(io.ReadAll(r.Body)), status: make(chan int, 1), replyHeader: w.Header()}
		if err := must(standard.NewWebhook(secret)).Verify(got.body, r.Header); err != nil {
			t.Error(err)
		}
		must(0, json.Unmarshal(got.body, &got.FleetChange))
		rc.requests <- got
		select {
		case status := <-got.status:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	web.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	web.Start()
	t.Cleanup(web.Close)
	rc.endpoint = webhook.Endpoint{URL: web.URL + "/hook?token=hidden", Secret: secret}
	return rc
}

func (r request) id() string { return r.header.Get("Webhook-Id") }

func (r request) answer(status int) request {
	r.status <- status
	return r
}

func (rc *receiver) next() request {
	rc.t.Helper()
	select {
	case r := <-rc.requests:
		return r
	case <-time.After(patience):
		rc.t.Fatal("no request came")
		return request{}
	}
}

// want returns the next request, which must be the one described as "SESSION TYPE".
func (rc *receiver) want(change string) request {
	rc.t.Helper()
	r := rc.next()
	if got := fmt.Sprint(r.Session, " ", r.Type); got != change {
		rc.t.Fatalf("got %s, want %s", got, change)
	}
	return r
}

func (rc *receiver) accept(changes ...string) {
	rc.t.Helper()
	for _, change := range changes {
		rc.want(change).answer(http.StatusNoContent)
	}
}
