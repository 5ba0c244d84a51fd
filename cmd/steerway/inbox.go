package main

import (
	"context"
	"errors"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type inboxCommand struct {
	sessionFlags
	Cancel *string `xor:"action" placeholder:"ID" help:"Withdraw this message."`
	Edit   *string `xor:"action" placeholder:"ID" help:"Change this message."`

	Text    *string        `group:"With --edit:" placeholder:"TEXT" help:"Reword it. With -, the text is read from standard input."`
	Mode    string         `group:"With --edit:" placeholder:"MODE" help:"Make it a followup, a steer or an inject."`
	Urgent  *bool          `group:"With --edit:" help:"Make a steer urgent."`
	Hold    bool           `group:"With --edit:" xor:"held" help:"Keep it back until a resume. A steer or an inject becomes a follow-up."`
	Release bool           `group:"With --edit:" xor:"held" help:"Release a held message."`
	Before  *string        `group:"With --edit:" placeholder:"ID" help:"Move a follow-up ahead of this one, or to the end with \"\"."`
	At      time.Time      `group:"With --edit:" xor:"when" placeholder:"TIME" help:"Move a scheduled message to this time, such as 2030-01-31T09:00+01:00."`
	Delay   *time.Duration `group:"With --edit:" xor:"when" placeholder:"DURATION" help:"Move it to this long from now. With 0, it is due at once."`
	Sender  string         `group:"With --edit:" placeholder:"NAME" help:"Who is changing it. Their approvals count the message as seen."`
}

func (inboxCommand) Help() string {
	return `A message can be changed until the model gets it. A subagent's copy of a steer follows the original, so change that. The list also has the deferred calls and the open questions.

Examples:

    steerway inbox pr-42
    steerway inbox pr-42 --cancel m2
    steerway inbox pr-42 --edit m3 --mode steer --text "Skip the tests"
    steerway inbox pr-42 --edit m4 --delay 3h`
}

func (c inboxCommand) Run(sig signals) error {
	edit, err := c.edit(sig.first)
	if err != nil {
		return err
	}
	return c.use(sig.first, func(ctx context.Context, session *client.Session) (err error) {
		var receipt event.Receipt
		switch {
		case c.Cancel != nil:
			receipt, err = session.Cancel(ctx, *c.Cancel)
		case c.Edit != nil:
			receipt, err = session.Edit(ctx, *c.Edit, edit)
		default:
			return c.list(ctx, session)
		}
		if refusal, refused := errors.AsType[*event.Error](err); refused && refusal.Receipt != nil {
			return exitWith(exitFailure, "too late: %s", render.Receipt(*refusal.Receipt))
		} else if err != nil {
			return err
		}
		return c.print(receipt, "Done: "+render.Receipt(receipt)+".")
	})
}

func (c inboxCommand) edit(ctx context.Context) (event.Edit, error) {
	edit := event.Edit{Text: c.Text, Mode: event.Mode(c.Mode), Urgent: c.Urgent, Before: c.Before, DeliverAt: c.At}
	if c.Delay != nil {
		edit.Delay = new(c.Delay.Seconds())
	}
	if c.Hold || c.Release {
		edit.Held = &c.Hold
	}
	if changes := edit != (event.Edit{}); changes != (c.Edit != nil) {
		return edit, exitWith(exitUsage, "--edit ID goes together with --text, --mode, --urgent, --hold, --release, --before, --at or --delay")
	}
	edit.Sender = c.Sender
	if c.Text == nil {
		return edit, nil
	}
	text, err := messageText(ctx, []string{*c.Text})
	edit.Text = &text
	return edit, err
}

func (c inboxCommand) list(ctx context.Context, session *client.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	words := render.Status(info)
	if len(info.Inbox) > 0 {
		words += "\n" + render.Inbox(info.Inbox)
	}
	if len(info.Delegations) > 0 {
		words += "\n\n" + render.Delegations(info.Delegations)
	}
	if len(info.Deferred) > 0 {
		words += "\n\n" + showDeferred(c.hint, c.Session, info.Deferred)
	}
	if len(info.Questions) > 0 {
		words += "\n\n" + showQuestions(c.hint, c.Session, info.Questions...)
	}
	return c.print(info.Inbox, words)
}
