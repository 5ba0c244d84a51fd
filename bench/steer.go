package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/bench/internal/measure"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

const (
	// editPiece is the time between two pieces of a streamed edit.
	editPiece = 20 * time.Millisecond
	// editPieces is how many pieces one edit has.
	editPieces = 10
	// steerPatience ends a run in which a steer is never read.
	steerPatience = 30 * time.Second
	steerText     = "Leave the other files alone."
)

// editor is a model that streams edits without end, until it reads the steer.
type editor struct {
	// streaming gets a value once a reply has begun its first edit.
	streaming chan struct{}
	// asked gets the time of the request that has the steer.
	asked chan time.Time
}

func (e editor) generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	now := time.Now()
	for _, entry := range req.History {
		if entry.Role == event.UserRole && entry.Text == steerText {
			e.asked <- now
			return event.Reply{Text: "Stopped."}, nil
		}
	}
	ticker := time.NewTicker(editPiece)
	defer ticker.Stop()
	for piece := 0; ; piece++ {
		chunk := steerway.CallChunk{Index: piece / editPieces, Input: "text "}
		switch piece % editPieces {
		case 0:
			chunk.ID, chunk.Tool, chunk.Input = "c"+strconv.Itoa(chunk.Index), "edit", `{"text":"`
		case editPieces - 1:
			chunk.Input = `"}`
		}
		emit(steerway.Chunk{Call: &chunk})
		if piece == 0 {
			e.streaming <- struct{}{}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return event.Reply{}, ctx.Err()
		}
	}
}

// steerDuringEdits times g.size steers, each in a session of its own.
func steerDuringEdits(ctx context.Context, g growth) (_ []figure, err error) {
	s, err := g.openEmpty(ctx)
	if err != nil {
		return nil, err
	}
	var edits atomic.Int64
	model := editor{streaming: make(chan struct{}, 1), asked: make(chan time.Time, 1)}
	rt, err := newRuntime(s, steerway.Agent{Model: steerwaytest.ModelFunc(model.generate), Tools: []steerway.Tool{{
		Name: "edit", Effect: event.Write,
		Run: func(context.Context, *steerway.Call) (string, error) { return fmt.Sprint(edits.Add(1)), nil },
	}}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	waits := make([]float64, g.size)
	for i := range waits {
		// The steers fall on different pieces of the first three edits.
		wait, err := model.timeSteer(ctx, rt.Session("s"+strconv.Itoa(i)), time.Duration(i%(3*editPieces))*editPiece)
		if err != nil {
			return nil, err
		}
		waits[i] = math.Round(measure.Micros(wait) / 1000)
	}
	if n := edits.Load(); n > 0 {
		return nil, fmt.Errorf("%d edits ran over a steer", n)
	}
	return []figure{
		{"median", "ms", measure.Median(waits), new(1000.0)},
		{"worst", "ms", measure.Quantile(waits, 1), new(1000.0)},
	}, nil
}

// timeSteer steers a reply that has streamed edits for the time lead. It returns
// how long it took from the send until the model was asked again.
func (e editor) timeSteer(ctx context.Context, session *steerway.Session, lead time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, steerPatience)
	defer cancel()
	if _, err := session.Send(ctx, event.Message{Text: "Edit every file."}); err != nil {
		return 0, err
	}
	select {
	case <-e.streaming:
	case <-ctx.Done():
		return 0, fmt.Errorf("the model was not asked: %w", ctx.Err())
	}
	time.Sleep(lead)
	sent := time.Now()
	receipt, err := session.Send(ctx, event.Message{Text: steerText, Mode: event.Steer})
	if err != nil {
		return 0, err
	}
	select {
	case asked := <-e.asked:
		_, err = session.Wait(ctx, receipt.ID, event.UntilDone)
		return asked.Sub(sent), err
	case <-ctx.Done():
		return 0, fmt.Errorf("the model never read the steer: %w", ctx.Err())
	}
}
