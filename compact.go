package steerway

import (
	"context"
	"errors"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/compaction"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// compact tries a compaction at a boundary, and reports whether that was this
// boundary's try or it is to be made again.
func (t *Turn) compact(ctx context.Context, job machine.CompactionJob) (tried bool, err error) {
	past, err := t.history(ctx, job.Base, job.Seq)
	if err != nil {
		return false, err
	}
	plan := compaction.NewPlan(job, past.Entries, past.Late)
	if plan == nil && !job.Required {
		return true, nil
	}
	if started, err := command(ctx, t, machine.StartCompaction{Fence: t.taken.Fence}, t.beginning()); !started {
		return true, err
	}

	finish := machine.FinishCompaction{Fence: t.taken.Fence, Seq: job.Seq, Reason: "there is nothing old enough to summarise"}
	if plan != nil {
		asking, done := t.watch.RequestContext(t.session.rt.draining, 0)
		defer done(nil)
		err := t.guard(func() (err error) {
			if err := plan.LoadFiles(func(digest string) (event.Part, error) { return t.session.Image(asking, digest) }); err != nil {
				return err
			}
			finish.Result, err = plan.Summarise(t.summariser(&finish.Usage))
			return err
		})
		// A shutdown may end the request's own context before it ends asking.
		if err != nil && (asking.Err() != nil || t.session.rt.draining.Err() != nil) {
			return true, nil // Next finds the stop or the shutdown
		}
		if err != nil {
			finish.Reason = err.Error()
		}
		if retry, passing := errors.AsType[*RetryError](err); passing {
			finish.Retry, finish.After = true, retry.After
		}
	}
	// A summary is paid for, so it is kept even if its caller has stopped waiting.
	var again bool
	err = t.outlast(ctx, func(ctx context.Context) (err error) {
		again, err = command(ctx, t, finish, engine.LoopStored)
		return err
	})
	return err != nil || !again, err
}

func (t *Turn) summariser(usage *event.Usage) compaction.Ask {
	return func(prompt string) (string, bool, error) {
		if t.agent.Model == nil {
			return "", false, errors.New("the agent has no model")
		}
		r := t.newRequest(0)
		defer r.end()
		reply, err := t.agent.Model.Generate(r.ctx, Request{
			Session: t.session.id, Tenant: t.tenant, Instructions: compaction.Instructions, Compaction: true,
			History: []event.Entry{{Role: event.UserRole, Content: event.Content{Text: prompt}}},
		}, r.heard)
		*usage = machine.Sum(*usage, r.spent(reply, err))
		if err == nil && reply.Cut != "" { // a smaller part needs a shorter summary
			return "", true, errors.New("the model's summary was cut off before its end")
		}
		return reply.Text, errors.Is(err, ErrOverflow), r.explain(err)
	}
}
