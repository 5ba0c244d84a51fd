package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/tool/handoff"
)

// effects are those of the tools that only work. A worker has no others.
var effects = map[string]event.Effect{
	"look": event.Read, "edit": event.Write, "put": event.Idempotent,
	"pay": event.Irreversible, "build": event.Irreversible, "deploy": event.Irreversible, "refund": event.Irreversible,
}

// fallible are the tools whose calls may fail.
var fallible = []string{"delegate", "outsource", "cancel_call", "steer_subagent"}

// habits are what the models of a run like to call: a bit of everything, deep trees,
// approvals in trees, or calls that wait for the bank or a person.
var habits = [][]string{
	{"look", "look", "look", "edit", "put", "put", "pay", "pay", "build", "deploy", "ask", "delegate"},
	{"look", "edit", "edit", "pay", "build", "ask", "delegate", "delegate", "delegate", "outsource"},
	{"look", "edit", "deploy", "deploy", "deploy", "delegate", "delegate", "outsource"},
	{"look", "refund", "refund", "refund", "ask", "deploy", "delegate", "delegate", "outsource"},
}

// These tools are made once, since each derives its schema.
var cancelCall, steerSubagent = handoff.CancelCall(), handoff.SteerSubagent()

func (n *node) agent() steerway.Agent {
	working := func(name string) steerway.Tool {
		return steerway.Tool{Name: name, Effect: effects[name], Run: n.tool(n.work)}
	}
	build, deploy, cancel, steer := working("build"), working("deploy"), cancelCall, steerSubagent
	build.Detachable, deploy.Approval, deploy.OffersAlways = true, steerway.Always, true
	cancel.Run, steer.Run = n.tool(cancel.Run), n.tool(steer.Run)
	return steerway.Agent{Model: n, ContextWindow: 3000, QuestionTimeout: n.questionTimeout, Tools: []steerway.Tool{
		working("look"), working("edit"), working("put"), working("pay"), build, deploy, cancel, steer,
		{Name: "refund", Effect: effects["refund"], Run: n.tool(n.refund)},
		{Name: "ask", Effect: event.Read, Run: n.tool(func(_ context.Context, c *steerway.Call) (string, error) {
			return c.Ask("Which one?")
		})},
		{Name: "delegate", Effect: event.Read, Run: n.tool(func(_ context.Context, c *steerway.Call) (string, error) {
			return "", c.Delegate("Do a part of it.", "")
		})},
		{Name: "outsource", Effect: event.Read, Run: n.tool(func(_ context.Context, c *steerway.Call) (string, error) {
			return "", c.Delegate("Do a part of it.", outside)
		})},
	}}
}

// Generate makes the node a model that replies as the dice say.
func (n *node) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
	if req.Aside {
		return n.answerAside(ctx, req, emit)
	}
	n.locked(func() { n.checkRequest(req) })
	reply, err := await(ctx, n, "model "+req.Session, 100*time.Millisecond, func(answer func(event.Reply, error)) {
		answer(n.compose(n.book(req.Session)), nil)
	})
	if err != nil || req.Compaction {
		return event.Reply{Text: "What happened so far."}, err
	}
	emit(steerway.Chunk{Text: reply.Text})
	for i, c := range reply.Calls {
		half := len(c.Input) / 2
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: i, ID: c.ID, Tool: c.Tool, Input: string(c.Input[:half])}})
		for more := true; more; {
			if more, err = n.keepsWriting(ctx, req.Session, c); err != nil {
				return event.Reply{}, err
			}
		}
		emit(steerway.Chunk{Call: &steerway.CallChunk{Index: i, Input: string(c.Input[half:])}})
	}
	return await(ctx, n, "model ends "+req.Session, 100*time.Millisecond, func(answer func(event.Reply, error)) {
		if !n.chance(n.weather.failedRequests) {
			answer(reply, nil)
			return
		}
		busy := &steerway.RetryError{Err: errors.New("busy"), After: n.upTo(time.Second)}
		answer(event.Reply{}, pick[error](n.world, busy, busy, steerway.ErrOverflow, errors.New("refused")))
	})
}

// keepsWriting takes the time for a piece of a call, and reports whether more follows.
// Some gated calls never end while a steer is unread, so only a cut ends their reply.
func (n *node) keepsWriting(ctx context.Context, session string, c event.Call) (bool, error) {
	return await(ctx, n, "model writes "+c.ID, 60*time.Millisecond, func(answer func(bool, error)) {
		endless := c.Effect != event.Read && strings.ContainsAny(c.ID[len(c.ID)-1:], "0123")
		answer(endless && n.book(session).pending(isSteer), nil)
	})
}

func (n *node) wait(ctx context.Context, label string, pace time.Duration) error {
	_, err := await(ctx, n, label, pace, func(answer func(any, error)) { answer(nil, nil) })
	return err
}

func (w *world) compose(b *book) event.Reply {
	reply := event.Reply{Text: w.newID("reply ") + strings.Repeat(" and so on", w.dice.IntN(40))}
	if w.healed && w.chance(0.7) || w.chance(0.35) {
		return reply
	}
	for _, id := range slices.Sorted(maps.Keys(b.calls)) {
		if c := b.calls[id]; c.detached && c.result == nil && w.chance(0.6) {
			call := event.Call{ID: w.newID("c"), Tool: "cancel_call", Effect: event.Read, Input: fmt.Appendf(nil, `{"id":%q}`, id)}
			if c.child != "" && w.chance(0.6) {
				call.Tool, call.Input = "steer_subagent", fmt.Appendf(nil, `{"id":%q,"text":%q}`, id, w.newID("order "))
			}
			reply.Calls = append(reply.Calls, call)
		}
	}
	for range 1 + w.dice.IntN(3) {
		tool := pick(w, w.habits...)
		effect, works := effects[tool]
		if !works && b.head.Agent == outside {
			continue
		}
		reply.Calls = append(reply.Calls, event.Call{
			ID: w.newID("c"), Tool: tool, Input: fmt.Appendf(nil, `{"target":%d}`, w.dice.IntN(2)),
			Effect: cmp.Or(effect, event.Read), Approval: tool == "deploy", OffersAlways: tool == "deploy",
		})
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
	isSent := func(stored []event.Entry) bool {
		return slices.EqualFunc(stored, req.History, func(was, sent event.Entry) bool {
			// A redaction may come between a step and its request.
			hidden, redacted := b.redacted[was.Message]
			return was.ID == sent.ID && (was.Text == sent.Text || redacted && sent.Text == hidden)
		})
	}
	// Of two steps that differ only by a redaction, the request is the later one's. A frozen
	// node may yet make that of the earlier.
	i := len(b.unasked) - 1
	for i >= 0 && !isSent(b.unasked[i]) {
		i--
	}
	if i < 0 && b.rebuilt != nil && isSent(b.rebuilt) {
		i, b.rebuilt = len(b.unasked)-1, nil // the redaction also discarded the step's summary
	}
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
		n.locked(func() { n.checkRun(call.Session, call.ID, call.Key) })
		return do(ctx, call)
	}
}

func (w *world) checkRun(session, id, key string) {
	c := w.book(session).calls[id]
	if !w.require(c != nil, "%s: call %s ran before it was stored", session, id) {
		return
	}
	c.runs++
	w.require(c.runs == 1 || c.Effect == event.Read || c.Effect == event.Idempotent, "%s: the %s call %s ran twice", session, c.Effect, id)
	w.require(c.runs <= c.starts, "%s: call %s ran before its start was stored", session, id)
	w.require(c.runs == 1 || c.key == key, "%s: call %s ran again under another key", session, id)
	c.key = key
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
