//go:build unix

// Package chaos sends messages to three real processes on one PostgreSQL while it
// kills and freezes them, crashes the database and fails over to its standby, then
// audits what they did. The model's provider limits their rate, and halfway through
// a greedy tenant joins the quiet one.
//
//	go test -v ./internal/test/chaos                     # the short form
//	go test -v ./internal/test/chaos -timeout 35m -full  # 100,000 messages and 106 faults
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

	shortForm = size{
		sessions: 20, messages: 1000, strikes: 3, crashes: 1, within: 4 * time.Minute,
		timedSends: 20, providerRate: 200, greedySessions: 30, greedySenders: 1,
		limits: limits{Concurrency: 20, PendingBytes: 1 << 20, Streams: 5},
	}
	fullForm = size{
		sessions: 200, messages: 100_000, strikes: 100, crashes: 5, within: 30 * time.Minute,
		timedSends: 1000, providerRate: 100, greedySessions: 1000, greedySenders: 32,
		limits: limits{Concurrency: 10_000, PendingBytes: 32 << 20, Streams: 1000}, // the defaults
	}
)

type size struct {
	sessions, messages, strikes, crashes int
	within                               time.Duration
	// timedSends is how many messages are timed with no faults, both before and after the greedy tenant joins.
	timedSends int
	// providerRate is how many requests a second the provider admits, from all nodes together.
	providerRate                  int
	greedySessions, greedySenders int
	limits
}

func TestMain(m *testing.M) {
	if config := os.Getenv(nodeVariable); config != "" {
		if err := serve(config); err != nil {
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
	form.sessions, form.messages = cmp.Or(given.sessions, form.sessions), cmp.Or(given.messages, form.messages)
	form.strikes, form.crashes = cmp.Or(given.strikes, form.strikes), cmp.Or(given.crashes, form.crashes)
	form.within = cmp.Or(given.within, form.within)
	return form
}

func TestNothingIsLostOrDoubledWhileNodesAndTheDatabaseFail(t *testing.T) {
	want, began := chosenSize(t), time.Now()
	elapsed := func() time.Duration { return time.Since(began).Round(time.Second) }
	ctx, cancel := context.WithTimeout(t.Context(), want.within)
	defer cancel()
	c := newCluster(t, want)
	quiet, greedy := newTraffic(ctx, c, "quiet", want.sessions), newGreedy(ctx, c, want)
	defer quiet.stop()
	defer greedy.stop()

	faults := c.plan(quiet, want.strikes, want.crashes)
	half, done, total := len(faults)/2, 0, len(faults)+1 // the failover is one more
	// Each fault comes halfway through its share of the messages, and the next
	// share waits for its end, so neither outruns the other on any machine.
	suffer := func(faults ...func()) span {
		from := time.Now()
		for _, fault := range faults {
			if elapsed() > want.within*4/5 {
				t.Errorf("time ran out after %d of %d faults", done, total)
				break
			}
			share := want.messages*(done+1)/total - want.messages*done/total
			<-quiet.offer(share / 2)
			rest := quiet.offer(share - share/2)
			fault()
			<-rest
			if done++; done%10 == 0 {
				t.Logf("%v: %d faults, %d messages", elapsed(), done, quiet.offered)
			}
		}
		quiet.finish()
		return since(from)
	}

	quiet.trickle(want.timedSends / 10) // opens connections and prepares statements
	calmAlone := quiet.trickle(want.timedSends)
	faultsAlone := suffer(faults[:half]...)
	t.Logf("%v: the greedy tenant joins", elapsed())
	greedy.begin()
	t.Logf("%v: it has reached its limits, with %d steers sent", elapsed(), greedy.numbers.Load())
	calmBeside := quiet.trickle(want.timedSends)
	quiet.compare("with no faults", calmAlone, calmBeside)
	quiet.compare("under faults", faultsAlone, suffer(faults[half:]...))
	failover := quiet.latencies(suffer(c.failOver))
	t.Logf("quiet sends around the failover: %v", failover)
	greedy.end()

	for _, load := range []*traffic{quiet, greedy.traffic} {
		t.Logf("%v: %d messages to %d sessions %s* acknowledged; %d tries failed, and %d retries found the message stored",
			elapsed(), len(load.sends), len(load.receipts), load.prefix, load.failed.Load(), load.repeats.Load())
	}
	t.Logf("faults: %d kills, %d freezes, %d crashes of PostgreSQL, and a failover with %d commits in doubt",
		c.kills, c.freezes, c.crashes, c.inDoubt)
	t.Logf("the greedy tenant was refused %d large messages and %d streams", greedy.refusedMessages.Load(), greedy.refusedStreams.Load())

	settle(quiet, greedy.traffic)
	t.Logf("%v: every session is idle with an empty inbox", elapsed())
	c.provider.report(t)
	audit(c, quiet, greedy.traffic).report(t)
}
