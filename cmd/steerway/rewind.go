package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type diffCommand struct {
	sessionFlags
	Turn *int `placeholder:"N" help:"The turn (default: the latest)."`
}

func (diffCommand) Help() string {
	return `It prints one diff for each file that write_file or edit_file changed, also in subagents. What a command changed is not in it.

Examples:

    steerway diff pr-42
    steerway diff pr-42 --turn 3`
}

func (c diffCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		if c.Turn == nil {
			info, err := session.AbridgedInfo(ctx, 1)
			if err != nil {
				return err
			} else if info.Turn == 0 {
				return fmt.Errorf("session %s has had no turn yet", c.Session)
			}
			c.Turn = &info.Turn
		}
		changes, err := session.Diff(ctx, *c.Turn)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printJSON(changes)
		case len(changes.Files) == 0:
			notef("no change by the file tools is recorded for turn %d", *c.Turn)
		}
		for _, file := range changes.Files {
			// It is new and empty, was changed back, or has only a remark, which does not name it.
			if !strings.HasPrefix(file.Diff, "--- ") {
				notef("%s, with no line to show", render.Change(file))
			}
			if isTerminal(os.Stdout) {
				file.Diff = render.DiffText(file.Diff)
			}
			if _, err := fmt.Print(file.Diff); err != nil {
				return err
			}
		}
		return nil
	})
}

type rewindCommand struct {
	sessionFlags
	Before  string  `arg:"" name:"message-id" help:"The first message to take back. \"steerway history\" shows the ids."`
	Files   bool    `help:"Also put back the files that write_file and edit_file have changed since, unless somebody else has changed them too."`
	Message *string `placeholder:"TEXT" help:"What to say instead, in a new turn. With -, it is read from standard input."`
	DryRun  bool    `help:"Print the report, and change nothing."`
	ID      string  `placeholder:"ID" help:"The rewind's id. A repeat under it gives the first report and rewinds nothing."`
}

func (rewindCommand) Help() string {
	return `The model no longer sees that message or anything after it. The log keeps it all. Files stay as they are unless you give --files, and --dry-run shows first what would happen as things stand. A rewind stops an open turn first, and pending messages are held. The report lists the files that were restored, those that were left alone, and the calls whose effect stands, such as commands.

Examples:

    steerway rewind pr-42 m2 --files --dry-run
    steerway rewind pr-42 m2 --files --message "Rename it only in the server"`
}

func (c rewindCommand) Run(sig signals) error {
	rewind := event.Rewind{ID: cmp.Or(c.ID, "w-"+randomWord(12)), Before: c.Before, Files: c.Files, DryRun: c.DryRun}
	if c.Message != nil {
		text, err := messageText(sig.first, []string{*c.Message})
		if err != nil {
			return err
		}
		rewind.Message = &event.Message{Text: text}
	}
	folder, err := host.FolderAt(c.Data)
	if err != nil {
		return err
	}
	conn, err := host.ConnectToRewind(sig.first, folder, c.URL, c.Session)
	if err != nil {
		return err
	}
	err = conn.Use(sig.first, func(ctx context.Context) error { return c.rewind(ctx, conn, rewind) })
	return errors.Join(err, conn.Close(sig.second))
}

func (c rewindCommand) rewind(ctx context.Context, conn *host.Conn, rewind event.Rewind) error {
	if err := c.check(ctx, conn); err != nil {
		return fmt.Errorf("nothing was rewound: %w", err)
	}
	report, err := conn.Session(c.Session).Rewind(ctx, rewind)
	if !c.DryRun && (errors.Is(err, context.Canceled) || err != nil && conn.Gone()) {
		notef("the rewind may have begun, and is then finished; for its report, repeat it with --id %s", rewind.ID)
	}
	if err != nil {
		return err
	}
	if report.Message != nil && conn.Host != nil {
		notef("no server runs the session, so the message waits; to run it: %s", c.hint("chat", "--session "+c.Session))
	}
	return c.print(report, render.Rewind(rewind, report, c.hint("resume", c.Session)))
}

// check refuses a rewind that the server could not carry out, since one that waits blocks the session.
func (c rewindCommand) check(ctx context.Context, conn *host.Conn) error {
	if conn.Host == nil || !c.Files {
		return conn.CheckRuns(ctx, c.Session)
	}
	info, err := conn.Session(c.Session).AbridgedInfo(ctx, 1)
	if err == nil && !filepath.IsAbs(info.Workspace) {
		return fmt.Errorf("the files of session %s are in the workspace of the `steerway serve` that ran it; start that server again", c.Session)
	}
	return err
}
