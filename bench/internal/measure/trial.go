package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	crowd = 64
	// rest lets a system finish what it does behind a turn or a call's start, so
	// that a wake or a stop finds it quiet.
	rest       = 5 * time.Millisecond
	minSamples = 5
	// enough operations make the end of a trial, when fewer and fewer of the crowd
	// are still at work, too short to count against a slow system.
	enough = 20 * crowd
)

// A trial is one run of one measure on one peer.
type trial struct {
	*Peer
	duration time.Duration
	done     atomic.Int64
}

// over counts an operation of one of n sessions, and says whether it is their last.
func (t *trial) over(began time.Time, n int) bool {
	done, elapsed := t.done.Add(1), time.Since(began)
	return elapsed >= t.duration && (n == 1 || done >= enough || elapsed >= 4*t.duration)
}

var sessionsMade atomic.Int64

func (t *trial) create(ctx context.Context, s script) (string, error) {
	session := "s" + strconv.FormatInt(sessionsMade.Add(1), 10)
	t.Agent.scripts.Store(session, s)
	return session, t.Create(ctx, session)
}

// verify fails unless the database holds the work that was timed.
func (t *trial) verify(ctx context.Context, session string, want Tally) error {
	got, err := t.Stored(ctx, session)
	if err == nil && got != want {
		err = fmt.Errorf("session %s holds %+v, but %+v was timed", session, got, want)
	}
	return err
}

