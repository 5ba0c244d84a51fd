package main

import (
	"context"
	"errors"
	"os"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

const awaitingRestart = "the server has stopped; waiting for it to start again"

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
	timeline.Ask = func(q event.Question) string { return showQuestions(c.hint, c.Session, q) }
	show := timeline.Show
	if c.JSON {
		show = func(e event.Event) error { return printJSON(e) }
	}
	follow := func(ctx context.Context) error {
		for e, err := range conn.Session(c.Session).Events(ctx, c.After) {
			if err != nil {
				return err
			}
			c.After = max(c.After, e.Seq)
			if err := show(e); err != nil {
				return err
			}
		}
		return nil
	}
	for {
		err = errors.Join(conn.Use(sig.first, follow), timeline.EndLine())
		if errors.Is(err, host.ErrGone) && sig.first.Err() == nil {
			notef(awaitingRestart)
			if conn, err = conn.Reconnect(sig.first, c.Session); err == nil {
				continue
			}
		}
		if sig.first.Err() != nil {
			return nil
		}
		return err
	}
}
