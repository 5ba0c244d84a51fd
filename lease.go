package steerway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/worker"
)

// Take gives a worker a due turn of an external agent, or nil if there is none within
// q.Wait. Tenants take turns, each with its longest due first. Run it through [Runtime.Lease].
func (rt *Runtime) Take(ctx context.Context, q event.WorkQuery) (work *event.Work, err error) {
	if q, err = rt.checkWorkQuery(q); err != nil || q.Session != "" && !strings.HasPrefix(q.Session, q.Prefix) {
		return nil, err
	}
	return rt.workers.Take(ctx, q)
}

func (rt *Runtime) checkWorkQuery(q event.WorkQuery) (event.WorkQuery, error) {
	external := rt.scheduler.External
	for _, name := range q.Agents {
		if !slices.Contains(external, name) {
			return q, event.ErrInvalid.Errorf("there is no external agent %.140q; there are: %s", name, strings.Join(external, ", "))
		}
	}
	if q.Session == "" && len(q.Agents) == 0 {
		return q, event.ErrInvalid.Errorf("say what to work on: give agents, such as [%q], or a session", externalAgent)
	}
	if len(q.Agents) == 0 {
		q.Agents = external
	}
	if q.Session == "" {
		return q, nil
	}
	_, err := machine.Root(q.Session)
	return q, err
}

// Lease is a [Turn] for a worker outside the runtime, and what the worker routes
// of package server call. It holds nothing: steps go by number and calls by id,
// so each of a worker's requests may reach another node.
//
// Each method but Release renews the lease. Each returns once its change is on disk,
// and is safe to repeat. Once the lease has run out or passed on, each returns
// event.ErrLeaseLost. One that would change a step that is not open returns
// event.ErrStepMismatch.
type Lease struct {
	session Session
	lease   worker.Lease
}

// Lease returns a handle on the lease of an [event.Work], from any node.
func (rt *Runtime) Lease(id string) (*Lease, error) {
	lease, err := rt.workers.Lease(id)
	if err != nil {
		return nil, err
	}
	return &Lease{session: *rt.Session(lease.Session()), lease: lease}, nil
}

// Session returns the turn's session.
func (l *Lease) Session() *Session { return &l.session }

// Next is [Turn.Next]. Its history begins after the Seq of an earlier one. Neither
// that nor the reply may be changed.
func (l *Lease) Next(ctx context.Context, after int64) (event.Boundary, error) {
	return l.lease.Next(ctx, after)
}

// Reply records the model's reply, and returns the ids to use for its calls. A
// cut reply without text keeps what was emitted through this node.
func (l *Lease) Reply(ctx context.Context, step int, reply event.Reply) ([]string, error) {
	return l.lease.Reply(ctx, step, reply)
}

// Start is [Step.Start], but does not wait for a person. It does not renew the
// lease while it waits for the calls ahead, as their worker may have frozen.
func (l *Lease) Start(ctx context.Context, step int, call string) (event.Start, error) {
	return l.lease.Start(ctx, step, call)
}

// Finish gives a call its result. An empty status means completed. A call that
// was not started takes only failed or not_started.
func (l *Lease) Finish(ctx context.Context, step int, call string, status event.CallStatus, output string) error {
	return l.lease.Finish(ctx, step, call, status, output)
}

// Ask hands a running call to a person, with a question or, given a schema, a
// form. The call's next Start brings the answer.
func (l *Lease) Ask(ctx context.Context, step int, call string, ask event.Ask) error {
	return l.lease.Ask(ctx, step, call, ask)
}

// Defer hands a running call to another system, as [Call.Defer] does.
func (l *Lease) Defer(ctx context.Context, step int, call string, deferral event.Deferral) error {
	return l.lease.Defer(ctx, step, call, deferral)
}

// Detach lets the turn go on beside a running call, as an urgent steer asks for.
// Finish it later, under its own step.
func (l *Lease) Detach(ctx context.Context, step int, call string) error {
	return l.lease.Detach(ctx, step, call)
}

// ProposeEffect begins what [Turn.Do] does, for a call whose ID is the effect's name. Start and
// finish it under the step and the ID that it returns.
func (l *Lease) ProposeEffect(ctx context.Context, call event.Call) (event.ProposedEffect, error) {
	return l.lease.ProposeEffect(ctx, call)
}

// End is [Turn.End]. If the turn goes on, the boundary is empty: ask for the next.
func (l *Lease) End(ctx context.Context, output json.RawMessage) (event.Boundary, error) {
	return l.lease.End(ctx, output)
}

// Continue is [Step.Continue].
func (l *Lease) Continue(ctx context.Context, step int, notice string) error {
	return l.lease.Continue(ctx, step, notice)
}

// SaveState is [Turn.SaveState]. The next worker's [event.Work] has the state.
func (l *Lease) SaveState(ctx context.Context, state json.RawMessage) error {
	return l.lease.SaveState(ctx, state)
}

// Emit shows watchers a piece of a step's reply, or of a call's input or output. It
// stores no text, and is safe to repeat only with an Offset.
func (l *Lease) Emit(ctx context.Context, step int, piece event.Piece) error {
	return l.lease.Emit(ctx, step, piece)
}

// Fail is [Step.Fail] for the model request that is open, and otherwise fails the
// turn. Without Text it keeps what was emitted through this node.
func (l *Lease) Fail(ctx context.Context, f event.Failure) error {
	return l.lease.Fail(ctx, f)
}

// Heartbeat keeps the lease for up to wait, and returns sooner if there is
// something to act on. After is the Seq of the last signal, which is not news.
// Without it, a signal that this node has already given comes again after a moment.
func (l *Lease) Heartbeat(ctx context.Context, after int64, wait time.Duration) (event.Signal, error) {
	return l.lease.Heartbeat(ctx, after, wait)
}

// Release gives the turn back at once, to go on as after a crash.
func (l *Lease) Release(ctx context.Context) error {
	return l.lease.Release(ctx)
}

// externalTurn is a [Turn] as package worker uses it.
type externalTurn struct{ *Turn }

func (rt *Runtime) newExternalTurn(session string, taken machine.Take, watch *feed.LeaseWatch) worker.Turn {
	agent := rt.agents[taken.Agent]
	if agent == nil {
		return nil
	}
	return externalTurn{&Turn{session: rt.Session(session), agent: agent, taken: taken, watch: watch}}
}

func (t externalTurn) Cross(ctx context.Context) (machine.Boundary, error) { return t.cross(ctx) }

func (t externalTurn) Instructions(settings event.Settings) string {
	return paragraphs(t.agent.Instructions, settings.Instructions)
}
