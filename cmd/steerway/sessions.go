package main

import (
	"context"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type sessionsCommand struct {
	clientFlags
	Status    string   `placeholder:"STATUS" help:"Only those that are idle, running, waiting, stopping or paused."`
	Prefix    string   `placeholder:"TEXT" help:"Only those whose id begins with this."`
	Search    []string `arg:"" optional:"" name:"words" help:"Only those that have all these words in their title or id."`
	Attention bool     `help:"Only those with an open question, held messages, a failed last turn or a paused subagent."`
	Order     string   `placeholder:"ORDER" help:"id (the default), or recent for the latest change first."`
	pageFlags
}

func (sessionsCommand) Help() string {
	return `Examples:

    steerway sessions
    steerway sessions --attention
    steerway sessions refund --order recent --limit 20
    steerway sessions --status running --prefix pr- --json`
}

func (c sessionsCommand) Run(sig signals) error {
	q := event.SessionQuery{
		Order: event.Order(c.Order), Status: event.Status(c.Status), Prefix: c.Prefix, Attention: c.Attention, Search: strings.Join(c.Search, " "),
	}
	all, err := listPages(sig.first, c.clientFlags, c.pageFlags, func(ctx context.Context, conn *host.Conn, after string, limit int) ([]event.Overview, string, error) {
		q.After, q.Limit = after, limit
		page, err := conn.Sessions(ctx, q)
		return page.Sessions, page.Next, err
	})
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return c.print(all, "No sessions.")
	}
	return c.print(all, render.Sessions(all))
}
