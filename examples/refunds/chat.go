package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// chat sends each line of in, and shows the whole conversation on out. It returns
// once in has ended and the agent can do no more by itself.
func chat(ctx context.Context, s *steerway.Session, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines, events, failed := make(chan string), make(chan event.Event), make(chan error, 2)
	go read(in, lines, failed)
	go follow(ctx, s, events, failed)

	for shown := int64(0); ; {
		select {
		case err := <-failed:
			return err
		case e := <-events:
			shown = max(shown, e.Seq)
			fmt.Fprint(out, strings.Map(printable, describe(e)))
		case line, more := <-lines:
			if !more {
				lines = nil
			} else if err := send(ctx, s, strings.TrimSpace(line), out); err != nil {
				return err
			}
		}
		if lines == nil {
			if info, err := s.Info(ctx); err != nil || info.Seq == shown && info.Status != event.Running {
				return err
			}
		}
	}
}

func read(in io.Reader, lines chan<- string, failed chan<- error) {
	scanner := bufio.NewScanner(in)
	for scanner.Scan() {
		lines <- scanner.Text()
	}
	if err := scanner.Err(); err != nil {
		failed <- fmt.Errorf("reading a line: %w", err)
		return
	}
	close(lines)
}

func follow(ctx context.Context, s *steerway.Session, events chan<- event.Event, failed chan<- error) {
	for e, err := range s.Events(ctx, 0) {
		if err != nil {
			failed <- err
			return
		}
		select {
		case events <- e:
		case <-ctx.Done():
			return
		}
	}
}

func send(ctx context.Context, s *steerway.Session, line string, out io.Writer) error {
	approve := strings.EqualFold(line, "/approve")
	switch {
	case line == "":
		return nil
	case !approve && !strings.EqualFold(line, "/deny"):
		// A steer starts a turn, or joins the open one and holds back its refunds.
		_, err := s.Steer(ctx, line)
		return err
	}
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if len(info.Questions) == 0 {
		fmt.Fprintln(out, "No refund waits for approval.")
		return nil
	}
	// The supervisor is shown no waiting steer, so the answer has no Seen. If the
	// customer has objected meanwhile, an approved refund is then skipped.
	return s.Answer(ctx, info.Questions[0].ID, event.Answer{Approve: &approve, Sender: "supervisor"})
}

func describe(e event.Event) string {
	switch b := e.Body.(type) {
	case *event.InboxDelivered:
		return "you: " + b.Text + "\n"
	case *event.StepReplied:
		if b.Text != "" {
			return "agent: " + b.Text + "\n"
		}
	case *event.QuestionOpened:
		return fmt.Sprintf("%s %s needs a supervisor: /approve or /deny\n", b.Tool, b.Input)
	case *event.CallFinished:
		return strings.TrimSpace(fmt.Sprintf("%s %s. %s", b.Tool, b.Status, b.Output)) + "\n"
	case *event.TurnEnded:
		if b.Outcome != event.Completed {
			return fmt.Sprintf("the turn ended %s. %s\n", b.Outcome, b.Reason)
		}
	}
	return ""
}

// printable keeps a model's text from controlling the terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\n' {
		return ' '
	}
	return r
}
