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
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/steerway/steerway/event"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	showSteps = flag.Bool("steps", false, "print every step of a failing seed, not just the last")
)

// stormy is how long clients act and faults strike.
const stormy = 6 * time.Second

func TestMain(m *testing.M) {
	// A panic in a node ends the process, so its trace has to name the seed.
	if err := os.Setenv("GODEBUG", "tracebacklabels=1,"+os.Getenv("GODEBUG")); err != nil {
		panic(err)
	}
	// A collection reorders goroutines, so it comes between seeds unless one runs away.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(512 << 20)
	goleak.VerifyTestMain(m)
}

// situations are what a hundred seeds must reach, or the checks prove little.
var situations = []string{
	"a crash", "a freeze", "an outage", "a shutdown", "a failed read", "a failed commit", "a late commit",
	"a commit that only seems to fail", "a conflict", "a lost notification", "a repeated send", "a delta",
	"a lease expired", "a lease released", "a lease parked",
	"a call completed", "a call unknown", "a call skipped", "a call denied", "a call interrupted",
	"call.requeued", "call.detached", "call.delegated", "compaction.finished", "step.failed", "turn.woke",
	"inbox.reworded", "inbox.cancelled", "inbox.held", "session.paused",
	"inbox.relayed", "step.cutting", "a call's delta", "a call kept by a cut reply", "a lead's steer read", "a call cancelled by its model",
	"a subagent made over an unread steer", "a steer taken back after a subagent read it",
	"a copy redacted", "a copy read after its original", "a copy read two levels down", "a copy read by an external subagent",
	"a copy read that came during a pause", "a copy read by a detached subagent", "a copy read of a steer once reworded",
	"an approval that overrode a steer", "an approval that missed a steer", "a call under a standing approval", "approval.cleared",
	"inbox.due", "inbox.debounced", "follow-ups claimed together", "a call expired", "a timer fired in calm", "a retried turn", "a change read",
	"a call deferred", "a deferred call timed out", "a late result", "a result before its defer", "news for a closed subagent",
	"history.rewound", "a rewind cut short", "a rewind across a compaction", "a deferred call rewound", "a notify repeated",
	"a call that stands", "a subagent's call that stands", "history.imported", "a side question completed", "a side question unanswered",
}

// inOrder has goroutines run in the order in which they were woken, nearly always.
func inOrder(t *testing.T) {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestSeeds(t *testing.T) {
	inOrder(t)
	reached := map[string]int{}
	for i := uint64(0); i < *seeds && !t.Failed(); i++ {
		for situation, times := range simulate(t, *firstSeed+i).reached {
			reached[situation] += times
		}
	}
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

// TestReplay runs seeds twice, and measures what it cannot demand.
func TestReplay(t *testing.T) {
	inOrder(t)
	total, same, sameEvents := max(*seeds/20, 1), 0, 0
	stored := func(w *world) (labels []string) {
		for _, s := range w.course {
			if s.event != nil {
				labels = append(labels, s.label)
			}
		}
		return labels
	}
	for i := range total {
		first, second := simulate(t, *firstSeed+i), simulate(t, *firstSeed+i)
		if slices.Equal(stored(first), stored(second)) {
			sameEvents++
		}
		a, b := first.course, second.course
		for len(a) > 0 && len(b) > 0 && a[0].String() == b[0].String() {
			a, b = a[1:], b[1:]
		}
		if len(a) == 0 && len(b) == 0 {
			same++
		} else if *showSteps {
			t.Logf("seed %d went on with\n%s\nand then with\n%s", *firstSeed+i, describe(a[:min(len(a), 3)]), describe(b[:min(len(b), 3)]))
		}
	}
	t.Logf("%d of %d seeds took the same course twice, step for step, and %d stored the same kinds of event in the same order", same, total, sameEvents)
}

// simulate runs one seed.
func simulate(t *testing.T, seed uint64) *world {
	runtime.GC()
	w := &world{
		db: newMemory(), dice: rand.New(rand.NewPCG(seed, 0)), seed: seed, throws: map[uint64]uint64{},
		books: map[string]*book{}, approvals: map[string]*approval{}, reached: map[string]int{}, delays: map[string]time.Duration{},
	}
	defer func() {
		// This is how synctest reports a goroutine that outlives the run.
		if leak := recover(); leak != nil && w.failure == "" {
			stacks := make([]byte, 1<<20)
			w.failure = fmt.Sprintf("%v\n%s", leak, stacks[:runtime.Stack(stacks, true)])
		}
		if w.failure != "" {
			course := w.course
			if !*showSteps {
				course = course[max(0, len(course)-30):]
			}
			t.Errorf("seed %d: %s\n%s\nTo replay it: go test ./internal/test/sim -run Seeds -seed %d -seeds 1 -count 100 -failfast -steps", seed, w.failure, describe(course), seed)
		}
	}()
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) { synctest.Test(t, w.run) })
	return w
}

func (w *world) run(t *testing.T) {
	time.Sleep(time.Hour) // see today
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
	w.weather, w.habits = w.drawWeather(), pick(w, habits...)
	w.roots = []string{"s", "t", "u"}[:1+w.dice.IntN(3)]
	w.maxSkew, w.questionTimeout = pick(w, 0, 50*time.Millisecond, 2*time.Second), pick(w, 0, 0, 200*time.Millisecond, time.Second)
	w.reader = reader{prefix: pick(w, "", "", "s", "s~"), cursor: event.FromStart, seen: map[string]int{}}
	w.after(w.upTo(stormy/2), nil, "read changes", func() { w.read(&w.reader) })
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

func (s taken) String() string { return fmt.Sprintf("%9.4f %-4s %s", s.at.Seconds(), s.node, s.label) }

func describe(course []taken) string {
	var text strings.Builder
	for _, s := range course {
		fmt.Fprintf(&text, "%s %.300s\n", s, s.event)
	}
	return text.String()
}
