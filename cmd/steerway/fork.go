package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

type forkCommand struct {
	sessionFlags
	New    string  `arg:"" name:"new-session" help:"The id of the session to make."`
	Before *string `placeholder:"ID" help:"Leave out this message and all that followed (default: only a turn that is still open)."`
}

func (forkCommand) Help() string {
	return `The new session has the same model and settings, and so works on the same files, as they are now. It takes no pending message, question or standing approval.

Examples:

    steerway fork pr-42 pr-42b
    steerway fork pr-42 pr-42b --before m2`
}

func (c forkCommand) Run(sig signals) error {
	fork := event.Fork{ID: c.New}
	if c.Before != nil {
		if fork.Before = *c.Before; fork.Before == "" {
			return exitWith(exitUsage, "--before takes a message's id")
		}
	}
	return c.use(sig.first, func(ctx context.Context, session *client.Session) error {
		info, err := session.Fork(ctx, fork)
		if err != nil {
			return err
		}
		return c.print(info, c.started(info, "a fork of "+c.Session))
	})
}

// started says what a session began as, and how to go on with it.
func (f clientFlags) started(session event.Session, origin string) string {
	lead := "Made %s, %s."
	if !session.Created {
		lead = "There already is %s, %s."
	}
	// A chat works with or without a server on the data folder, but cannot reach one elsewhere.
	next := f.hint("chat", "--session "+session.ID)
	if f.URL != "" {
		next = f.hint("send", session.ID+" TEXT")
	}
	return render.Text(fmt.Sprintf(lead+" To go on with it: %s", session.ID, origin, next))
}

type importCommand struct {
	sessionFlags
	File string `arg:"" help:"A JSON file, or - for standard input."`
}

func (importCommand) Help() string {
	return `The session must be new. The file has a list of entries, each with a role (user, assistant, tool or notice) and its text:

    [{"role": "user", "text": "Which port does it use?"},
     {"role": "assistant", "text": "7420."}]

It may also be an object with that list as "history", beside settings such as "agent" and "instructions".

Example:

    steerway import pr-42 conversation.json`
}

func (c importCommand) Run(sig signals) error {
	read := func() ([]byte, error) { return readFile(sig.first, c.File) }
	if c.File == "-" {
		read = func() ([]byte, error) { return readAll(sig.first, os.Stdin) }
	}
	data, err := read()
	if err != nil {
		return err
	}
	edit, err := parseImport(data)
	if err != nil {
		return fmt.Errorf("nothing was imported: %w. See `steerway import --help`", err)
	}
	// Only a running server knows the agents, of which the session gets one.
	conn, err := c.connect()
	if err != nil {
		return err
	}
	return conn.Use(sig.first, func(ctx context.Context) error {
		info, err := conn.Session(c.Session).Configure(ctx, edit)
		if err != nil {
			return err
		}
		return c.print(info, c.started(info, "with a history of "+view.Count(len(edit.History), "item")))
	})
}

// parseImport refuses whatever it would otherwise drop, such as a field of another format.
func parseImport(data []byte) (edit event.SettingsEdit, _ error) {
	if !utf8.Valid(data) {
		return edit, errors.New("the file is not UTF-8 text")
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	var into any = &edit
	if bytes.HasPrefix(data, []byte("[")) {
		into = &edit.History
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(into); {
	case err != nil && len(data) > 0:
		return edit, err
	case decoder.InputOffset() < int64(len(data)):
		return edit, errors.New("the file goes on after its first JSON value")
	case len(edit.History) == 0:
		return edit, errors.New("the file has no entries")
	}
	return edit, nil
}
