//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// front is a proxy that keeps its address while the servers behind it come and go.
// A server could not count on getting the last one's port.
type front struct {
	url    string
	behind atomic.Pointer[url.URL]
	// seen has the address of each request so far.
	seen output
}

func newFront(t *testing.T, s server) *front {
	f := &front{}
	f.leadTo(s)
	down := func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&f.seen, r.URL)
		target := f.behind.Load()
		if target == nil {
			down(w, r, nil)
			return
		}
		proxy := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorHandler: down}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
		transport.CloseIdleConnections()
	})
	f.url = web.URL
	return f
}

func (f *front) leadTo(s server) { f.behind.Store(must(url.Parse(s.url))) }

func (f *front) kill(s server) {
	f.behind.Store(nil)
	s.kill()
}

// waiting starts a "send --wait" that goes through f, and returns once that has
// its receipt.
func (u user) waiting(f *front, args ...string) *process {
	u.t.Helper()
	p := u.start(append([]string{"send", "s", "--wait", "go"}, args...)...)
	p.says(&f.seen, "wait=done")
	return p
}

// fronted has the folder's commands reach s through a front.
func (u user) fronted(s server) *front {
	f := newFront(u.t, s)
	u.amendRecord(s.url, f.url)
	return f
}

// amendRecord changes what the folder says about its server.
func (u user) amendRecord(from, to string) {
	u.t.Helper()
	path := filepath.Join(u.data, "server.json")
	record := string(must(os.ReadFile(path)))
	contains(u.t, record, from)
	equal(u.t, os.WriteFile(path, []byte(strings.Replace(record, from, to, 1)), 0o600), nil)
}

func TestSendWaitsOutARestartOfTheFoldersServer(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	first := u.serve(m.flags()...)
	f := u.fronted(first)
	patient := u.waiting(f)
	m.next()
	f.kill(first)
	patient.says(&patient.stderr, "waiting for it to start again")
	meanwhile := u.start(m.run("on a server of its own")...)
	echo(m.next())
	meanwhile.exits(0)
	u.serve(m.flags()...)
	echo(m.next())
	equal(t, patient.exits(0).stdout.String(), "You said: go\n")
}

func TestSendWaitsOutAnOutageAtItsURL(t *testing.T) {
	u, m := newUser(t).with("STEERWAY_TOKEN=sesame"), newModel(t, nil)
	first := u.serve(m.flags()...)
	f := newFront(t, first)
	patient := u.waiting(f, "--url", f.url)
	m.next()
	f.kill(first)
	patient.says(&patient.stderr, "The message is stored; waiting")
	f.leadTo(u.serve(m.flags()...))
	echo(m.next())
	equal(t, patient.exits(0).stdout.String(), "You said: go\n")
}

func TestRunSaysThatItsPromptIsStoredWhenTheServerFails(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	f := u.fronted(s)
	p := u.start("run", "--session", "s", "go")
	p.says(&f.seen, "wait=done")
	f.kill(s)
	contains(t, p.exits(1).stderr.String(), "the prompt is stored in session s")
}

func TestCtrlCEndsTheWaitForARestart(t *testing.T) {
	u := newUser(t)
	s := u.serve(newModel(t, nil).flags()...)
	f := u.fronted(s)
	p := u.waiting(f)
	f.kill(s)
	p.says(&p.stderr, "waiting for it to start again")
	p.signal(syscall.SIGINT).exits(130)
}

func TestSendDoesNotWaitForATemporaryServerToComeBack(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	holder := u.start(m.run("--session", "s", "first")...)
	m.next()
	p := u.start("send", "s", "--wait", "go")
	u.start("watch", "s").prints("accepted: go")
	holder.kill()
	contains(t, p.exits(1).stderr.String(), "the server has stopped; start it again")
}
