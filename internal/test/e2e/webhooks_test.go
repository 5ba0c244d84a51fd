//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/steerway/steerway/event"
)

var hookSecret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("thirty-two bytes for a test only"))

// hookReceiver takes webhooks, and checks them with the Standard Webhooks library.
type hookReceiver struct {
	t   *testing.T
	url string
	// down makes it drop each connection without an answer.
	down              atomic.Bool
	accepted, dropped chan hook
	seen              map[string]bool
}

type hook struct {
	event.FleetChange
	id, path string
}

func newHookReceiver(t *testing.T) *hookReceiver {
	rc := &hookReceiver{t: t, accepted: make(chan hook, 1000), dropped: make(chan hook, 1000), seen: map[string]bool{}}
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		if err := must(standard.NewWebhook(hookSecret)).Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		got := hook{decode[event.FleetChange](t, string(body)), r.Header.Get("Webhook-Id"), r.URL.Path}
		if rc.down.Load() {
			rc.dropped <- got
			panic(http.ErrAbortHandler)
		}
		rc.accepted <- got
	}))
	t.Cleanup(web.Close)
	rc.url = web.URL
	return rc
}

func (rc *hookReceiver) next(from chan hook) hook {
	rc.t.Helper()
	select {
	case h := <-from:
		return h
	case <-time.After(patience):
		rc.t.Fatal("no webhook came")
		return hook{}
	}
}

// news returns the path, type and turn of the next n accepted webhooks that are not repeats.
func (rc *hookReceiver) news(n int) (news []string) {
	rc.t.Helper()
	for len(news) < n {
		if h := rc.next(rc.accepted); !rc.seen[h.id] {
			rc.seen[h.id], news = true, append(news, fmt.Sprint(h.path, " ", h.Type, " ", h.Turn))
		}
	}
	return news
}

func TestWebhooksOutlastAReceiverThatIsDownAndAKill(t *testing.T) {
	u, m, rc := newUser(t).with("HOOK="+hookSecret), newModel(t, echo), newHookReceiver(t)
	u.write("c.yaml", fmt.Sprintf("webhooks:\n  - url: %s/h\n    secret_env: HOOK\n    prefix: s\n    types: [turn.started, turn.ended]\n", rc.url))
	flags := m.flags("--config", "c.yaml")
	s := u.serve(flags...)
	u.ok("send", "other", "--wait", "unwanted")
	u.ok("send", "s", "--wait", "one")
	equal(t, rc.news(2), []string{"/h turn.started 1", "/h turn.ended 1"})

	rc.down.Store(true)
	u.ok("send", "s", "--wait", "two")
	u.ok("send", "s", "--wait", "three")
	dropped := rc.next(rc.dropped)
	s.says(&s.stderr, "could not deliver a change")
	s.kill()

	s = u.serve(flags...)
	s.says(&s.stderr, "could not deliver a change")
	rc.down.Store(false)
	equal(t, rc.news(4), []string{"/h turn.started 2", "/h turn.ended 2", "/h turn.started 3", "/h turn.ended 3"})
	equal(t, rc.seen[dropped.id], true)
	s.signal(syscall.SIGTERM).exits(0)
}

func TestOneReplicaDeliversAndAnotherTakesOver(t *testing.T) {
	c, rc := newCluster(t), newHookReceiver(t)
	c.user, c.lease = c.with("HOOK="+hookSecret), shortLease
	// Each replica has a path of its own, so that the receiver can tell them apart.
	join := func(name string) replica {
		c.write(name, fmt.Sprintf("webhooks: [{name: shared, url: %q, secret_env: HOOK, types: [turn.ended]}]", rc.url+"/"+name))
		c.flags = []string{"--config", name}
		return c.join()
	}
	turn := func(on replica) {
		receipt := must(on.Send(c.ctx, event.Message{Text: "go"}))
		c.model.next().answer("Done.")
		must(on.Wait(c.ctx, receipt.ID, event.UntilDone))
	}
	shows := func(r replica, metric string) {
		t.Helper()
		c.until(metric, func() bool {
			_, metrics := c.ask(r, http.MethodGet, "/metrics", "")
			return strings.Contains(metrics, "steerway_webhook_"+metric+"\n")
		})
	}
	first := join("first")
	shows(first, `active{webhook="shared"} 1`)
	second := join("second")
	turn(second)
	turn(first)
	equal(t, rc.news(2), []string{"/first turn.ended 1", "/first turn.ended 2"})
	shows(first, `deliveries_total{webhook="shared"} 2`)

	rc.down.Store(true)
	turn(second)
	equal(t, rc.next(rc.dropped).path, "/first")
	shows(second, `active{webhook="shared"} 0`)
	shows(second, `deliveries_total{webhook="shared"} 0`)
	first.kill()
	rc.down.Store(false)
	turn(second)
	equal(t, rc.news(2), []string{"/second turn.ended 3", "/second turn.ended 4"})
}

func TestABadWebhookStopsOnlyServe(t *testing.T) {
	u := newUser(t).with("HOOK=" + hookSecret).with("WEAK=hunter2")
	url := newHookReceiver(t).url
	for entry, want := range map[string]string{
		"secret_env: " + hookSecret:           "c.yaml:3: the environment variable that secret_env names is not set",
		"secret_env: WEAK":                    "c.yaml:2: in this webhook, the secret must be",
		"secret_env: HOOK\n  types: [turn.x]": `"turn.x" is not a type of change`,

		"secret_env: HOOK\n- secret_env: HOOK\n  url: " + url: "c.yaml:5: this webhook cannot be told from the one at",
	} {
		u.write("c.yaml", "webhooks:\n- url: "+url+"\n  "+entry)
		complaint := u.fails(1, "serve", "--addr", "127.0.0.1:0", "--config", "c.yaml")
		contains(t, complaint, want)
		equal(t, strings.Contains(complaint, hookSecret) || strings.Contains(complaint, "hunter2"), false)
	}

	// The name does not look like a secret's, so only the config file hides it.
	u.write("c.yaml", "webhooks:\n- url: "+url+"\n  secret_env: WEAK")
	m := newModel(t, nil)
	run := u.start(append([]string{"run", "go"}, m.flags("--addr", "127.0.0.1:0", "--config", "c.yaml", "--auto-approve")...)...)
	m.next().call("run_command", `{"command":"echo \"[$WEAK]\""}`)
	r := m.next()
	contains(t, r.result(), "[]")
	r.answer("Done.")
	run.exits(0)
}
