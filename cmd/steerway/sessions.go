package main

import (
	"context"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type sessionsCommand struct {
	clientFlags
	Status string `placeholder:"STATUS" help:"Only those that are idle, running, waiting, stopping or paused."`
	Prefix string `placeholder:"TEXT" help:"Only those whose id begins with this."`
}

func (sessionsCommand) Help() string {
	return `Examples:

    steerway sessions
    steerway sessions --status running --prefix pr- --json`
}

func (c sessionsCommand) Run(sig signals) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	all := []event.Overview{}
	err = conn.Use(sig.first, func(ctx context.Context) error {
		for query := (event.SessionQuery{Status: event.Status(c.Status), Prefix: c.Prefix}); ; {
			page, err := conn.Sessions(ctx, query)
			all = append(all, page.Sessions...)
			if query.After = page.Next; err != nil || page.Next == "" {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return c.print(all, "No sessions.")
	}
	return c.print(all, render.Sessions(all))
}
