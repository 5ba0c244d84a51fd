package webhook_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/webhook"
)

func TestANewEndpointGetsWhatFollowsItsStart(t *testing.T) {
	n, rc := open(t, newDatabase(t)), newReceiver(t)
	n.turn("earlier")
	rc.endpoint.Secret = otherSecret + " " + secret + "\r\n"
	n.start(rc.endpoint)
	n.turn("s.1")
	must(0, n.Session("s.1").Delete(t.Context()))
	n.create("s.1")

	ids := map[string]bool{}
	for _, kind := range []string{"session.created", "turn.started", "turn.ended", "session.deleted", "session.created"} {
		r := rc.want("s.1 " + kind).answer(http.StatusOK)
		if !regexp.MustCompile(`^msg_\w+$`).MatchString(r.id()) || ids[r.id()] {
			t.Errorf("the id of %s is %q, after %v", kind, r.id(), ids)
		}
		ids[r.id()] = true
		if bytes.Contains(r.body, []byte("words")) || r.header.Get("Content-Type") != "application/json" {
			t.Errorf("the request has %v and %s", r.header, r.body)
		}
		if err := must(standard.NewWebhook(otherSecret)).Verify(r.body, r.header); err != nil {
			t.Errorf("under the second secret: %v", err)
		}
	}
}

func TestTypesAndPrefixSelect(t *testing.T) {
	n, rc := open(t, newDatabase(t)), newReceiver(t)
	rc.endpoint.Types, rc.endpoint.Prefix = []string{" Turn.Ended"}, "ours-"
	n.start(rc.endpoint)
	n.turn("theirs-1")
	n.turn("ours-1")
	if r := rc.want("ours-1 turn.ended"); r.Outcome != event.Completed {
		t.Errorf("the body is %s", r.body)
	}
}

func TestAFailureIsRetriedAndHoldsBackOnlyItsSession(t *testing.T) {
	n, rc, healthy := open(t, newDatabase(t)), newReceiver(t), newReceiver(t)
	consumer := n.start(rc.endpoint)
	n.start(healthy.endpoint)
	n.turn("a")
	first := rc.want("a session.created")
	healthy.accept("a session.created", "a turn.started", "a turn.ended")
	n.turn("b")
	rc.accept("b session.created", "b turn.started", "b turn.ended")
	if status := consumer.Status(); !status.Active || status.Lag <= 0 {
		t.Errorf("while a change waits the status is %+v", status)
	}

	first.replyHeader.Set("Location", healthy.endpoint.URL)
	first.answer(http.StatusTemporaryRedirect)
	if again := rc.want("a session.created").answer(http.StatusOK); again.id() != first.id() || !bytes.Equal(again.body, first.body) {
		t.Errorf("%s %s came again as %s %s", first.id(), first.body, again.id(), again.body)
	}
	rc.accept("a turn.started", "a turn.ended")
	healthy.accept("b session.created", "b turn.started", "b turn.ended")
	until(t, "all is counted", func() bool { return consumer.Status() == steerway.ConsumerStatus{Active: true, Handled: 6, Failed: 1} })
	if log := n.logged(); !strings.Contains(log, "redirects are not followed") {
		t.Errorf("the log is %s", log)
	}
}

func TestRetryAfterIsHeededUpToAnHour(t *testing.T) {
	n, rc := open(t, newDatabase(t)), newReceiver(t)
	n.start(rc.endpoint)
	for i, c := range [][2]string{
		{"90", "1m30s"}, {"99999999999999999999", "1h0m0s"}, {time.Now().Add(30*time.Minute + 50*time.Second).UTC().Format(http.TimeFormat), "30m"},
	} {
		n.create(strconv.Itoa(i))
		r := rc.next()
		r.replyHeader.Set("Retry-After", c[0])
		r.answer(http.StatusTooManyRequests)
		until(t, "a wait of "+c[1], func() bool { return strings.Contains(n.logged(), "retry_in="+c[1]) })
	}
}

func TestARestartGoesOnFromTheOldestUndeliveredChange(t *testing.T) {
	database := newDatabase(t)
	n, rc := open(t, database), newReceiver(t)
	rc.endpoint.Name = "billing"
	consumer := n.start(rc.endpoint)
	n.turn("s")
	rc.accept("s session.created")
	unanswered := rc.want("s turn.started")
	n.create("later")
	rc.accept("later session.created")
	until(t, "the later change is counted", func() bool { return consumer.Status().Handled == 2 })
	must(0, n.Close())

	// The name lets the address change. The prefix leaves out a repeat that could come at any point.
	n, moved := open(t, database), newReceiver(t)
	moved.endpoint.Name, moved.endpoint.Prefix = "billing", "s"
	n.turn("s")
	n.start(moved.endpoint)
	if again := moved.want("s turn.started").answer(http.StatusOK); again.id() != unanswered.id() {
		t.Errorf("%s came again as %s", unanswered.id(), again.id())
	}
	moved.accept("s turn.ended", "s turn.started", "s turn.ended")
}

func TestABacklogIsSentSixteenAtATime(t *testing.T) {
	n, rc := open(t, newDatabase(t)), newReceiver(t)
	n.start(rc.endpoint)
	const sessions = 40
	for i := range sessions {
		n.create(strconv.Itoa(i))
	}
	var held []request
	for range 16 {
		held = append(held, rc.next())
	}
	// Any seventeenth would come ahead of this retry.
	held[0].answer(http.StatusGone)
	held[0] = rc.want(held[0].Session + " session.created")
	seen := map[string]bool{}
	for _, r := range held {
		seen[r.answer(http.StatusOK).Session] = true
	}
	for range sessions - len(held) {
		seen[rc.next().answer(http.StatusOK).Session] = true
	}
	if len(seen) != sessions {
		t.Errorf("the changes of %d sessions came", len(seen))
	}
}

