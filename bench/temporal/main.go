// Temporal takes the benchmark's six measures on Temporal's development server,
// an optional peer. ../README.md has its settings.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/steerway/steerway/bench/internal/measure"
)

// name keeps anyone from taking the figures for those of a production cluster.
const name = "temporal-dev-server"

func main() {
	plan := measure.Plan{Progress: os.Stderr}
	plan.Flags(flag.CommandLine, 3*time.Second)
	program := flag.String("temporal", "temporal", "Temporal's command-line `program`")
	asJSON := flag.Bool("json", false, "print only a line of JSON for each figure")
	flag.Parse()
	if *asJSON {
		plan.Progress = io.Discard
	}

	results, err := run(plan, *program)
	if *asJSON {
		err = errors.Join(err, measure.WriteJSON(os.Stdout, results))
	} else {
		writeTable(results)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(plan measure.Plan, program string) (_ []measure.Result, err error) {
	if err := plan.Check(); err != nil {
		return nil, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	address, stopServer, err := startServer(program)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopServer()) }()
	agent := &measure.Agent{}
	t, err := connect(ctx, address, agent)
	if err != nil {
		return nil, err
	}
	defer t.Close()

	peer := &measure.Peer{System: t, Agent: agent, Name: name, Store: "sqlite"}
	if err := plan.Warm(ctx, peer); err != nil {
		return nil, err
	}
	if t.eager.Load() == 0 {
		return nil, errors.New("the server started no activity eagerly, so its figures would be unfair")
	}
	return plan.Run(ctx, []*measure.Peer{peer})
}

func writeTable(results []measure.Result) {
	for _, r := range results {
		for _, m := range measure.All {
			if m.Name == r.Measure {
				fmt.Printf("%s  %s  %-9s %9.0f %s ±%.0f%%\n", r.System, r.Store, r.Measure, r.Value, m.Unit(), 50*r.Spread)
			}
		}
	}
}
