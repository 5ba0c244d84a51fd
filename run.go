package steerway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
)

// Run runs the step's calls with the agent's tools: in order, reads side by
// side, each through the gate and its approval. It returns once each has its
// result or has been detached, or the turn is parked.
func (s *Step) Run(ctx context.Context) error {
	s.mu.Lock()
	calls, first := s.reply.Calls, !s.ran
	s.ran = s.replied
	s.mu.Unlock()
	if len(calls) == 0 {
		return nil
	}
	return s.await(ctx, machine.AwaitCalls{Fence: s.turn.taken.Fence}, func(spawn func(func(context.Context) error)) error {
		switch {
		case !first:
		case len(calls) == 1:
			// Waiting for the commit here spares the usual step a hand-over between threads.
			call, err := s.startKnown(ctx, calls[0])
			if err == nil {
				spawn(func(whole context.Context) error { return s.runCall(whole, s.turn.tools.byName[calls[0].Tool], call) })
				break
			}
			if ctx.Err() == nil {
				return err
			}
			fallthrough // the start may yet be stored, and is safe to repeat
		default:
			for _, asked := range calls {
				spawn(func(whole context.Context) error {
					call, err := s.startKnown(whole, asked)
					return cmp.Or(err, s.runCall(whole, s.turn.tools.byName[asked.Tool], call))
				})
			}
		}
		return nil
	})
}

// await lets begin spawn the goroutines of calls, and then waits until no call of the step needs
// the loop. Their context does not end with ctx, since a result must be recorded even if the loop
// has stopped waiting for it.
func (s *Step) await(ctx context.Context, until machine.AwaitCalls, begin func(spawn func(run func(whole context.Context) error)) error) error {
	t := s.turn
	waiting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	whole := context.WithoutCancel(ctx)
	if err := begin(func(run func(context.Context) error) {
		t.calls.Go(func() {
			engine.GrowStack()
			if err := run(whole); err != nil {
				fail(err)
			}
		})
	}); err != nil {
		return err
	}
	await := engine.Do[machine.None]
	if t.hasNoDeadline(ctx) {
		await = engine.DoInline[machine.None]
	}
	_, err := await(waiting, t.session.rt.engine, t.session.id, until, engine.LoopAwait)
	if errors.Is(err, context.Canceled) {
		return context.Cause(waiting)
	}
	return err
}

func (s *Step) startKnown(ctx context.Context, asked event.Call) (*Call, error) {
	if _, known := s.turn.tools.byName[asked.Tool]; !known {
		names := slices.Sorted(maps.Keys(s.turn.tools.byName))
		return nil, s.Refuse(ctx, asked.ID, fmt.Sprintf("There is no tool %q. The tools are: %s.", asked.Tool, strings.Join(names, ", ")))
	}
	return s.Start(ctx, asked.ID)
}

// runCall runs a call that has been started, unless it is nil.
func (s *Step) runCall(ctx context.Context, tool Tool, call *Call) (err error) {
	for ; call != nil; call, err = s.Start(ctx, call.ID) {
		if asked, err := s.runOnce(ctx, tool, call); err != nil || !asked {
			return err
		}
	}
	return err
}

func (s *Step) runOnce(ctx context.Context, tool Tool, call *Call) (asked bool, err error) {
	output, callErr := "", errExited
	defer func() { err = s.Finish(ctx, call, output, callErr) }()
	callErr = s.turn.guard(func() (err error) {
		output, err = tool.Run(call.ctx, call)
		return err
	})
	return errors.Is(callErr, ErrAsked), nil
}

// Start is for a loop that runs calls itself. It waits for the call's place in
// the order and for any approval, checks the gate, and commits the start. Run
// the call, once, only if Start returns it, and then call Finish. If it returns
// nil, the call already has its result, such as skipped or denied, or the turn
// is parked; either way the model is told in the next step's history. A call
// that Start has returned is refused with event.ErrInvalid until its Finish.
func (s *Step) Start(ctx context.Context, id string) (*Call, error) {
	t := s.turn
	for {
		started, err := command(ctx, t, machine.Start{Fence: t.taken.Fence, Step: s.number, Call: id}, t.beginning())
		if err != nil {
			return nil, err
		}
		if started.Asked {
			continue
		}
		if !started.Run {
			return nil, nil
		}
		if !s.handOut(id) {
			return nil, event.ErrInvalid.Errorf("call %q has been started, and must not run twice; call Finish with its result", id)
		}
		call := s.newCall(id, started)
		if call.ctx.Err() == nil {
			return call, nil
		}
		defer s.takeBack(call)
		return nil, t.outlast(ctx, func(ctx context.Context) error {
			return s.finish(ctx, machine.Finish{Call: id, Status: event.CallNotStarted})
		})
	}
}

