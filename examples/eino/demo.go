package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/steerway/steerway/event"
)

// demo plays a person who changes their mind while the tests run, after the model
// has decided to deploy.
func demo(ctx context.Context, out io.Writer) (err error) {
	steered := make(chan struct{})
	config, err := releaseAgent(func(ctx context.Context) error { return until(ctx, steered) })
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "steerway-eino")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	rt, err := start(ctx, dir, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()

	s := rt.Session("demo")
	if _, err := s.Followup(ctx, "Release to production."); err != nil {
		return err
	}
	for e, err := range s.Events(ctx, 0) {
		if err != nil {
			return err
		}
		switch body := e.Body.(type) {
		case *event.InboxAccepted:
			fmt.Fprintf(out, "you (%s): %s\n", body.Mode, body.Text)
		case *event.StepReplied:
			fmt.Fprintf(out, "agent: %s\n", body.Text)
			for _, call := range body.Calls {
				fmt.Fprintf(out, "  wants %s %s\n", call.Tool, call.Input)
			}
			if body.Step == 1 {
				if _, err := s.Steer(ctx, "Wait, staging only."); err != nil {
					return err
				}
				close(steered)
			}
		case *event.CallFinished:
			fmt.Fprintf(out, "  %s: %s\n", body.Tool, body.Status)
		case *event.TurnEnded:
			fmt.Fprintf(out, "turn %s\n", body.Outcome)
			return nil
		}
	}
	return ctx.Err()
}

func until[T any](ctx context.Context, done <-chan T) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
