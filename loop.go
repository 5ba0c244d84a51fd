package steerway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steerway/steerway/event"
)

// A model request that gives no sign of life for this long is tried again.
const stallAfter = 5 * time.Minute

var errStalled = fmt.Errorf("the model sent nothing for %v", stallAfter)

// loop is the built-in loop. It uses nothing of a turn that an [Agent.Loop]
// cannot.
func (a *agent) loop(ctx context.Context, turn *Turn) error {
	for {
		step, err := turn.Next(ctx)
		if step == nil {
			return err
		}
		if !step.Replied() {
			request := Request{Session: turn.Session().ID(), Instructions: step.Instructions(), History: step.History(), Tools: a.specs}
			reply, err := a.generate(step.Context(), request, step.Emit)
			if err != nil {
				err = step.Fail(ctx, err)
			} else {
				err = step.Reply(ctx, reply)
			}
			if err != nil {
				return err
			}
		}
		if err := step.Run(ctx); err != nil {
			return err
		}
	}
}

func (a *agent) generate(ctx context.Context, request Request, emit func(Chunk)) (event.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallAfter, func() { cancel(errStalled) })
	defer stall.Stop()

	reply, err := a.Model.Generate(ctx, request, func(chunk Chunk) {
		stall.Reset(stallAfter)
		emit(chunk)
	})
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		err = &RetryError{Err: errStalled}
	}
	return reply, err
}