// handOut reports false for a call that a loop has already. The machine cannot tell:
// it must answer the repeat of a start that was not heard.
func (s *Step) handOut(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.handedOut, id) {
		return false
	}
	s.handedOut = append(s.handedOut, id)
	return true
}

func (s *Step) takeBack(call *Call) {
	call.end(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handedOut = slices.DeleteFunc(s.handedOut, func(id string) bool { return id == call.ID })
}

func (s *Step) newCall(id string, started machine.Started) *Call {
	t := s.turn
	call := &Call{
		ID: id, Key: started.Key, Session: t.session.id, turn: t, step: s.number, Approved: started.Approved,
		Metadata: maps.Clone(s.settings.Metadata), Workspace: s.settings.Workspace, Tenant: s.settings.Tenant, answers: started.Answers,
		output: s.stream(feed.Piece{Delta: event.Delta{Kind: event.OutputDelta, Call: id}}),
	}
	call.Output = call.output
	call.ctx, call.end = t.watch.CallContext(t.session.rt.running, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.reply.Calls, func(c event.Call) bool { return c.ID == id }); i >= 0 {
		call.Input = slices.Clone(s.reply.Calls[i].Input)
	} else if id == s.effect.ID {
		call.Input = slices.Clone(s.effect.Input)
	}
	return call
}

// Finish records how a call that Start returned has ended. Output and callErr
// mean what they do when [Tool.Run] returns them. If callErr is [ErrAsked], Start
// the call again: the answer may come before the turn parks. The result is recorded
// even if ctx ends, but Finish then waits only a moment for the store.
func (s *Step) Finish(ctx context.Context, call *Call, output string, callErr error) error {
	return s.turn.outlast(ctx, func(ctx context.Context) error { return s.recordEnd(ctx, call, output, callErr) })
}

func (s *Step) recordEnd(ctx context.Context, call *Call, output string, callErr error) error {
	defer s.takeBack(call)
	if suspended, ok := errors.AsType[*suspension](callErr); ok {
		callErr = s.suspend(ctx, call.ID, suspended)
		if !errors.Is(callErr, event.ErrInvalid) && !errors.Is(callErr, event.ErrTooLarge) {
			return tolerateLate(callErr)
		}
	}
	if callErr != nil && errors.Is(context.Cause(call.ctx), engine.ErrClosed) {
		return engine.ErrClosed // left as a crash would leave it, so that a read runs again
	}
	if callErr != nil && output == "" {
		output = call.output.Text()
	}
	finish := machine.Finish{Call: call.ID, Status: statusOf(call.ctx, callErr), Survivors: survivorsOf(callErr)}
	if finish.Output = withError(output, finish.Status, callErr); callErr == nil {
		call.files.addTo(&finish)
		finish.Images = call.images
	}
	return s.finish(ctx, finish)
}

// Refuse fails a call in place of starting it, such as one of a tool that does not
// exist. The model reads reason.
func (s *Step) Refuse(ctx context.Context, id, reason string) error {
	return s.finish(ctx, machine.Finish{Call: id, Status: event.CallFailed, Output: reason})
}

func (s *Step) suspend(ctx context.Context, id string, suspended *suspension) (err error) {
	t := s.turn
	if suspended.ask != nil {
		ask := *suspended.ask
		ask.Fence, ask.Step, ask.Call = t.taken.Fence, s.number, id
		_, err = command(ctx, t, ask, engine.LoopStored)
		return err
	}
	if suspended.deferral != nil {
		_, err = command(ctx, t, machine.Defer{Fence: t.taken.Fence, Step: s.number, Call: id, Deferral: *suspended.deferral}, engine.LoopStored)
		return err
	}
	delegate := *suspended.delegate
	delegate.Fence, delegate.Step, delegate.Call, delegate.MaxText = t.taken.Fence, s.number, id, t.session.rt.limits.TextBytes
	_, err = command(ctx, t, delegate, engine.LoopStored)
	return err
}

func (s *Step) finish(ctx context.Context, finish machine.Finish) error {
	finish.Fence, finish.Step = s.turn.taken.Fence, s.number
	_, err := command(ctx, s.turn, finish, engine.LoopRecord)
	return tolerateLate(err)
}

// tolerateLate lets a loop go on when a call got its result without it: it was
// skipped meanwhile, or ignored a stop for too long.
func tolerateLate(err error) error {
	if errors.Is(err, event.ErrStepMismatch) {
		return nil
	}
	return err
}
