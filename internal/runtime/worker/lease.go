package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/memory"
)

// Lease is a handle on a worker's lease. It holds nothing. Its exported methods are those of
// steerway.Lease, whose comments give the guarantees.
type Lease struct {
	pool    *Pool
	session string
	fence   machine.Fence
}

// Session returns the id of the turn's session.
func (l Lease) Session() string { return l.session }

func do[R any](ctx context.Context, l Lease, cmd machine.Command[R]) (R, error) {
	return engine.Do(ctx, l.pool.Engine, l.session, cmd, engine.Stored)
}

// Next crosses a boundary, and returns the history that follows the seq after.
func (l Lease) Next(ctx context.Context, after int64) (event.Boundary, error) {
	return serve(ctx, l, func(r *remoteLease) (event.Boundary, error) {
		defer r.keepAlive(ctx)() // the worker waits for this node, which may be compacting
		b, err := r.crossAlone(ctx)
		if err != nil {
			return event.Boundary{}, err
		} else if b.IsOver() {
			return l.ended(ctx, b)
		}
		past, err := r.watch.History(ctx, b.Base, b.Seq)
		next := event.Boundary{Step: b.Step, Reply: b.Reply, Effects: b.Effects, Reset: after < b.Rewritten || after > b.Seq, History: []event.Entry{}}
		if next.Reset || after < b.Configured {
			next.Instructions = new(r.turn.Instructions(b.Settings))
		}
		for _, entry := range past.Entries {
			// Not b.Seq: a detached call's result may be older than that and enter later.
			if next.Seq = max(next.Seq, entry.Seq); entry.Seq > after || next.Reset {
				next.History = append(next.History, entry)
			}
		}
		if b.Rewritten <= b.Seq && (past.Late == 0 || past.Late > b.Rewritten) {
			next.Seq = max(next.Seq, b.Rewritten) // so that the next is no reset
		}
		if err == nil {
			next.History, err = r.watch.Complete(ctx, next.History, memory.AccountOf(ctx).Reserve)
		}
		return next, err
	})
}

// ended describes how a lease has ended, and is empty for one that has not.
func (l Lease) ended(ctx context.Context, b machine.Boundary) (event.Boundary, error) {
	if b.Outcome == "" {
		return event.Boundary{Parked: b.Parked, Retry: !b.RetryAt.IsZero()}, nil
	}
	turn, err := do(ctx, l, machine.GetTurn{Number: l.fence.Turn})
	return event.Boundary{Outcome: turn.Outcome, Reason: turn.Reason, Text: turn.Text, Last: turn.Last, Output: turn.Output}, err
}

// End completes the turn, unless the model has something to read first.
func (l Lease) End(ctx context.Context, output json.RawMessage) (event.Boundary, error) {
	return serve(ctx, l, func(*remoteLease) (event.Boundary, error) {
		over, err := do(ctx, l, machine.End{Fence: l.fence, Output: output})
		if err != nil {
			return event.Boundary{}, err
		}
		return l.ended(ctx, machine.Boundary{Over: over})
	})
}

// Continue has the model asked again after a step whose reply would end the turn.
func (l Lease) Continue(ctx context.Context, step int, notice string) error {
	return l.record(ctx, machine.Continue{Fence: l.fence, Step: step, Notice: notice})
}

// SaveState keeps a value with the turn.
func (l Lease) SaveState(ctx context.Context, state json.RawMessage) error {
	return l.record(ctx, machine.SaveState{Fence: l.fence, State: state})
}

// ProposeEffect adds a call that no model asked for, or finds it again.
func (l Lease) ProposeEffect(ctx context.Context, call event.Call) (event.ProposedEffect, error) {
	return serve(ctx, l, func(*remoteLease) (event.ProposedEffect, error) {
		return do(ctx, l, machine.ProposeEffect{Fence: l.fence, Call: call})
	})
}

// Reply records the model's reply, and returns the ids of its calls.
func (l Lease) Reply(ctx context.Context, step int, reply event.Reply) ([]string, error) {
	return serve(ctx, l, func(r *remoteLease) ([]string, error) {
		cmd := machine.Reply{Fence: l.fence, Step: step, Reply: reply}
		if reply.Cut != "" {
			_, cmd.Streamed = r.watch.StreamedReply()
		}
		stored, err := do(ctx, l, cmd)
		ids := make([]string, len(stored.Calls))
		for i, call := range stored.Calls {
			ids[i] = call.ID
		}
		return ids, err
	})
}

// Start starts a call, unless the gate or a person keeps it from running.
func (l Lease) Start(ctx context.Context, step int, call string) (event.Start, error) {
	return serve(ctx, l, func(*remoteLease) (event.Start, error) {
		started, err := engine.Do(ctx, l.pool.Engine, l.session, machine.Start{Fence: l.fence, Step: step, Call: call}, engine.WorkerBegin)
		if result := started.Result; result != nil {
			return event.Start{Status: result.Status, Output: new(history.ShownResult(result))}, err
		}
		return event.Start{Run: started.Run, Key: started.Key, Answers: started.Answers, Steered: started.Steered, Parked: !started.Run}, err
	})
}

// Finish gives a call its result.
func (l Lease) Finish(ctx context.Context, step int, call string, status event.CallStatus, output string) error {
	return l.record(ctx, machine.Finish{Fence: l.fence, Step: step, Call: call, Status: status, Output: output})
}

