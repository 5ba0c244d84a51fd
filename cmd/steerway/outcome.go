package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
	"github.com/steerway/steerway/internal/view"
)

// The exit statuses, which docs/configuration.md lists.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitTurnFailed  = 3
	exitBlocked     = 4
	exitLimit       = 5
	exitInterrupted = 6
	exitWaiting     = 7
	exitSignal      = 130
)

const exitHelp = `Exit status: 0 the turn completed; 1 an error; 2 bad usage; 3 the turn failed; 4 blocked; 5 it reached a limit; 6 stopped or cancelled by someone else; 7 it waits for a person; 130 Ctrl-C.`

var exitStatuses = map[event.Outcome]int{
	event.Blocked:     exitBlocked,
	event.MaxTokens:   exitLimit,
	event.MaxSteps:    exitLimit,
	event.Interrupted: exitInterrupted,
}

type exitError struct {
	status int
	text   string
}

func (e *exitError) Error() string { return e.text }

func exitWith(status int, format string, args ...any) error {
	return &exitError{status, fmt.Sprintf(format, args...)}
}

// result is what became of a message that was waited for.
type result struct {
	Receipt event.Receipt `json:"receipt"`
	// Turn is nil unless the message reached the model.
	Turn *event.Turn `json:"turn"`
	// Report is set if the command itself stopped the turn.
	Report *event.Report `json:"report,omitempty"`
	// Questions are those that keep the message from getting further.
	Questions []event.Question `json:"questions,omitempty"`
	// Scheduled and Deferred are what the session still waits for, beyond this message.
	Scheduled []event.Receipt      `json:"scheduled,omitempty"`
	Deferred  []event.DeferredCall `json:"deferred,omitempty"`
	// seq is how far the session had come when the wait ended.
	seq int64
}

// await returns once a message has been dealt with, or can get no further without a person.
func await(ctx context.Context, session *client.Session, id string) (r result, err error) {
	for {
		if r.Receipt, err = session.Wait(ctx, id, event.UntilDone); err != nil {
			return r, err
		}
		info, err := session.Info(ctx)
		if err != nil {
			return r, err
		}
		r.Scheduled, r.Deferred = slices.DeleteFunc(info.Inbox, func(m event.Receipt) bool { return m.WaitingOn != event.OnTime || m.ID == id }), info.Deferred
		unchanged := info.Seq == r.seq
		if r.seq = info.Seq; r.Receipt.State != event.MessagePending && r.Receipt.State != event.MessageDelivered {
			break
		}
		// What ended the wait may have been resolved since, so a session that needs nobody is
		// waited for again, until it is seen not to have changed.
		if r.Questions = info.Questions; info.Needs != "" || unchanged {
			break
		}
	}
	if r.Receipt.Turn == 0 {
		return r, nil
	}
	turn, err := session.Turn(ctx, r.Receipt.Turn)
	r.Turn = &turn
	return r, err
}

// explain tells a person what the answer does not: what the session waits for and, unless
// they watched, the calls that were held back.
func (r result) explain(hint hinter, watched bool) {
	if r.Turn != nil && r.Report == nil && !watched {
		if setbacks := render.Setbacks(r.Turn.Calls); setbacks != "" {
			fmt.Fprintln(os.Stderr, setbacks)
		}
	}
	if len(r.Deferred) > 0 {
		fmt.Fprintln(os.Stderr, showDeferred(hint, r.Receipt.Session, r.Deferred))
	}
	if len(r.Questions) > 0 {
		fmt.Fprintln(os.Stderr, showQuestions(hint, r.Receipt.Session, r.Questions...))
	}
}

// print writes the answer: verbatim for a program, inert for a terminal.
func (r result) print(asJSON bool) error {
	if asJSON {
		return printJSON(r)
	}
	if r.Turn == nil || r.Turn.Text == "" || len(r.Questions) > 0 {
		return nil
	}
	return printAnswer(r.Turn.Text)
}

func printAnswer(answer string) error {
	if isTerminal(os.Stdout) {
		answer = render.Text(answer)
	}
	_, err := fmt.Println(strings.TrimSuffix(answer, "\n"))
	return err
}

// exitError returns nil if the message was answered, and otherwise an error with the exit status.
func (r result) exitError() error {
	status := exitWaiting
	switch r.Receipt.State {
	case event.MessageCompleted:
		return nil
	case event.MessageUnanswered:
		status, known := exitStatuses[r.Turn.Outcome]
		if !known {
			status = exitTurnFailed
		}
		return exitWith(status, "%s", view.Ending(r.Turn.Outcome, r.Turn.Reason))
	case event.MessageDelivered:
		awaited := "a resume"
		if len(r.Questions) > 0 {
			awaited = "an answer"
		}
		return exitWith(status, "turn %d of session %s waits for %s", r.Receipt.Turn, r.Receipt.Session, awaited)
	case event.MessageCancelled:
		status = exitInterrupted
	case event.MessageRejected:
		status = exitBlocked
	}
	return exitWith(status, "in session %s, %s", r.Receipt.Session, render.Receipt(r.Receipt))
}
