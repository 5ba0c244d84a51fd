package endpoint

import (
	"context"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// Ask makes a request in one wire format, and reads its reply.
type Ask = func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error)

// Generate runs ask with the checks that every wire format needs: the request must fit
// the host's window, the host must have read all of it, and leading thinking is no answer.
// While the host is in trouble, the request first waits for its place.
func (e *Endpoint) Generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk), ask Ask) (event.Reply, error) {
	reply, err := e.generate(ctx, req, emit, ask)
	if err != nil && ctx.Err() != nil {
		return event.Reply{}, ctx.Err()
	}
	return reply, markMediaRefusal(err, req.History)
}

func (e *Endpoint) generate(ctx context.Context, req steerway.Request, emit func(steerway.Chunk), ask Ask) (event.Reply, error) {
	if err := e.checkPDFs(req.History); err != nil {
		return event.Reply{}, err
	}
	if err := e.checkFit(ctx, req); err != nil {
		return event.Reply{}, err
	}
	if err := e.awaitPlace(ctx, req); err != nil {
		return event.Reply{}, err
	}
	tags, wasOllama := thinkTags{emit: emit}, e.IsOllama()
	reply, err := e.askAndReport(ctx, req, tags.add, ask)
	tags.finish(&reply)
	if !wasOllama && e.IsOllama() { // only the reply has shown it, so the window is not known yet
		e.prepareOllama(ctx)
	}
	if err == nil {
		err = e.checkRead(ctx, req, reply.Usage)
	}
	e.followWindow(ctx, err)
	if err != nil {
		return event.Reply{}, err
	}
	return reply, nil
}
