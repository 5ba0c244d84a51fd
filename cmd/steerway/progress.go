package main

import (
	"context"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// catchUpLimit bounds the wait for the last updates, in case the server goes just then.
const catchUpLimit = 2 * time.Second

// progress shows a session up to the end of the turn that takes one message.
type progress struct {
	timeline *render.Timeline
	message  string

	// cursor is that of the last frame shown.
	cursor string
	// delivered says that the message has reached the model.
	delivered bool
	// complete says that all of that turn, and so its answer, was shown.
	complete bool
}

// newProgress returns nil, which shows nothing, unless standard error is a terminal.
func newProgress(session, message string) *progress {
	if !isTerminal(os.Stderr) {
		return nil
	}
	return &progress{timeline: render.NewTimeline(os.Stderr, session), message: message}
}

// await calls wait, and meanwhile shows the session: from where it left off, or else after seq.
func (p *progress) await(ctx context.Context, session *client.Session, seq int64, wait func() (result, error)) (result, error) {
	if p == nil {
		return wait()
	}
	if p.cursor == "" {
		p.cursor = strconv.FormatInt(seq, 10)
		notef("session %s", session.ID())
	}
	waiting, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { p.follow(waiting, session, 0) })
	res, err := wait()
	stop()
	following.Wait()
	if err == nil {
		// What led to the result is printed ahead of it.
		catchingUp, stop := context.WithTimeout(ctx, catchUpLimit)
		defer stop()
		p.follow(catchingUp, session, res.seq)
	}
	_ = p.timeline.EndLine()
	return res, err
}

// hasShownAnswer says that printing the answer would repeat it on the screen.
func (p *progress) hasShownAnswer() bool { return p != nil && p.complete && isTerminal(os.Stdout) }

// follow shows the view until the message's turn ends or, unless until is 0, up to that seq.
// An error loses only the display, since the result is fetched apart.
func (p *progress) follow(ctx context.Context, session *client.Session, until int64) {
	if p.complete {
		return
	}
	for frame, err := range session.View(ctx, event.ViewQuery{After: p.cursor, Until: until}) {
		if err != nil {
			return
		}
		p.cursor = frame.Cursor
		for _, u := range frame.Updates {
			if p.show(u) != nil || p.complete {
				return
			}
		}
	}
}

// show leaves out the acceptance and the delivery of the message, which the person has just typed.
func (p *progress) show(u event.Update) error {
	if m := u.Message; m != nil && m.ID == p.message && (m.Change == event.ChangeAccepted || m.Change == event.ChangeDelivered) {
		p.delivered = m.Change == event.ChangeDelivered
		return nil
	}
	p.complete = p.delivered && u.Turn != nil && u.Turn.Change == event.ChangeEnded
	return p.timeline.Show(u)
}
