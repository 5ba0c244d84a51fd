package main

import (
	"context"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/view"
)

// printAside waits for the answer to a side question, and prints it.
func (c sendCommand) printAside(ctx context.Context, conn *host.Conn, id string) error {
	var receipt event.Receipt
	// A side question ends with its server, so there is no waiting for the next.
	if err := acrossRestarts(ctx, conn, c.Session, false, func(ctx context.Context, session *client.Session) (err error) {
		receipt, err = session.Wait(ctx, id, event.UntilDone)
		return err
	}); err != nil {
		return err
	}
	var err error
	if c.JSON {
		err = printJSON(receipt)
	} else if receipt.Answer != "" {
		err = printAnswer(receipt.Answer)
	}
	switch {
	case err != nil || receipt.State == event.MessageCompleted:
		return err
	case receipt.State == event.MessageUnanswered:
		return exitWith(exitTurnFailed, "%s", view.Unread(receipt))
	}
	return result{Receipt: receipt}.exitError()
}
