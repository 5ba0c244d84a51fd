package main

import (
	"context"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

type approvalsCommand struct {
	sessionFlags
	Clear    *string `xor:"action" placeholder:"ID" help:"End this standing approval."`
	ClearAll bool    `xor:"action" help:"End all of them."`
}

func (approvalsCommand) Help() string {
	return `A standing approval comes from answering "always". Once it is cleared, the next such call asks again. The command prints those that remain.

Examples:

    steerway approvals pr-42
    steerway approvals pr-42 --clear q12-5f3a9c01
    steerway approvals pr-42 --clear-all`
}

func (c approvalsCommand) Run(sig signals) error {
	return c.use(sig.first, func(ctx context.Context, session *client.Session) (err error) {
		var info event.Session
		switch {
		case c.Clear != nil:
			info, err = session.ClearApprovals(ctx, *c.Clear)
		case c.ClearAll:
			info, err = session.ClearApprovals(ctx)
		default:
			info, err = session.Info(ctx)
		}
		if err != nil {
			return err
		}
		// JSON gets an empty array, and not null.
		return c.print(append([]event.Approval{}, info.Approvals...), render.Approvals(info.Approvals))
	})
}
