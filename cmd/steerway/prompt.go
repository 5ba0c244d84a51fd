package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/cli/tui"
)

// asker puts one question after another to the person at the terminal.
type asker struct {
	// displaced is when a question last closed elsewhere while it was being asked here.
	displaced time.Time
	// usurper says that the present question came so soon after that one that an approval may be meant for the other.
	usurper bool
	// typed has what was last entered for each field of the present form, which a refusal must not lose.
	typed []string
}

// ask puts a question, open as of seq, until it is closed, here or elsewhere. It returns io.EOF if
// the person ends the input.
func (a *asker) ask(ctx context.Context, session *client.Session, q event.Question, seq int64) error {
	a.usurper, a.typed = time.Since(a.displaced) < tui.Glance, nil
	open, closed := context.WithCancel(ctx)
	defer closed()
	go func() {
		// After an error, the answer itself will find the question closed.
		if _, err := awaitClosed(open, session, q.ID, seq); err == nil {
			closed()
		}
	}()
	fmt.Fprintln(os.Stderr, render.Question(q, session.ID()))
	if q.Kind == event.ApprovalQuestion {
		fmt.Fprintln(os.Stderr, render.VerdictHelp(q))
	}
	for {
		var answer *event.Answer
		err := tui.Prompt(open, func(read tui.ReadLine) (err error) {
			answer, err = a.readAnswer(read, q)
			return err
		})
		switch {
		case errors.Is(err, tui.ErrInterrupted):
			return raiseInterrupt(ctx)
		case err != nil && open.Err() != nil:
			a.displaced = time.Now()
			return ctx.Err()
		case err != nil:
			return err
		case answer == nil:
			err = session.Dismiss(ctx, q.ID, "")
		default:
			err = session.Answer(ctx, q.ID, *answer)
		}
		switch {
		case errors.Is(err, event.ErrInvalidAnswer):
			notef("%v", err)
		case errors.Is(err, event.ErrAlreadyAnswered), errors.Is(err, event.ErrQuestionClosed):
			notef("%v", err)
			return nil
		default:
			return err
		}
	}
}

// raiseInterrupt does what Ctrl-C does outside a prompt, and waits for that to end
// ctx. Windows cannot, so there it ends the input.
func raiseInterrupt(ctx context.Context) error {
	if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(os.Interrupt) != nil {
		return io.EOF
	}
	<-ctx.Done()
	return ctx.Err()
}

// readAnswer reads the answer to a question of any kind. It returns nil for a dismissal.
func (a *asker) readAnswer(read tui.ReadLine, q event.Question) (*event.Answer, error) {
	if q.Kind == event.TextQuestion {
		text, err := read("Your answer (Enter alone dismisses it):", "")
		if text == "" {
			return nil, err
		}
		return &event.Answer{Text: text}, nil
	}
	if q.Kind == event.FormQuestion {
		return a.readForm(read, q)
	}
	return a.readVerdict(read, q)
}

// readVerdict answers for the steers of q, which were printed with it. A later steer
// skips the call.
func (a *asker) readVerdict(read tui.ReadLine, q event.Question) (answer *event.Answer, err error) {
	for label := "Allow it?"; answer == nil; {
		line, err := read(label, "")
		if err != nil {
			return nil, err
		}
		if answer = render.Verdict(q, line); answer != nil && *answer.Approve && a.usurper {
			label = "This approval took the place of a question that closed elsewhere. Read it, and answer again. Allow it?"
			answer, a.usurper = nil, false
		}
	}
	if *answer.Approve {
		answer.Seen = render.Seen(q)
	} else if answer.Reason == "" {
		answer.Reason, err = read("Why not? (optional)", "")
	}
	return answer, err
}

func readYes(read tui.ReadLine, prompt string) (bool, error) {
	for {
		line, err := read(prompt, "")
		if yes, clear := render.YesOrNo(line); clear || err != nil {
			return yes, err
		}
	}
}

func (a *asker) readForm(read tui.ReadLine, q event.Question) (_ *event.Answer, err error) {
	if fill, err := readYes(read, "Fill it in? No dismisses it. [y/n]"); !fill {
		return nil, err
	}
	fields := render.Fields(q.Schema)
	for i, field := range fields {
		if i == len(a.typed) {
			a.typed = append(a.typed, field.Default)
		}
		for problem := ""; ; {
			if a.typed[i], err = read("  "+strings.TrimSpace(problem+" "+field.String())+":", a.typed[i]); err != nil {
				return nil, err
			}
			if problem = field.Problem(a.typed[i]); problem == "" {
				break
			}
		}
	}
	values, err := render.FormValues(fields, a.typed)
	return &event.Answer{Values: values}, err
}
