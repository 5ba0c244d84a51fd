package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"

	"github.com/steerway/steerway/event"
)

// View yields what a person sees of the session: first what has happened, as q selects, and
// then what happens. It reconnects as Events does, and misses and repeats nothing. Unless q
// has an end, it ends with one error.
func (s *Session) View(ctx context.Context, q event.ViewQuery) iter.Seq2[event.Frame, error] {
	return func(yield func(event.Frame, error) bool) {
		cursor := q.After
		err := subscription{
			client: s.client,
			request: func() request {
				req := s.request(http.MethodGet, nil, "view")
				req.query = url.Values{"after": {cursor}, "last": number(q.Last), "until": number(q.Until)}
				return req
			},
			take: func(_ string, data []byte) (bool, error) {
				var frame event.Frame
				if err := json.Unmarshal(data, &frame); err != nil {
					return false, s.client.errForeign(err.Error())
				}
				cursor = frame.Cursor
				return yield(frame, nil) && (q.Until == 0 || frame.Seq < q.Until), nil
			},
		}.follow(ctx)
		if err != nil {
			yield(event.Frame{}, err)
		}
	}
}

// Question returns a question of the session or of a subagent, open or closed. The steers
// behind an approval are only in [Session.Info]. To find a question that is not open, it
// reads the session's view from the start.
func (s *Session) Question(ctx context.Context, id string) (event.Question, error) {
	info, err := s.Info(ctx)
	if err != nil {
		return event.Question{}, err
	}
	for _, q := range info.Questions {
		if q.ID == id {
			q.Steers = nil
			return q, nil
		}
	}
	for frame, err := range s.View(ctx, event.ViewQuery{Until: info.Seq}) {
		if err != nil {
			return event.Question{}, err
		}
		for _, u := range frame.Updates {
			if u.Question != nil && u.Question.ID == id {
				return u.Question.Question, nil
			}
		}
	}
	return event.Question{}, event.ErrNotFound.Errorf("session %q has no question %.140q", s.id, id)
}
