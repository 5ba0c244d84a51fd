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
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/steerway/steerway/event"
)

var (
	firstSeed     = flag.Uint64("seed", 1, "the first seed")
	seeds         = flag.Uint64("seeds", 1, "how many seeds to run")
	firstSchedule = flag.Uint64("schedule", 0, "the first schedule of each seed")
	schedules     = flag.Uint64("schedules", 1, "how many schedules of each seed to run")
	showSteps     = flag.Bool("steps", false, "print every step of a failing seed, not just the last")
)

// seedChoices decides what Go's runtime chooses. It is nil unless the runtime is the seeded one.
var seedChoices func(uint64)

// stormy is how long clients act and faults strike.
const stormy = 6 * time.Second

func TestMain(m *testing.M) {
	// A panic in a node ends the process, so its trace has to name the seed.
	if err := os.Setenv("GODEBUG", "tracebacklabels=1,"+os.Getenv("GODEBUG")); err != nil {
		panic(err)
	}
	// A collection reorders goroutines, so it comes between seeds unless one runs away.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(2 << 30)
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

// TestSeeds runs a few seeds on Go's own runtime, which needs no second build. Any flag that
// names seeds or schedules has them run on the seeded runtime instead, where each replays.
func TestSeeds(t *testing.T) {
	if *resultPath != "" {
		serveBatch(t)
		return
	}
	if *seeds == 0 || *schedules == 0 || *processes < 1 {
		t.Fatal("-seeds, -schedules and -processes must be at least 1")
	}
	isQuick := true
	flag.Visit(func(f *flag.Flag) {
		isQuick = isQuick && !slices.Contains([]string{"seed", "seeds", "schedule", "schedules"}, f.Name)
	})
	all := &totals{reached: map[string]int{}}
	if isQuick {
		for i := uint64(0); i < quickSeeds && !t.Failed(); i++ {
			all.add(t, runHere(t, []trial{trialAt(i)}))
		}
	} else {
		all = runBatches(t)
	}
	t.Logf("%d runs, %d steps, %d stored events, %d failures", all.runs, all.steps, all.events, all.failures)
	if uint64(all.runs) / *schedules < 100 {
		return
	}
	for _, situation := range situations {
		t.Logf("%9d × %s", all.reached[situation], situation)
		if all.reached[situation] == 0 {
			t.Errorf("no seed reached this: %s", situation)
		}
	}
}

// simulate runs one trial.
func simulate(t *testing.T, tr trial) (w *world) {
	runtime.GC()
	w = &world{
		db: newMemory(), trial: tr, throws: make(map[uint64]uint64, 2048), course: make([]taken, 0, 4096),
		books: map[string]*book{}, approvals: map[string]*approval{}, reached: map[string]int{}, delays: map[string]time.Duration{},
	}
	w.source.Seed(tr.Seed, 0)
	w.dice = rand.New(&w.source)
	choices := rand.NewPCG(tr.Seed, tr.Schedule+1).Uint64()
	if seedChoices != nil {
		seedChoices(choices)
	}
	defer func() {
		// This is how synctest reports a goroutine that outlives the run.
		if leak := recover(); leak != nil && w.failure == "" {
			stacks := make([]byte, 1<<20)
			w.failure = fmt.Sprintf("%v\n%s", leak, stacks[:runtime.Stack(stacks, true)])
		}
	}()
	pprof.Do(t.Context(), pprof.Labels("seed", fmt.Sprint(tr.Seed), "schedule", fmt.Sprint(tr.Schedule)), func(context.Context) {
		synctest.Test(t, func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, choices)
			w.run(t)
		})
	})
	return w
}

// describeFailure returns what went wrong and how to see it again, or "" if nothing did.
func (w *world) describeFailure() string {
	if w.failure == "" {
		return ""
	}
	command := "go test ./internal/test/sim -run Seeds"
	if raceEnabled {
		command += " -race"
	}
	if seedChoices == nil {
		// Go's own runtime chose this schedule, so these steps are the only record of it.
		return fmt.Sprintf("%s\n%s\nTo find a schedule that replays it: %s -seed %d -schedules 1000", w.failure, describe(w.course), command, w.trial.Seed)
	}
	course := w.course
	if !*showSteps {
		course = course[max(0, len(course)-30):]
	}
	return fmt.Sprintf("%s\n%s\nTo replay it: %s -seed %d -schedule %d -steps", w.failure, describe(course), command, w.trial.Seed, w.trial.Schedule)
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
