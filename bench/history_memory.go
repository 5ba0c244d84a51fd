package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/steerway/steerway/bench/internal/measure"
)

// tokensPerHeldSession gives the usual size two groups of 25 sessions.
const tokensPerHeldSession = 4000

// memoryUse is a process's memory, in bytes.
type memoryUse struct {
	// Live is the heap that a collection leaves, and the stacks.
	Live float64
	// Resident is read once Go has given back what is free, and Uncollected before that.
	Resident, Uncollected float64
}

// historyMemory reports what each session of a second group adds to a process, so that
// what the first group has warmed, such as the database's cache, is left out.
func historyMemory(ctx context.Context, g growth, provider, url string) ([]figure, error) {
	db, err := g.dbs.create(ctx, g.store)
	if err != nil {
		return nil, err
	}
	var use [2]memoryUse
	sessions := 1 + (g.size-1)/tokensPerHeldSession
	if err := (job{Kind: "hold", Database: db, Sessions: sessions, Provider: provider, URL: url, Tokens: g.size}).run(ctx, &use); err != nil {
		return nil, err
	}
	each := float64(sessions << 20)
	return []figure{
		{provider + "_process", "MiB", use[1].Resident / (1 << 20), nil},
		{provider + "_live", "MiB", (use[1].Live - use[0].Live) / each, nil},
		{provider + "_resident", "MiB", (use[1].Resident - use[0].Resident) / each, new(1.0)},
		{provider + "_uncollected", "MiB", (use[1].Uncollected - use[0].Uncollected) / each, nil},
	}, nil
}

// holdSessions is a child's job. Twice, it fills j.Sessions sessions and leaves each waiting
// for the model's reply. It prints its memory after each group.
func holdSessions(ctx context.Context, j job) (err error) {
	rt, err := openHistoryRuntime(ctx, j.Database, j.Provider, j.URL)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	var use [2]memoryUse
	for group := range use {
		err := measure.Together(j.Sessions, func(i int) error {
			session := "s" + strconv.Itoa(group*j.Sessions+i)
			if _, err := rt.fill(ctx, session, j.Tokens); err != nil {
				return err
			}
			if _, err := rt.Session(session).Followup(ctx, heldReply); err != nil {
				return err
			}
			select {
			case <-rt.held:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if err != nil {
			return err
		}
		if use[group], err = ownMemory(); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(use)
}

func ownMemory() (use memoryUse, err error) {
	if use.Uncollected, err = resident(os.Getpid()); err != nil {
		return use, err
	}
	runtime.GC()
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	use.Live = float64(stats.HeapAlloc + stats.StackInuse)
	use.Resident, err = resident(os.Getpid())
	return use, err
}
