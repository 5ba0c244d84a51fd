package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

const fillers, startUps = 256, 7

type footprint struct{ Resident, Goroutines float64 }

// restingSessions compares a process that has run g.size sessions until they are
// idle, or parked on an approval, with one that has run a single such session. It
// then compares start-ups on its store and on an empty one.
func restingSessions(ctx context.Context, g growth, parked bool) (_ []figure, err error) {
	var single, full, empty database
	for _, db := range []*database{&single, &full, &empty} {
		if *db, err = g.dbs.create(ctx, g.store); err != nil {
			return nil, err
		}
	}
	var one, all footprint
	if err := (job{Kind: "rest", Database: single, Sessions: 1, Parked: parked, Settle: g.settle}).run(ctx, &one); err != nil {
		return nil, err
	}
	if err := (job{Kind: "rest", Database: full, Sessions: g.size, Parked: parked, Settle: g.settle}).run(ctx, &all); err != nil {
		return nil, err
	}

	times := map[database][]float64{}
	for range 1 + startUps {
		for _, db := range []database{empty, full} {
			var micros float64
			if err := (job{Kind: "start", Database: db}).run(ctx, &micros); err != nil {
				return nil, err
			}
			times[db] = append(times[db], micros)
		}
	}
	// The first start-up of the empty store made its tables.
	emptyTime, fullTime := measure.Median(times[empty][1:]), measure.Median(times[full][1:])
	return []figure{
		{"resident", "MiB", all.Resident / (1 << 20), nil},
		{"resident_each", "bytes", max(0, all.Resident-one.Resident) / float64(g.size), new(1000.0)},
		{"goroutines_added", "", max(0, all.Goroutines-one.Goroutines), new(0.0)},
		{"startup_empty", "µs", emptyTime, nil},
		{"startup", "µs", fullTime, nil},
		{"startup_ratio", "×", fullTime / emptyTime, new(2.0)},
	}, nil
}

func openResting(ctx context.Context, j job) (*steerway.Runtime, error) {
	s, err := j.Database.open(ctx)
	if err != nil {
		return nil, err
	}
	model := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		return reply(req, j.Parked), nil
	}
	act := steerway.Tool{Name: "act", Approval: steerway.Always, Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	return newRuntime(s, steerway.Agent{Model: steerwaytest.ModelFunc(model), Tools: []steerway.Tool{act}})
}

// rest is a child's job: it runs the sessions, and prints its footprint.
func rest(ctx context.Context, j job) (err error) {
	rt, err := openResting(ctx, j)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	err = measure.Together(fillers, func(i int) error {
		for ; i < j.Sessions; i += fillers {
			s := rt.Session("s" + strconv.Itoa(i))
			r, err := s.Followup(ctx, measure.Text)
			if err == nil {
				_, err = s.Wait(ctx, r.ID, event.UntilDone)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}

	time.Sleep(j.Settle)
	// Go would give the free memory back by itself, but over minutes.
	runtime.GC()
	debug.FreeOSMemory()
	f := footprint{Goroutines: math.Inf(1)}
	for range 5 { // a poll may be under way
		f.Goroutines = min(f.Goroutines, float64(runtime.NumGoroutine()))
		time.Sleep(10 * time.Millisecond)
	}
	if f.Resident, err = resident(os.Getpid()); err != nil {
		return err
	}
	return errors.Join(verifyResting(ctx, rt, j), json.NewEncoder(os.Stdout).Encode(f))
}

func verifyResting(ctx context.Context, rt *steerway.Runtime, j job) error {
	query, found := event.SessionQuery{Status: event.Idle, Limit: 1000}, 0
	if j.Parked {
		query.Status = event.Waiting
	}
	for more := true; more; {
		page, err := rt.Sessions(ctx, query)
		if err != nil {
			return err
		}
		for _, s := range page.Sessions {
			found += count(s.Turn == 1)
		}
		query.After, more = page.Next, page.Next != ""
	}
	if found != j.Sessions {
		return fmt.Errorf("%d sessions of %d are %s", found, j.Sessions, query.Status)
	}
	return nil
}

// startUp is a child's job: it prints how long a runtime takes to be ready.
func startUp(ctx context.Context, j job) error {
	began := time.Now()
	rt, err := openResting(ctx, j)
	if err != nil {
		return err
	}
	err = rt.Ready(ctx)
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(measure.Micros(time.Since(began))), rt.Close())
}
