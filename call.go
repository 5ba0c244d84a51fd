package steerway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/engine"
	"github.com/steerway/steerway/internal/machine"
)

// Call is one run of a tool.
type Call struct {
	ID    string
	Input json.RawMessage
	// Key is unique to the call, and the same if it runs again after a crash.
	// Give it to a service that takes an idempotency key.
	Key string
	// Session, Metadata and Workspace are those of the calling session.
	Session   string
	Metadata  map[string]string
	Workspace string
	// Output shows what is written to it to those who watch the session.
	Output io.Writer

	ctx     context.Context
	end     context.CancelCauseFunc
	output  *engine.Stream
	answers []event.Answer
	// asked counts those that Ask has returned.
	asked int
}

// Context ends when the call is stopped. A [Tool] is given it as its ctx.
func (c *Call) Context() context.Context { return c.ctx }

// A suspension is the error by which a tool hands its call to a person or to a
// subagent. It has one of its fields.
type suspension struct {
	ask      *machine.Ask
	delegate *machine.Delegate
}

func (*suspension) Error() string {
	return "the call must wait: return this error from the tool"
}

func (s *suspension) Is(target error) bool { return target == ErrAsked && s.ask != nil }

// ErrAsked matches the error of a [Call.Ask] that has no answer yet.
var ErrAsked = errors.New("the call has asked a question")

// Ask puts a question to a person. The first time it returns [ErrAsked], which the
// tool must return: the turn is then parked, also across restarts. Once there is
// an answer the tool runs again from its start, and this Ask returns the answer.
// So ask before you act, and in the same order every time.
func (c *Call) Ask(question string) (string, error) {
	answer, err := c.ask(machine.Ask{Text: question})
	return answer.Text, err
}

// AskForm is an [Call.Ask] whose answer is a JSON object that fits schema.
func (c *Call) AskForm(title string, schema json.RawMessage) (json.RawMessage, error) {
	if len(schema) == 0 {
		return nil, errors.New("the form has no schema")
	}
	answer, err := c.ask(machine.Ask{Text: title, Schema: schema})
	return answer.Values, err
}

func (c *Call) ask(ask machine.Ask) (event.Answer, error) {
	if ask.Answered = len(c.answers); c.asked == ask.Answered {
		return event.Answer{}, &suspension{ask: &ask}
	}
	c.asked++
	return c.answers[c.asked-1], nil
}

// Delegate returns an error, which the tool must return, that hands the call to
// a subagent: a child session of the named agent, or of this one's if agent is
// empty. The subagent's last words become the call's result.
func (c *Call) Delegate(task, agent string) error {
	return &suspension{delegate: &machine.Delegate{Task: task, Agent: agent}}
}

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
	t := s.turn
	waiting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// A result must be recorded even if the loop has stopped waiting for it.
	whole := context.WithoutCancel(ctx)
	for _, asked := range calls {
		if !first {
			break
		}
		start := func() (*Call, error) { return s.startKnown(whole, asked) }
		if len(calls) == 1 {
			// Waiting for the commit here spares the usual step a hand-over between threads.
			call, err := start()
			if err != nil {
				return err
			}
			start = func() (*Call, error) { return call, nil }
		}
		t.calls.Go(func() {
			engine.GrowStack()
			if err := s.runCall(whole, t.agent.tools[asked.Tool], start); err != nil {
				fail(err)
			}
		})
	}
	opts := t.beginning()
	opts.Lazy = true
	_, err := command(waiting, t, machine.AwaitCalls{Fence: t.taken.Fence}, opts)
	if errors.Is(err, context.Canceled) {
		return context.Cause(waiting)
	}
	return err
}

func (s *Step) startKnown(ctx context.Context, asked event.Call) (*Call, error) {
	if _, known := s.turn.agent.tools[asked.Tool]; !known {
		names := slices.Sorted(maps.Keys(s.turn.agent.tools))
		return nil, s.Refuse(ctx, asked.ID, fmt.Sprintf("There is no tool %q. The tools are: %s.", asked.Tool, strings.Join(names, ", ")))
	}
	return s.Start(ctx, asked.ID)
}

