package main

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/protocol/acp"
)

type acpCommand struct {
	serverFlags
}

func (acpCommand) Help() string {
	return `An editor starts this command, and speaks to it on standard input and output. Each session works in the folder that the editor names. It has the editor's MCP servers too, unless a running server does the work. The editor's model picker offers the agents of the config file.

` + ownServerHelp + `

Examples, as an editor's agent command:

    steerway acp
    steerway acp --model openai-compatible/qwen3 --base-url http://127.0.0.1:8080/v1`
}

func (c acpCommand) Run(sig signals) error {
	opts, err := c.options(slog.LevelWarn)
	if err != nil {
		return err
	}
	if isTerminal(os.Stdin) {
		notef("this waits for an editor's JSON-RPC; to talk to the agent here, use: %s", c.hint("chat", ""))
	}
	// A write to an editor that has quit would kill the server before its shutdown.
	// Unlike an ignored signal, a caught one is not passed on to the agent's commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	opts.Command, opts.SessionMCP = "acp", &host.SessionMCP{}
	defer opts.SessionMCP.Close()
	own, err := acp.Serve(sig.first, acp.Options{
		In: os.Stdin, Out: os.Stdout, Server: opts, Warn: notef, Hint: c.hint,
	})
	for _, server := range own {
		err = errors.Join(err, server.Shutdown(sig.next()))
	}
	return err
}
