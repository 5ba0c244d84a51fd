package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

// idling is what a process takes while it has nothing to do.
type idling struct {
	Resident float64
	// CPU is a share of one core.
	CPU float64
}

// sleepingTimers compares a process that has scheduled a message for tomorrow in each of
// g.size sessions with one that has scheduled none.
func sleepingTimers(ctx context.Context, g growth) ([]figure, error) {
	var none, all idling
	for sessions, into := range map[int]*idling{0: &none, g.size: &all} {
		db, err := g.dbs.create(ctx, g.store)
		if err != nil {
			return nil, err
		}
		if err := (job{Kind: "sleep", Database: db, Sessions: sessions, Settle: g.settle}).run(ctx, into); err != nil {
			return nil, err
		}
	}
	return []figure{
		{"resident_none", "MiB", none.Resident / (1 << 20), nil},
		{"resident", "MiB", all.Resident / (1 << 20), nil},
		{"cpu_none", "% core", 100 * none.CPU, nil},
		{"cpu", "% core", 100 * all.CPU, nil},
	}, nil
}

func schedule(ctx context.Context, rt *steerway.Runtime, sessions int, at func(i int) time.Time) error {
	return measure.Together(fillers, func(i int) error {
		for ; i < sessions; i += fillers {
			r, err := rt.Session("s"+strconv.Itoa(i)).Send(ctx, event.Message{Text: measure.Text, DeliverAt: at(i)})
			if err != nil {
				return err
			} else if r.WaitingOn != event.OnTime {
				return fmt.Errorf("message %d was due before it was stored; the machine is too busy for this measure", i)
			}
		}
		return nil
	})
}

// sleep is a child's job: it schedules the messages, and prints what it then takes to idle.
func sleep(ctx context.Context, j job) (err error) {
	rt, err := openResting(ctx, j)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	tomorrow := time.Now().Add(24 * time.Hour)
	if err := schedule(ctx, rt, j.Sessions, func(i int) time.Time { return tomorrow.Add(time.Duration(i) * time.Millisecond) }); err != nil {
		return err
	}
	time.Sleep(j.Settle)
	runtime.GC()
	debug.FreeOSMemory()
	before, began := ownCPU(), time.Now()
	time.Sleep(j.Settle)
	took := idling{CPU: float64(ownCPU()-before) / float64(time.Since(began))}
	took.Resident, err = resident(os.Getpid())
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(took))
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for other arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// timersFallingDue has g.size follow-ups fall due within one second, each in a session of its
// own, where it starts a turn. It times the last from the start of that second until it is stored.
func timersFallingDue(ctx context.Context, g growth) (_ []figure, err error) {
	s, err := g.openEmpty(ctx)
	if err != nil {
		return nil, err
	}
	var fired, early atomic.Int64
	last := make(chan time.Time, 1)
	// The sessions have left memory by then, as they would have in use.
	second := time.Now().Add(time.Second + time.Duration(g.size)*time.Millisecond)
	model := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		return reply(req, false), nil
	}
	rt, err := steerway.New(steerway.Config{Store: s, Agents: []steerway.Agent{{Model: steerwaytest.ModelFunc(model)}}, Observe: func(_, _ string, e event.Event) {
		if _, is := e.Body.(*event.InboxDue); is {
			if early.Add(int64(count(e.Time.Before(second)))); fired.Add(1) == int64(g.size) {
				last <- time.Now()
			}
		}
	}})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	if err := schedule(ctx, rt, g.size, func(i int) time.Time { return second.Add(time.Duration(i) * time.Second / time.Duration(g.size)) }); err != nil {
		return nil, err
	}
	var took time.Duration
	err = profiled(g.cpuProfile, func() error {
		select {
		case at := <-last:
			took = at.Sub(second)
			return nil
		case <-time.After(time.Until(second) + time.Minute):
			return fmt.Errorf("only %d of %d timers fired", fired.Load(), g.size)
		}
	})
	return []figure{{"last", "ms", measure.Micros(took) / 1000, new(3000.0)}, {"early", "", float64(early.Load()), new(0.0)}}, err
}
