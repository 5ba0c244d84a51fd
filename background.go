package steerway

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// keepOutputEvery is how stale the output of background work may be on other nodes.
const keepOutputEvery = 2 * time.Second

// Background lets the call's work go on after its result, across turns, without keeping
// a turn open. It stores that fact, starts work in a goroutine, and returns. The tool
// then returns as usual, and should tell the model the call's ID.
//
// The context of work ends when the call is cancelled, the session is stopped or
// deleted, a subagent's delegation ends, or the runtime shuts down. The model reads the
// last 16 KiB of output, and any error, at its next step after work has returned. A
// session may have 16 such calls, and each may use Background once.
func (c *Call) Background(work func(ctx context.Context, output io.Writer) error) error {
	if c.turn == nil {
		return errNoSession
	}
	s := c.turn.session
	// Its outcome must be known even if the call is stopped, or nobody would end the work in the log.
	at, err := command(context.WithoutCancel(c.ctx), c.turn, machine.StartBackground{Fence: c.turn.taken.Fence, Call: c.ID}, engine.LoopStored)
	if err != nil {
		return err
	}
	run := &backgroundRun{session: s, ref: machine.BackgroundRef{Log: at.Log, Call: c.ID}, done: make(chan struct{})}
	if _, exists := s.rt.background.byRef.LoadOrStore(run.ref, run); exists {
		return event.ErrInvalid.Errorf("call %q already has work in the background", c.ID)
	}
	go run.supervise(work)
	return nil
}

// BackgroundOutput returns the end of the output of a call's background work in the
// calling session, and its status, which is event.CallRunning until it has ended.
func (c *Call) BackgroundOutput(id string) (output string, status event.CallStatus, err error) {
	if c.turn == nil {
		return "", "", errNoSession
	}
	state, err := command(c.ctx, c.turn, machine.GetBackground{Call: id}, engine.LoopStored)
	if run := c.turn.session.rt.background.find(machine.BackgroundRef{Log: state.Log, Call: id}); run != nil && state.Status == event.CallRunning {
		state.Output = run.output.String()
	}
	return state.Output, state.Status, err
}

// backgroundRuns has the background work of this process.
type backgroundRuns struct {
	byRef sync.Map // of *backgroundRun
}

func (all *backgroundRuns) find(ref machine.BackgroundRef) *backgroundRun {
	found, _ := all.byRef.Load(ref)
	run, _ := found.(*backgroundRun)
	return run
}

// await gives work whose context has ended the time to record its end.
func (all *backgroundRuns) await() {
	deadline := time.After(machine.StopGrace)
	all.byRef.Range(func(_, found any) bool {
		run, _ := found.(*backgroundRun)
		select {
		case <-run.done:
			return true
		case <-deadline:
			return false
		}
	})
}

type backgroundRun struct {
	session *Session
	ref     machine.BackgroundRef
	output  outputTail
	// done is closed once the end of the work is recorded.
	done chan struct{}
}

// supervise runs the work, ends its context when the log says so, and records its end.
func (r *backgroundRun) supervise(work func(context.Context, io.Writer) error) {
	rt := r.session.rt
	ctx, cancel := context.WithCancel(rt.running)
	defer rt.localWork.add(&localWork{session: r.session.id, end: cancel})()
	var watchers sync.WaitGroup
	defer func() {
		cancel()
		watchers.Wait()
		rt.background.byRef.Delete(r.ref)
		close(r.done)
	}()
	watchers.Go(func() {
		defer cancel()
		r.do(ctx, machine.AwaitBackgroundStop{BackgroundRef: r.ref})
	})
	watchers.Go(func() { r.keepOutput(ctx) })
	returned := make(chan error, 1)
	go func() {
		err := errExited
		defer func() { returned <- err }()
		err = rt.guard(r.session.id, func() error { return work(ctx, &r.output) })
	}()

	end := machine.EndBackground{BackgroundRef: r.ref, Status: event.CallUnknown}
	var err error
	select {
	case err = <-returned:
		end.Status = statusOf(ctx, err)
	case <-ctx.Done():
		select {
		case err = <-returned:
			end.Status = statusOf(ctx, err)
		case <-time.After(machine.StopGrace):
		}
	}
	end.Output, end.Survivors = withError(r.output.String(), end.Status, err), survivorsOf(err)
	r.do(context.Background(), end)
}

func (r *backgroundRun) keepOutput(ctx context.Context) {
	for kept, ticks := "", time.Tick(keepOutputEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if output := r.output.String(); output != kept {
			kept = output
			r.do(ctx, machine.KeepOutput{BackgroundRef: r.ref, Output: output})
		}
	}
}

// do waits out a failing store. It can fail only once the session or the runtime is gone,
// and then there is nothing left to do.
func (r *backgroundRun) do(ctx context.Context, cmd machine.Command[machine.None]) {
	_, _ = engine.Do(ctx, r.session.rt.engine, r.session.id, cmd, engine.LoopStored)
}

// statusOf says how work ended that returned err under ctx.
func statusOf(ctx context.Context, err error) event.CallStatus {
	switch {
	case err == nil:
		return event.CallCompleted
	case ctx.Err() != nil:
		return event.CallInterrupted
	}
	return event.CallFailed
}

// withError adds an error to the output, unless it only says that the work was stopped.
func withError(output string, status event.CallStatus, err error) string {
	if err == nil || status != event.CallFailed && errors.Is(err, context.Canceled) {
		return output
	}
	return strings.TrimPrefix(strings.TrimSuffix(output, "\n")+"\n"+err.Error(), "\n")
}

// outputTail keeps the end of what is written to it.
type outputTail struct {
	mu      sync.Mutex
	text    []byte
	dropped bool
}

func (t *outputTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if extra := len(t.text) - machine.MaxBackgroundOutput; extra > 0 {
		t.text, t.dropped = t.text[extra:], true
	}
	return len(p), nil
}

func (t *outputTail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.text), "\uFFFD")
	if t.dropped {
		return "[… earlier output left out …]\n" + text
	}
	return text
}
