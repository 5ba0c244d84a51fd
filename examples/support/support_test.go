package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/webhook"
)

const testSecret = "whsec_YSBzZWNyZXQgZm9yIHRoZXNlIHRlc3RzIG9ubHku"

// TestMain is the example itself in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv("SUPPORT_TEST_CHILD") != "" {
		main()
	}
	m.Run()
}

// A world is what outlives the example's process: its database, the bank and the supervisor.
type world struct {
	*testing.T
	ctx      context.Context
	bank     *shop // only to send and receive as the bank does
	env      []string
	data     string
	payments chan request[payment]
	pages    chan request[event.FleetChange]

	// These belong to the latest process.
	process *exec.Cmd
	typed   io.Writer
	shown   *bufio.Scanner
	url     string
	chat    *client.Session
}

// A request is held until the test sends its status, or its sender is killed.
type request[T any] struct {
	body   T
	status chan int
}

func hold[T any](ctx context.Context, requests chan<- request[T], body T) (status int) {
	r := request[T]{body, make(chan int, 1)}
	for {
		select {
		case requests <- r:
			requests = nil
		case status := <-r.status:
			return status
		case <-ctx.Done():
			return http.StatusServiceUnavailable
		}
	}
}

func next[T any](w *world, requests <-chan request[T]) request[T] {
	w.Helper()
	select {
	case r := <-requests:
		return r
	case <-w.ctx.Done():
		w.Fatal("no request came")
		return request[T]{}
	}
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	t.Cleanup(cancel)
	w := &world{
		T: t, ctx: ctx, bank: &shop{bankSecret: "the bank's secret"}, data: filepath.Join(t.TempDir(), "support.db"),
		payments: make(chan request[payment]), pages: make(chan request[event.FleetChange]),
	}
	bank := httptest.NewServer(w.bank.receive(func(ctx context.Context, p payment) int { return hold(ctx, w.payments, p) }))
	t.Cleanup(bank.Close)
	supervisor := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		change, err := webhook.Verify(r, testSecret)
		if err != nil {
			t.Error(err)
		}
		out.WriteHeader(hold(r.Context(), w.pages, change))
	}))
	t.Cleanup(supervisor.Close)
	w.env = []string{"BANK_URL=" + bank.URL, "BANK_SECRET=" + w.bank.bankSecret, "SUPERVISOR_URL=" + supervisor.URL, "WEBHOOK_SECRET=" + testSecret}
	t.Cleanup(w.kill)
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) kill() {
	if w.process != nil {
		_ = w.process.Process.Kill() // it has ended already if the test's time is up
		_ = w.process.Wait()
	}
}

// restart kills the example's process, if there is one, and starts another.
func (w *world) restart(flags ...string) {
	w.Helper()
	w.kill()
	w.process = exec.CommandContext(w.ctx, os.Args[0], append([]string{"-addr", "127.0.0.1:0", "-data", w.data, "-quiet", "10ms", "-approve-within", "1h"}, flags...)...)
	w.process.Env, w.process.Stderr = append(w.env, "SUPPORT_TEST_CHILD=1"), w.Output()
	stdout, err := w.process.StdoutPipe()
	w.check(err)
	w.typed, err = w.process.StdinPipe()
	w.check(err)
	w.check(w.process.Start())
	w.shown = bufio.NewScanner(stdout)
	url, token, _ := strings.Cut(w.shows("The supervisor's console: "), "/#token=")
	c, err := client.New(url, token)
	w.check(err)
	w.url, w.chat = url, c.Session("support:alice")
}

func (w *world) say(lines ...string) {
	w.Helper()
	_, err := fmt.Fprint(w.typed, strings.Join(lines, "\r\n")+"\n")
	w.check(err)
}

// shows waits for a line of the terminal that has text, and returns what follows it.
func (w *world) shows(text string) string {
	w.Helper()
	for w.shown.Scan() {
		if _, rest, found := strings.Cut(w.shown.Text(), text); found {
			return rest
		}
	}
	w.Fatalf("the terminal never showed %q", text)
	return ""
}

// await waits until the log has n events of a type.
func (w *world) await(n int, eventType string) {
	w.Helper()
	for e, err := range w.chat.Events(w.ctx, 0) {
		w.check(err)
		if e.Body.Type() == eventType {
			if n--; n == 0 {
				return
			}
		}
	}
}

func (w *world) approve(question string) error {
	return w.chat.Answer(w.ctx, question, event.Answer{Approve: new(true), Sender: "supervisor"})
}

