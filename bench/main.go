// Bench measures Steerway beside DBOS and bare commits, as it grows, and as a
// shared server. README.md says what each figure means.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/steerway/steerway/bench/internal/measure"
)

type options struct {
	plan              measure.Plan
	systems, stores   []string
	dbosPool          int
	json              bool
	chart, cpuProfile string

	growth        bool
	parts         []string
	scales        []float64
	phase, settle time.Duration

	shared, smoke bool
	rows          []string
	binary        string
}

func main() {
	// As in steerway serve. It holds for the whole process, and so for every system.
	_, _ = modernc.Fdatasync(true)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if job := os.Getenv(childVariable); job != "" {
		err = runChild(ctx, job)
	} else {
		err = run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string, progress io.Writer) (options, error) {
	o := options{scales: []float64{1, 10}}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	o.plan.Flags(flags, 800*time.Millisecond)
	measure.Choice(flags, &o.systems, "systems", []string{steerwayName, dbosName, floorName})
	measure.Choice(flags, &o.stores, "stores", []string{onSQLite, onPostgres})
	flags.IntVar(&o.dbosPool, "dbos-pool", 8, "DBOS's connections")
	flags.BoolVar(&o.json, "json", false, "print only a line of JSON for each figure")
	flags.StringVar(&o.chart, "chart", "", "also draw the medians in this SVG `file`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "profile the rounds, or with -growth the long session, the steps with long histories, the HTTP server or the timers that fall due, into this `file`")
	flags.BoolVar(&o.growth, "growth", false, "take the growth measures instead")
	measure.Choice(flags, &o.parts, "parts", []string{"long", "idle", "parked", "stream", "steer", "timers", "due", "outbox", "worker", "history", "running"})
	flags.Func("scale", "with -growth, a comma-separated `list` of multiples of the usual sizes (default 1,10)", func(list string) error {
		o.scales = nil
		for word := range strings.SplitSeq(list, ",") {
			scale, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
			if err != nil || !(scale > 0 && scale <= 1000) {
				return fmt.Errorf("%q is not a number above 0 and up to 1000", word)
			}
			o.scales = append(o.scales, scale)
		}
		return nil
	})
	flags.DurationVar(&o.phase, "phase", 10*time.Second, "with -growth, how long to time each condition of the streams")
	flags.DurationVar(&o.settle, "settle", 12*time.Second, "with -growth, how long sessions rest before memory is read")
	flags.BoolVar(&o.shared, "shared", false, "put the steerway command under the loads of a shared server instead")
	measure.Choice(flags, &o.rows, "rows", sharedRowNames())
	flags.BoolVar(&o.smoke, "smoke", false, "with -shared, use tiny sizes and judge no time")
	flags.StringVar(&o.binary, "binary", "", "with -shared, run this `program` instead of building one")
	_ = flags.Parse(args) // it exits on an error

	if o.plan.Progress = progress; o.json {
		o.plan.Progress = io.Discard
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; -help lists them", flags.Arg(0))
	case o.chart != "" && (o.growth || len(o.systems) < len(chartSystems)):
		return o, errors.New("-chart draws all three systems; leave out -systems and -growth")
	case o.shared && (o.growth || o.json || o.chart != "" || o.cpuProfile != ""):
		return o, errors.New("-shared only prints its table; leave out -growth, -json, -chart and -cpuprofile")
	case o.dbosPool < 2:
		return o, errors.New("-dbos-pool must be at least 2, since DBOS listens on one connection")
	case o.phase <= 0 || o.phase > 20*time.Second:
		return o, errors.New("-phase must be above 0 and at most 20s, since the server soon drops a stuck watcher")
	}
	return o, o.plan.Check()
}

func run(ctx context.Context, args []string, out, progress io.Writer) (err error) {
	o, err := parse(args, progress)
	if err != nil {
		return err
	}
	dbs, err := newDatabases()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dbs.remove()) }()
	if o.shared {
		return runShared(ctx, o, dbs, out)
	}
	if o.growth {
		return grow(ctx, o, dbs, out)
	}

	results, err := compare(ctx, o, dbs)
	if err != nil {
		return err
	}
	if o.json {
		err = measure.WriteJSON(out, results)
	} else {
		err = writeTable(out, o.stores, results)
	}
	if o.chart != "" {
		err = errors.Join(err, writeChart(o.chart, o, results))
	}
	return err
}

// profiled runs f, and profiles it unless path is empty.
func profiled(path string, f func() error) error {
	if path == "" {
		return f()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = f()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
