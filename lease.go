package steerway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/history"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/store"
)

// Take gives a worker the turn of an external agent that has been due longest, or
// nil if there is none within q.Wait. Run it through [Runtime.Lease].
func (rt *Runtime) Take(ctx context.Context, q event.WorkQuery) (work *event.Work, err error) {
	if q, err = rt.checkWorkQuery(q); err != nil || q.Session != "" && !strings.HasPrefix(q.Session, q.Prefix) {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(rt.draining, func() { cancel(engine.ErrClosed) })()
	err = rt.scheduler.Find(ctx, q, func(head store.Head, turn int) (bool, error) {
		var err error
		work, err = rt.take(ctx, head, turn)
		return work != nil, err
	})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return work, err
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

func (rt *Runtime) take(ctx context.Context, head store.Head, turn int) (*event.Work, error) {
	id := engine.NewID(machine.WorkerPrefix)
	l := &Lease{session: *rt.Session(head.ID), fence: machine.Fence{Lease: id, Turn: turn}}
	// Alive before it is named, or a poll would find it dead.
	if err := rt.renew(ctx, id); err != nil {
		return nil, err
	}
	whole := context.WithoutCancel(ctx)
	taken, err := do(whole, &l.session, machine.Take{Fence: l.fence, Log: head.Log, Agent: head.Agent, Owner: id})
	if errors.Is(err, event.ErrNotFound) {
		err = nil // it must not keep the worker from the other sessions
	}
	if !taken {
		return nil, err
	}
	g, err := l.enter(ctx)
	if err != nil {
		_ = l.Release(whole) // if this fails, the lease expires
		if errors.Is(err, event.ErrNotFound) || errors.Is(err, event.ErrLeaseLost) {
			err = nil // it was deleted meanwhile
		}
		return nil, err
	}
	defer g.leave()
	work := &event.Work{
		Lease: fmt.Sprintf("%s.%d.%s", id, turn, head.ID), Session: head.ID, Agent: head.Agent, Turn: turn,
		Metadata: map[string]string{}, Instructions: paragraphs(g.agent.Instructions, g.settings.Instructions),
		Workspace: g.settings.Workspace, TTL: rt.scheduler.Lease.Seconds(),
	}
	maps.Copy(work.Metadata, g.settings.Metadata)
	return work, nil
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
	fence   machine.Fence
}

// Lease returns a handle on the lease of an [event.Work], from any node.
func (rt *Runtime) Lease(id string) (*Lease, error) {
	lease, rest, _ := strings.Cut(id, ".")
	turn, session, _ := strings.Cut(rest, ".")
	number, badTurn := strconv.Atoi(turn)
	if _, badSession := machine.Root(session); badTurn != nil || badSession != nil || !machine.IsWorker(lease) || len(lease) > 64 {
		return nil, event.ErrNotFound.Errorf("%.200q is not a lease; a worker gets one by asking for work", id)
	}
	return &Lease{session: *rt.Session(session), fence: machine.Fence{Lease: lease, Turn: number}}, nil
}

// Session returns the turn's session.
func (l *Lease) Session() *Session { return &l.session }

// Next is [Turn.Next]. Its history begins after the Seq of an earlier one. Neither
// that nor the reply may be changed.
func (l *Lease) Next(ctx context.Context, after int64) (event.Boundary, error) {
	return visit(ctx, l, func(g *guest) (event.Boundary, error) {
		defer g.keepAlive(ctx)() // the worker waits for this node, which may be compacting
		b, err := g.crossAlone(ctx)
		switch {
		case err != nil:
			return event.Boundary{}, err
		case b.Parked:
			return event.Boundary{Parked: true, Retry: !b.RetryAt.IsZero()}, nil
		case b.Outcome != "":
			turn, err := l.session.Turn(ctx, l.fence.Turn)
			return event.Boundary{Outcome: turn.Outcome, Reason: turn.Reason, Text: turn.Text, Last: turn.Last}, err
		}
		past, err := g.hold.History(ctx, b.Base, b.Seq)
		next := event.Boundary{Step: b.Step, Reply: b.Reply, Reset: after < b.Rewritten || after > b.Seq, History: []event.Entry{}}
		if next.Reset || after < b.Configured {
			next.Instructions = new(paragraphs(g.agent.Instructions, b.Settings.Instructions))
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
		return next, err
	})
}

// Reply records the model's reply, and returns the ids to use for its calls. A
// cut reply without text keeps what was emitted through this node.
func (l *Lease) Reply(ctx context.Context, step int, reply event.Reply) ([]string, error) {
	return visit(ctx, l, func(g *guest) ([]string, error) {
		cmd := machine.Reply{Fence: l.fence, Step: step, Reply: reply}
		if reply.Cut != "" {
			_, cmd.Streamed = g.hold.Shown()
		}
		stored, err := do(ctx, &l.session, cmd)
		ids := make([]string, len(stored.Calls))
		for i, call := range stored.Calls {
			ids[i] = call.ID
		}
		return ids, err
	})
}

// Start is [Step.Start], but does not wait for a person. It does not renew the
// lease while it waits for the calls ahead, as their worker may have frozen.
func (l *Lease) Start(ctx context.Context, step int, call string) (event.Start, error) {
	return visit(ctx, l, func(g *guest) (event.Start, error) {
		started, err := command(ctx, g.Turn, machine.Start{Fence: l.fence, Step: step, Call: call}, g.beginning())
		if r := started.Result; r != nil {
			return event.Start{Status: r.Status, Output: new(history.ShownResult(r))}, err
		}
		return event.Start{Run: started.Run, Key: started.Key, Answers: started.Answers, Steered: started.Steered, Parked: !started.Run}, err
	})
}

// Finish gives a call its result. An empty status means completed. A call that
// was not started takes only failed or not_started.
func (l *Lease) Finish(ctx context.Context, step int, call string, status event.CallStatus, output string) error {
	return l.do(ctx, machine.Finish{Fence: l.fence, Step: step, Call: call, Status: status, Output: output})
}

// Ask hands a running call to a person, with a question or, given a schema, a
// form. The call's next Start brings the answer.
func (l *Lease) Ask(ctx context.Context, step int, call string, ask event.Ask) error {
	kind := event.TextQuestion
	if len(ask.Schema) > 0 {
		kind = event.FormQuestion
	}
	if cmp.Or(machine.Folded(ask.Kind), kind) != kind {
		return event.ErrInvalid.Errorf("the kind is %.40q, but this is a %s: a form has a schema, a question has none, and an approval is asked for in the reply", string(ask.Kind), kind)
	}
	answered := max(*cmp.Or(ask.Answered, new(math.MaxInt)), 0)
	return l.do(ctx, machine.Ask{Fence: l.fence, Step: step, Call: call, Answered: answered, Text: ask.Text, Schema: ask.Schema})
}

// Detach lets the turn go on beside a running call, as an urgent steer asks for.
// Finish it later, under its own step.
func (l *Lease) Detach(ctx context.Context, step int, call string) error {
	return l.do(ctx, machine.Detach{Fence: l.fence, Step: step, Call: call})
}

// Emit shows watchers a piece of a step's reply, or of a call's input or output. It
// stores no text, and is safe to repeat only with an Offset.
func (l *Lease) Emit(ctx context.Context, step int, piece event.Piece) error {
	delta, err := readPiece(piece)
	if err != nil {
		return err
	}
	delta.Turn, delta.Step = l.fence.Turn, step
	var find machine.Command[int64] = machine.GetStream{Fence: l.fence, Step: step, Call: piece.Call}
	if piece.Tool != "" {
		find = machine.BeginCall{Fence: l.fence, Step: step, Effect: piece.Effect}
	}
	_, err = visit(ctx, l, func(g *guest) (int64, error) {
		openAt, err := do(ctx, &l.session, find)
		if openAt > 0 {
			g.hold.Show(delta, openAt)
		}
		return openAt, err
	})
	return err
}

func readPiece(piece event.Piece) (engine.Piece, error) {
	kinds := []event.DeltaKind{event.TextDelta, event.ReasoningDelta}
	switch at := piece.Offset; {
	case at != nil && (*at < 0 || *at > math.MaxInt32):
		return engine.Piece{}, event.ErrInvalid.Errorf("offset is %d; give the number of bytes that came before", *at)
	case piece.Index < 0 || piece.Index >= machine.MaxCalls:
		return engine.Piece{}, event.ErrInvalid.Errorf("index is %d; a reply's calls are numbered from 0 to %d", piece.Index, machine.MaxCalls-1)
	case piece.Tool == "" && (piece.Index != 0 || piece.Effect != ""):
		return engine.Piece{}, event.ErrInvalid.Errorf("index and effect go with tool; give all three with every piece of a call's input")
	case piece.Tool != "" && piece.Call != "":
		return engine.Piece{}, event.ErrInvalid.Errorf("give tool for a piece of a call's input, or call for a piece of its output, not both")
	case piece.Tool != "":
		kinds = []event.DeltaKind{engine.InputDelta}
	case piece.Call != "":
		kinds = []event.DeltaKind{event.OutputDelta}
	}
	kind := cmp.Or(machine.Folded(piece.Kind), kinds[0])
	if !slices.Contains(kinds, kind) {
		return engine.Piece{}, event.ErrInvalid.Errorf("%.40q is not a kind for this delta: use text or reasoning, with a call output, and with a tool none", string(kind))
	}
	delta := event.Delta{Kind: kind, Call: piece.Call, Offset: *cmp.Or(piece.Offset, new(-1)), Text: piece.Text}
	return engine.Piece{Delta: delta, Index: piece.Index, Tool: machine.ToolName(piece.Tool)}, nil
}

// Fail is [Step.Fail] for the model request that is open, and otherwise fails the
// turn. Without Text it keeps what was emitted through this node.
func (l *Lease) Fail(ctx context.Context, f event.Failure) error {
	_, err := visit(ctx, l, func(g *guest) (machine.None, error) {
		_, shown := g.hold.Shown()
		return do(ctx, &l.session, machine.Fail{
			Fence: l.fence, Reason: f.Reason, Step: f.Step, Text: cmp.Or(f.Text, shown), Reasoning: f.Reasoning, Retry: f.Retry, Overflow: f.Overflow,
		})
	})
	return err
}

// Heartbeat keeps the lease for up to wait, and returns sooner if there is
// something to act on. After is the Seq of the last signal, which is not news.
// Without it, a signal that this node has already given comes again after a moment.
func (l *Lease) Heartbeat(ctx context.Context, after int64, wait time.Duration) (event.Signal, error) {
	return visit(ctx, l, func(g *guest) (event.Signal, error) {
		defer g.keepAlive(ctx)()
		if told := g.told.Load(); after == 0 && told != 0 {
			if signal, err := g.awaitSignal(ctx, told, min(wait, signalAgainAfter)); err != nil || callsForAction(signal) {
				return signal, err
			}
			wait -= min(wait, signalAgainAfter)
		}
		return g.awaitSignal(ctx, after, wait)
	})
}

// Release gives the turn back at once, to go on as after a crash.
func (l *Lease) Release(ctx context.Context) error {
	_, err := do(ctx, &l.session, machine.Release{Fence: l.fence})
	return l.lostIfDeleted(ctx, err)
}

func (l *Lease) do(ctx context.Context, cmd machine.Command[machine.None]) error {
	_, err := visit(ctx, l, func(*guest) (machine.None, error) { return do(ctx, &l.session, cmd) })
	return err
}
