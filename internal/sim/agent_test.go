package sim

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

func (n *node) agent() steerway.Agent {
	return steerway.Agent{Model: n, ContextWindow: 2000, Tools: []steerway.Tool{
		{Name: "look", Effect: event.Read, Run: n.tool(n.work)},
		{Name: "put", Effect: event.Idempotent, Run: n.tool(n.work)},
		{Name: "pay", Effect: event.Irreversible, Run: n.tool(n.work)},
		{Name: "build", Effect: event.Irreversible, Detachable: true, Run: n.tool(n.work)},
		{Name: "deploy", Effect: event.Irreversible, Approval: steerway.Always, Run: n.tool(n.work)},
		{Name: "ask", Effect: event.Read, Run: n.tool(func(_ context.Context, c *steerway.Call) (string, error) {
			return c.Ask("Which one?")
		})},
		{Name: "delegate", Effect: event.Read, Run: n.tool(func(_ context.Context, c *steerway.Call) (string, error) {
			return "", c.Delegate("Do a part of it.", "")
		})},
	}}
}

// Generate makes the node a model that replies as the dice say.
func (n *node) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	n.locked(func() { n.checkRequest(req) })
	reply, err := await(ctx, n, "model "+req.Session, 100*time.Millisecond, func(answer func(event.Reply, error)) {
		answer(n.compose(), nil)
	})
	if err != nil || req.Compaction {
		return event.Reply{Text: "What happened so far."}, err
	}
	emit(steerway.Chunk{Text: reply.Text})
	return await(ctx, n, "model ends "+req.Session, 100*time.Millisecond, func(answer func(event.Reply, error)) {
		if !n.chance(n.weather.failedRequests) {
			answer(reply, nil)
			return
		}
		busy := &steerway.RetryError{Err: errors.New("busy"), After: n.upTo(time.Second)}
		answer(event.Reply{}, pick[error](n.world, busy, busy, steerway.ErrOverflow, errors.New("refused")))
	})
}

func (w *world) compose() event.Reply {
	reply := event.Reply{Text: w.newID("reply ") + strings.Repeat(" and so on", w.dice.IntN(40))}
	if w.healed && w.chance(0.7) || w.chance(0.35) {
		return reply
	}
	for range 1 + w.dice.IntN(3) {
		tool := pick(w, "look", "look", "look", "put", "put", "pay", "pay", "pay", "build", "deploy", "ask", "delegate")
		reply.Calls = append(reply.Calls, event.Call{ID: w.newID("c"), Tool: tool})
	}
	return reply
}

// checkRequest demands that each request be that of a stored step of its own.
func (w *world) checkRequest(req steerway.Request) {
	b := w.book(req.Session)
	if req.Compaction {
		w.require(b.compactions > 0, "%s: a summary was asked for before a compaction was stored", b.id)
		return
	}
	i := slices.IndexFunc(b.unasked, func(stored []event.Entry) bool {
		return slices.EqualFunc(stored, req.History, func(a, b event.Entry) bool { return a.ID == b.ID && a.Text == b.Text })
	})
	if w.require(i >= 0, "%s: the model was sent a history of %d entries that no stored, unasked step has", b.id, len(req.History)) {
		b.unasked = slices.Delete(b.unasked, i, i+1)
	}
}

type run = func(context.Context, *steerway.Call) (string, error)

// tool books each run as having had its effect, at its very start.
func (n *node) tool(do run) run {
	return func(ctx context.Context, call *steerway.Call) (string, error) {
		if n.life.Err() != nil {
			return "", errCrashed
		}
		n.locked(func() {
			c := n.book(call.Session).calls[call.ID]
			if !n.require(c != nil, "%s: call %s ran before it was stored", call.Session, call.ID) {
				return
			}
			c.runs++
			n.require(c.runs == 1 || c.Effect != event.Irreversible, "%s: the irreversible call %s ran twice", call.Session, c.ID)
			n.require(c.runs <= c.starts, "%s: call %s ran before its start was stored", call.Session, c.ID)
			n.require(c.runs == 1 || c.key == call.Key, "%s: call %s ran again under another key", call.Session, c.ID)
			c.key = call.Key
		})
		return do(ctx, call)
	}
}

func (n *node) work(ctx context.Context, call *steerway.Call) (string, error) {
	if strings.HasSuffix(call.ID, "7") {
		ctx = context.WithoutCancel(ctx) // some tools cannot be stopped
	}
	_, _ = call.Output.Write([]byte("working")) // it cannot fail
	return await(ctx, n, "tool "+call.ID, 300*time.Millisecond, func(answer func(string, error)) {
		answer("done "+call.ID, nil)
	})
}