// Ask hands a running call to a person.
func (l Lease) Ask(ctx context.Context, step int, call string, ask event.Ask) error {
	kind := event.TextQuestion
	if len(ask.Schema) > 0 {
		kind = event.FormQuestion
	}
	if cmp.Or(machine.Folded(ask.Kind), kind) != kind {
		return event.ErrInvalid.Errorf("the kind is %.40q, but this is a %s: a form has a schema, a question has none, and an approval is asked for in the reply", string(ask.Kind), kind)
	}
	answered := max(*cmp.Or(ask.Answered, new(math.MaxInt)), 0)
	return l.record(ctx, machine.Ask{Fence: l.fence, Step: step, Call: call, Answered: answered, Text: ask.Text, Schema: ask.Schema, Timeout: ask.Timeout})
}

// Defer hands a running call to another system.
func (l Lease) Defer(ctx context.Context, step int, call string, deferral event.Deferral) error {
	return l.record(ctx, machine.Defer{Fence: l.fence, Step: step, Call: call, Deferral: deferral})
}

// Detach lets the turn go on beside a running call.
func (l Lease) Detach(ctx context.Context, step int, call string) error {
	return l.record(ctx, machine.Detach{Fence: l.fence, Step: step, Call: call})
}

// Emit shows watchers a piece of a stream.
func (l Lease) Emit(ctx context.Context, step int, piece event.Piece) error {
	delta, err := readPiece(piece)
	if err != nil {
		return err
	}
	delta.Turn, delta.Step = l.fence.Turn, step
	var find machine.Command[int64] = machine.GetStream{Fence: l.fence, Step: step, Call: piece.Call}
	if piece.Tool != "" {
		find = machine.BeginCall{Fence: l.fence, Step: step, Effect: piece.Effect}
	}
	_, err = serve(ctx, l, func(r *remoteLease) (int64, error) {
		openAt, err := do(ctx, l, find)
		if openAt > 0 {
			r.watch.AddPiece(delta, openAt)
		}
		return openAt, err
	})
	return err
}

func readPiece(piece event.Piece) (feed.Piece, error) {
	kinds := []event.DeltaKind{event.TextDelta, event.ReasoningDelta}
	switch at := piece.Offset; {
	case at != nil && (*at < 0 || *at > math.MaxInt32):
		return feed.Piece{}, event.ErrInvalid.Errorf("offset is %d; give the number of bytes that came before", *at)
	case piece.Index < 0 || piece.Index >= machine.MaxCalls:
		return feed.Piece{}, event.ErrInvalid.Errorf("index is %d; a reply's calls are numbered from 0 to %d", piece.Index, machine.MaxCalls-1)
	case piece.Tool == "" && (piece.Index != 0 || piece.Effect != ""):
		return feed.Piece{}, event.ErrInvalid.Errorf("index and effect go with tool; give all three with every piece of a call's input")
	case piece.Tool != "" && piece.Call != "":
		return feed.Piece{}, event.ErrInvalid.Errorf("give tool for a piece of a call's input, or call for a piece of its output, not both")
	case piece.Tool != "":
		kinds = []event.DeltaKind{feed.InputDelta}
	case piece.Call != "":
		kinds = []event.DeltaKind{event.OutputDelta}
	}
	kind := cmp.Or(machine.Folded(piece.Kind), kinds[0])
	if !slices.Contains(kinds, kind) {
		return feed.Piece{}, event.ErrInvalid.Errorf("%.40q is not a kind for this delta: use text or reasoning, with a call output, and with a tool none", string(kind))
	}
	delta := event.Delta{Kind: kind, Call: piece.Call, Offset: *cmp.Or(piece.Offset, new(-1)), Text: piece.Text}
	return feed.Piece{Delta: delta, Index: piece.Index, Tool: machine.ToolName(piece.Tool)}, nil
}

// Fail fails the open model request, or else the turn.
func (l Lease) Fail(ctx context.Context, f event.Failure) error {
	_, err := serve(ctx, l, func(r *remoteLease) (machine.None, error) {
		_, streamed := r.watch.StreamedReply()
		return do(ctx, l, machine.Fail{
			Fence: l.fence, Reason: f.Reason, Step: f.Step, Text: cmp.Or(f.Text, streamed), Reasoning: f.Reasoning, Retry: f.Retry, Overflow: f.Overflow,
			Refused: f.Refused, Usage: f.Usage,
		})
	})
	return err
}

// Heartbeat keeps the lease until there is a signal, or for wait.
func (l Lease) Heartbeat(ctx context.Context, after int64, wait time.Duration) (event.Signal, error) {
	return serve(ctx, l, func(r *remoteLease) (event.Signal, error) {
		defer r.keepAlive(ctx)()
		if told := r.lastSignal.Load(); after == 0 && told != 0 {
			if signal, err := r.awaitSignal(ctx, told, min(wait, signalAgainAfter)); err != nil || callsForAction(signal) {
				return signal, err
			}
			wait -= min(wait, signalAgainAfter)
		}
		return r.awaitSignal(ctx, after, wait)
	})
}

// Release gives the turn back.
func (l Lease) Release(ctx context.Context) error {
	_, err := do(ctx, l, machine.Release{Fence: l.fence})
	return l.lostIfDeleted(ctx, err)
}

// record serves a request that is one command and has no result.
func (l Lease) record(ctx context.Context, cmd machine.Command[machine.None]) error {
	_, err := serve(ctx, l, func(*remoteLease) (machine.None, error) { return do(ctx, l, cmd) })
	return err
}
