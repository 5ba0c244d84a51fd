package steerway

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/undo"
)

// Rewind takes the conversation back to just before a delivered message. Later requests lack
// that message and all that followed; the log and the transcript keep them, marked as rewound.
//
// It first stops an open turn, as Interrupt does, and holds the pending messages. It returns
// once all is done, with what was restored and what stands, of which the model is told too. A
// rewind that has begun is finished even if ctx ends or the process dies: repeat it under its
// ID to get the report.
func (s *Session) Rewind(ctx context.Context, r event.Rewind) (event.RewindReport, error) {
	if err := s.screenIfAny(ctx, &r.Message); err != nil {
		return event.RewindReport{}, err
	}
	cmd, err := machine.NewRewind(r, engine.NewID("w-"), engine.NewID("m-"), s.limits())
	if err != nil {
		return event.RewindReport{}, err
	}
	dryRun, err := do(ctx, s, cmd)
	switch {
	case err != nil:
		return event.RewindReport{}, err
	case dryRun == nil:
		return awaitStop(ctx, s, machine.GetRewind{ID: cmd.ID})
	}
	undone, err := s.undo(ctx, *dryRun, true)
	return machine.RewindReport(dryRun.RewindRequested, undone), err
}

// Diff returns what the file tools did in a turn, subagents included, as one diff for each file.
func (s *Session) Diff(ctx context.Context, turn int) (event.TurnChanges, error) {
	at, err := do(ctx, s, machine.GetTurnCalls{Number: turn})
	if err != nil || at.Within == 0 {
		return event.TurnChanges{Files: []event.FileChange{}}, err
	}
	work, err := undo.Scan(ctx, s.rt.openLog, undo.Span{Session: s.id, Settings: at.Settings, From: at.Within})
	if err != nil {
		return event.TurnChanges{}, err
	}
	files, err := work.Changes(func(session, digest string) ([]byte, error) { return s.rt.Session(session).SavedFile(ctx, digest) })
	return event.TurnChanges{Files: files}, err
}

func (rt *Runtime) openLog(ctx context.Context, session string) (undo.Log, func(), error) {
	return rt.engine.Open(ctx, session)
}

// FileRestore asks a [Tool.Restore] to put one file back.
type FileRestore struct {
	// Path is as it was given to [Call.SaveFile], and Workspace is the session's.
	Path, Workspace string
	// Content is what the file held, and Mode its permissions. Content is nil if there was no file.
	Content []byte
	Mode    fs.FileMode
	// Expected has the SHA-256, in hex, of each content that the file may hold now, and "" if it may be
	// missing. With any other, somebody else has changed it: leave it alone, and return an error.
	Expected []string
	// DryRun asks only whether the file could be put back.
	DryRun bool
}

// rewind carries out a rewind under the turn's lease.
func (t *Turn) rewind(ctx context.Context, job machine.RewindJob) error {
	finish := machine.FinishRewind{Fence: t.taken.Fence, Through: job.Seq}
	err := t.outwaitStore(ctx, func() (err error) {
		finish.Undone, err = t.session.undo(ctx, job, false)
		return err
	})
	if err != nil {
		return err
	}
	past, err := t.history(ctx, job.Base, job.From-1)
	if err != nil {
		return err
	}
	finish.Tokens = history.EntryTokens(past.Entries...)
	_, err = command(ctx, t, finish, engine.LoopStored)
	return err
}

func (s *Session) undo(ctx context.Context, job machine.RewindJob, dryRun bool) (machine.Undone, error) {
	work, err := undo.Scan(ctx, s.rt.openLog, undo.Span{Session: s.id, Settings: job.Settings, From: job.From, Through: job.Seq})
	if err != nil {
		return machine.Undone{}, err
	}
	return work.Rewind(&restorers{ctx: ctx, rt: s.rt, dryRun: dryRun, bySession: map[string][]Tool{}}, job.Files)
}

// restorers is the runtime's tools as [undo.Tools].
type restorers struct {
	ctx       context.Context
	rt        *Runtime
	dryRun    bool
	bySession map[string][]Tool
}

func (r *restorers) find(caller undo.Caller) (func(context.Context, FileRestore) error, error) {
	tools, found := r.bySession[caller.Session]
	if a := r.rt.agents[caller.Settings.Agent]; !found && a != nil {
		more, err := r.rt.Session(caller.Session).moreTools(r.ctx, a, caller.Settings)
		if r.ctx.Err() != nil {
			return nil, err
		}
		// If they cannot be had, their calls are reported as standing.
		tools = slices.Concat(a.Tools, more)
		r.bySession[caller.Session] = tools
	}
	if i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == caller.Tool }); i >= 0 {
		return tools[i].Restore, nil
	}
	return nil, nil
}

func (r *restorers) CanRestore(caller undo.Caller) (bool, error) {
	restore, err := r.find(caller)
	return restore != nil, err
}

func (r *restorers) Restore(file undo.File) (bool, error) {
	restore, err := r.find(file.Caller)
	request := FileRestore{Path: file.Path, Workspace: file.Settings.Workspace, Mode: file.Mode, Expected: file.Expected, DryRun: r.dryRun}
	if err == nil && file.Digest != "" {
		request.Content, err = r.rt.Session(file.Session).SavedFile(r.ctx, file.Digest)
		if request.Content == nil {
			request.Content = []byte{}
		}
	}
	if errors.Is(err, event.ErrNotFound) {
		return false, nil // the subagent that had the content has just been deleted
	} else if err != nil {
		return false, err
	}
	if err := r.rt.guard(file.Session, func() error { return restore(r.ctx, request) }); err != nil {
		return false, r.ctx.Err() // a shutdown is no conflict
	}
	return true, nil
}
