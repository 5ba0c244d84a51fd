//go:build unix

package e2e

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
)

func TestAScheduledMessageOutlivesAKill(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	first := u.serve(m.flags()...)
	contains(t, u.fails(2, "send", "s", "--at", "2030-01-31 09:00", "Later"), "with a zone")
	contains(t, u.fails(2, "send", "s", "--delay", "10", "Later"), "with its unit")
	contains(t, u.fails(1, "send", "s", "--delay=-1s", "Later"), "delay")
	contains(t, u.fails(1, "send", "s", "--delay", "400d", "Later"), "delay")
	contains(t, u.ok("send", "s", "--id", "m1", "--delay", "2D", "Check back"), "follow-up m1 waits for its time, ")
	at := time.Now().Add(time.Hour).UTC().Format("2006-01-02 15:04:05 -07:00")
	u.ok("inbox", "s", "--edit", "m1", "--at", at)
	contains(t, u.with("TZ=UTC").ok("inbox", "s"), "its time, "+at)
	due := asJSON[event.Receipt](u, "inbox", "s", "--edit", "m1", "--delay", "1s").DeliverAt
	first.kill()

	u.serve(m.flags()...)
	r := m.next()
	equal(t, []any{r.said(), time.Now().Before(due)}, []any{[]string{"Check back"}, false})
	r.answer("Still open.")
	watch := u.start("watch", "s")
	watch.prints("turn 1 completed")
	shown := watch.signal(syscall.SIGINT).exits(0).stdout.String()
	contains(t, shown, "m1 accepted for 20", "m1 changed to follow-up for 20")
	equal(t, strings.Count(shown, "m1 is due"), 1)
	contains(t, u.ok("send", "s", "--debounce", "1m", "Hi"), "waits for more from its sender")
}

func TestAnotherReplicaFiresTheTimerOfOneThatWasKilled(t *testing.T) {
	c := newCluster(t)
	a, b := c.join(), c.join()
	due := must(a.Send(c.ctx, event.Message{ID: "m1", Text: "Check back", Delay: 1})).DeliverAt
	a.kill()
	c.model.next()
	for e, err := range b.Events(c.ctx, 0) {
		if _, fired := must(e, err).Body.(*event.InboxDue); fired {
			equal(t, e.Time.Before(due), false)
			break
		}
	}
}

func TestRunLeavesWhatIsScheduledOrDeferredAndSaysSo(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	first := u.serve(m.flags()...)
	remote := u.client(first).Session("s")
	must(remote.Configure(t.Context(), event.SettingsEdit{Agent: "external"}))
	u.ok("send", "s", "Refund it")
	work := decode[event.Work](t, u.post(first, "/v1/work", `{"session":"s","wait":60}`))
	lease := func(path, body string) string { return u.post(first, "/v1/leases/"+work.Lease+"/"+path, body) }
	lease("next", "")
	lease("steps/1/reply", `{"calls":[{"id":"c","tool":"refund","input":{}}]}`)
	key := decode[event.Start](t, lease("steps/1/calls/c/start", "")).Key
	lease("steps/1/calls/c/defer", `{"note":"The bank has it."}`)
	lease("next", "")
	lease("steps/2/reply", `{"text":"On its way."}`)
	lease("next", "")
	must(remote.Configure(t.Context(), event.SettingsEdit{Agent: "default"}))
	u.ok("send", "s", "--delay", "1h", "Check back")
	contains(t, u.ok("inbox", "s"), "awaits 1 result", key, "The bank has it.")
	first.kill()

	run := u.start(m.flags("run", "--session", "s", "Any news?")...).exits(0)
	equal(t, run.stdout.String(), "You said: Any news?\n")
	contains(t, run.stderr.String(), key, "steerway result s KEY", "go on once a server runs")

	u.serve(m.flags()...)
	contains(t, u.fails(1, "result", "s", "made-up", "Paid"), "has started under the key")
	contains(t, u.piping("Paid").ok("result", "s", key, "--sender", "bank", "-"), "Accepted: notify", "the result of refund, from bank")
	contains(t, u.ok("result", "s", key, "Paid"), "Already accepted")
	contains(t, u.fails(1, "result", "s", key, "--failed"), "already has another result")
	u.start("watch", "s").prints(`(?s)refund is deferred: The bank has it.*  ~ completed: Paid\n.*turn 3 completed`)
	equal(t, len(asJSON[[]event.Receipt](u, "inbox", "s")), 1)
}

// post makes a request that must succeed, and returns the reply.
func (u user) post(s server, path, body string) string {
	u.t.Helper()
	req := must(http.NewRequestWithContext(u.t.Context(), http.MethodPost, s.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+u.token())
	resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // it is closed below
	defer resp.Body.Close()
	reply := string(must(io.ReadAll(resp.Body)))
	if resp.StatusCode != http.StatusOK {
		u.t.Fatalf("%s: %s", path, reply)
	}
	return reply
}

func TestAFailedTurnIsRetriedAndItsQuestionHasADeadline(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("c.yaml", "agents:\n  a:\n    question_timeout: 400d\n")
	contains(t, u.fails(1, m.flags("serve", "--config", "c.yaml")...), "c.yaml:3", "at most 366d")
	u.write("c.yaml", "agents:\n  a:\n    question_timeout: 1d12h\n")
	u.serve(m.flags("--config", "c.yaml")...)
	send := u.start("send", "s", "--wait", "Tidy up")
	m.next().refuse("no quota")
	send.exits(3)
	contains(t, u.ok("inbox", "s"), "idle after a failed turn")

	contains(t, u.ok("retry", "s"), "running turn 2")
	r := m.next()
	equal(t, r.said(), []string{"Tidy up"})
	contains(t, u.fails(1, "retry", "s"), "still open")
	r.call("run_command", `{"command":"true"}`)
	u.start("watch", "s").prints("(?s)being tried again.*Unanswered, it expires at 20")
	q := asJSON[[]event.Question](u, "answer", "s")[0]
	equal(t, q.Expires.Sub(q.Opened), 36*time.Hour)
}

func TestACPShowsANotifyAsNobodysWords(t *testing.T) {
	u, m, e := inEditor(t)
	u.ok("send", e.session, "--mode", "notify", "--sender", "ci", "Build 118 failed")
	r := m.next()
	equal(t, r.said(), nil)
	r.answer("I will look.")
	e.shows("I will look.")
	thread := e.thread()
	equal(t, len(thread), 2)
	contains(t, thread[0], "agent: **Steerway:** The model read a notification", "from ci", "Build 118 failed")
}
