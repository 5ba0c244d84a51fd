//go:build unix

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
)

func TestLogsMetricsAndSpansTellOfTurnsWithoutTheirText(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	var spans output
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		equal(t, r.URL.Path, "/v1/traces")
		must(io.Copy(&spans, r.Body))
	}))
	defer collector.Close()
	s := u.serve(m.flags("--otlp-endpoint", collector.URL, "--metrics-addr", "127.0.0.1:0", "--log-format", "json", "--concurrency", "1", "--erase-idle-after", "30d", "--memory", "1 gib")...)
	get := func(address, token string, status int) string {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
		r.Close = true
		r.Header.Set("Authorization", "Bearer "+token)
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		equal(t, reply.StatusCode, status)
		return string(must(io.ReadAll(reply.Body)))
	}
	u.ok("send", "s", "MARKER")
	m.next().call("MARKER", `{"x":"MARKER"}`)
	m.next().answer("MARKER")
	s.says(&s.stderr, `"msg":"turn ended","session":"s".*"outcome":"completed"`)
	get(s.url+"/readyz", "", http.StatusOK)
	get(s.url+"/readyz/", "", http.StatusOK)
	get(s.url+"/metrics", "wrong", http.StatusUnauthorized)
	metrics := get(s.url+"/metrics", u.token(), http.StatusOK)
	contains(t, metrics, `steerway_delivery_seconds_count{mode="followup"} 1`, `steerway_turns_total{outcome="completed"} 1`, "steerway_calls_total{")
	contains(t, metrics, "steerway_memory_limit_bytes 1.073741824e+09", `steerway_memory_budget_bytes{budget="turns"} 2.68435456e+08`, "go_gc_gomemlimit_bytes 8.05306368e+08")
	get("http://"+s.says(&s.stderr, `"addr":"(.*?)"`)[1]+"/metrics", "", http.StatusOK)
	s.signal(syscall.SIGTERM).exits(0)
	// The call's span has execute_tool as its name and as its operation.
	for name, count := range map[string]int{"invoke_agent default": 1, "chat org/scripted": 2, "execute_tool": 2} {
		equal(t, strings.Count(spans.String(), name), count)
	}
	for _, secret := range []string{"MARKER", u.token()} {
		equal(t, strings.Contains(metrics+spans.String()+s.stderr.String(), secret), false)
	}
	contains(t, u.fails(2, "serve", "--addr", "127.0.0.1:0", "--erase-idle-after", "30"), "such as 30d")
}

func TestCompactionsAreCountedByOutcome(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags("--metrics-addr", "127.0.0.1:0")...)
	metrics := "http://" + s.says(&s.stderr, `addr=(\S+)\n`)[1] + "/metrics"
	session := u.client(s).Session("s")
	for _, id := range []string{"one", "two", "three"} {
		must(session.Send(t.Context(), event.Message{ID: id, Text: strings.Repeat(id+" ", 1000)}))
		m.next().answer("Noted.")
		must(session.Wait(t.Context(), id, event.UntilDone))
	}
	compact := func(reply func(*request), ending string) {
		before := must(session.Compact(t.Context())).Seq
		reply(m.next())
		for e, err := range session.Events(t.Context(), before) {
			if must(e, err).Body.Type() == ending {
				break
			}
		}
		must(session.Info(t.Context())) // which waits until that commit has been counted
	}
	compact(func(r *request) { r.refuse("over quota") }, "compaction.failed")
	compact(func(r *request) { r.answer("A summary.") }, "compaction.finished")

	reply, err := http.Get(metrics)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	contains(t, string(must(io.ReadAll(reply.Body))),
		`steerway_compactions_total{outcome="failed"} 1`, `steerway_compactions_total{outcome="completed"} 1`, "steerway_recoveries_total 0\n",
		"steerway_waiting_turns 0\n")
}

func TestABackupOfARunningServerContinuesItsSession(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	first := u.serve(m.flags()...)
	u.ok("send", "s", "one")
	m.next()
	u.ok("send", "s", "--mode", "steer", "two")
	u.ok("backup", "steerway.db")
	contains(t, u.fails(1, "backup", "steerway.db"), "exists already")
	equal(t, must(os.Stat(filepath.Join(u.dir, "steerway.db"))).Mode().Perm(), 0o600)
	first.kill()
	u.ok("backup", "offline.db")
	u.serve(m.flags("--data", u.dir, "--workspace", t.TempDir())...)
	equal(t, m.next().said(), []string{"one", "two"})
}

func TestABackupNeverCopiesALeftoverFileForPostgreSQL(t *testing.T) {
	u, address := newUser(t), pgtest.URL(t)
	contains(t, u.fails(1, "backup", "copy.db"), "has no database", "--data")
	u.serve().kill()
	contains(t, u.with("STEERWAY_DB="+address).fails(1, "backup", "copy.db"), "pg_dump")
	replica := u.serve("--db", address)
	contains(t, u.fails(1, "backup", "copy.db"), "pg_dump")
	replica.kill()
	contains(t, u.fails(1, "backup", "copy.db"), "pg_dump")
	u.serve()
	u.ok("backup", "copy.db")
}

func TestAServerFindsItsMemoryLimit(t *testing.T) {
	u := newUser(t).with("GOMEMLIMIT=256MiB")
	for _, size := range []string{"512", "1,5GB", "lots", "-1GiB"} {
		contains(t, u.fails(2, "serve", "--memory="+size), "such as 512MiB")
	}
	s := u.serve("--metrics-addr", "127.0.0.1:0")
	reply, err := http.Get("http://" + s.says(&s.stderr, `addr=(\S+)\n`)[1] + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	contains(t, string(must(io.ReadAll(reply.Body))), "steerway_memory_limit_bytes 2.68435456e+08")
}

func TestAServerBoundsItsTurnsAndErasesIdleSessions(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags("--concurrency", "1", "--erase-idle-after", "1s")...)
	u.ok("send", "first", "one")
	held := m.next()
	u.ok("send", "second", "two")
	equal(t, asJSON[[]event.Receipt](u, "inbox", "second")[0].WaitingOn, event.OnWorker)

	held.answer("done")
	equal(t, m.next().last(), "two")
	s.says(&s.stderr, "erased idle sessions")
	contains(t, u.fails(1, "inbox", "first"), "no session")
	u.ok("inbox", "second")
}
