package main

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

// outboxSteps is how many steps each turn has. Only a turn's start and end add to the outbox.
const outboxSteps = 10

// switchedOutbox is a store whose commits can be made to leave their changes out.
type switchedOutbox struct {
	store.Store
	off atomic.Bool
}

func (s *switchedOutbox) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	for _, tx := range txs {
		for i := range tx {
			if s.off.Load() {
				tx[i].Changes = nil
			}
		}
	}
	return s.Store.Commit(ctx, txs)
}

// outboxCost times g.size pairs of turns, of which one stores its changes and the other does not.
func outboxCost(ctx context.Context, g growth) (_ []figure, err error) {
	inner, err := g.openEmpty(ctx)
	if err != nil {
		return nil, err
	}
	s := &switchedOutbox{Store: inner}
	model := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		return reply(req, req.History[len(req.History)-1].Step < outboxSteps-1), nil
	}
	act := steerway.Tool{Name: "act", Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
	rt, err := newRuntime(s, steerway.Agent{Model: steerwaytest.ModelFunc(model), Tools: []steerway.Tool{act}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	system, steps := steerwaySystem{rt}, map[bool][]float64{}
	for i := range 2 * g.size {
		session, off := "s"+strconv.Itoa(i), i%2 == 1
		s.off.Store(off)
		if err := system.Create(ctx, session); err != nil {
			return nil, err
		}
		began := time.Now()
		if err := errors.Join(system.Start(ctx, session, "m"), system.Wait(ctx, session, "m")); err != nil {
			return nil, err
		}
		steps[off] = append(steps[off], measure.Micros(time.Since(began))/outboxSteps)
	}
	with, without := measure.Median(steps[false]), measure.Median(steps[true])
	return []figure{{"step_without", "µs", without, nil}, {"step", "µs", with, nil}, {"ratio", "×", with / without, new(1.05)}}, nil
}
