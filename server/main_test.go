package server_test

import (
	"bufio"
	"context"
	"encoding/json"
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

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	secret = "open-sesame"
	s      = "/v1/sessions/s"
)

// site is a server on a real database. It holds every reply and event that a
// test reads against the OpenAPI document.
type site struct {
	t       *testing.T
	agent   steerway.Agent
	file    string
	adjust  []func(*server.Server)
	bubble  bool
	memory  int64
	rt      *steerway.Runtime
	handler *server.Server
	http    *httptest.Server
	// finished gets the URL of each request whose handler has returned.
	finished chan string

	beforeStore func(context.Context, *steerway.Incoming) error
}

func serve(t *testing.T, agent steerway.Agent, adjust ...func(*server.Server)) *site {
	return open(&site{t: t, agent: agent, adjust: adjust})
}

// serveInBubble is for a test that depends on a time limit, inside synctest.Test.
// Its clock moves only while everything waits, so a slow machine changes nothing.
func serveInBubble(t *testing.T, agent steerway.Agent, adjust ...func(*server.Server)) *site {
	return open(&site{t: t, agent: agent, adjust: adjust, bubble: true})
}

func open(x *site) *site {
	x.file, x.finished = filepath.Join(x.t.TempDir(), "steerway.db"), make(chan string, 4096)
	x.start()
	x.t.Cleanup(x.stop)
	return x
}

func (x *site) start() {
	quiet := slog.New(slog.DiscardHandler)
	config := steerway.Config{Store: must(sqlite.Open(context.Background(), x.file)), Agents: []steerway.Agent{x.agent}, Logger: quiet}
	config.Limits.MemoryBytes, config.BeforeStore = x.memory, x.beforeStore
	if !x.bubble {
		config.Lease = time.Hour // no worker loses its lease to a slow machine
	}
	x.rt = must(steerway.New(config))
	x.handler = must(server.New(x.rt, server.Options{Token: secret, MaxBody: 2 << 20, Logger: quiet}))
	for _, adjust := range x.adjust {
		adjust(x.handler)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x.handler.ServeHTTP(w, r)
		x.finished <- r.URL.String()
	})
	if !x.bubble {
		x.http = httptest.NewServer(handler)
		return
	}
	network := &pipes{conns: make(chan net.Conn)}
	x.http = &httptest.Server{Listener: network, Config: &http.Server{Handler: handler}}
	x.http.Start()
	x.http.Client().Transport.(*http.Transport).DialContext = network.dial
}

// pipes is a listener in memory. A wait for a socket would hold a bubble's clock still.
type pipes struct {
	conns  chan net.Conn
	closed sync.Once
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.conns <- far
	return near, nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn := <-p.conns; conn != nil {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "site.invalid"} }

func (p *pipes) Close() error {
	p.closed.Do(func() { close(p.conns) })
	return nil
}

func (x *site) stop() {
	x.handler.Drain()
	x.http.Close()
	if err := x.rt.Close(); err != nil {
		x.t.Error(err)
	}
}

func (x *site) awaitFinished(url string) {
	for <-x.finished != url {
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

type reply struct {
	header http.Header
	body   []byte
}

func as[T any](r reply) T { return decoded[T](r.body) }

func decoded[T any](data []byte) T {
	var value T
	err := json.Unmarshal(data, &value)
	return must(value, err)
}

// request is such as curl makes. line is a method and a path, and headers are
// names and values in turn.
func (x *site) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req := must(http.NewRequestWithContext(x.t.Context(), method, x.http.URL+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+secret)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

func (x *site) do(req *http.Request) (int, reply) {
	x.t.Helper()
	resp, err := x.http.Client().Transport.RoundTrip(req)
	if err != nil {
		x.t.Fatal(err)
	}
	defer resp.Body.Close()
	r := reply{resp.Header, must(io.ReadAll(resp.Body))}
	checkReply(x.t, req, resp.StatusCode, r)
	return resp.StatusCode, r
}

func (x *site) want(status int, line, body string, headers ...string) reply {
	x.t.Helper()
	got, r := x.do(x.request(line, body, headers...))
	if got != status {
		x.t.Fatalf("%s: got %d %.500s, want %d", line, got, r.body, status)
	}
	return r
}

func (x *site) refused(status int, code event.Code, line, body string, headers ...string) event.Error {
	x.t.Helper()
	problem := as[event.Error](x.want(status, line, body, headers...))
	equal(x.t, problem.Code, code)
	return problem
}

func (x *site) send(body string) event.Receipt {
	x.t.Helper()
	return as[event.Receipt](x.want(202, "POST "+s+"/messages", body))
}

func (x *site) done(id string) event.Receipt {
	x.t.Helper()
	return as[event.Receipt](x.want(200, "GET "+s+"/messages/"+id+"?wait=done&timeout=300", ""))
}

func (x *site) info() event.Session {
	x.t.Helper()
	return as[event.Session](x.want(200, "GET "+s, ""))
}

type listener struct {
	t *testing.T
	io.Closer
	lines *bufio.Reader
}

func (x *site) listen(query string, headers ...string) *listener {
	x.t.Helper()
	return x.listenTo(s, query, headers...)
}

func (x *site) listenTo(session, query string, headers ...string) *listener {
	x.t.Helper()
	resp := must(x.http.Client().Do(x.request("GET "+session+"/events"+query, "", headers...))) //nolint:bodyclose // the clean-up closes it
	x.t.Cleanup(func() { resp.Body.Close() })
	equal(x.t, []string{resp.Status, resp.Header.Get("Content-Type"), resp.Header.Get("X-Accel-Buffering")}, []string{"200 OK", "text/event-stream", "no"})
	return newListener(x.t, resp.Body)
}

func newListener(t *testing.T, body io.ReadCloser) *listener {
	return &listener{t, body, bufio.NewReader(body)}
}

// frame passes over comments, which come whenever a test is slow.
func (l *listener) frame() map[string]string {
	for {
		fields := l.frameOrComment()
		if _, comment := fields[""]; !comment {
			return fields
		}
	}
}

// frameOrComment returns the fields of the next, or nil at the end of the stream.
func (l *listener) frameOrComment() map[string]string {
	fields := map[string]string{}
	for {
		line, err := l.lines.ReadString('\n')
		if err != nil {
			return nil
		}
		if line == "\n" {
			return fields
		}
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		fields[name] = value
	}
}

// until returns the events up to the first of this type.
func (l *listener) until(kind string) (events []event.Event) {
	l.t.Helper()
	for {
		frame := l.frame()
		if frame == nil {
			l.t.Fatalf("the stream ended before any %s", kind)
		}
		checkSchema(l.t, "Event", []byte(frame["data"]))
		e := decoded[event.Event]([]byte(frame["data"]))
		want := map[string]string{"data": frame["data"]}
		if e.Seq != 0 {
			want["id"] = string(must(json.Marshal(e.Seq)))
		}
		equal(l.t, frame, want)
		if events = append(events, e); e.Body.Type() == kind {
			return events
		}
	}
}

// said returns the users' words in a request.
func said(req steerway.Request) (texts []string) {
	for _, entry := range req.History {
		if entry.Role == event.UserRole {
			texts = append(texts, entry.Text)
		}
	}
	return texts
}
