package server_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

const (
	self   = "GET /v1/tokens/self"
	revoke = "POST /v1/tokens/revoke"
)

// ask makes a request of a handler that is not the site's.
func ask(handler http.Handler, line, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	w, req := httptest.NewRecorder(), httptest.NewRequestWithContext(context.Background(), method, path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+secret)
	if header != nil {
		req.Header.Set(header[0], header[1])
	}
	handler.ServeHTTP(w, req)
	return w
}

func tokenFrom(handler http.Handler, body string) []string {
	return bearer(decoded[event.Token](ask(handler, "POST /v1/tokens", body).Body.Bytes()).Token)
}

// replica returns a handler that shares only the runtime's store with the site's.
func (x *site) replica() *server.Server {
	return must(server.New(x.rt, server.Options{Token: secret, Logger: slog.New(slog.DiscardHandler)}))
}

// tokenOfRelease01 signs the claims that release 0.1 did.
func tokenOfRelease01(name string) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("steerway scoped tokens 1"))
	claims := jwt.MapClaims{"sub": name, "prefix": "", "scopes": []string{"read"}, "exp": time.Now().Add(time.Hour).Unix()}
	return bearer(must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(mac.Sum(nil))))
}

func TestARevocationEndsTheTokensMadeSoFarForGood(t *testing.T) {
	x := serve(t, steerway.Agent{Model: ok})
	tokens := [][]string{
		x.token("ana", "acme:", "read"), x.token("ana", "acme:web:", "read"), x.token("ana", "globex:", "read"),
		tokenOfRelease01("ana"), x.token("bo", "acme:", "read"),
	}
	statuses := func() (all []int) {
		for _, token := range tokens {
			status, _ := x.do(x.request(self, "", token...))
			all = append(all, status)
		}
		return all
	}
	mentions(t, x.refused(422, event.ErrInvalid, revoke, `{"prefix":"acme:"}`).Detail, "name")
	mentions(t, x.refused(422, event.ErrInvalid, revoke, `{"name":"ana","prefix":"acme:*"}`).Detail, "prefix")
	equal(t, statuses(), []int{200, 200, 200, 200, 200})
	x.want(204, revoke, `{"name":" ana ","prefix":"acme:"}`)
	equal(t, statuses(), []int{401, 401, 200, 200, 200})
	mentions(t, x.refused(401, event.ErrUnauthorized, self, "", tokens[0]...).Detail, "revoked")
	x.want(204, revoke, `{"name":"ana"}`)
	tokens = append(tokens, x.token("ana", "acme:", "read"))
	equal(t, statuses(), []int{401, 401, 401, 401, 200, 200})
	x.stop()
	x.start()
	equal(t, statuses(), []int{401, 401, 401, 401, 200, 200})
}

func TestTokensAndRevocationsAreOrderedWhateverTheClocksSay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock stands still
		x := serveInBubble(t, steerway.Agent{Model: ok})
		other := x.replica()
		for _, ahead := range []time.Duration{0, time.Hour} {
			if err := x.rt.AddRevocation(t.Context(), store.Revocation{Name: "ana", At: time.Now().Add(ahead)}); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				token := tokenFrom(other, `{"name":"ana","scopes":["read"]}`)
				equal(t, ask(other, self, "", token...).Code, 200)
				x.want(200, self, "", token...)
				x.want(204, revoke, `{"name":"ana"}`)
				x.want(401, self, "", token...)
			}
		}
	})
}

func TestARevocationOnAnotherReplicaEndsEveryWaitWithinTwoSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Model: steerwaytest.NewHold().Before(ok)})
		x.send(`{"id":"m","text":"Go."}`)
		token, spared := x.token("ana", "", scopes...), x.listen("", x.token("bo", "", "read")...)
		ended := make(chan string)
		want := map[string]bool{}
		for _, wait := range waits() {
			want[wait.line+wait.body+" "+http.StatusText(wait.revoked)] = true
			go func() {
				resp := must(x.http.Client().Do(x.request(wait.line, wait.body, append(wait.headers(), token...)...))) //nolint:bodyclose // the next line closes it
				defer resp.Body.Close()
				must(io.ReadAll(resp.Body))
				ended <- wait.line + wait.body + " " + http.StatusText(resp.StatusCode)
			}()
		}
		time.Sleep(1100 * time.Millisecond)
		start := time.Now()
		equal(t, ask(x.replica(), revoke, `{"name":"ana"}`).Code, 204)
		got := map[string]bool{}
		for range want {
			got[<-ended] = true
		}
		equal(t, got, want)
		if took := time.Since(start); took == 0 || took > 2*time.Second {
			t.Errorf("the waits ended %v after the revocation", took)
		}
		x.want(200, "POST "+s+"/pause", "")
		spared.until("session.paused")
	})
}

func TestARevocationEndsAHeartbeatAndASlowRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{Name: "billing", External: true})
		w, _ := x.begin()
		token, statuses := x.token("ana", "", "work", "send"), make(chan int)
		body, rest := io.Pipe()
		slow := x.request("POST "+s+"/messages", "", token...)
		slow.Body, slow.ContentLength = body, -1
		for _, req := range []*http.Request{slow, x.request(w.line("heartbeat"), `{"wait":3}`, token...)} {
			go func() {
				status, _ := x.do(req)
				statuses <- status
			}()
		}
		synctest.Wait()
		x.want(204, revoke, `{"name":"ana"}`)
		equal(t, <-statuses, 401)
		must(io.WriteString(rest, `{"text":"Late."}`))
		rest.Close()
		equal(t, <-statuses, 401)
	})
}

func handlerOn(t *testing.T, wrap func(*sqlite.Store) store.Store) *server.Server {
	return handlerOf(t, steerway.Agent{Model: ok}, wrap)
}

