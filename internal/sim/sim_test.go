package sim

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to run")
	showSteps = flag.Bool("steps", false, "print every step of a failing seed, not just the last")
)

// stormy is how long clients act and faults strike.
const stormy = 6 * time.Second

func TestMain(m *testing.M) {
	// A panic in a node ends the process, so its trace has to name the seed.
	if err := os.Setenv("GODEBUG", "tracebacklabels=1,"+os.Getenv("GODEBUG")); err != nil {
		panic(err)
	}
	debug.SetGCPercent(800) // a seed needs a few megabytes
	goleak.VerifyTestMain(m)
}

// situations are what a hundred seeds must reach, or the checks prove little.
var situations = []string{
	"a crash", "a freeze", "an outage", "a shutdown", "a failed read", "a failed commit", "a late commit",
	"a commit that only seems to fail", "a conflict", "a lost notification", "a repeated send", "a delta",
	"a lease expired", "a lease released", "a lease parked",
	"a call completed", "a call unknown", "a call skipped", "a call denied", "a call interrupted",
	"call.requeued", "call.detached", "call.delegated", "compaction.finished", "step.failed",
	"inbox.reworded", "inbox.cancelled", "inbox.held", "session.paused",
}

func TestSeeds(t *testing.T) {
	var (
		workers sync.WaitGroup
		next    atomic.Uint64
		mu      sync.Mutex
		reached = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *seeds && !t.Failed(); i = next.Add(1) - 1 {
				w := simulate(t, *firstSeed+i)
				mu.Lock()
				for situation, times := range w.reached {
					reached[situation] += times
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if *seeds < 100 || t.Failed() {
		return
	}
	for _, situation := range situations {
		t.Logf("%8d × %s", reached[situation], situation)
		if reached[situation] == 0 {
			t.Errorf("no seed reached this: %s", situation)
		}
	}
}

func TestReplay(t *testing.T) {
	total, same := max(*seeds/20, 1), 0
	for i := range total {
		first, second := simulate(t, *firstSeed+i), simulate(t, *firstSeed+i)
		if slices.EqualFunc(first.course, second.course, func(a, b taken) bool { return a.at == b.at && a.node == b.node && a.label == b.label }) {
			same++
		}
	}
	t.Logf("%d of %d seeds took the same course twice, step for step", same, total)
}

// simulate runs one seed.
func simulate(t *testing.T, seed uint64) *world {
	w := &world{
		db: newMemory(), dice: rand.New(rand.NewPCG(seed, 0)),
		books: map[string]*book{}, reached: map[string]int{},
	}
	defer func() {
		// This is how synctest reports a goroutine that outlives the run.
		if leak := recover(); leak != nil && w.failure == "" {
			stacks := make([]byte, 1<<20)
			w.failure = fmt.Sprintf("%v\n%s", leak, stacks[:runtime.Stack(stacks, true)])
		}
		if w.failure != "" {
			t.Errorf("seed %d: %s\n%s\nTo replay it: go test ./internal/sim -run Seeds -seed %d -seeds 1 -count 20 -steps", seed, w.failure, w.describe(), seed)
		}
	}()
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) { synctest.Test(t, w.run) })
	return w
}

func (w *world) run(t *testing.T) {
	ctx, end := context.WithCancel(t.Context())
	w.ctx, w.began, w.posted = ctx, time.Now(), make(chan struct{}, 1)
	w.locked(w.plan)
	w.drive(stormy, func() bool { return false })
	w.finish()

	// What nodes do while they are torn down is no part of the run.
	var course []taken
	var failure string
	w.locked(func() { course, failure = slices.Clip(w.course), w.failure })
	end()
	w.routines.Wait()
	time.Sleep(time.Minute) // for the timers that are left
	synctest.Wait()
	w.course, w.failure = course, failure
}

func (w *world) plan() {
	w.weather = w.drawWeather()
	w.roots = []string{"s", "t", "u"}[:1+w.dice.IntN(3)]
	for place := range w.nodes {
		w.start(place)
		for _, id := range w.roots {
			// A watcher keeps its node up to date, which would hide stale states.
			if b := w.book(id); w.chance(0.5) {
				v := &watcher{book: b, place: place}
				w.watchers = append(w.watchers, v)
				w.after(w.upTo(stormy/2), nil, "watch", func() { w.watch(v) })
			}
		}
	}
	// Clients come in bursts, so that their requests race.
	for range 8 + w.dice.IntN(12) {
		at := w.upTo(stormy)
		for range 1 + w.dice.IntN(3) {
			w.after(at+w.upTo(4*hop), nil, "client", w.act)
		}
	}
	for range w.dice.IntN(6) {
		w.after(w.upTo(stormy), nil, "fault", func() { w.strike(pick(w, w.nodes[:]...)) })
	}
}

func (w *world) describe() string {
	course := w.course
	if !*showSteps {
		course = course[max(0, len(course)-30):]
	}
	var text strings.Builder
	for _, s := range course {
		fmt.Fprintf(&text, "%9.4f %-4s %s %.300s\n", s.at.Seconds(), s.node, s.label, s.event)
	}
	return text.String()
}
