package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/store"
)

// A figure is one result of a growth measure.
type figure struct {
	name, unit string
	value      float64
	// atMost is its target, unless nil.
	atMost *float64
}

// growth is one part on one store at one size.
type growth struct {
	options
	dbs   *databases
	store string
	size  int
}

// openEmpty opens a new database.
func (g growth) openEmpty(ctx context.Context) (store.Store, error) {
	db, err := g.dbs.create(ctx, g.store)
	if err != nil {
		return nil, err
	}
	return db.open(ctx)
}

var growthParts = map[string]struct {
	usualSize float64
	run       func(context.Context, growth) ([]figure, error)
}{
	"long":    {100_000, longSession},
	"idle":    {100_000, func(ctx context.Context, g growth) ([]figure, error) { return restingSessions(ctx, g, false) }},
	"parked":  {100_000, func(ctx context.Context, g growth) ([]figure, error) { return restingSessions(ctx, g, true) }},
	"stream":  {2_000, streams},
	"steer":   {30, steerDuringEdits},
	"timers":  {100_000, sleepingTimers},
	"due":     {10_000, timersFallingDue},
	"outbox":  {500, outboxCost},
	"worker":  {100, workerSteps},
	"history": {100_000, forEachProvider(historyCPU)},
	"running": {100_000, forEachProvider(historyMemory)},
}

// grow prints each part's figures once it has them, since the whole takes long.
func grow(ctx context.Context, o options, dbs *databases, out io.Writer) error {
	const row = "%-9s %-42s %12s %-7s %-8s %s\n"
	if !o.json {
		fmt.Fprintf(out, row, "store", "measure", "value", "unit", "target", "met")
	}
	for _, scale := range o.scales {
		for _, store := range o.stores {
			for _, name := range o.parts {
				part := growthParts[name]
				size := int(math.Ceil(part.usualSize * scale))
				figures, err := part.run(ctx, growth{o, dbs, store, size})
				if err != nil {
					return fmt.Errorf("%s at %d on %s: %w", name, size, store, err)
				}
				for _, f := range figures {
					r := measure.Result{Measure: name + "_" + strconv.Itoa(size) + "_" + f.name, Store: store, System: steerwayName, Value: f.value}
					target, met := "-", "-"
					if f.atMost != nil {
						target, met = "≤ "+number(*f.atMost), yesNo(f.value <= *f.atMost)
					}
					if o.json {
						err = measure.WriteJSON(out, []measure.Result{r})
					} else {
						_, err = fmt.Fprintf(out, row, store, r.Measure, number(f.value), f.unit, target, met)
					}
					if err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
