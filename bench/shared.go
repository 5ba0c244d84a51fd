package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A sharedRow is one way in which a tenant, a provider or sheer size could take
// a shared server down.
type sharedRow struct {
	name string
	run  func(*trial)
	// only is the one store to which the row applies, if it is not empty.
	only string
}

var sharedRows = []sharedRow{
	{name: "inbox", run: floodedInbox},
	{name: "readers", run: replayingReaders},
	{name: "pending", run: readsOfALargeInbox},
	{name: "images", run: imagesAtOnce},
	{name: "streams", run: tooManyStreams},
	{name: "fairness", run: steerBesideABacklog},
	{name: "ratelimit", run: rateLimitedHost},
	{name: "outage", run: hostOutage},
	{name: "recent", run: recentSessions},
	{name: "workers", run: idleWorkers, only: onPostgres},
	{name: "unserved", run: unservedAgent},
	{name: "delegate", run: manyDelegations},
}

func sharedRowNames() (names []string) {
	for _, row := range sharedRows {
		names = append(names, row.name)
	}
	return names
}

// A trial is one row on one store. Its first failure ends its context, so that
// all later requests return at once and a row needs no error handling.
type trial struct {
	options
	ctx  context.Context
	fail context.CancelCauseFunc
	row  string
	dbs  *databases
	db   database
	host *modelHost
	out  io.Writer
	// dir has the servers' config, logs, data folder and workspace.
	dir string

	servers    []*serverProcess
	background sync.WaitGroup
	missed     bool
}

const sharedLine = "%-9s %-10s %-58s %10s  %-10s %s\n"

// runShared prints each figure once it has it, and fails if any row missed.
func runShared(ctx context.Context, o options, dbs *databases, out io.Writer) (err error) {
	if o.binary == "" {
		if o.binary, err = buildSteerway(ctx, dbs.dir); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, sharedLine, "store", "row", "figure", "got", "must be", "met")
	var misses []error
	for _, store := range o.stores {
		for _, row := range sharedRows {
			if !slices.Contains(o.rows, row.name) || row.only != "" && row.only != store {
				continue
			}
			if err := runTrial(ctx, o, dbs, store, row, out); err != nil {
				misses = append(misses, fmt.Errorf("%s on %s: %w", row.name, store, err))
			}
			if ctx.Err() != nil {
				return errors.Join(misses...)
			}
		}
	}
	return errors.Join(misses...)
}

func runTrial(ctx context.Context, o options, dbs *databases, store string, row sharedRow, out io.Writer) error {
	db, err := dbs.create(ctx, store)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	t := &trial{options: o, row: row.name, dbs: dbs, db: db, out: out, dir: filepath.Join(dbs.dir, row.name+"-"+store)}
	if store == onSQLite {
		t.db.Address = filepath.Join(t.dir, "data", "steerway.db") // where the server keeps it
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(t.dir, "data"), 0o700), os.Mkdir(filepath.Join(t.dir, "workspace"), 0o700)); err != nil {
		return err
	}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	t.host = newModelHost(t.ctx)
	defer t.host.Close()

	var load float64
	_, err = fmt.Sscan(t.read("/proc/loadavg"), &load)
	t.check(err)
	t.note("the machine's load average before it", load)
	row.run(t)

	err = context.Cause(t.ctx)
	t.fail(nil)
	for _, s := range t.servers {
		s.kill()
	}
	t.background.Wait()
	if err == nil && t.missed {
		err = errors.New("a figure is not what it must be")
	}
	return err
}

// sized picks the full size or the smoke run's.
func sized[T any](t *trial, full, smoke T) T {
	if t.smoke {
		return smoke
	}
	return full
}

func (t *trial) check(err error) {
	if err != nil {
		t.fail(err)
	}
}

func (t *trial) read(path string) string {
	content, err := os.ReadFile(path)
	t.check(err)
	return string(content)
}

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

// until returns once the condition holds, or the trial has failed.
func (t *trial) until(condition func() bool) {
	for t.ctx.Err() == nil && !condition() {
		t.sleep(time.Millisecond)
	}
}

// count calls f for 0 to n-1, atOnce at a time, and counts the true results.
func (t *trial) count(n, atOnce int, f func(i int) bool) int {
	var next, total atomic.Int64
	var group sync.WaitGroup
	for range atOnce {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && t.ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if f(i) {
					total.Add(1)
				}
			}
		})
	}
	group.Wait()
	return int(total.Load())
}

// each is count for work that has no result.
func (t *trial) each(n, atOnce int, f func(i int)) {
	t.count(n, atOnce, func(i int) bool { f(i); return true })
}

// milliseconds returns how long f took.
func milliseconds(f func()) float64 {
	start := time.Now()
	f()
	return time.Since(start).Seconds() * 1000
}

// note prints a figure that has no target.
func (t *trial) note(figure string, got float64) { t.print(figure, got, "-", "-") }

func (t *trial) exactly(figure string, got, want int) {
	t.judge(figure, float64(got), fmt.Sprint(want), got == want)
}

func (t *trial) atMost(figure string, got, limit float64) {
	t.judge(figure, got, "≤ "+short(limit), got <= limit)
}

// timedAtMost is atMost for a figure that depends on the machine's speed. A smoke
// run does not judge it.
func (t *trial) timedAtMost(figure string, got, limit float64) {
	if t.smoke {
		t.note(figure, got)
	} else {
		t.atMost(figure, got, limit)
	}
}

func (t *trial) judge(figure string, got float64, target string, met bool) {
	t.missed = t.missed || !met
	t.print(figure, got, target, yesNo(met))
}

// print leaves out what was measured after a failure, which means nothing.
func (t *trial) print(figure string, got float64, target, met string) {
	if t.ctx.Err() == nil {
		fmt.Fprintf(t.out, sharedLine, t.db.Store, t.row, figure, short(got), target, met)
	}
}

// short writes a number with at most two decimals.
func short(x float64) string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.2f", x), "0"), ".")
}