func TestExpiredChangesAreReported(t *testing.T) {
	database := newDatabase(t)
	n, rc := open(t, database), newReceiver(t)
	n.start(rc.endpoint)
	must(0, n.Close())
	n = open(t, database)
	n.turn("lost")
	must(0, n.db.ExpireChanges(t.Context(), 0))
	n.create("kept")

	consumer := n.start(rc.endpoint)
	rc.accept("kept session.created")
	if log := n.logged(); !regexp.MustCompile(`level=ERROR msg="changes expired.* at_most=3`).MatchString(log) || consumer.Status().Expired != 3 {
		t.Errorf("the status is %+v, and the log %s", consumer.Status(), log)
	}
}

func TestARuntimeThatLosesItsClaimStops(t *testing.T) {
	database := newDatabase(t)
	first, second, rc := open(t, database), open(t, database), newReceiver(t)
	rc.endpoint.Name = "shared"
	active := first.start(rc.endpoint)
	second.create("s")
	held := rc.want("s session.created")
	standby := second.start(rc.endpoint)

	// The first runtime's lease ends, as if it had been frozen.
	db := must(sql.Open("sqlite", database))
	defer db.Close()
	var owner string
	must(0, db.QueryRowContext(t.Context(), "SELECT owner FROM cursors").Scan(&owner))
	must(0, second.db.Renew(t.Context(), owner, 0))

	if again := rc.want("s session.created"); again.id() != held.id() || !standby.Status().Active {
		t.Errorf("%s came again as %s, with the status %+v", held.id(), again.id(), standby.Status())
	}
	until(t, "the first runtime stops", func() bool { return !active.Status().Active })
}

func TestNoLogShowsTheURL(t *testing.T) {
	n := open(t, newDatabase(t))
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer web.Close()
	n.start(webhook.Endpoint{URL: strings.Replace(web.URL, "//", "//hidden:hidden@", 1) + "/hidden?hidden", Secret: secret})
	n.create("s")
	until(t, "a failure is logged", func() bool { return strings.Contains(n.logged(), "could not deliver") })
	if log := n.logged(); strings.Contains(log, "hidden") || !strings.Contains(log, "consumer=127.0.0.1-") {
		t.Errorf("the log is %s", log)
	}
}

func TestABadEndpointIsRefused(t *testing.T) {
	n, rc := open(t, newDatabase(t)), newReceiver(t)
	n.start(rc.endpoint)
	url := rc.endpoint.URL
	for _, c := range []struct {
		webhook.Endpoint
		want string
	}{
		{webhook.Endpoint{URL: strings.TrimPrefix(url, "http://"), Secret: secret}, "must start with http"},
		{webhook.Endpoint{URL: url}, "openssl rand"},
		{webhook.Endpoint{URL: url, Secret: "hidden password"}, "openssl rand"},
		{webhook.Endpoint{URL: url, Secret: secretOf("a", 23)}, "24 to 64"},
		{webhook.Endpoint{URL: url, Secret: secretOf("a", 65)}, "24 to 64"},
		{webhook.Endpoint{URL: url, Secret: secret, Types: []string{"turn.finished"}}, "turn.ended"},
		{webhook.Endpoint{URL: url, Secret: secret, Prefix: "ticket-*"}, "not a pattern"},
		{webhook.Endpoint{URL: url, Secret: secret, Name: "a b"}, "the name must"},
		{webhook.Endpoint{URL: " " + url, Secret: secret}, "its own name"},
	} {
		_, err := webhook.Start(t.Context(), n.Runtime, c.Endpoint)
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hidden") {
			t.Errorf("%+v gave %v, want %q", c.Endpoint, err, c.want)
		}
	}
}

func TestVerify(t *testing.T) {
	const change = `{"session":"s","log":"1","seq":7,"type":"turn.ended","time":"2026-01-02T03:04:05Z","outcome":"completed"}`
	verify := func(secrets, signed, sent string, age time.Duration) (event.FleetChange, error) {
		at := time.Now().Add(-age)
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(sent))
		r.Header.Set("Webhook-Id", "msg_1")
		r.Header.Set("Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10))
		r.Header.Set("Webhook-Signature", must(must(standard.NewWebhook(secret)).Sign("msg_1", at, []byte(signed))))
		return webhook.Verify(r, secrets)
	}
	for _, secrets := range []string{secret + "\n", otherSecret + " " + secret, strings.TrimPrefix(secret, "whsec_")} {
		if got, err := verify(secrets, change, change, 0); err != nil || got.Session != "s" || got.Seq != 7 || got.Outcome != event.Completed {
			t.Errorf("%q gave %+v, %v", secrets, got, err)
		}
	}
	huge := change + strings.Repeat(" ", 64<<10)
	for _, c := range []struct {
		secrets, signed, sent string
		age                   time.Duration
		want                  string
	}{
		{otherSecret, change, change, 0, "no matching signature"},
		{secret, change, strings.Replace(change, "7", "8", 1), 0, "no matching signature"},
		{secret, change, change, time.Hour, "too old"},
		{"", change, change, 0, "the secret must be"},
		{secret, "{}", "{}", 0, "not a change"},
		{secret, huge, huge, 0, "too large"},
	} {
		if got, err := verify(c.secrets, c.signed, c.sent, c.age); !strings.Contains(fmt.Sprint(err), c.want) || got.Session != "" {
			t.Errorf("got %+v, %v; want %q", got, err, c.want)
		}
	}
}
