package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store"
)

const (
	longID = "long"
	// A turn of the long session's past has this many messages and steps.
	pastMessages, pastSteps = 100, 10
	// Costs are medians over batches of the mean within one. Each batch has another
	// new session, so that it stays new.
	batches, batchSize = 30, 10
)

// longRun drives one turn at a time. Its agent has the default context window, so
// the long session is compacted as a real one would be.
type longRun struct {
	steerwaySystem
	stepsLeft, ran int
	// first and last are the times of the turn's model requests.
	first, last time.Time
	answered    chan struct{}
	sent        int
}

func openLongRun(s store.Store) (_ *longRun, err error) {
	r := &longRun{answered: make(chan struct{}, 1)}
	model := func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		if req.Compaction {
			return event.Reply{Text: measure.Text}, nil
		}
		if r.last = time.Now(); r.ran == 0 {
			r.first = r.last
		}
		r.stepsLeft--
		call := r.stepsLeft >= 0
		if !call {
			r.answered <- struct{}{}
		}
		return reply(req, call), nil
	}
	act := steerway.Tool{Name: "act", Run: func(context.Context, *steerway.Call) (string, error) { r.ran++; return "", nil }}
	r.Runtime, err = newRuntime(s, steerway.Agent{Model: steerwaytest.ModelFunc(model), Tools: []steerway.Tool{act}})
	return r, err
}

// turn returns how long its steps took.
func (r *longRun) turn(ctx context.Context, session, id string, steps int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	r.stepsLeft, r.ran = steps, 0
	if err := r.Start(ctx, session, id); err != nil {
		return 0, err
	}
	select {
	case <-r.answered:
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting for the turn of message %s: %w", id, ctx.Err())
	}
	err := r.Wait(ctx, session, id)
	if err == nil && r.ran != steps {
		err = fmt.Errorf("a turn ran %d calls of %d", r.ran, steps)
	}
	return r.last.Sub(r.first), err
}

func pastID(n int) string { return "past" + strconv.Itoa(n) }

func (r *longRun) newID() string {
	r.sent++
	return "new" + strconv.Itoa(r.sent)
}

// fill returns how many messages the long session took to reach its size.
func (r *longRun) fill(ctx context.Context, events int) (messages int, err error) {
	for seq := int64(0); seq < int64(events); messages += pastMessages {
		if err := measure.Together(pastMessages-1, func(i int) error { return r.Accept(ctx, longID, pastID(messages+1+i)) }); err != nil {
			return 0, err
		}
		if _, err := r.turn(ctx, longID, pastID(messages), pastSteps); err != nil {
			return 0, err
		}
		info, err := r.Session(longID).Info(ctx)
		if err != nil {
			return 0, err
		}
		seq = info.Seq
	}
	return messages, nil
}

var longCosts = [...]string{"send", "receipt", "old_receipt", "step"}

// batch returns the mean of each of longCosts. It looks up the ids that old gives.
func (r *longRun) batch(ctx context.Context, session string, old func(i int) string) (means [len(longCosts)]float64, err error) {
	var ids []string
	began := time.Now()
	for i := range batchSize {
		ids = append(ids, r.newID())
		if err := r.Accept(ctx, session, ids[i]); err != nil {
			return means, err
		}
	}
	sending := time.Since(began)

	lookUp := func(id string) error {
		receipt, err := r.Session(session).Receipt(ctx, id)
		if err == nil && (receipt.State != event.MessageCompleted || receipt.Text != measure.Text) {
			err = fmt.Errorf("message %s is %s, with %d bytes", id, receipt.State, len(receipt.Text))
		}
		return err
	}
	began = time.Now()
	for i := range batchSize {
		if err := lookUp(old(i)); err != nil {
			return means, err
		}
	}
	looking := time.Since(began)

	stepping, err := r.turn(ctx, session, r.newID(), batchSize)
	began = time.Now()
	for _, id := range ids {
		err = errors.Join(err, lookUp(id))
	}
	for i, d := range []time.Duration{sending, time.Since(began), looking, stepping} {
		means[i] = measure.Micros(d) / batchSize
	}
	return means, err
}

