package endpoint

import (
	"context"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// WithCachedAsides returns ask for Claude, whose cache of messages misses if a request forbids
// calls. So a side question goes as a step's request does, and only its notice forbids them.
// If the model makes a call all the same, it is asked again as a side question.
func WithCachedAsides(ask Ask) Ask {
	return func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
		asStep := req
		asStep.Aside = false
		first, err := ask(ctx, asStep, emit)
		if !req.Aside || err != nil || len(first.Calls) == 0 {
			return first, err
		}
		if first.Text != "" {
			emit(steerway.Chunk{Text: "\n\n"})
		}
		total := func(u event.Usage) event.Usage {
			spent := first.Usage
			u.Input, u.Output, u.Cached = u.Input+spent.Input, u.Output+spent.Output, u.Cached+spent.Cached
			u.Incomplete = u.Incomplete || spent.Incomplete
			return u
		}
		reply, err := ask(ctx, req, func(chunk steerway.Chunk) {
			if chunk.Usage != nil {
				chunk.Usage = new(total(*chunk.Usage))
			}
			emit(chunk)
		})
		if err == nil {
			reply.Usage = total(reply.Usage)
		}
		return reply, err
	}
}
