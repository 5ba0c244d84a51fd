package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/render"
)

// typeAhead is how long input is dropped after a question appears, so that what
// was typed before it cannot answer it.
const typeAhead = 150 * time.Millisecond

// typedLines reads the terminal from the first question on. The end of input is
// a nil, and a terminal can be read again after it.
var typedLines = sync.OnceValue(func() <-chan *string {
	lines := make(chan *string)
	go func() {
		defer close(lines)
		for in := bufio.NewReader(os.Stdin); isTerminal(os.Stdin); {
			if line, err := in.ReadString('\n'); err == nil {
				lines <- new(strings.TrimSpace(line))
			} else if errors.Is(err, io.EOF) {
				lines <- nil
			} else {
				return
			}
		}
	}()
	return lines
})

// askOnTerminal puts a question, open as of seq, to the person at the terminal
// until it is closed, here or elsewhere. It returns io.EOF if they end the input.
func askOnTerminal(ctx context.Context, session *client.Session, q event.Question, seq int64) error {
	open, closed := context.WithCancel(ctx)
	defer closed()
	go func() {
		for e, err := range session.Events(open, seq) {
			if err != nil {
				return // the answer itself will find the question closed
			}
			if body, is := e.Body.(*event.QuestionClosed); is && body.ID == q.ID {
				closed()
			}
		}
	}()
	fmt.Fprintln(os.Stderr, render.Question(q, session.ID()))
	dropTypeAhead()
	for {
		answer, err := readAnswer(open, q)
		switch {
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

func dropTypeAhead() {
	for settled := time.After(typeAhead); ; {
		select {
		case <-settled:
			return
		case <-typedLines():
		}
	}
}

func readLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	err := io.EOF
	select {
	case line := <-typedLines():
		if line != nil {
			return *line, nil
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	fmt.Fprintln(os.Stderr)
	return "", err
}

// readAnswer returns nil for a dismissal.
func readAnswer(ctx context.Context, q event.Question) (*event.Answer, error) {
	if q.Kind == event.TextQuestion {
		text, err := readLine(ctx, "Your answer (Enter alone dismisses it): ")
		if text == "" {
			return nil, err
		}
		return &event.Answer{Text: text}, nil
	}
	if q.Kind == event.FormQuestion {
		return readForm(ctx, q)
	}
	approve, err := readYes(ctx, "Allow it? [y/n] ")
	answer := &event.Answer{Approve: &approve}
	if err == nil && !approve {
		answer.Reason, err = readLine(ctx, "Why not? (optional) ")
	}
	return answer, err
}

func readYes(ctx context.Context, prompt string) (bool, error) {
	for {
		line, err := readLine(ctx, prompt)
		if yes, clear := render.YesOrNo(line); clear || err != nil {
			return yes, err
		}
	}
}

func readForm(ctx context.Context, q event.Question) (*event.Answer, error) {
	if fill, err := readYes(ctx, "Fill it in? No dismisses it. [y/n] "); !fill {
		return nil, err
	}
	values := map[string]any{}
	for _, field := range render.Fields(q.Schema) {
		line, err := readLine(ctx, "  "+field.String()+": ")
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