func (r *longRun) costs(ctx context.Context, messages int) (figures []figure, err error) {
	var samples [2][len(longCosts)][]float64 // of the new sessions, and of the long one
	for b := range batches {
		fresh := "new" + strconv.Itoa(b)
		if _, err := r.turn(ctx, fresh, pastID(0), 1); err != nil {
			return nil, err
		}
		for _, side := range []int{b % 2, 1 - b%2} {
			session, old := fresh, func(int) string { return pastID(0) }
			if side == 1 {
				// From all over its past, and none twice.
				session, old = longID, func(i int) string { return pastID((i*batches + b) * messages / (batches * batchSize)) }
			}
			means, err := r.batch(ctx, session, old)
			if err != nil {
				return nil, err
			}
			for i, mean := range means {
				samples[side][i] = append(samples[side][i], mean)
			}
		}
	}
	for i, name := range longCosts {
		fresh, long := measure.Median(samples[0][i]), measure.Median(samples[1][i])
		figures = append(figures, figure{name + "_new", "µs", fresh, nil}, figure{name, "µs", long, nil}, figure{name + "_ratio", "×", long / fresh, new(1.5)})
	}
	return figures, nil
}

// countingStore counts the events, and the bytes of events and values, that are read.
type countingStore struct {
	store.Store
	events, bytes atomic.Int64
}

func (c *countingStore) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	events, err := c.Store.Read(ctx, log, after, limit, maxBytes)
	c.events.Add(int64(len(events)))
	for _, e := range events {
		c.bytes.Add(int64(len(e)))
	}
	return events, err
}

func (c *countingStore) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	value, err := c.Store.Get(ctx, log, key)
	c.bytes.Add(int64(len(value)))
	return value, err
}

// during returns what f reads, and how long it takes.
func (c *countingStore) during(name string, f func() error) ([]figure, error) {
	events, bytes, began := c.events.Load(), c.bytes.Load(), time.Now()
	err := f()
	return []figure{
		{name + "_time", "µs", measure.Micros(time.Since(began)), nil},
		{name + "_events_read", "events", float64(c.events.Load() - events), nil},
		{name + "_bytes_read", "bytes", float64(c.bytes.Load() - bytes), nil},
	}, err
}

// longSession compares a session of g.size events with new ones. Each stage has
// a runtime of its own, which remembers nothing of the last.
func longSession(ctx context.Context, g growth) (figures []figure, err error) {
	db, err := g.dbs.create(ctx, g.store)
	if err != nil {
		return nil, err
	}
	stage := func(wrap func(store.Store) store.Store, f func(*longRun) error) error {
		s, err := db.open(ctx)
		if err != nil {
			return err
		}
		r, err := openLongRun(wrap(s))
		if err != nil {
			return err
		}
		return errors.Join(f(r), r.Close())
	}
	asItIs := func(s store.Store) store.Store { return s }

	var messages int
	if err := stage(asItIs, func(r *longRun) (err error) { messages, err = r.fill(ctx, g.size); return err }); err != nil {
		return nil, err
	}
	var counter countingStore
	err = stage(func(s store.Store) store.Store { counter.Store = s; return &counter }, func(r *longRun) error {
		opening, openErr := counter.during("open", func() error { _, err := r.Session(longID).Info(ctx); return err })
		// The first model request needs history too.
		turning, turnErr := counter.during("first_turn", func() error { _, err := r.turn(ctx, longID, "first", 1); return err })
		figures = append(opening, turning...)
		return errors.Join(openErr, turnErr)
	})
	if err != nil {
		return nil, err
	}
	err = stage(asItIs, func(r *longRun) error {
		if _, err := r.turn(ctx, longID, "warm", 1); err != nil {
			return err
		}
		return profiled(g.cpuProfile, func() error {
			costs, err := r.costs(ctx, messages)
			figures = append(costs, figures...)
			return err
		})
	})
	return figures, err
}
