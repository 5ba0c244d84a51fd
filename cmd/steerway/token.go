package main

import (
	"context"
	"time"

	"github.com/steerway/steerway/event"
)

type tokenCommand struct {
	clientFlags
	Name   string        `required:"" placeholder:"NAME" help:"Who holds it: the sender of what it sends and answers."`
	Prefix string        `required:"" placeholder:"TEXT" help:"It reaches only sessions whose id begins with this. An empty one reaches all."`
	Scopes []event.Scope `required:"" placeholder:"SCOPE" help:"What it may do: read, inspect, send, control, answer, approve or work."`
	TTL    string        `default:"24h" placeholder:"DURATION" help:"How long it holds, from 1s to 365d (default: 24h)."`
}

func (tokenCommand) Help() string {
	return `It needs the server's own token. A token cannot be withdrawn: it holds until it expires, or the server's token changes.

Examples:

    steerway token --name ana --prefix acme: --scopes read,send
    steerway token --name audit --prefix '' --scopes inspect --ttl 1h --json`
}

func (c tokenCommand) Run(sig signals) error {
	ttl, err := parseAge(c.TTL)
	if err != nil || ttl < time.Second {
		return exitWith(exitUsage, "--ttl is %q; use at least 1s, as in 90m, 12h or 7d", c.TTL)
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return conn.Use(sig.first, func(ctx context.Context) error {
		token, err := conn.CreateToken(ctx, event.TokenRequest{Name: c.Name, Prefix: c.Prefix, Scopes: c.Scopes, TTL: new(int(ttl / time.Second))})
		if err != nil {
			return err
		}
		return c.print(token, token.Token)
	})
}
