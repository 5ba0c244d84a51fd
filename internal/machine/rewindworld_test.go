package machine_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/undo"
)

// This file does the runtime's part of a rewind and of a fork, on the world's logs.

func rootOf(id string) string {
	top, _, _ := strings.Cut(id, "~")
	return top
}

func (s *session) Seq() int64 { return int64(len(s.log)) }

func (s *session) Read(_ context.Context, after int64, limit int) ([]event.Event, error) {
	return s.log[after:min(int(after)+limit, len(s.log))], nil
}

// noFileTools stands for tools of which none can put a file back.
type noFileTools struct{}

func (noFileTools) CanRestore(undo.Caller) (bool, error) { return false, nil }
func (noFileTools) Restore(undo.File) (bool, error)      { return false, nil }

func (w *world) undo(id string, job *machine.RewindJob) (machine.Undone, error) {
	open := func(_ context.Context, id string) (undo.Log, func(), error) { return w.session(id), func() {}, nil }
	work, err := undo.Scan(context.Background(), open, undo.Span{Session: id, Settings: job.Settings, From: job.From, Through: job.Seq})
	if err != nil {
		return machine.Undone{}, err
	}
	return work.Rewind(noFileTools{}, job.Files)
}

// rewind begins a rewind. It returns a report only for a dry run.
func (w *world) rewind(id string, r event.Rewind) (*event.RewindReport, error) {
	cmd, err := machine.NewRewind(r, fmt.Sprint("rewind", len(w.order)), "spare", limits)
	if err != nil {
		return nil, err
	}
	dryRun, err := decide(w, id, cmd)
	if dryRun == nil {
		return nil, err
	}
	undone, err := w.undo(id, dryRun)
	return new(machine.RewindReport(dryRun.RewindRequested, undone)), err
}

// finishRewind plays the worker that was last given a rewind to carry out.
func (w *world) finishRewind(id string) error {
	s := w.session(id)
	job := s.rewindJob
	undone, err := w.undo(id, job)
	if err != nil {
		return err
	}
	undone.Tokens = history.EntryTokens(fold(s.log[:job.From-1], job.Base).Entries...)
	_, err = decide(w, id, machine.FinishRewind{Fence: s.rewindFence, Through: job.Seq, Undone: undone})
	return err
}

func (w *world) fork(id string, fork event.Fork) (event.Session, error) {
	at, err := decide(w, id, machine.GetForkPoint{Before: fork.Before})
	if err != nil {
		return event.Session{}, err
	}
	past := fold(w.session(id).log[:at.Seq], at.Base)
	redactions, err := decide(w, id, machine.GetRedactions{Entries: past.Entries, After: at.Seq})
	if err != nil {
		return event.Session{}, err
	}
	for _, redacted := range redactions {
		past.Add(event.Event{Body: redacted})
	}
	cmd, err := machine.NewFork(id, fork, at, past.Entries, past.Delegations, past.MayAwait())
	if err != nil {
		return event.Session{}, err
	}
	made, err := decide(w, fork.ID, cmd)
	if made.Created {
		w.session(fork.ID).forkedBefore = fork.Before
	}
	return made, err
}

func (w *world) askAside(id string, m event.Message) (machine.AsideJob, error) {
	m.Mode = event.Aside
	draft, err := machine.NewDraft(m, "spare", limits)
	if err != nil {
		return machine.AsideJob{}, err
	}
	return decide(w, id, machine.AskAside{Draft: draft, Owner: "node"})
}
