package steerway

import (
	"context"
	"fmt"
	"slices"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
)

// Hook looks at the messages that are about to enter history, and may reject or
// rewrite each. Its verdicts are stored with the claim, so it can be called
// again for the same message: after a crash, or when the batch changes while it
// runs. An error fails the turn and leaves the batch pending and held.
type Hook func(ctx context.Context, batch []*Candidate) error

// Candidate is a message before a [Hook]. Set its Text to rewrite it, for later
// hooks and for the model. Parts holds only its images and files, which stay; a change to
// any field but Text has no effect.
type Candidate struct {
	event.Receipt
	verdict machine.Verdict
}

func newCandidate(c machine.Candidate) *Candidate {
	c.Parts = slices.DeleteFunc(slices.Clone(c.Parts), func(p event.Part) bool { return p.Type == event.TextPart })
	return &Candidate{Receipt: c.Receipt, verdict: machine.Verdict{Version: c.Version}}
}

// Reject keeps the message from the model for good. The turn ends blocked if a whole
// batch is rejected, or all of its first batch but injects and held messages.
func (c *Candidate) Reject(reason string) { c.verdict.Rejected, c.verdict.Reason = true, reason }

// judge runs the hooks. If one fails, so does the turn, which Next then finds.
func (t *Turn) judge(ctx context.Context, candidates []machine.Candidate) (map[string]machine.Verdict, error) {
	rt := t.session.rt
	hookCtx, done := t.watch.RequestContext(rt.draining, 0)
	defer done(nil)
	verdicts, err := t.verdicts(hookCtx, candidates)
	if err == nil || hookCtx.Err() != nil {
		return verdicts, nil
	}
	fail := machine.Fail{Fence: t.taken.Fence, Reason: "a hook failed: " + err.Error(), Hook: true}
	return verdicts, t.outlast(ctx, func(ctx context.Context) error {
		_, err := command(ctx, t, fail, engine.LoopStored)
		return err
	})
}

func (t *Turn) verdicts(ctx context.Context, candidates []machine.Candidate) (map[string]machine.Verdict, error) {
	all := make([]*Candidate, len(candidates))
	for i, c := range candidates {
		all[i] = newCandidate(c)
	}
	none := map[string]machine.Verdict{}
	if err := t.runOriginalsHooks(ctx, candidates, all); err != nil {
		return none, err
	}
	if err := t.session.runHooks(ctx, t.agent.Hooks, all); err != nil {
		return none, err
	}
	verdicts := map[string]machine.Verdict{}
	for i, c := range all {
		if text := c.Text; text != candidates[i].Text && !c.verdict.Rejected {
			c.verdict.Text = &text
			if err := candidates[i].CheckRewrite(text, t.session.rt.limits.TextBytes); err != nil {
				return none, fmt.Errorf("its rewrite of message %q was refused: %w", candidates[i].ID, err)
			}
		}
		verdicts[candidates[i].ID] = c.verdict
	}
	return verdicts, nil
}

// runOriginalsHooks shows each copy to the hooks of the session that its original was
// sent to, under the original's names, as that session's own claim will.
func (t *Turn) runOriginalsHooks(ctx context.Context, candidates []machine.Candidate, all []*Candidate) error {
	for i, c := range all {
		if c.Original == nil {
			continue
		}
		agent := t.session.rt.agents[candidates[i].OriginalAgent]
		if agent == nil {
			return fmt.Errorf("this node has no agent %q, whose hooks must see the steer %q; give every node the same agents", candidates[i].OriginalAgent, c.Original.ID)
		}
		original := *c
		original.Session, original.ID, original.Original = c.Original.Session, c.Original.ID, nil
		if err := t.session.runHooks(ctx, agent.Hooks, []*Candidate{&original}); err != nil {
			return err
		}
		c.Text, c.verdict = original.Text, original.verdict
	}
	return nil
}

// runHooks gives each hook the messages that those before it have not rejected.
func (s *Session) runHooks(ctx context.Context, hooks []Hook, all []*Candidate) error {
	for _, hook := range hooks {
		batch := slices.DeleteFunc(slices.Clone(all), func(c *Candidate) bool { return c.verdict.Rejected })
		if len(batch) == 0 {
			break
		}
		if err := s.rt.guard(s.id, func() error { return hook(ctx, batch) }); err != nil {
			return err
		}
	}
	return nil
}
