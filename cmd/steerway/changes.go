package main

import (
	"context"
	"errors"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type changesCommand struct {
	clientFlags
	After  string   `placeholder:"CURSOR" help:"Start after this cursor, or with start at the oldest change that is kept (default: now)."`
	Prefix string   `placeholder:"TEXT" help:"Only those of sessions whose id begins with this."`
	Types  []string `placeholder:"TYPE" help:"Only these: session.created, session.deleted, turn.started, turn.ended, question.opened, question.closed or call.deferred."`
}

func (changesCommand) Help() string {
	return `It prints a line for each change until Ctrl-C, and goes on across a restart of the server. On ending it names the cursor to go on from. With --json, each line also has its cursor.

Examples:

    steerway changes
    steerway changes --after start --types turn.ended,question.opened --json`
}

func (c changesCommand) Run(sig signals) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	q := event.ChangeQuery{After: c.After, Prefix: c.Prefix, Types: c.Types}
	for err == nil {
		err = conn.Use(sig.first, func(ctx context.Context) error { return c.follow(ctx, conn, &q) })
		if errors.Is(err, host.ErrGone) && sig.first.Err() == nil {
			notef("the server has stopped; waiting for it to start again")
			conn, err = conn.Reconnect(sig.first, "")
		}
	}
	if q.After != c.After {
		notef("to go on from here: --after %s", q.After)
	}
	if sig.first.Err() != nil {
		return nil
	}
	return err
}

// follow prints changes until there is an error, and moves q.After along.
func (c changesCommand) follow(ctx context.Context, conn *host.Conn, q *event.ChangeQuery) error {
	for change, err := range conn.Changes(ctx, *q) {
		if err == nil && change.Type != event.FleetCheckpoint {
			err = c.print(struct {
				Cursor string `json:"cursor"`
				event.FleetChange
			}{change.Cursor, change}, render.FleetChange(change))
		}
		if err != nil {
			return err
		}
		q.After = change.Cursor
	}
	return ctx.Err()
}
