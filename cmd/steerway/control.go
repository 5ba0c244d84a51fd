package main

import (
	"context"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type stopCommand struct {
	sessionFlags
	Call    *string `placeholder:"ID" help:"Cancel only this call, deferred call or delegation, and let the turn go on."`
	Clear   bool    `help:"Cancel the pending and scheduled messages. Notifies are held, or stay scheduled."`
	Message *string `placeholder:"TEXT" help:"What to do instead, in a new turn. With -, it is read from standard input."`
	Turn    int     `placeholder:"N" help:"Stop nothing unless this turn is the open one."`
	ID      string  `placeholder:"ID" help:"The stop's id. A repeat under it gives the first report and stops nothing."`
}

func (stopCommand) Help() string {
	return `The report lists each of the turn's tool calls with what became of it, and marks with CHECK those that may have left something half done. Pending messages are held until a resume. Scheduled messages and deferred calls stay as they are.

Examples:

    steerway stop pr-42
    steerway stop pr-42 --clear --message "Just list the changed files"
    steerway stop pr-42 --call call_7`
}

func (c stopCommand) Run(sig signals) error {
	stop := event.Stop{ID: c.ID, Turn: c.Turn, Clear: c.Clear}
	if c.Call != nil {
		if *c.Call == "" || c.Message != nil || stop != (event.Stop{}) {
			return exitWith(exitUsage, "--call takes a call's id, and does not go with --clear, --message, --turn or --id")
		}
		return c.use(sig.first, c.cancelCall)
	}
	if c.Message != nil {
		text, err := messageText(sig.first, []string{*c.Message})
		if err != nil {
			return err
		}
		stop.Message = &event.Message{Text: text}
	}
	use := c.use
	if stop.Message != nil {
		use = c.useForWork
	}
	return use(sig.first, func(ctx context.Context, session *client.Session) error {
		report, err := session.Interrupt(ctx, stop)
		if err != nil {
			return err
		}
		return c.print(report, render.Report(report, c.hint("resume", c.Session)))
	})
}

func (c stopCommand) cancelCall(ctx context.Context, session *client.Session) error {
	if err := session.CancelCall(ctx, *c.Call); err != nil {
		return err
	}
	return c.print(map[string]string{"call": *c.Call}, render.Text("Cancelling "+*c.Call+". The turn goes on, and the model is told."))
}

type pauseCommand struct {
	sessionFlags
}

func (pauseCommand) Help() string {
	return `A paused session still takes messages, and stays paused across a restart.

Example:

    steerway pause pr-42`
}

func (c pauseCommand) Run(sig signals) error { return c.change(sig.first, (*client.Session).Pause) }

type resumeCommand struct {
	sessionFlags
}

func (resumeCommand) Help() string {
	return `Messages are held by a stop, by a turn that did not complete, or by hand.

Example:

    steerway resume pr-42`
}

func (c resumeCommand) Run(sig signals) error { return c.change(sig.first, (*client.Session).Resume) }

type retryCommand struct {
	sessionFlags
	ID string `placeholder:"ID" help:"The retry's id. A repeat under it opens no second turn."`
}

func (retryCommand) Help() string {
	return `The model goes on from history as it stands, so no message or finished call is repeated. The messages that the failed turn held are released.

Example:

    steerway retry pr-42`
}

func (c retryCommand) Run(sig signals) error {
	return c.change(sig.first, func(session *client.Session, ctx context.Context) (event.Session, error) {
		return session.Retry(ctx, c.ID)
	})
}

// change prints the state that a request leaves the session in.
func (f sessionFlags) change(ctx context.Context, request func(*client.Session, context.Context) (event.Session, error)) error {
	return f.useForWork(ctx, func(ctx context.Context, session *client.Session) error {
		info, err := request(session, ctx)
		if err != nil {
			return err
		}
		return f.print(info, render.Status(info))
	})
}
