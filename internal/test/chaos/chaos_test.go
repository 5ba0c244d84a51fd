//go:build unix

// Package chaos sends messages to three real processes on one PostgreSQL while it
// kills and freezes them and crashes the database, then audits what they did.
//
//	go test -v ./internal/test/chaos                     # the short form
//	go test -v ./internal/test/chaos -timeout 25m -full  # 100,000 messages and 105 faults
package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
)

var (
	full  = flag.Bool("full", false, "run the full form; the other flags change either form")
	given size

	shortForm = size{sessions: 20, messages: 1000, strikes: 4, crashes: 1, within: 4 * time.Minute}
	fullForm  = size{sessions: 200, messages: 100_000, strikes: 100, crashes: 5, within: 20 * time.Minute}
)

type size struct {
	sessions, messages, strikes, crashes int
	within                               time.Duration
}

func TestMain(m *testing.M) {
	if database := os.Getenv(databaseVariable); database != "" {
		if err := serve(database); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	flag.IntVar(&given.sessions, "sessions", 0, "sessions to spread the messages over")
	flag.IntVar(&given.messages, "messages", 0, "messages to send")
	flag.IntVar(&given.strikes, "strikes", 0, "kills and freezes of nodes")
	flag.IntVar(&given.crashes, "crashes", 0, "crashes of PostgreSQL")
	flag.DurationVar(&given.within, "within", 0, "time limit, whose last fifth is kept for healing and the audit")
	goleak.VerifyTestMain(m)
}

func chosenSize(t *testing.T) size {
	form := shortForm
	if *full {
		form = fullForm
	}
	if min(given.sessions, given.messages, given.strikes, given.crashes) < 0 || given.within < 0 {
		t.Fatal("no size may be negative")
	}
	return size{
		sessions: cmp.Or(given.sessions, form.sessions), messages: cmp.Or(given.messages, form.messages),
		strikes: cmp.Or(given.strikes, form.strikes), crashes: cmp.Or(given.crashes, form.crashes),
		within: cmp.Or(given.within, form.within),
	}
}

func TestNothingIsLostOrDoubledWhileNodesAndTheDatabaseFail(t *testing.T) {
	want, began := chosenSize(t), time.Now()
	elapsed := func() time.Duration { return time.Since(began).Round(time.Second) }
	ctx, cancel := context.WithTimeout(t.Context(), want.within)
	defer cancel()
	c := newCluster(t)
	load := newTraffic(ctx, c, want.sessions)
	defer load.stop()

	// Each fault comes halfway through its share of the messages, and the next
	// share waits for its end, so neither outruns the other on any machine.
	faults := c.plan(load, want.strikes, want.crashes)
	for i, fault := range faults {
		if elapsed() > want.within*4/5 {
			t.Errorf("time ran out after %d of %d faults", i, len(faults))
			break
		}
		share := want.messages*(i+1)/len(faults) - want.messages*i/len(faults)
		<-load.offer(share / 2)
		rest := load.offer(share - share/2)
		fault()
		<-rest
		if (i+1)%10 == 0 {
			t.Logf("%v: %d faults, %d messages", elapsed(), i+1, load.offered)
		}
	}
	load.finish()
	t.Logf("%v: %d messages to %d sessions acknowledged; %d tries failed, and %d retries found the message stored",
		elapsed(), load.offered, want.sessions, load.failed.Load(), load.repeats.Load())
	t.Logf("faults: %d kills, %d freezes, %d crashes of PostgreSQL", c.kills, c.freezes, c.crashes)

	load.settle()
	t.Logf("%v: every session is idle with an empty inbox", elapsed())
	audit(c, load).report(t)
}
