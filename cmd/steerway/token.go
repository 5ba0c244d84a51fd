package main

import (
	"context"
	"fmt"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/config"
)

type tokenCommand struct {
	clientFlags
	Name   string        `required:"" placeholder:"NAME" help:"Who holds it: the sender of what it sends and answers."`
	Prefix string        `required:"" placeholder:"TEXT" help:"It reaches only sessions whose id begins with this. An empty one reaches all."`
	Scopes []event.Scope `required:"" placeholder:"SCOPE" help:"What it may do: read, inspect, send, control, stop, answer, approve, notify or work."`
	Tenant string        `placeholder:"NAME" help:"Whom its sessions and streams count against (default: the prefix)."`
	TTL    string        `default:"24h" placeholder:"DURATION" help:"How long it holds, from 1s to 365d (default: 24h)."`
}

func (tokenCommand) Help() string {
	return `It needs the server's own token. A token holds until it expires, "steerway revoke" ends it, or the server's token changes.

Examples:

    steerway token --name ana --prefix acme: --scopes read,send
    steerway token --name audit --prefix '' --scopes inspect --ttl 1h --json`
}

func (c tokenCommand) Run(sig signals) error {
	ttl, err := config.ParseDuration(c.TTL)
	if err != nil || ttl < time.Second {
		return exitWith(exitUsage, "--ttl is %q; use at least 1s, as in 90m, 12h or 7d", c.TTL)
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return conn.Use(sig.first, func(ctx context.Context) error {
		token, err := conn.CreateToken(ctx, event.TokenRequest{Name: c.Name, Prefix: c.Prefix, Scopes: c.Scopes, Tenant: c.Tenant, TTL: new(int(ttl / time.Second))})
		if err != nil {
			return err
		}
		return c.print(token, token.Token)
	})
}

type revokeCommand struct {
	clientFlags
	Name   string `required:"" placeholder:"NAME" help:"The name that the tokens were made with."`
	Prefix string `placeholder:"TEXT" help:"End only those whose prefix begins with this."`
}

func (revokeCommand) Help() string {
	return `It needs the server's own token. Every replica refuses the tokens within two seconds, and ends their streams. Tokens made afterwards work.

Examples:

    steerway revoke --name ana
    steerway revoke --name ana --prefix acme:`
}

func (c revokeCommand) Run(sig signals) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return conn.Use(sig.first, func(ctx context.Context) error {
		revocation := event.Revocation{Name: c.Name, Prefix: c.Prefix}
		if err := conn.RevokeTokens(ctx, revocation); err != nil {
			return err
		}
		which := fmt.Sprintf("the name %q", c.Name)
		if c.Prefix != "" {
			which += fmt.Sprintf(" and a prefix that begins with %q", c.Prefix)
		}
		return c.print(revocation, "Revoked any token with "+which+".")
	})
}
