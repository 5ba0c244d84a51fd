package postgres_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
)

func replica(t *testing.T, s *postgres.Store) *steerway.Runtime {
	t.Helper()
	rt, err := steerway.New(steerway.Config{
		Store: s, Agents: []steerway.Agent{{External: true}}, Lease: time.Hour, Logger: slog.New(slog.DiscardHandler),
	})
	ok(t, err)
	t.Cleanup(func() { _ = rt.Close() }) // the database may be gone
	return rt
}

// withWaitsCancelled returns f's error. No commit gets to wait for the standby meanwhile.
func withWaitsCancelled(t *testing.T, primary *pgtest.Server, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(10 * time.Millisecond):
			primary.CancelWaitsForStandby(t)
		}
	}
}

func TestNothingIsAcknowledgedThatAFailoverLoses(t *testing.T) {
	primary, ctx := pgtest.New(t), t.Context()
	url := primary.URL(t)
	standby := primary.Standby(t)
	// The standby comes first, and must be passed over while it is read-only.
	both := standby.Before(url) + "&client_min_messages=error"
	peer := open(t, both)
	one, two := replica(t, open(t, both)), replica(t, peer)
	send := func(to *steerway.Runtime, id string) func() error {
		return func() error {
			_, err := to.Session("s").Send(ctx, event.Message{ID: id, Text: id, Mode: event.Inject})
			return err
		}
	}
	ok(t, send(one, "kept")())
	ok(t, send(two, "kept")())
	must(one.Session("erased").Inject(ctx, "note"))
	erased := must(peer.Heads(ctx, store.Query{IDs: []string{"erased"}}))[0]

	must(one.Session("pays").Send(ctx, event.Message{Text: "pay"}))
	work := must(one.Take(ctx, event.WorkQuery{Session: "pays", Wait: time.Minute}))
	lease := must(one.Lease(work.Lease))
	step := must(lease.Next(ctx, 0)).Step
	call := must(lease.Reply(ctx, step, event.Reply{Calls: []event.Call{{Tool: "pay", Effect: event.Irreversible}}}))[0]
	start := func(at *steerway.Runtime) func() error {
		return func() error {
			_, err := must(at.Lease(work.Lease)).Start(ctx, step, call)
			return err
		}
	}

	standby.Crash(t)
	wantError(t, "a delete", withWaitsCancelled(t, primary, func() error {
		return commitError(t, peer, []store.Write{{Head: erased, Expect: erased.Seq, Delete: true}})
	}), "synchronous standby was cancelled")
	for _, try := range []struct {
		name string
		do   func() error
	}{
		{"a send", send(one, "lost")},
		{"the same send again", send(one, "lost")},
		{"the same send at another replica", send(two, "lost")},
		{"a read", func() error { _, err := two.Session("s").Info(ctx); return err }},
		{"the same delete again", func() error { return two.Session("erased").Delete(ctx) }},
		{"the start of a call", start(one)},
		{"the same start at another replica", start(two)},
		{"a probe", func() error { return one.Ready(ctx) }},
	} {
		if err := withWaitsCancelled(t, primary, try.do); !errors.Is(err, event.ErrUnavailable) {
			t.Errorf("with the standby down, %s gave %v", try.name, err)
		}
	}
	beforeFailover := time.Now()
	heads := must(peer.Heads(ctx, store.Query{IDs: []string{"s", "erased"}}))
	if len(heads) != 1 || count(t, admin(t, url), "steerway_events WHERE position('lost' IN events) > 0") != 1 {
		t.Fatal("the primary does not show the commits in doubt, so this test proves nothing")
	}

	primary.Crash(t)
	standby.Start(t)
	if err := one.Ready(ctx); !errors.Is(err, event.ErrUnavailable) {
		t.Errorf("with only a standby, a probe gave %v", err)
	}
	if _, err := postgres.Open(ctx, both); err == nil || !strings.Contains(err.Error(), "connect to the primary") {
		t.Errorf("opening a standby gave %v", err)
	}
	standby.Promote(t)
	for _, rt := range []*steerway.Runtime{one, two} {
		for deadline := time.Now().Add(time.Minute); rt.Ready(ctx) != nil && time.Now().Before(deadline); {
		}
		ok(t, send(rt, "lost")())
	}
	if err := peer.Confirm(ctx, beforeFailover); err == nil {
		t.Error("the new primary confirmed what was read from the old one")
	}
	if inbox := must(two.Session("s").Info(ctx)).Inbox; len(inbox) != 2 || inbox[0].ID != "kept" || inbox[1].ID != "lost" {
		t.Errorf("after the failover the inbox is %+v", inbox)
	}
}

func TestACommitThatWasGivenUpOnCountsOnceTheStandbyHasIt(t *testing.T) {
	primary, ctx := pgtest.New(t), t.Context()
	url := primary.URL(t)
	standby := primary.Standby(t)
	s := open(t, url)
	standby.Crash(t)

	impatient, giveUp := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() {
		_, err := s.Commit(impatient, [][]store.Write{appending(0, 0)})
		done <- err
	}()
	const waits = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	primary.Await(t, waits)
	giveUp()
	if <-done == nil {
		t.Fatal("the commit succeeded with no standby")
	}
	since := time.Now()
	for len(must(s.Heads(ctx, store.Query{IDs: []string{"s0"}}))) == 0 {
		primary.CancelWaitsForStandby(t)
	}
	go func() { done <- s.Confirm(ctx, since) }()
	primary.Await(t, waits+" AND query LIKE '%steerway_migrations%'")
	standby.Start(t)
	ok(t, <-done)
	primary.Crash(t)
	standby.Promote(t)
	if heads := must(open(t, standby.Before(url)).Heads(ctx, store.Query{IDs: []string{"s0"}})); len(heads) != 1 {
		t.Error("the failover lost what was confirmed")
	}
}
