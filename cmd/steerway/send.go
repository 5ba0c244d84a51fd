package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
	"github.com/steerway/steerway/internal/cli/render"
)

type sendCommand struct {
	sessionFlags
	Text   []string `arg:"" optional:"" help:"The message. A last - stands for standard input."`
	Mode   string   `placeholder:"MODE" help:"followup, steer, inject, interrupt, notify or aside (default: followup, but steer with --urgent or while a question is open)."`
	ID     string   `placeholder:"ID" help:"The message's id. Sent again under it, the message is stored once."`
	Urgent bool     `help:"Steer now: cut the model's reply short instead of waiting for it."`
	Turn   int      `placeholder:"N" help:"Refuse the message unless this turn is the open one."`
	Sender string   `placeholder:"NAME" help:"Who is speaking."`
	Image  []string `type:"path" sep:"none" placeholder:"FILE" help:"Attach a PNG, JPEG, GIF or WebP image. May be repeated."`
	File   []string `type:"path" sep:"none" placeholder:"FILE" help:"Attach a PDF, an image or a file of UTF-8 text. May be repeated."`
	Wait   bool     `help:"Wait for the turn to end, also across a restart of the server, and print its answer. The exit status is as for run."`
	agentFlag

	At       time.Time     `xor:"when" placeholder:"TIME" help:"Deliver it at this time, such as 2030-01-31T09:00+01:00, up to a year ahead."`
	Delay    time.Duration `xor:"when" placeholder:"DURATION" help:"Deliver it after this long, such as 90s, 10m or 2d."`
	Debounce time.Duration `placeholder:"DURATION" help:"Wait until the sender has been quiet for this long, at most 1m, so that quick follow-ups share a turn."`
}

func (sendCommand) Help() string {
	return `The session is created if need be. Once this command succeeds, the message is on disk. Its mode says when the model sees it:

    followup   in a turn of its own, after the present one
    steer      at the next step of the present turn, or in a new one
    inject     at the next step, as context; it starts no turn
    interrupt  in a new turn, once the present one is stopped
    notify     like a steer, but quoted as data from another system; it creates no session
    aside      at once, as a side question; the answer is printed, and the agent's work is untouched

Examples:

    steerway send pr-42 "Review this branch"
    steerway send pr-42 --mode steer "Focus on the migration"
    steerway send pr-42 --mode aside "Which files have you read?"
    steerway send pr-42 --file spec.pdf "Check it against this"
    go test ./... | steerway send pr-42 --mode inject -
    steerway send pr-42 --mode notify --sender ci "Build 118 failed"
    steerway send pr-42 --delay 2d "Has it been merged?"`
}

