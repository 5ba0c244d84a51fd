package main

import (
	"context"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/internal/cli/render"
)

type compactCommand struct {
	sessionFlags
}

func (compactCommand) Help() string {
	return `The summary is made before the next step, or at once if no turn is open. That also happens by itself before the context window fills. The log and the transcript keep everything.

Example:

    steerway compact pr-42`
}

func (c compactCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		info, err := session.Compact(ctx)
		if err != nil {
			return err
		}
		return c.print(info, render.Text("Asked for a summary. To see how it ends: "+c.hint("watch", c.Session)))
	})
}

type redactCommand struct {
	sessionFlags
	Message string `arg:"" help:"The message's id, which watch shows."`
}

func (redactCommand) Help() string {
	return `Use it when the provider refuses a message, and so every request after it. The model gets a placeholder from then on. Any summary made from it is discarded. The log and the transcript keep the message.

Example:

    steerway redact pr-42 m2`
}

func (c redactCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		receipt, err := session.Redact(ctx, c.Message)
		if err != nil {
			return err
		}
		return c.print(receipt, render.Text("Redacted "+receipt.ID+": the model gets a placeholder from now on. The log keeps the message."))
	})
}
