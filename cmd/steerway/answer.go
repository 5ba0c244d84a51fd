package main

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// resolutionWidth bounds the line that repeats an answer.
const resolutionWidth = 200

type answerCommand struct {
	sessionFlags
	Question string  `arg:"" optional:"" help:"The question's id, from the list."`
	Approve  bool    `xor:"verdict" help:"Let the call run."`
	Deny     bool    `xor:"verdict" help:"Refuse the call."`
	Reason   string  `placeholder:"TEXT" help:"With --approve or --deny: words for the model to read."`
	Always   bool    `help:"With --approve, where the list offers it: also approve this same input from now on. That trusts whatever it comes to run."`
	Seen     int64   `placeholder:"SEQ" help:"With --approve: run the call although unread steers wait. Copy the number from the list."`
	Text     *string `xor:"verdict" placeholder:"TEXT" help:"Answer a question. With -, the text is read from standard input."`
	Values   *string `xor:"verdict" placeholder:"JSON" help:"Fill in a form, with a JSON object. With -, it is read from standard input."`
	Dismiss  bool    `xor:"verdict" help:"Close it with no answer, which denies an approval."`
	Sender   string  `placeholder:"NAME" help:"Who is answering, for the log."`
}

func (answerCommand) Help() string {
	return `With no answer, it lists the open questions of the session and its subagents. An answer names its question, so it cannot reach one that you have not seen. Repeating it is harmless.

An approval does not override a steer that you have not seen: the call is skipped, and this command says so. The list shows the waiting steers, and the --seen that covers them.

Examples:

    steerway answer pr-42
    steerway answer pr-42 q12-5f3a9c01 --approve
    steerway answer pr-42 q12-5f3a9c01 --approve --seen 15 --reason "This once, but never push"
    steerway answer pr-42 q12-5f3a9c01 --deny --reason "Not on main"
    steerway answer pr-42 q20-5f3a9c01 --values '{"region": "eu"}'`
}

func (c answerCommand) Run(sig signals) error {
	answers := c.Approve || c.Deny || c.Dismiss || c.Text != nil || c.Values != nil
	switch {
	case c.Reason != "" && !c.Approve && !c.Deny:
		return exitWith(exitUsage, "--reason goes with --approve or --deny")
	case (c.Always || c.Seen != 0) && !c.Approve:
		return exitWith(exitUsage, "--always and --seen go with --approve")
	case !answers:
		return c.use(sig.first, c.list)
	case c.Question == "":
		return exitWith(exitUsage, "an answer must name its question; to see the open ones: %s", c.hint("answer", c.Session))
	}
	answer, err := c.answer(sig.first)
	if err != nil {
		return err
	}
	return c.useForWork(sig.first, func(ctx context.Context, session *client.Session) (err error) {
		closed := &event.QuestionClosed{ID: c.Question, Resolution: event.Answered, Answer: answer}
		switch {
		case c.Dismiss:
			closed.Resolution, err = event.Dismissed, session.Dismiss(ctx, c.Question, c.Sender)
		case c.Approve:
			closed.Skipped, err = c.approve(ctx, session, answer)
		default:
			err = session.Answer(ctx, c.Question, answer)
		}
		if err != nil {
			return err
		}
		return c.print(closed, render.Text("Done: "+closed.ID+" "+render.Line(view.Resolution(closed.Resolution, closed.Answer, closed.Skipped), resolutionWidth)))
	})
}

// approve gives an approval, and reads from the view whether its call was skipped.
func (c answerCommand) approve(ctx context.Context, session *client.Session, answer event.Answer) (skipped bool, err error) {
	// The search starts here if the question is still open, and for a repeat at the start.
	var after int64
	if info, err := session.Info(ctx); err == nil && slices.ContainsFunc(info.Questions, func(q event.Question) bool { return q.ID == c.Question }) {
		after = info.Seq
	}
	if err := session.Answer(ctx, c.Question, answer); err != nil {
		return false, err
	}
	closed, err := awaitClosed(ctx, session, c.Question, after)
	if err != nil {
		notef("the approval is stored, but whether an unread steer skipped the call is unknown: %v", err)
	}
	return closed.Skipped, nil
}

// awaitClosed returns a question once it closes, which must be after the event with this seq.
func awaitClosed(ctx context.Context, session *client.Session, id string, after int64) (event.QuestionView, error) {
	for frame, err := range session.View(ctx, event.ViewQuery{After: strconv.FormatInt(after, 10)}) {
		if err != nil {
			return event.QuestionView{}, err
		}
		for _, u := range frame.Updates {
			if q := u.Question; q != nil && q.ID == id && q.Resolution != "" {
				return *q, nil
			}
		}
	}
	return event.QuestionView{}, ctx.Err()
}

func (c answerCommand) answer(ctx context.Context) (answer event.Answer, err error) {
	answer = event.Answer{Reason: c.Reason, Sender: c.Sender, Always: c.Always, Seen: c.Seen}
	switch {
	case c.Approve || c.Deny:
		answer.Approve = &c.Approve
	case c.Text != nil:
		answer.Text, err = messageText(ctx, []string{*c.Text})
	case c.Values != nil:
		values, err := messageText(ctx, []string{*c.Values})
		if err != nil {
			return answer, err
		}
		if err := json.Unmarshal([]byte(values), &answer.Values); err != nil {
			return answer, exitWith(exitUsage, `--values is not JSON: %v; write an object in single quotes, as in '{"name": "Ana"}'`, err)
		}
	}
	return answer, err
}

func (c answerCommand) list(ctx context.Context, session *client.Session) error {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	open := slices.DeleteFunc(info.Questions, func(q event.Question) bool { return c.Question != "" && q.ID != c.Question })
	switch {
	case len(open) > 0:
		return c.print(open, showQuestions(c.hint, c.Session, open...))
	case c.Question != "":
		return exitWith(exitFailure, "%s has no open question %q; to see the open ones: %s", c.Session, c.Question, c.hint("answer", c.Session))
	}
	return c.print(open, "No open questions.")
}

// A hinter spells out a command that reaches the same server.
type hinter func(command, rest string) string

// answerFlags returns the flags of each way to answer a question that was shown in full.
func answerFlags(q event.Question) []string {
	switch q.Kind {
	case event.TextQuestion:
		return []string{"--text TEXT", "--dismiss"}
	case event.FormQuestion:
		return []string{`--values '{"FIELD": VALUE}'`, "--dismiss"}
	}
	approve := "--approve"
	if seen := render.Seen(q); seen > 0 {
		approve += " --seen " + strconv.FormatInt(seen, 10)
	}
	if q.OffersAlways {
		return []string{approve, "--deny", approve + " --always"}
	}
	return []string{approve, "--deny"}
}

// answerHint lists the commands that answer a question.
func answerHint(hint hinter, session string, q event.Question) string {
	var lines []string
	for _, flags := range answerFlags(q) {
		lines = append(lines, "  "+render.Text(hint("answer", session+" "+q.ID+" "+flags)))
	}
	if q.OffersAlways {
		lines = append(lines, "  "+render.AlwaysMeans)
	}
	return strings.Join(lines, "\n")
}

// showQuestions shows each question with the commands that answer it.
func showQuestions(hint hinter, session string, questions ...event.Question) string {
	var shown []string
	for _, q := range questions {
		shown = append(shown, render.Question(q, session)+"\n"+answerHint(hint, session, q))
	}
	return strings.Join(shown, "\n\n")
}