// turns waits for as many turns as are wanted, and compares what the agent said in each.
func (w *world) turns(want ...string) {
	w.Helper()
	w.await(len(want), "turn.ended")
	info, err := w.chat.Info(w.ctx)
	w.check(err)
	got := make([]string, info.Turn)
	transcript, err := w.chat.Transcript(w.ctx, event.TranscriptQuery{})
	w.check(err)
	for _, e := range transcript.Entries {
		if e.Role == event.AssistantRole {
			got[e.Turn-1] = strings.TrimSpace(got[e.Turn-1] + " " + e.Text)
		}
	}
	if !slices.Equal(got, want) {
		w.Fatalf("the agent said %q, want %q", got, want)
	}
}

func TestALargeRefundOutlastsAKillAtEachStage(t *testing.T) {
	w := newWorld(t)

	// The customer may still be typing. No line alone asks for a refund.
	w.restart("-quiet", "3s")
	w.say("hello", "", "please refund $200", "of A-2")
	w.await(3, "inbox.accepted")
	w.restart()

	// The supervisor's endpoint has not taken the webhook.
	page := next(w, w.pages).body
	w.restart()
	again := next(w, w.pages)
	if again.body != page || page.Tool != "refund" || page.Expires.IsZero() {
		t.Fatalf("the supervisor got %+v, and then %+v", page, again.body)
	}
	again.status <- http.StatusOK
	w.check(w.approve(page.Question))

	// The bank has the payment, and has not said so.
	sent := next(w, w.payments).body
	w.restart()
	repeat := next(w, w.payments)
	if repeat.body != sent || sent.refund != (refund{"A-2", 200_00}) || sent.Customer != "alice" {
		t.Fatalf("the bank got %+v, and then %+v", sent, repeat.body)
	}
	repeat.status <- http.StatusAccepted
	said := []string{"The refund's status is deferred. Anything else?"}
	w.turns(said...)

	// The refund is deferred, and the chat goes on.
	w.restart()
	w.say("thanks")
	said = append(said, "Anything else?")
	w.turns(said...)

	// The bank's webhook has just been stored, and the bank repeats it.
	for range 2 {
		w.restart("-check-back", "3s")
		w.check(w.bank.post(w.ctx, w.url+"/hooks/bank", sent))
	}

	// The reminder is scheduled.
	w.await(3, "turn.ended")
	w.restart()
	w.turns(append(said, "The bank has paid. I will check back. Anything else?", "Did the money arrive? Anything else?")...)
	w.shows(`agent: "Did the money arrive?`)
	if info, err := w.chat.Info(w.ctx); err != nil || len(info.Inbox)+len(info.Deferred) > 0 {
		t.Fatalf("something is left: %+v, %v", info, err)
	}
}

func TestAnApprovalExpiresAcrossAKill(t *testing.T) {
	w := newWorld(t)
	w.restart("-approve-within", "2s")
	w.say("refund $51 of A-2")
	page := next(w, w.pages).body
	w.restart()
	w.turns("The refund's status is expired. Anything else?")
	if err := w.approve(page.Question); !errors.Is(err, event.ErrQuestionClosed) {
		t.Fatalf("a late approval got %v", err)
	}
}

func TestAnApprovalDoesNotOverrideAnObjectionThatTheSupervisorMissed(t *testing.T) {
	w := newWorld(t)
	w.restart()
	w.say("refund $200 of A-2")
	page := next(w, w.pages).body
	w.say("I will keep it")
	w.await(2, "inbox.accepted")
	w.check(w.approve(page.Question))
	w.turns("The refund's status is skipped. Anything else?")
}

func TestOnlyTheBanksRefusalFailsARefund(t *testing.T) {
	w := newWorld(t)
	w.restart()
	w.say("refund $50 of B-1")
	next(w, w.payments).status <- http.StatusNotFound
	w.turns("The refund's status is failed. Anything else?")
	w.say("refund $50 of A-2")
	r := next(w, w.payments)
	r.status <- http.StatusBadGateway
	w.turns("The refund's status is failed. Anything else?", "The refund's status is deferred. Anything else?")
	w.say("refund $10 of A-2")
	next(w, w.payments).status <- http.StatusConflict
	w.turns("The refund's status is failed. Anything else?", "The refund's status is deferred. Anything else?", "The refund's status is deferred. Anything else?")

	if err := (&shop{bankSecret: "another"}).post(w.ctx, w.url+"/hooks/bank", r.body); !errors.Is(err, errRefused) {
		t.Fatalf("a webhook without the bank's secret got %v", err)
	}
}

func TestItRunsWithNothingSetUp(t *testing.T) {
	w := newWorld(t)
	w.env = nil
	w.restart("-bank-takes", "10ms", "-check-back", "10ms")
	w.say("Refund 200 of a-2, please")
	w.shows("supervisor: a refund in support:alice needs you")
	info, err := w.chat.Info(w.ctx)
	w.check(err)
	w.check(w.approve(info.Questions[0].ID))
	w.shows("The bank has paid.")
	w.shows("Did the money arrive?")
}
