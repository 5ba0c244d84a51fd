package main

import (
	"cmp"
	"context"
	"strconv"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type historyCommand struct {
	sessionFlags
	Limit  int   `placeholder:"N" help:"How many of the latest entries to print (default: 200, at most 1000)."`
	Before int64 `placeholder:"SEQ" help:"Print earlier entries. The command names the number when it has left some out."`
}

func (historyCommand) Help() string {
	return `It includes what was summarised, redacted or rewound. The ids are those that rewind, fork and redact take.

Example:

    steerway history pr-42`
}

func (c historyCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		page, err := session.Transcript(ctx, event.TranscriptQuery{Before: c.Before, Limit: c.Limit})
		if err != nil {
			return err
		}
		if page.Next != 0 && !c.JSON {
			notef("for earlier entries: %s", c.hint("history", c.Session+" --before "+strconv.FormatInt(page.Next, 10)))
		}
		return c.print(page, cmp.Or(render.Transcript(page.Entries), "No entries."))
	})
}

type compactCommand struct {
	sessionFlags
}

func (compactCommand) Help() string {
	return `The summary is made before the next step, or at once if no turn is open. That also happens by itself before the context window fills. The log and the transcript keep everything.

Example:

    steerway compact pr-42`
}

func (c compactCommand) Run(sig signals) error {
	return c.useForWork(sig.first, func(ctx context.Context, session *client.Session) error {
		info, err := session.Compact(ctx)
		if err != nil {
			return err
		}
		return c.print(info, render.Text("Asked for a summary. To see how it ends: "+c.hint("watch", c.Session)))
	})
}

type redactCommand struct {
	sessionFlags
	Message string `arg:"" help:"The message's id, which history shows."`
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