func handlerOf(t *testing.T, agent steerway.Agent, wrap func(*sqlite.Store) store.Store) *server.Server {
	db := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "steerway.db")))
	rt := must(steerway.New(steerway.Config{Store: wrap(db), Agents: []steerway.Agent{agent}}))
	t.Cleanup(func() { rt.Close() })
	return must(server.New(rt, server.Options{Token: secret, Logger: slog.New(slog.DiscardHandler)}))
}

func TestAStoreWithoutRevocationsRefusesByName(t *testing.T) {
	handler := handlerOn(t, func(db *sqlite.Store) store.Store { return struct{ store.Store }{db} })
	equal(t, ask(handler, self, "", tokenFrom(handler, `{"name":"ana","scopes":["read"]}`)...).Code, 200)
	refusal := ask(handler, revoke, `{"name":"ana"}`)
	equal(t, refusal.Code, 422)
	mentions(t, refusal.Body.String(), "store.Revocations")
}

// failingList counts the reads of the revocations, and fails them while it is down.
type failingList struct {
	*sqlite.Store
	down  atomic.Bool
	reads atomic.Int64
}

func (f *failingList) Revoked(ctx context.Context, skip int) ([]store.Revocation, error) {
	if f.reads.Add(1); f.down.Load() {
		return nil, errors.New("down")
	}
	return f.Store.Revoked(ctx, skip)
}

func TestOnlyAStopPassesWhileTheRevocationsCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := &failingList{}
		handler := handlerOn(t, func(db *sqlite.Store) store.Store { list.Store = db; return list })
		token := tokenFrom(handler, `{"name":"ana","scopes":["send","stop"]}`)
		revoked := tokenFrom(handler, `{"name":"bo","scopes":["stop"]}`)
		equal(t, ask(handler, revoke, `{"name":"bo"}`).Code, 204)
		time.Sleep(2 * time.Second)
		before := list.reads.Load()
		for range 20 {
			equal(t, ask(handler, "POST "+s+"/messages", `{"text":"Hi.","mode":"inject"}`, token...).Code, 202)
		}
		equal(t, list.reads.Load()-before, 1)

		list.down.Store(true)
		time.Sleep(2 * time.Second)
		equal(t, ask(handler, self, "", token...).Code, 503)
		equal(t, ask(handler, "POST "+s+"/interrupt", "", token...).Code, 200)
		equal(t, ask(handler, "POST "+s+"/interrupt", "", revoked...).Code, 401)
	})
}

// shrinkingList keeps the revocations in memory, so that a test can take some back as a failover does.
type shrinkingList struct {
	*sqlite.Store
	entries []store.Revocation
}

func (l *shrinkingList) Revoke(_ context.Context, r store.Revocation) error {
	l.entries = append(l.entries, r)
	return nil
}

func (l *shrinkingList) Revoked(_ context.Context, skip int) ([]store.Revocation, error) {
	return l.entries[min(skip, len(l.entries)):], nil
}

func TestARevocationWorksAfterAFailoverHasLostOthers(t *testing.T) {
	for kept := range 3 {
		synctest.Test(t, func(t *testing.T) {
			list := &shrinkingList{}
			handler := handlerOn(t, func(db *sqlite.Store) store.Store { list.Store = db; return list })
			tokens := map[string][]string{}
			for _, name := range []string{"ana", "bo", "cy", "di", "ed"} {
				tokens[name] = tokenFrom(handler, `{"name":"`+name+`","scopes":["read"]}`)
			}
			for _, name := range []string{"ana", "bo", "cy"} {
				equal(t, ask(handler, revoke, `{"name":"`+name+`"}`).Code, 204)
			}
			list.entries = list.entries[:kept]
			list.entries = append(list.entries, store.Revocation{Name: "di", At: time.Now().Add(time.Second)}) // by another replica
			equal(t, ask(handler, revoke, `{"name":"ed"}`).Code, 204)
			statuses := map[string]int{}
			for name, token := range tokens {
				statuses[name] = ask(handler, self, "", token...).Code
			}
			equal(t, statuses, map[string]int{"ana": 401, "bo": 401, "cy": 401, "di": 401, "ed": 401})
		})
	}
}

func TestTheScopeStopStopsAndDoesNoMore(t *testing.T) {
	x := serve(t, steerway.Agent{Model: steerwaytest.NewHold().Before(ok)})
	x.send(`{"id":"m","text":"Go."}`)
	x.want(200, "GET "+s+"/messages/m?wait=delivered", "")
	x.send(`{"id":"next","text":"Then this."}`)
	token := x.token("ana", "s", "stop", "send")
	x.refused(403, event.ErrForbidden, "POST "+s+"/interrupt", `{"clear":true}`, token...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/interrupt", `{"message":{"text":"Instead."}}`, token...)
	x.refused(403, event.ErrForbidden, "POST "+s+"/messages", `{"text":"Instead.","mode":"interrupt"}`, token...)
	token = x.token("ana", "s", "stop")
	p := x.peer(token...)
	p.fails(-31403, "CancelTask", named("s/next"))
	p.fails(-31403, "GetTask", named("s/m"))
	equal(t, x.info().Status, event.Running)

	equal(t, as[event.Report](x.want(200, "POST "+s+"/interrupt", "", token...)).Held, []string{"next"})
	equal(t, as[event.Session](x.want(200, "POST "+s+"/resume", "", token...)).Inbox, []event.Receipt{})
	x.want(200, "GET "+s+"/messages/next?wait=delivered", "")
	stopped := p.task("CancelTask", "s/next")
	equal(t, stopped.Status.State.Terminal(), true)
	equal(t, historyOf(stopped), nil)
}
