package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/cli/tui"
)

// agentFlag is that of a command which may create a session.
type agentFlag struct {
	Agent string `placeholder:"NAME" help:"The agent that runs the session from now on (default: the one that it has, or the config file's first)."`
}

type agentsCommand struct {
	clientFlags
}

func (agentsCommand) Help() string {
	return `The first is the default. Give a session another with --agent, on chat, run or send.

Example:

    steerway agents`
}

func (c agentsCommand) Run(sig signals) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return conn.Use(sig.first, func(ctx context.Context) error {
		all, err := conn.Agents(ctx)
		if err != nil {
			return err
		}
		return c.print(all.Agents, render.Agents(all.Agents))
	})
}

type renameCommand struct {
	sessionFlags
	Title []string `arg:"" help:"The new title. An empty one brings back the default, which is the start of the first message."`
}

func (renameCommand) Help() string {
	return `Lists and searches use the title. The session's id stays the same.

Example:

    steerway rename pr-42 "Review of the refunds migration"`
}

func (c renameCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		// Configure alone would create a session for a mistyped id.
		if _, err := session.AbridgedInfo(ctx, 1); err != nil {
			return err
		}
		info, err := session.Configure(ctx, event.SettingsEdit{Title: new(strings.TrimSpace(strings.Join(c.Title, " ")))})
		if err != nil {
			return err
		}
		return c.print(info, render.Text(info.ID+" is now titled “"+info.Title+"”."))
	})
}

type deleteCommand struct {
	sessionFlags
	Yes bool `help:"Do not ask first. This is needed where there is no terminal."`
}

func (deleteCommand) Help() string {
	return `It stops the session's work, and then erases the session and its subagents for good. Forks of it, and the files in its workspace, stay.

Examples:

    steerway delete pr-42
    steerway delete pr-42 --yes`
}

func (c deleteCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		if !c.Yes {
			if err := c.confirm(ctx, session); err != nil {
				return err
			}
		}
		if err := session.Delete(ctx); err != nil {
			return err
		}
		return c.print(map[string]string{"deleted": c.Session}, render.Text("Deleted "+c.Session+"."))
	})
}

func (c deleteCommand) confirm(ctx context.Context, session *client.Session) error {
	info, err := session.AbridgedInfo(ctx, 1)
	if err != nil {
		return err
	}
	if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return exitWith(exitUsage, "a deletion cannot be undone, and there is no terminal to ask on; to go ahead: %s", c.hint("delete", c.Session+" --yes"))
	}
	var yes bool
	err = tui.Prompt(ctx, func(read tui.ReadLine) (err error) {
		yes, err = readYes(read, fmt.Sprintf("Erase %s (“%s”, %s) for good? [y/n]", info.ID, info.Title, info.Status))
		return err
	})
	if err == nil && !yes || errors.Is(err, io.EOF) || errors.Is(err, tui.ErrInterrupted) {
		return errors.New("nothing was deleted")
	}
	return err
}
