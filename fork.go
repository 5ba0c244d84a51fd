package steerway

import (
	"context"
	"errors"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// Fork makes a new session with this one's settings and a copy of its history, as the model is
// sent it, and returns that session. It takes no pending message, question, open call or standing
// approval. An ID that exists is an event.ErrIDConflict, unless the same fork made it.
func (s *Session) Fork(ctx context.Context, fork event.Fork) (event.Session, error) {
	if _, err := machine.Root(fork.ID); err != nil {
		return event.Session{}, err
	}
	f, release, err := s.rt.engine.Open(ctx, s.id)
	if err != nil {
		return event.Session{}, err
	}
	defer release()
	at, err := do(ctx, s, machine.GetForkPoint{Before: fork.Before})
	if err != nil {
		return event.Session{}, err
	}
	if at.Log != f.Log() {
		return event.Session{}, event.ErrNotFound.Errorf("session %q was deleted", s.id)
	}
	past, err := f.History(ctx, at.Base, at.Seq)
	if err != nil {
		return event.Session{}, err
	}
	redactions, err := do(ctx, s, machine.GetRedactions{Entries: past.Entries, After: at.Seq})
	copied := history.History{Entries: past.Entries}
	for _, redacted := range redactions {
		copied.Add(event.Event{Body: redacted})
	}
	if err != nil {
		return event.Session{}, err
	}
	entries, err := f.Complete(ctx, copied.Entries, func(ctx context.Context, bytes int) error {
		if err := machine.CheckImportSize(bytes); err != nil {
			return err
		}
		return memory.AccountOf(ctx).Reserve(ctx, bytes)
	})
	if err != nil {
		return event.Session{}, err
	}
	cmd, err := machine.NewFork(s.id, fork, at, entries, past.Delegations, past.MayAwait)
	if err != nil {
		return event.Session{}, err
	}
	return do(ctx, s.rt.Session(fork.ID), cmd)
}

// readImport checks the conversation that a session is to start with. It returns nil for none.
func (s *Session) readImport(ctx context.Context, entries []event.Entry) (*machine.Conversation, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	entries = slices.Clone(entries) // the caller keeps its own
	for i, e := range entries {
		if machine.Folded(e.Role) != event.UserRole {
			continue
		}
		m, err := s.screenMessage(ctx, event.Message{Text: e.Text, Parts: e.Parts, Sender: e.Sender})
		if refusal, is := errors.AsType[*event.Error](err); is {
			return nil, refusal.Code.Errorf("history[%d]: %s", i, refusal.Detail)
		} else if err != nil {
			return nil, err
		}
		entries[i].Content = event.Content{Text: m.Text, Parts: m.Parts}
	}
	return machine.NewImport(entries, s.limits())
}