func (c sendCommand) Run(sig signals) error {
	message, err := c.message(sig.first)
	if err != nil {
		return err
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	if c.Agent != "" {
		if err := conn.Use(sig.first, func(ctx context.Context) error { return c.setAgent(ctx, conn) }); err != nil {
			return fmt.Errorf("nothing was sent: %w", err)
		}
	}
	unattended := conn.CheckRuns(sig.first, c.Session)
	if unattended != nil && strings.EqualFold(strings.TrimSpace(c.Mode), string(event.Aside)) {
		return fmt.Errorf("the side question was not asked: %w", unattended)
	}
	var receipt event.Receipt
	err = conn.Use(sig.first, func(ctx context.Context) (err error) {
		if receipt, err = conn.Session(c.Session).Send(ctx, message); errors.Is(err, context.Canceled) {
			notef("the message may have been stored; repeating it with --id %s is safe", message.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	waits := unattended != nil && (receipt.State == event.MessagePending || receipt.State == event.MessageDelivered)
	switch {
	case receipt.Mode == event.Aside:
		return c.printAside(sig.first, conn, receipt.ID)
	case c.Wait && waits:
		return errors.Join(result{Receipt: receipt}.print(c.JSON), exitWith(exitWaiting, "the message is stored, but %v", unattended))
	case c.Wait:
		return c.finish(sig.first, conn, receipt)
	case waits:
		notef("%v", unattended)
	case !receipt.DeliverAt.IsZero() && conn.Owner.Temporary():
		notef("the message runs only while a server does: if %v has ended by then, start `steerway serve`", conn.Owner)
	}
	lead := "Accepted: "
	if receipt.Repeat && c.ID != "" {
		lead = "Already accepted: "
	}
	return c.print(receipt, lead+render.Receipt(receipt)+".")
}

func (c sendCommand) setAgent(ctx context.Context, conn *host.Conn) error {
	agent, err := conn.ChooseAgent(ctx, c.Session, c.Agent)
	if err == nil {
		_, err = conn.Session(c.Session).Configure(ctx, event.SettingsEdit{Agent: agent})
	}
	return err
}

// finish waits for what becomes of a message, and prints it.
func (c sendCommand) finish(ctx context.Context, conn *host.Conn, receipt event.Receipt) error {
	if !receipt.DeliverAt.IsZero() && !c.JSON {
		notef("%s", render.Receipt(receipt))
	}
	var shown *progress
	if !receipt.Repeat && !c.JSON {
		shown = newProgress(c.Session, receipt.ID)
	}
	var res result
	told := false
	// Nobody starts a temporary server again, so there is no waiting for one.
	err := acrossRestarts(ctx, conn, c.Session, !conn.Owner.Temporary(), func(ctx context.Context, session *client.Session) (err error) {
		for { // the client pauses between its tries, so this loop need not
			res, err = shown.await(ctx, session, receipt.Seq, func() (result, error) { return await(ctx, session, receipt.ID) })
			if !errors.Is(err, event.ErrUnavailable) || ctx.Err() != nil {
				return err
			}
			if !told {
				told = true
				notef("%v. The message is stored; waiting for the server", err)
			}
		}
	})
	if err != nil {
		return err
	}
	if res.Turn != nil && !c.JSON {
		res.Turn.Text = render.Text(res.Turn.Text)
	}
	if !shown.hasShownAnswer() {
		if err := res.print(c.JSON); err != nil {
			return err
		}
	}
	if !c.JSON {
		res.explain(c.hint, shown != nil)
	}
	return res.exitError()
}

func (c sendCommand) message(ctx context.Context) (m event.Message, err error) {
	attachments := len(c.Image) + len(c.File)
	if len(c.Text) == 0 && attachments == 0 {
		return m, exitWith(exitUsage, "there is no message; give the session and then the text, as in: steerway send demo Hello")
	}
	m = event.Message{
		ID: cmp.Or(c.ID, newMessageID()), Mode: event.Mode(c.Mode), Urgent: c.Urgent, Turn: c.Turn, Sender: c.Sender,
		DeliverAt: c.At, Delay: c.Delay.Seconds(), Debounce: c.Debounce.Seconds(),
	}
	warnOfUnreadInput(c.Text)
	if m.Text, err = messageText(ctx, c.Text); err != nil || attachments == 0 {
		return m, err
	}
	if m.Text != "" {
		m.Text, m.Parts = "", []event.Part{{Type: event.TextPart, Text: m.Text}}
	}
	for _, path := range c.Image {
		image, err := readImage(ctx, path)
		if err != nil {
			return m, fmt.Errorf("--image: %w", err)
		}
		m.Parts = append(m.Parts, image)
	}
	for _, path := range c.File {
		file, err := readAttachment(ctx, path)
		if err != nil {
			return m, fmt.Errorf("--file: %w", err)
		}
		m.Parts = append(m.Parts, file)
	}
	return m, nil
}

// newMessageID is short enough to type, and need be unique in one session only.
func newMessageID() string { return "m-" + randomWord(12) }

func randomWord(length int) string { return strings.ToLower(rand.Text()[:length]) }
