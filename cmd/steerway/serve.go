package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type serveCommand struct {
	serverFlags
	operationFlags
	DB string `env:"STEERWAY_DB" placeholder:"URL" help:"A PostgreSQL database, as postgres://USER:PASSWORD@HOST/NAME, to keep sessions in and share with other servers. Default: $$${env}."`
}

func (serveCommand) Help() string {
	return `The server keeps its sessions in the data folder, and goes on with their work when it starts again. With --db it keeps them in PostgreSQL, where several servers can share them. Its token is STEERWAY_TOKEN, which it never prints; or else one that it makes, keeps in the data folder and prints in the console's link, but only to a terminal; "steerway console" prints that link at any time. Ctrl-C shuts it down; a second one stops the running tools too.

Examples:

    steerway serve
    steerway serve --model anthropic/claude-sonnet-5-6
    steerway serve --model openai-compatible/qwen3 --base-url http://127.0.0.1:8080/v1
    steerway serve --config steerway.yaml --data /var/lib/steerway
    steerway serve --db postgres://steerway@127.0.0.1/steerway`
}

func (c serveCommand) Run(sig signals) error {
	opts, err := c.options(slog.LevelInfo)
	if err != nil {
		return err
	}
	opts.DB = c.DB
	if err := c.apply(&opts); err != nil {
		return err
	}
	slog.SetDefault(opts.Logger) // a library's line must not break a log in JSON
	h, err := host.Start(sig.first, opts)
	if err != nil {
		return err
	}
	fmt.Println(render.Text(c.banner(h, opts.Folder)))
	if c.AutoApprove {
		notef("--auto-approve: whoever has the token, and the model, can run any command as you")
	}
	if h.Owner.Database != "" && !h.Owner.TokenIsGiven {
		notef("servers that share a database need the same token; set STEERWAY_TOKEN on each")
	}
	if !h.Addr.IP.IsLoopback() {
		notef("other machines can reach %s, and plain HTTP shows them the token; put a TLS proxy in front", h.Addr)
	}
	select {
	case err = <-h.Failed:
	case <-sig.first.Done():
		where := "at the next start"
		if h.Owner.Database != "" {
			where = "at another server, or " + where
		}
		notef("shutting down; open turns go on %s", where)
	}
	return errors.Join(err, h.Shutdown(sig.second))
}

func (c serveCommand) banner(h *host.Host, folder host.Folder) string {
	model := h.Owner.Model
	if model == host.DemoModel {
		model += " (scripted; --model names a real one)"
	}
	db := "SQLite, in the data folder (--db names a shared PostgreSQL)"
	if h.Owner.Database != "" {
		db = "PostgreSQL " + h.Owner.Database
	}
	// Output that is not a terminal is often logged, and an operator's token is never shown.
	link, console := h.Owner.URL+"/", "Open the console (`"+c.hint("console", "")+"` prints its link with the token):"
	if !h.Owner.TokenIsGiven && isTerminal(os.Stdout) {
		link, console = link+"#token="+url.QueryEscape(h.Token), "Open the console:"
	}
	return strings.Join([]string{
		"Steerway is listening on " + h.Owner.URL,
		"  model  " + model,
		"  config " + cmp.Or(h.Config, "none"),
		"  data   " + string(folder),
		"  db     " + db,
		"  token  in " + h.TokenSource,
		"",
		console,
		"  " + link,
		"",
		"Or try, in another terminal:",
		"  " + c.hint("send", `demo "Look around this project"`),
		"  " + c.hint("send", `demo --mode steer "Only the README, please"`),
		"  " + c.hint("watch", "demo"),
	}, "\n")
}
