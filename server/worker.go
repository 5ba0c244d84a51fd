package server

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const maxWorkerWait = time.Minute

var stepNumber = param{name: "step", about: "The step's number in its turn.", min: 1, max: math.MaxInt32}

func workerRoutes() []route {
	const l, p = "/v1/leases/{lease}", "/v1/leases/{lease}/steps/{step}"
	table := []route{{
		method: "POST", path: "/v1/work", name: "takeWork", about: "Take a turn of an external agent (200), if there is one (204)",
		action: needingBody(takeWork), replies: map[int]any{200: event.Work{}, 204: nil}, refusals: tooManyStreams,
	}, {
		method: "POST", path: l + "/next", name: "nextStep", about: "Claim messages and open a step, or learn that the lease is over",
		action: withBody(leased(nextStep)), replies: map[int]any{200: event.Boundary{}}, refusals: tooManyStreams,
	}, {
		method: "POST", path: p + "/reply", name: "replyToStep", about: "Record the model's reply",
		action: withBody(leased(replyToStep)), replies: map[int]any{200: replied{}},
	}, {
		method: "POST", path: p + "/delta", name: "emitDelta", about: "Show watchers a piece of the reply, or of a call's input or output",
		action: needingBody(leased(emitDelta)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: p + "/calls/{id}/start", name: "startCall", about: "Wait for a call's place in the order, and pass the gate",
		action: withBody(leased(startCall)), replies: map[int]any{200: event.Start{}}, refusals: tooManyStreams,
	}, {
		method: "POST", path: p + "/calls/{id}/finish", name: "finishCall", about: "Give a call its result",
		action: withBody(leased(finishCall)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: p + "/calls/{id}/ask", name: "askFromCall", about: "Hand a running call to a person; its next start brings the answer",
		action: needingBody(leased(askFromCall)), replies: map[int]any{200: parked{}},
	}, {
		method: "POST", path: p + "/calls/{id}/defer", name: "deferCall", about: "Hand a running call to another system, which sends its result later",
		action: needingBody(leased(deferCall)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: p + "/calls/{id}/detach", name: "detachCall", about: "Let the turn go on beside a running call",
		action: withBody(leased(detachCall)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: l + "/effects", name: "proposeEffect", about: "Add a call that no model asked for, or find it again by its id; then start it as any other",
		action: needingBody(leased(proposeEffect)), replies: map[int]any{200: event.ProposedEffect{}},
	}, {
		method: "POST", path: p + "/continue", name: "continueTurn", about: "Have the next boundary open a step, though this one's reply would end the turn",
		action: withBody(leased(continueTurn)), replies: map[int]any{200: empty{}},
	}, {
		method: "PUT", path: l + "/state", name: "saveState", about: "Keep a small value with the turn, for whoever runs it next",
		action: needingBody(leased(saveState)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: l + "/end", name: "endTurn", about: "Complete the turn with an output, unless the model has something to read first",
		action: withBody(leased(endTurn)), replies: map[int]any{200: event.Boundary{}},
	}, {
		method: "POST", path: l + "/fail", name: "failTurn", about: "Fail the turn, or have its model request tried again",
		action: withBody(leased(failTurn)), replies: map[int]any{200: empty{}},
	}, {
		method: "POST", path: l + "/heartbeat", name: "heartbeat", about: "Keep the lease, and wait for a stop or a steer that cuts the reply",
		action: withBody(leased(keepLease)), replies: map[int]any{200: event.Signal{}}, refusals: tooManyStreams,
	}, {
		method: "DELETE", path: l, name: "releaseLease", about: "Give the turn back at once, to go on as after a crash",
		action: withBody(leased(releaseLease)), replies: map[int]any{204: nil},
	}}
	for i := range table {
		table[i].scopes = []event.Scope{event.ScopeWork}
		if strings.HasPrefix(table[i].path, l) {
			table[i].priority = true
			table[i].refusals = append([]event.Code{event.ErrLeaseLost, event.ErrStepMismatch}, table[i].refusals...)
		}
	}
	return table
}

// The requests of a worker.
type (
	workQuery struct {
		Agents  []string `json:"agents,omitempty"`
		Session string   `json:"session,omitempty"`
		Wait    float64  `json:"wait,omitempty" minimum:"0" doc:"Seconds; more than 60 count as 60."`
	}
	next struct {
		After int64 `json:"after,omitempty" doc:"The seq of the last step's history."`
	}
	finish struct {
		Output string           `json:"output,omitempty"`
		Status event.CallStatus `json:"status,omitempty"`
	}
	continuation struct {
		Notice string `json:"notice,omitempty" doc:"What the model reads first, in at most 64 KiB."`
	}
	savedState struct {
		State json.RawMessage `json:"state,omitempty" doc:"Any JSON of at most 64 KiB."`
	}
	ending struct {
		Output json.RawMessage `json:"output,omitempty" doc:"Any JSON of at most 1 MiB. A string also becomes the turn's text."`
	}
	heartbeat struct {
		Wait  float64 `json:"wait,omitempty" minimum:"0" doc:"Seconds; more than 60 count as 60."`
		After int64   `json:"after,omitempty" doc:"The seq of the last signal, which does not end the wait again."`
	}
)

// The replies that package event has no type for.
type (
	replied struct {
		Calls []string `json:"calls"`
	}
	parked struct {
		Parked bool `json:"parked"`
	}
	empty struct{}
)

func seconds(wait float64) (time.Duration, error) {
	if wait < 0 {
		return 0, event.ErrInvalid.Errorf("wait is %v; give a number of seconds", wait)
	}
	return time.Duration(min(wait, maxWorkerWait.Seconds()) * float64(time.Second)), nil
}

func takeWork(x *exchange, w workQuery) error {
	wait, err := seconds(w.Wait)
	if err != nil {
		return err
	}
	if w.Session != "" {
		if err := x.reach(x.server.rt.Session(w.Session)); err != nil {
			return err
		}
	}
	if wait > 0 {
		if err := x.countStream(); err != nil {
			return err
		}
	}
	ctx, release := x.untilDrained()
	defer release()
	taken, err := x.server.rt.Take(ctx, event.WorkQuery{Agents: w.Agents, Session: w.Session, Prefix: x.caller.Prefix, Wait: wait})
	if taken != nil {
		return x.ok(*taken, nil)
	}
	if err != nil {
		return x.cutShort(ctx, err)
	}
	x.begin(http.StatusNoContent)
	return nil
}

// A visit is a request under a lease.
type visit struct {
	*exchange
	lease *steerway.Lease
	step  int
}

func leased[In any](serve func(visit, In) error) func(*exchange, In) error {
	return func(x *exchange, in In) error {
		lease, err := x.server.rt.Lease(x.r.PathValue("lease"))
		if err != nil {
			return err
		}
		var step int64
		if err = x.reach(lease.Session()); err == nil && x.r.PathValue(stepNumber.name) != "" {
			step, err = stepNumber.number(x.r.PathValue(stepNumber.name))
		}
		if err != nil {
			return err
		}
		return serve(visit{exchange: x, lease: lease, step: int(step)}, in)
	}
}

// waiting replies with what a wait brings, unless the server drains first.
func waiting[Out any](x *exchange, wait func(context.Context) (Out, error)) error {
	if err := x.countStream(); err != nil {
		return err
	}
	ctx, release := x.untilDrained()
	defer release()
	out, err := wait(ctx)
	return x.ok(out, x.cutShort(ctx, err))
}

// cutShort words the error of a wait that untilDrained has ended.
func (x *exchange) cutShort(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	if ended := x.grantEnded(); ended != nil {
		return ended
	}
	return event.ErrUnavailable.Errorf("this server is shutting down; repeat the request")
}

func nextStep(v visit, n next) error {
	return waiting(v.exchange, func(ctx context.Context) (event.Boundary, error) { return v.lease.Next(ctx, n.After) })
}

func replyToStep(v visit, reply event.Reply) error {
	ids, err := v.lease.Reply(v.ctx, v.step, reply)
	return v.ok(replied{Calls: ids}, err)
}

func emitDelta(v visit, piece event.Piece) error {
	return v.ok(empty{}, v.lease.Emit(v.ctx, v.step, piece))
}

func startCall(v visit, _ struct{}) error {
	return waiting(v.exchange, func(ctx context.Context) (event.Start, error) { return v.lease.Start(ctx, v.step, v.id()) })
}

func finishCall(v visit, f finish) error {
	return v.ok(empty{}, v.lease.Finish(v.ctx, v.step, v.id(), f.Status, f.Output))
}

func askFromCall(v visit, ask event.Ask) error {
	return v.ok(parked{Parked: true}, v.lease.Ask(v.ctx, v.step, v.id(), ask))
}

func deferCall(v visit, deferral event.Deferral) error {
	return v.ok(empty{}, v.lease.Defer(v.ctx, v.step, v.id(), deferral))
}

func detachCall(v visit, _ struct{}) error {
	return v.ok(empty{}, v.lease.Detach(v.ctx, v.step, v.id()))
}

func proposeEffect(v visit, call event.Call) error { return v.ok(v.lease.ProposeEffect(v.ctx, call)) }

func continueTurn(v visit, c continuation) error {
	return v.ok(empty{}, v.lease.Continue(v.ctx, v.step, c.Notice))
}

func saveState(v visit, s savedState) error { return v.ok(empty{}, v.lease.SaveState(v.ctx, s.State)) }

func endTurn(v visit, e ending) error { return v.ok(v.lease.End(v.ctx, e.Output)) }

func failTurn(v visit, f event.Failure) error { return v.ok(empty{}, v.lease.Fail(v.ctx, f)) }

func keepLease(v visit, b heartbeat) error {
	wait, err := seconds(b.Wait)
	if err != nil {
		return err
	}
	return waiting(v.exchange, func(ctx context.Context) (event.Signal, error) { return v.lease.Heartbeat(ctx, b.After, wait) })
}

func releaseLease(v visit, _ struct{}) error {
	if err := v.lease.Release(v.ctx); err != nil {
		return err
	}
	v.begin(http.StatusNoContent)
	return nil
}
