package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/steerway/steerway/event"
)

// Changes follows the changes of all the sessions that the token reaches. The first value is
// an [event.FleetCheckpoint], which has only a Cursor, and more of them follow while changes
// that q leaves out go by. Once it has connected, it reconnects for as long as ctx lives, to
// any replica, and no change is missed or doubled. It ends with one error: ctx's, or a
// refusal, such as event.ErrCursorExpired.
func (c *Client) Changes(ctx context.Context, q event.ChangeQuery) iter.Seq2[event.FleetChange, error] {
	return func(yield func(event.FleetChange, error) bool) {
		after, begun := q.After, false
		err := subscription{
			client: c,
			request: func() request {
				query := url.Values{"after": {after}, "prefix": {q.Prefix}, "types": {strings.Join(q.Types, ",")}}
				return request{method: http.MethodGet, root: "/v1/changes", query: query}
			},
			take: func(cursor string, data []byte) (bool, error) {
				change := event.FleetChange{Cursor: cursor}
				if err := json.Unmarshal(data, &change); err != nil {
					return false, c.errForeign(err.Error())
				}
				if cursor == "" {
					return false, c.errForeign("a change with no cursor")
				}
				after, begun = cursor, true
				return yield(change, nil), nil
			},
			takeID: func(cursor string) bool {
				if begun && cursor == after { // each connection begins by saying where it is
					return true
				}
				after, begun = cursor, true
				return yield(event.FleetChange{Type: event.FleetCheckpoint, Cursor: cursor}, nil)
			},
		}.follow(ctx)
		if err != nil {
			yield(event.FleetChange{}, err)
		}
	}
}

// Questions lists the open questions of all the sessions that the token reaches, oldest
// first. A page may be short of the limit, so read on until Next is empty.
func (c *Client) Questions(ctx context.Context, q event.QuestionQuery) (event.QuestionPage, error) {
	kinds := make([]string, len(q.Kinds))
	for i, kind := range q.Kinds {
		kinds[i] = string(kind)
	}
	query := url.Values{"prefix": {q.Prefix}, "kinds": {strings.Join(kinds, ",")}, "after": {q.After}, "limit": number(q.Limit)}
	page, _, err := call[event.QuestionPage](ctx, c, request{method: http.MethodGet, root: "/v1/questions", query: query})
	return page, err
}