// Together runs f(0) to f(n-1) at once.
func Together(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func await[T any](ctx context.Context, c <-chan T, what string) (v T, err error) {
	select {
	case v = <-c:
		return v, nil
	case <-ctx.Done():
		return v, fmt.Errorf("waiting for %s: %w", what, ctx.Err())
	}
}

func messageID(session string, n int) string { return session + "-m" + strconv.Itoa(n) }

func acceptOne(ctx context.Context, t *trial) (float64, error) {
	latencies, _, err := t.accept(ctx, 1)
	if err != nil {
		return 0, err
	}
	return Median(latencies), nil
}

func acceptMany(ctx context.Context, t *trial) (float64, error) {
	latencies, elapsed, err := t.accept(ctx, crowd)
	return float64(len(latencies)) / elapsed.Seconds(), err
}

// accept gives each of n sessions a sender, who sends again once answered.
func (t *trial) accept(ctx context.Context, n int) (latencies []float64, elapsed time.Duration, err error) {
	sessions, each := make([]string, n), make([][]float64, n)
	for i := range sessions {
		if sessions[i], err = t.create(ctx, script{}); err != nil {
			return nil, 0, err
		}
	}
	time.Sleep(rest)
	began := time.Now()
	err = Together(n, func(i int) error {
		for len(each[i]) == 0 || !t.over(began, n) {
			id, sent := messageID(sessions[i], len(each[i])), time.Now()
			if err := t.Accept(ctx, sessions[i], id); err != nil {
				return err
			}
			each[i] = append(each[i], Micros(time.Since(sent)))
		}
		return nil
	})
	if elapsed = time.Since(began); err != nil {
		return nil, 0, err
	}
	for i, session := range sessions {
		if !t.KeepsRepeats {
			err = t.Accept(ctx, session, messageID(session, 0))
		}
		if err = errors.Join(err, t.verify(ctx, session, Tally{Messages: len(each[i])})); err != nil {
			return nil, 0, err
		}
	}
	return slices.Concat(each...), elapsed, nil
}

func stepOne(ctx context.Context, t *trial) (float64, error) {
	steps, elapsed, err := t.step(ctx, 1)
	return Micros(elapsed) / float64(steps), err
}

func stepMany(ctx context.Context, t *trial) (float64, error) {
	steps, elapsed, err := t.step(ctx, crowd)
	return float64(steps) / elapsed.Seconds(), err
}

// step runs one turn in each of n sessions. The clock starts once all are in
// their first model request and ends with the last request of the last, so it
// covers whole steps and neither the start nor the end of a turn.
func (t *trial) step(ctx context.Context, n int) (steps int, elapsed time.Duration, err error) {
	var began time.Time
	arrived, release, finished := make(chan struct{}, n), make(chan struct{}), make(chan time.Time, n)
	letGo := sync.OnceFunc(func() {
		began = time.Now()
		close(release)
	})
	defer letGo()

	sessions, asked, ran := make([]string, n), make([]int, n), make([]int, n)
	for i := range sessions {
		model := func() bool {
			if asked[i] == 0 {
				arrived <- struct{}{}
				<-release
			} else if t.over(began, n) {
				finished <- time.Now()
				return false
			}
			asked[i]++
			return true
		}
		if sessions[i], err = t.create(ctx, script{model, func(context.Context) error { ran[i]++; return nil }}); err != nil {
			return 0, 0, err
		}
		if err = t.Start(ctx, sessions[i], messageID(sessions[i], 0)); err != nil {
			return 0, 0, err
		}
	}
	for range n {
		if _, err := await(ctx, arrived, "a first model request"); err != nil {
			return 0, 0, err
		}
	}
	letGo()
	for range n {
		at, err := await(ctx, finished, "a last model request")
		if err != nil {
			return 0, 0, err
		}
		elapsed = max(elapsed, at.Sub(began))
	}
	for i, session := range sessions {
		if ran[i] != asked[i] {
			return 0, 0, fmt.Errorf("session %s ran %d calls of %d", session, ran[i], asked[i])
		}
		if err := errors.Join(t.Wait(ctx, session, messageID(session, 0)), t.verify(ctx, session, Tally{Messages: 1, Calls: ran[i]})); err != nil {
			return 0, 0, err
		}
		steps += ran[i]
	}
	return steps, elapsed, nil
}

// sample repeats f for the trial's duration, and returns the median.
func (t *trial) sample(f func(n int) (time.Duration, error)) (median float64, n int, err error) {
	var samples []float64
	for began := time.Now(); len(samples) < minSamples || time.Since(began) < t.duration; {
		d, err := f(len(samples))
		if err != nil {
			return 0, 0, err
		}
		if d <= 0 {
			return 0, 0, errors.New("an effect came before its cause")
		}
		samples = append(samples, Micros(d))
	}
	return Median(samples), len(samples), nil
}

func wake(ctx context.Context, t *trial) (float64, error) {
	called := make(chan time.Time, 1)
	session, err := t.create(ctx, script{model: func() bool { called <- time.Now(); return false }})
	if err != nil {
		return 0, err
	}
	median, n, err := t.sample(func(n int) (time.Duration, error) {
		time.Sleep(rest)
		id, sent := messageID(session, n), time.Now()
		if err := t.Start(ctx, session, id); err != nil {
			return 0, err
		}
		at, err := await(ctx, called, "the model request")
		if err != nil {
			return 0, err
		}
		return at.Sub(sent), t.Wait(ctx, session, id)
	})
	if err != nil {
		return 0, err
	}
	return median, t.verify(ctx, session, Tally{Messages: n})
}

func stop(ctx context.Context, t *trial) (float64, error) {
	median, _, err := t.sample(func(int) (time.Duration, error) {
		running, ended := make(chan struct{}), make(chan time.Time, 1)
		session, err := t.create(ctx, script{func() bool { return true }, func(ctx context.Context) error {
			close(running)
			<-ctx.Done()
			ended <- time.Now()
			return ctx.Err()
		}})
		if err != nil {
			return 0, err
		}
		id := messageID(session, 0)
		if err := t.Start(ctx, session, id); err != nil {
			return 0, err
		}
		if _, err := await(ctx, running, "the call"); err != nil {
			return 0, err
		}
		time.Sleep(rest)
		requested := time.Now()
		if err := t.Stop(ctx, session); err != nil {
			return 0, err
		}
		at, err := await(ctx, ended, "the end of the call's context")
		if err != nil {
			return 0, err
		}
		return at.Sub(requested), errors.Join(t.Wait(ctx, session, id), t.verify(ctx, session, Tally{Messages: 1, Stopped: true}))
	})
	return median, err
}
