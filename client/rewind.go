package client

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/steerway/steerway/event"
)

// Rewind takes the conversation back to just before a delivered message, and says what was
// restored and what stands. A rewind without an ID is given one, so that no retry
// can double it.
func (s *Session) Rewind(ctx context.Context, r event.Rewind) (event.RewindReport, error) {
	if err := checkMessage(r.Message); err != nil {
		return event.RewindReport{}, err
	}
	r.ID = cmp.Or(r.ID, newID("w-"))
	req := s.request(http.MethodPost, r, "rewind")
	req.id = r.ID
	return do[event.RewindReport](ctx, s, req)
}

// Fork makes a new session with this one's settings and a copy of its history, and returns it.
func (s *Session) Fork(ctx context.Context, fork event.Fork) (event.Session, error) {
	session, r, err := call[event.Session](ctx, s.client, s.request(http.MethodPost, fork, "fork"))
	session.Created = err == nil && r.status == http.StatusCreated
	return session, err
}

// Diff returns what the file tools did in a turn, subagents included, as one diff for each file.
func (s *Session) Diff(ctx context.Context, turn int) (event.TurnChanges, error) {
	return do[event.TurnChanges](ctx, s, s.request(http.MethodGet, nil, "turns", strconv.Itoa(turn), "changes"))
}
