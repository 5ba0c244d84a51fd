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
			take: func(data []byte) (bool, error) {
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
