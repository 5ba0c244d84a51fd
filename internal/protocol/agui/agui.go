// Package agui serves AG-UI 1.0. A thread is a session, and a run is one request: it stores the
// page's new messages and answers, and then encodes the view until the turn ends or needs a person.
//
// Begin at [Start], and then [Run.Stream].
package agui

import (
	"context"
	"errors"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/protocol"
)

// object is an AG-UI event, or a part of one.
type object = map[string]any

// Run is one request, once what it brought has been stored.
type Run struct {
	page    protocol.Page
	request Request
	// posted has the text of each posted user message, by its id.
	posted map[string]string
	// before is the session's seq ahead of whatever the request stored.
	before int64
	// awaited is the request's last new message, until it is delivered.
	awaited string
	// defers says that an older run may be carrying the turn, so that this one shows nothing
	// until awaited is delivered.
	defers bool
	// anchor is the posted message at whose delivery the replay begins, or the zero value if the
	// replay is of the whole log. The page's history ahead of it is taken as it was posted.
	anchor event.Receipt

	thread *thread
	// isOver says that the run has had its last event.
	isOver bool
}

// Start stores a request's new messages and its answers.
func Start(ctx context.Context, page protocol.Page, req Request) (*Run, error) {
	r := &Run{page: page, request: req, posted: map[string]string{}}
	var users []Message
	var ids []string
	for _, m := range req.Messages {
		if m.isUser() {
			users, ids, r.posted[m.ID] = append(users, m), append(ids, m.ID), m.text()
		}
	}
	state, err := page.State(ctx)
	if err != nil {
		return nil, err
	}
	resolutions, err := r.resolutions(state.Questions)
	if err != nil {
		return nil, err
	}
	firstNew, err := page.FirstNew(ctx, ids)
	if err != nil {
		return nil, err
	}
	if firstNew < len(ids) {
		if err := protocol.CheckReplies(ctx, page, req.Messages, firstNew, Message.isUser, Message.replyID); err != nil {
			return nil, err
		}
	}
	if r.anchor, err = findAnchor(ctx, page, ids[:firstNew]); err != nil {
		return nil, err
	}
	// The messages go first, so that the step which follows an answer reads them.
	if err := r.steer(ctx, users[firstNew:]); err != nil {
		return nil, err
	}
	for _, res := range resolutions {
		if err := r.resolve(ctx, res); err != nil {
			return nil, err
		}
	}
	r.before, r.defers = state.Seq, r.awaited != "" && len(resolutions) == 0
	return r, nil
}

// steer sends new messages. Only the last is refused for being unreadable: the page was told
// of an earlier one when that was its last, and keeps posting it.
func (r *Run) steer(ctx context.Context, posted []Message) error {
	if len(posted) == 0 {
		return nil
	}
	var messages []event.Message
	for i, m := range posted {
		if message, err := m.toSend(); err == nil {
			messages = append(messages, message)
		} else if i == len(posted)-1 {
			return err
		}
	}
	last, err := r.page.Steer(ctx, messages)
	r.awaited = last.ID
	return err
}

// findAnchor returns the first posted message of the latest turn that read one and was not
// rewound. The page may have missed any part of that turn, and all that came after it.
func findAnchor(ctx context.Context, page protocol.Page, ids []string) (anchor event.Receipt, _ error) {
	for _, id := range slices.Backward(ids) {
		m, err := page.Session.Receipt(ctx, id)
		switch {
		case errors.Is(err, event.ErrNotFound), errors.Is(err, event.ErrInvalid):
		case err != nil:
			return anchor, err
		case m.Rewound, m.Mode == event.Aside, m.Turn == 0 && !m.Imported:
		case anchor.ID != "" && (m.Turn != anchor.Turn || m.Imported):
			return anchor, nil
		default:
			anchor = m
		}
	}
	return anchor, nil
}
