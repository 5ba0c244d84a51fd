package chat

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/view"
)

// The replies about a whole session.
type (
	// Deleted has Harvested always false: Steerway keeps no knowledge beside its sessions.
	Deleted struct {
		Deleted   bool `json:"deleted"`
		Harvested bool `json:"harvested"`
	}
	// Compacted has Archived always false and Removed always 0. A console then keeps its
	// transcript, as the session does.
	Compacted struct {
		Message  string `json:"message"`
		Summary  string `json:"summary"`
		Refused  bool   `json:"refused"`
		Archived bool   `json:"archived"`
		Removed  int    `json:"removed"`
	}
)

// Delete stops the session and erases it. A console also deletes a tab that never sent a message.
func (s Session) Delete(ctx context.Context) (Deleted, error) {
	// A client that leaves must not leave a session closed but not erased.
	err := s.Session.Delete(context.WithoutCancel(ctx))
	if errors.Is(err, event.ErrNotFound) {
		return Deleted{}, nil
	}
	return Deleted{Deleted: true}, err
}

const compactionOwed = "The conversation will be compacted before the model's next request."

// Compact asks for a compaction. If the session is idle, it waits for the result until waiting ends.
func (s Session) Compact(ctx, waiting context.Context) (Compacted, error) {
	state, err := s.Session.Compact(ctx)
	if errors.Is(err, event.ErrNotFound) {
		return Compacted{Refused: true, Message: "There is nothing to compact yet."}, nil
	}
	if err != nil || state.Status != event.Idle {
		return Compacted{Message: compactionOwed}, err
	}
	for frame, err := range s.follow(waiting, state.Seq) {
		if waiting.Err() != nil || errors.Is(err, event.ErrUnavailable) {
			break // the request is stored, and a repeat could pay for a second summary
		} else if err != nil {
			return Compacted{}, err
		}
		for _, u := range frame.Updates {
			switch {
			case u.Note != nil && u.Note.Topic == new(event.CompactionFinished).Type():
				if !s.Caller.Has(event.ScopeRead) {
					return Compacted{Message: u.Note.Text}, nil
				}
				return Compacted{Message: u.Note.Text, Summary: u.Note.Detail}, nil
			case u.Note != nil && u.Note.Topic == new(event.CompactionFailed).Type():
				return Compacted{Refused: true, Message: u.Note.Text}, nil
			case u.Session != nil && !u.Session.Compacting:
				return Compacted{Refused: true, Message: "The conversation was not compacted."}, nil
			case u.Session != nil && u.Session.Status != event.Idle:
				return Compacted{Message: compactionOwed}, nil
			}
		}
	}
	return Compacted{Message: compactionOwed}, nil
}

// follow yields the view above a seq, as the caller would see it with the scope read. Every
// caller may learn how its request ended; the model's words must be dropped for one without read.
func (s Session) follow(ctx context.Context, after int64) iter.Seq2[event.Frame, error] {
	reader := s.Caller.Reader(s.Session.ID())
	reader.Scopes = append(slices.Clip(reader.Scopes), event.ScopeRead)
	return view.Follow(ctx, s.Session, reader, event.ViewQuery{After: strconv.FormatInt(after, 10)})
}
