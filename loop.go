package steerway

import "context"

// loop is the built-in loop. It uses nothing of a turn that an [Agent.Loop]
// cannot.
func (a *agent) loop(ctx context.Context, turn *Turn) error {
	for {
		step, err := turn.Next(ctx)
		if step == nil {
			return err
		}
		if !step.Replied() {
			request := Request{
				Session: turn.Session().ID(), Tenant: step.settings.Tenant,
				Instructions: step.Instructions(), History: step.History(), Tools: turn.tools.specs,
			}
			reply, err := a.Model.Generate(step.Context(), request, step.Emit)
			if err != nil {
				err = step.Fail(ctx, err)
			} else {
				err = step.Reply(ctx, reply)
			}
			if err != nil {
				return err
			}
		}
		step.history = nil // its images need not stay in memory while the calls run
		if err := step.Run(ctx); err != nil {
			return err
		}
	}
}
