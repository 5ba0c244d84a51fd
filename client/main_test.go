package client_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const token = "open-sesame"

var ok = steerwaytest.Say("Done.")

// A fault stands between the client and the server for one request.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// site is a real server, mounted under /agent. It keeps its socket over a restart,
// so that its port is never another program's.
type site struct {
	agent         steerway.Agent
	file, address string
	faults        chan fault
	requests      atomic.Int64
	rt            *steerway.Runtime
	handler       atomic.Pointer[server.Server]
	http          *httptest.Server
	client        *client.Client
}

func serve(t *testing.T, agent steerway.Agent) (*site, *client.Session) {
	x := &site{agent: agent, file: filepath.Join(t.TempDir(), "steerway.db"), faults: make(chan fault, 100)}
	x.start()
	x.http = httptest.NewServer(x)
	t.Cleanup(x.http.Close)
	t.Cleanup(x.stop)
	x.address = x.http.Listener.Addr().String()
	x.client = connect(x.address)
	return x, x.client.Session("s")
}

func connect(address string) *client.Client {
	c := must(client.New(address+"/agent/", token))
	c.SetPatience(time.Minute, time.Millisecond)
	return c
}

func (x *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x.requests.Add(1)
	mounted := http.StripPrefix("/agent", x.handler.Load())
	select {
	case f := <-x.faults:
		f(w, r, mounted)
	default:
		mounted.ServeHTTP(w, r)
	}
}

func (x *site) start() {
	x.rt = must(steerway.New(steerway.Config{Store: must(sqlite.Open(context.Background(), x.file)), Agents: []steerway.Agent{x.agent}}))
	x.handler.Store(must(server.New(x.rt, server.Options{Token: token})))
}

func (x *site) stop() {
	x.handler.Load().Drain()
	x.http.CloseClientConnections()
	_ = x.rt.Close()
}

// deafAddress refuses connections. It is the near end of one that stays open, so
// no other program can begin to listen there.
func (x *site) deafAddress(t *testing.T) string {
	conn := must(net.Dial("tcp", x.address))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func badGateway(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%.2000s", diff)
	}
}

func refused(t *testing.T, err error, code event.Code, words ...string) event.Error {
	t.Helper()
	refusal, found := errors.AsType[*event.Error](err)
	if !found || !errors.Is(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
	return *refusal
}
