package main

import (
	"context"
	"os"
	"time"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/render"
)

// catchUp bounds the wait for the last events of a turn that has ended.
const catchUp = 2 * time.Second

// progress shows a session up to the end of the turn that takes one message.
type progress struct {
	timeline *render.Timeline
	message  string

	seq       int64
	delivered bool
	// complete says that all of that turn, and so its answer, was shown.
	complete bool
}

// newProgress returns nil unless a person is watching.
func newProgress(session, message string) *progress {
	if !isTerminal(os.Stderr) {
		return nil
	}
	return &progress{timeline: render.NewTimeline(os.Stderr, session), message: message}
}

// await calls wait, and meanwhile shows what follows seq.
func (p *progress) await(ctx context.Context, session *client.Session, seq int64, wait func() (result, error)) (result, error) {
	if p == nil {
		return wait()
	}
	stop := p.follow(ctx, session, seq)
	res, err := wait()
	stop(res.Turn != nil && res.Turn.Outcome != "")
	if len(res.Questions) > 0 && p.seq < res.seq {
		// What led to a question comes before it.
		for e, err := range session.Events(ctx, p.seq) {
			if err != nil || p.show(e) != nil || p.seq >= res.seq {
				break
			}
		}
		_ = p.timeline.EndLine()
	}
	return res, err
}

// hasShownAnswer says that printing the answer would repeat it on the screen.
func (p *progress) hasShownAnswer() bool { return p != nil && p.complete && isTerminal(os.Stdout) }

// follow shows events in the background, from where it left off or else after
// seq. stop waits for the turn's last event if it is told that there is one.
func (p *progress) follow(ctx context.Context, session *client.Session, seq int64) (stop func(turnEnded bool)) {
	if p.seq == 0 {
		p.seq = seq
		notef("session %s", session.ID())
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		// An error here loses only the display: the result is fetched apart.
		for e, err := range session.Events(ctx, p.seq) {
			if err != nil || p.show(e) != nil || p.complete {
				return
			}
		}
	}()
	return func(turnEnded bool) {
		if turnEnded {
			select {
			case <-done:
			case <-time.After(catchUp):
			}
		}
		cancel()
		<-done
		_ = p.timeline.EndLine()
	}
}

func (p *progress) show(e event.Event) error {
	p.seq = max(p.seq, e.Seq)
	switch body := e.Body.(type) {
	case *event.InboxAccepted:
		if body.ID == p.message {
			return nil
		}
	case *event.InboxDelivered:
		if body.ID == p.message {
			p.delivered = true
			return nil
		}
	case *event.TurnEnded:
		p.complete = p.delivered
	}
	return p.timeline.Show(e)
}
