package sim

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// batchSize is the most runs that one process makes, so a long run needs no more memory than a short one.
	batchSize = 250
	// batchTimeout ends a process that hangs. Nothing preempts a goroutine there, so go test's timeout cannot.
	batchTimeout = 5 * time.Minute
	// maxFailures is how many failures it takes to stop handing out batches.
	maxFailures = 10
)

var (
	processes   = flag.Int("processes", runtime.GOMAXPROCS(0), "how many processes share the seeds")
	replayEvery = flag.Uint64("replay-every", 25, "repeat one run in so many in a new process, and demand the same course; 0 for none")
	resultPath  = flag.String("result", "", "where a batch's process writes its result; the simulator sets this itself")
)

// A trial is a seed, and a schedule for it. The seed decides what the world does, and the two
// together decide what Go's runtime chooses.
type trial struct{ Seed, Schedule uint64 }

func (tr trial) String() string { return fmt.Sprintf("seed %d, schedule %d", tr.Seed, tr.Schedule) }

// trialAt returns the i-th of the trials that the flags ask for.
func trialAt(i uint64) trial {
	return trial{Seed: *firstSeed + i / *schedules, Schedule: *firstSchedule + i%*schedules}
}

// An outcome is how one trial went.
type outcome struct {
	trial
	// Digest stands for the whole course: each step, its time, and each byte of each stored event.
	Digest uint64
	// Failure has the cause and the last steps, or is empty.
	Failure string
}

// A result is what some trials came to.
type result struct {
	Outcomes      []outcome
	Steps, Events int
	Reached       map[string]int
}

// runHere runs trials in this process.
func runHere(t *testing.T, trials []trial) result {
	before := runtime.GOMAXPROCS(1)
	defer runtime.GOMAXPROCS(before)
	r := result{Reached: map[string]int{}}
	for _, tr := range trials {
		w := simulate(t, tr)
		r.Outcomes = append(r.Outcomes, outcome{trial: tr, Digest: digest(w.course), Failure: w.describeFailure()})
		r.Steps += w.steps
		for _, b := range w.books {
			r.Events += len(b.events)
		}
		for situation, times := range w.reached {
			r.Reached[situation] += times
		}
	}
	return r
}

func digest(course []taken) uint64 {
	hash := sha256.New()
	var line []byte
	for _, s := range course {
		line = binary.LittleEndian.AppendUint64(line[:0], uint64(s.at))
		line = append(append(append(line, s.node...), s.label...), s.event...)
		hash.Write(line)
	}
	return binary.LittleEndian.Uint64(hash.Sum(nil))
}

// serveBatch is the work of a process that runThere started.
func serveBatch(t *testing.T) {
	var trials []trial
	if err := json.NewDecoder(os.Stdin).Decode(&trials); err != nil {
		t.Fatal(err)
	}
	data, _ := json.Marshal(runHere(t, trials)) // strings and numbers always encode
	if err := os.WriteFile(*resultPath, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// runThere runs trials in a new process of the seeded program.
func runThere(ctx context.Context, program string, trials []trial) (r result, _ error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	path := fmt.Sprintf("%s.%d.%d.json", program, trials[0].Seed, trials[0].Schedule)
	defer func() { _ = os.Remove(path) }() // it may not have been written
	input, _ := json.Marshal(trials)       // numbers always encode
	cmd := exec.CommandContext(ctx, program, "-test.run=^TestSeeds$", "-result", path, fmt.Sprint("-steps=", *showSteps))
	cmd.Stdin, cmd.Env = bytes.NewReader(input), append(os.Environ(), "GOMAXPROCS=1", "GODEBUG=adaptivestackstart=0")
	// Go prints each goroutine on this signal, with the trial that it belongs to.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }, 5*time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return r, fmt.Errorf("the process that ran from %v to %v failed: %w\n%s", trials[0], trials[len(trials)-1], err, out)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(data, &r)
}

// totals add up the results of a whole run.
type totals struct {
	runs, steps, events, replayed, failures int
	// digest is the sum of all digests, which does not depend on how the trials were shared out.
	digest  uint64
	reached map[string]int
}

func (all *totals) add(t *testing.T, r result) {
	all.runs, all.steps, all.events = all.runs+len(r.Outcomes), all.steps+r.Steps, all.events+r.Events
	for situation, times := range r.Reached {
		all.reached[situation] += times
	}
	for _, o := range r.Outcomes {
		all.digest += o.Digest
		if o.Failure == "" {
			continue
		}
		if all.failures++; all.failures <= maxFailures {
			t.Errorf("%v: %s", o.trial, o.Failure)
		}
	}
}

// runBatches shares the trials that the flags ask for among processes of the seeded program.
func runBatches(t *testing.T) *totals {
	program, began := buildSeeded(t), time.Now()
	count := *seeds * *schedules
	size := min(batchSize, (count-1)/uint64(*processes)+1)
	all := &totals{reached: map[string]int{}}
	var mu sync.Mutex
	var running sync.WaitGroup
	free := make(chan struct{}, *processes)
	for from := uint64(0); from < count; from += size {
		free <- struct{}{}
		mu.Lock()
		givesUp := all.failures >= maxFailures
		mu.Unlock()
		if givesUp {
			break
		}
		running.Go(func() {
			defer func() { <-free }()
			r, replayed, err := runBatch(t.Context(), program, from, min(from+size, count))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				all.failures++
				t.Error(err)
			}
			before := all.runs
			all.add(t, r)
			if all.replayed += replayed; all.runs/5000 > before/5000 {
				t.Logf("%d of %d runs in %v", all.runs, count, time.Since(began).Round(time.Second))
			}
		})
	}
	running.Wait()
	t.Logf("%d runs took %v in %d processes; %d were repeated in a process of their own and took the same course; the digest of all is %016x",
		all.runs, time.Since(began).Round(time.Second), *processes, all.replayed, all.digest)
	return all
}

// runBatch runs a range of the trials. It then repeats some, and the first that failed, each
// alone, as someone who replays it would.
func runBatch(ctx context.Context, program string, from, to uint64) (r result, replayed int, err error) {
	var trials []trial
	for i := from; i < to; i++ {
		trials = append(trials, trialAt(i))
	}
	if r, err = runThere(ctx, program, trials); err != nil {
		return r, 0, err
	}
	failed := slices.IndexFunc(r.Outcomes, func(o outcome) bool { return o.Failure != "" })
	for i, first := range r.Outcomes {
		if i != failed && (*replayEvery == 0 || (from+uint64(i)+1)%*replayEvery != 0) {
			continue
		}
		again, err := runThere(ctx, program, []trial{first.trial})
		if err != nil {
			return r, replayed, err
		}
		if again.Outcomes[0].Digest != first.Digest {
			return r, replayed, fmt.Errorf("%v took another course alone than after %v and those between; something that the seed does not decide has a say", first.trial, trials[0])
		}
		replayed++
	}
	return r, replayed, nil
}
