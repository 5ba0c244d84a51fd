package sim

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// maxSteps ends a run in which the nodes keep each other busy for ever.
const maxSteps = 200_000

var errCrashed = errors.New("the node has crashed")

// A world is one run. Whatever crosses the edge of a node is a step, and steps
// run one at a time, each after every goroutine has come to rest.
type world struct {
	ctx      context.Context
	began    time.Time
	db       *memory
	posted   chan struct{}
	routines sync.WaitGroup

	// mu guards the rest, and the nodes. A step runs under it.
	mu sync.Mutex
	// dice is thrown only in steps, so that no race changes who gets which number.
	dice   *rand.Rand
	source rand.PCG
	trial  trial
	// throws counts how often the dice were renewed under each name.
	throws         map[uint64]uint64
	fresh, planned []*step
	weather        weather
	healed         bool
	healedAt       time.Duration
	nodes          [3]*node
	roots          []string
	books          map[string]*book
	watchers       []*watcher
	reader         reader
	// maxSkew bounds how far any node's clock is from the world's.
	maxSkew time.Duration
	// questionTimeout is that of every agent.
	questionTimeout time.Duration
	// delays has the delay that each message was sent with.
	delays map[string]time.Duration
	// habits are the tools that this run's models pick from.
	habits []string
	// approvals has each answer to an approval that a client gave, by its reason.
	approvals map[string]*approval
	// newSteers and deferred belong to the transaction that is being booked.
	newSteers []*steer
	deferred  []func()
	// requests counts those that clients have no final answer to.
	requests, commits, serial int

	// steps counts those that have run.
	steps   int
	course  []taken
	reached map[string]int
	failure string
}

type step struct {
	// node, unless nil, holds the step back for as long as it is frozen.
	node  *node
	label string
	// pace is the usual wait before it runs.
	pace time.Duration
	at   time.Duration
	run  func()
}

// taken is a line of a run's course.
type taken struct {
	at          time.Duration
	node, label string
	event       []byte
}

func (w *world) now() time.Duration { return time.Since(w.began) }

// renewDice gives a step dice of its own, which follow from the seed, the step's name and the
// second. If another schedule or a change of the code causes one more poll, the other steps
// still get the same numbers, and so the run mostly keeps to its course.
func (w *world) renewDice(purpose string, s *step) {
	text := binary.LittleEndian.AppendUint64(make([]byte, 0, 128), w.trial.Seed)
	text = append(append(append(text, purpose...), s.node.String()...), s.label...)
	hash := fnv.New64a()
	_, _ = hash.Write(append(text, byte(w.now()/time.Second))) // it cannot fail
	name := hash.Sum64()
	w.throws[name]++
	w.source.Seed(name, name*w.throws[name])
}

func (w *world) chance(p float64) bool { return w.dice.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.dice.Int64N(int64(d))) }

func pick[T any](w *world, from ...T) T { return from[w.dice.IntN(len(from))] }

func (w *world) newID(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

// require keeps the first thing that went wrong, which ends the run.
func (w *world) require(holds bool, format string, args ...any) bool {
	if !holds && w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
		w.note(nil, "FAILED")
	}
	return holds
}

func (w *world) note(n *node, label string) {
	w.course = append(w.course, taken{at: w.now(), node: n.String(), label: label})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// after plans a step from within another.
func (w *world) after(wait time.Duration, n *node, label string, run func()) {
	w.planned = append(w.planned, &step{node: n, label: label, at: w.now() + wait, run: run})
}

// post asks for a step from any goroutine that holds mu.
func (w *world) post(n *node, label string, pace time.Duration, run func()) {
	w.fresh = append(w.fresh, &step{node: n, label: label, pace: pace, run: run})
	select {
	case w.posted <- struct{}{}:
	default:
	}
}

// await has a step run, and waits for the answer that it or a later one gives.
// The step runs even if its caller has given up.
func await[T any](ctx context.Context, n *node, label string, pace time.Duration, run func(answer func(T, error))) (zero T, _ error) {
	var value T
	var err error
	answered := make(chan struct{})
	if cause := cmp.Or(context.Cause(n.life), ctx.Err()); cause != nil {
		return zero, cause
	}
	n.locked(func() {
		n.post(n, label, pace, func() {
			run(func(v T, e error) {
				value, err = v, e
				close(answered)
			})
		})
	})
	select {
	case <-answered:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	case <-n.life.Done():
		return zero, errCrashed
	}
}

// delay is mostly below pace, and now and then far above.
func (w *world) delay(pace time.Duration) time.Duration {
	if w.chance(w.weather.slow) {
		return w.upTo(min(100*pace, 2*lease))
	}
	return w.upTo(pace)
}

// drive runs steps until done says so or time is up, and reports whether it was
// the former.
func (w *world) drive(limit time.Duration, done func() bool) (finished bool) {
	deadline := w.now() + limit
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		synctest.Wait()
		var wait time.Duration
		var over bool
		w.locked(func() {
			w.require(len(w.course) < maxSteps, "the run has not ended after %d steps", maxSteps)
			finished = w.failure == "" && done()
			if over = finished || w.failure != "" || w.now() >= deadline; !over {
				wait = w.advance(deadline)
			}
		})
		if over {
			return finished
		}
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-w.posted:
			}
		}
	}
}

// advance runs the next step, or says how long it is until then.
func (w *world) advance(deadline time.Duration) (wait time.Duration) {
	select {
	case <-w.posted:
	default:
	}
	// The order in which they were posted is Go's choice, not the seed's.
	slices.SortStableFunc(w.fresh, func(a, b *step) int {
		return cmp.Or(strings.Compare(a.node.String(), b.node.String()), strings.Compare(a.label, b.label))
	})
	for _, s := range w.fresh {
		w.renewDice("delay", s)
		s.at = w.now() + w.delay(s.pace)
	}
	w.planned, w.fresh = append(w.planned, w.fresh...), w.fresh[:0]

	first := -1
	for i, s := range w.planned {
		if s.at < deadline && (s.node == nil || !s.node.frozen) {
			first, deadline = i, s.at
		}
	}
	if first < 0 || deadline > w.now() {
		return deadline - w.now()
	}
	s := w.planned[first]
	w.planned = slices.Delete(w.planned, first, first+1)
	w.steps++
	w.note(s.node, s.label)
	w.renewDice("run", s)
	s.run()
	return 0
}
