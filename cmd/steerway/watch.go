package main

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type watchCommand struct {
	sessionFlags
	After int64 `placeholder:"SEQ" help:"Start after the event with this number (default: from the first)."`
}

func (watchCommand) Help() string {
	return `It shows when each message is accepted and the step at which it lands, and goes on across a restart of the server. Ctrl-C ends the watching, not the work. With --json, each event is one line.

Examples:

    steerway watch pr-42
    steerway watch pr-42 --json --after 120`
}

func (c watchCommand) Run(sig signals) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	timeline := render.NewTimeline(os.Stdout, c.Session)
	timeline.Hint = func(q event.Question) string { return answerHint(c.hint, c.Session, q) }
	cursor := strconv.FormatInt(c.After, 10)
	err = acrossRestarts(sig.first, conn, c.Session, true, func(ctx context.Context, session *client.Session) error {
		if c.JSON {
			return printEvents(ctx, session, &c.After)
		}
		return errors.Join(printView(ctx, session, &cursor, timeline), timeline.EndLine())
	})
	if sig.first.Err() != nil {
		return nil
	}
	return err
}

// printEvents prints the events after a seq as JSON, and moves that seq along.
func printEvents(ctx context.Context, session *client.Session, after *int64) error {
	for e, err := range session.Events(ctx, *after) {
		if err != nil {
			return err
		}
		*after = max(*after, e.Seq)
		if err := printJSON(e); err != nil {
			return err
		}
	}
	return nil
}

// printView prints the view from a cursor, and moves that cursor along.
func printView(ctx context.Context, session *client.Session, cursor *string, timeline *render.Timeline) error {
	for frame, err := range session.View(ctx, event.ViewQuery{After: *cursor}) {
		if err != nil {
			return err
		}
		*cursor = frame.Cursor
		for _, u := range frame.Updates {
			if err := timeline.Show(u); err != nil {
				return err
			}
		}
	}
	return nil
}

// acrossRestarts calls use. If the folder's server stops meanwhile and awaitsRestart is set,
// it calls use again on the next server, for as long as ctx lives.
func acrossRestarts(ctx context.Context, conn *host.Conn, session string, awaitsRestart bool, use func(context.Context, *client.Session) error) error {
	for {
		err := conn.Use(ctx, func(ctx context.Context) error { return use(ctx, conn.Session(session)) })
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if !errors.Is(err, host.ErrGone) || !awaitsRestart {
			return err
		}
		notef("the server has stopped; waiting for it to start again")
		if conn, err = conn.Reconnect(ctx, session); err != nil {
			return err
		}
	}
}