func (s *Step) runCall(ctx context.Context, tool Tool, start func() (*Call, error)) error {
	call, err := start()
	for ; call != nil; call, err = s.Start(ctx, call.ID) {
		var output string
		callErr := s.turn.guard(func() (err error) {
			output, err = tool.Run(call.ctx, call)
			return err
		})
		if err := s.Finish(ctx, call, output, callErr); err != nil || !errors.Is(callErr, ErrAsked) {
			return err
		}
	}
	return err
}

// Start is for a loop that runs calls itself. It waits for the call's place in
// the order and for any approval, checks the gate, and commits the start. Run
// the call, once, only if Start returns it, and then call Finish. If it returns
// nil, the call already has its result, such as skipped or denied, or the turn
// is parked; either way the model is told in the next step's history.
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
		call := s.newCall(id, started)
		if call.ctx.Err() == nil {
			return call, nil
		}
		call.end(nil)
		return nil, s.finish(ctx, id, event.CallNotStarted, "")
	}
}

func (s *Step) newCall(id string, started machine.Started) *Call {
	t := s.turn
	call := &Call{
		ID: id, Key: started.Key, Session: t.session.id,
		Metadata: maps.Clone(s.settings.Metadata), Workspace: s.settings.Workspace, answers: started.Answers,
		output: t.hold.Stream(event.Delta{Kind: event.OutputDelta, Turn: t.Number(), Step: s.number, Call: id}),
	}
	call.Output = call.output
	call.ctx, call.end = t.hold.CallContext(t.session.rt.running, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.reply.Calls, func(c event.Call) bool { return c.ID == id }); i >= 0 {
		call.Input = slices.Clone(s.reply.Calls[i].Input)
	}
	return call
}

// Finish records how a call that Start returned has ended. Output and callErr
// mean what they do when [Tool.Run] returns them. If callErr is [ErrAsked], Start
// the call again: the answer may come before the turn parks.
func (s *Step) Finish(ctx context.Context, call *Call, output string, callErr error) error {
	defer call.end(nil)
	if suspended, ok := errors.AsType[*suspension](callErr); ok {
		callErr = s.suspend(ctx, call.ID, suspended)
		if !errors.Is(callErr, event.ErrInvalid) && !errors.Is(callErr, event.ErrTooLarge) {
			return tolerateLate(callErr)
		}
	}
	if callErr == nil {
		return s.finish(ctx, call.ID, event.CallCompleted, output)
	}
	if errors.Is(context.Cause(call.ctx), engine.ErrClosed) {
		return engine.ErrClosed // left as a crash would leave it, so that a read runs again
	}
	if output == "" {
		output = call.output.Text()
	}
	status := event.CallFailed
	if call.ctx.Err() != nil {
		status = event.CallInterrupted
	}
	if status == event.CallFailed || !errors.Is(callErr, context.Canceled) {
		output = strings.TrimPrefix(strings.TrimSuffix(output, "\n")+"\n"+callErr.Error(), "\n")
	}
	return s.finish(ctx, call.ID, status, output)
}

// Refuse fails a call in place of starting it, such as one of a tool that does not
// exist. The model reads reason.
func (s *Step) Refuse(ctx context.Context, id, reason string) error {
	return s.finish(ctx, id, event.CallFailed, reason)
}

func (s *Step) suspend(ctx context.Context, id string, suspended *suspension) (err error) {
	t := s.turn
	if suspended.ask != nil {
		ask := *suspended.ask
		ask.Fence, ask.Step, ask.Call = t.taken.Fence, s.number, id
		_, err = command(ctx, t, ask, finally)
		return err
	}
	delegate := *suspended.delegate
	delegate.Fence, delegate.Step, delegate.Call, delegate.MaxText = t.taken.Fence, s.number, id, t.session.rt.limits.TextBytes
	_, err = command(ctx, t, delegate, finally)
	return err
}

func (s *Step) finish(ctx context.Context, id string, status event.CallStatus, output string) error {
	_, err := command(ctx, s.turn, machine.Finish{Fence: s.turn.taken.Fence, Step: s.number, Call: id, Status: status, Output: output}, recording)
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
