package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/cli/tui"
)

// askOnTerminal puts a question, open as of seq, to the person at the terminal
// until it is closed, here or elsewhere. It returns io.EOF if they end the input.
func askOnTerminal(ctx context.Context, session *client.Session, q event.Question, seq int64) error {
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
			answer, err = readAnswer(read, q)
			return err
		})
		switch {
		case errors.Is(err, tui.ErrInterrupted):
			return raiseInterrupt(ctx)
		case err != nil && open.Err() != nil:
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
func readAnswer(read tui.ReadLine, q event.Question) (*event.Answer, error) {
	if q.Kind == event.TextQuestion {
		text, err := read("Your answer (Enter alone dismisses it):")
		if text == "" {
			return nil, err
		}
		return &event.Answer{Text: text}, nil
	}
	if q.Kind == event.FormQuestion {
		return readForm(read, q)
	}
	return readVerdict(read, q)
}

// readVerdict answers for the steers of q, which were printed with it. A later steer
// skips the call.
func readVerdict(read tui.ReadLine, q event.Question) (answer *event.Answer, err error) {
	for answer == nil {
		line, err := read("Allow it?")
		if err != nil {
			return nil, err
		}
		answer = render.Verdict(q, line)
	}
	if *answer.Approve {
		answer.Seen = render.Seen(q)
	} else if answer.Reason == "" {
		answer.Reason, err = read("Why not? (optional)")
	}
	return answer, err
}

func readYes(read tui.ReadLine, prompt string) (bool, error) {
	for {
		line, err := read(prompt)
		if yes, clear := render.YesOrNo(line); clear || err != nil {
			return yes, err
		}
	}
}

func readForm(read tui.ReadLine, q event.Question) (*event.Answer, error) {
	if fill, err := readYes(read, "Fill it in? No dismisses it. [y/n]"); !fill {
		return nil, err
	}
	values := map[string]any{}
	for _, field := range render.Fields(q.Schema) {
		line, err := read("  " + field.String() + ":")
		for err == nil && line != "" && field.Problem(line) != "" {
			line, err = read("  " + field.Problem(line) + " " + field.String() + ":")
		}
		if err != nil {
			return nil, err
		}
		if line != "" {
			values[field.Name] = field.Value(line)
		}
	}
	encoded, err := json.Marshal(values)
	return &event.Answer{Values: encoded}, err
}
