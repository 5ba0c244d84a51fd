package main

import (
	"context"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type questionsCommand struct {
	clientFlags
	Prefix string               `placeholder:"TEXT" help:"Only those of sessions whose id begins with this."`
	Kinds  []event.QuestionKind `placeholder:"KIND" help:"Only these: approval, question or form."`
	pageFlags
}

func (questionsCommand) Help() string {
	return `The oldest comes first. To read one whole and answer it, use steerway answer SESSION.

Examples:

    steerway questions
    steerway questions --kinds approval --prefix pr- --limit 20 --json`
}

func (c questionsCommand) Run(sig signals) error {
	all, err := listPages(sig.first, c.clientFlags, c.pageFlags, func(ctx context.Context, conn *host.Conn, after string, limit int) ([]event.Question, string, error) {
		page, err := conn.Questions(ctx, event.QuestionQuery{Prefix: c.Prefix, Kinds: c.Kinds, After: after, Limit: limit})
		return page.Questions, page.Next, err
	})
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return c.print(all, "No open questions.")
	}
	return c.print(all, render.OpenQuestions(all))
}
