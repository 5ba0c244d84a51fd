package main

import (
	"context"

	"github.com/steerway/steerway/event"
)

type consoleCommand struct {
	Session string `arg:"" optional:"" help:"The session to open in it."`
	clientFlags
}

func (consoleCommand) Help() string {
	return `The link holds the server's token, so keep it to yourself.

Examples:

    steerway console
    steerway console pr-42`
}

func (c consoleCommand) Run(sig signals) error {
	conn, err := c.connectFor(c.Session)
	if err != nil {
		return err
	}
	// A link with a token that the server refuses would fail only in the browser.
	if err := conn.Use(sig.first, func(ctx context.Context) error {
		_, err := conn.Sessions(ctx, event.SessionQuery{Limit: 1})
		return err
	}); err != nil {
		return err
	}
	link := conn.ConsoleLink(c.Session)
	return c.print(map[string]string{"url": link}, link)
}
