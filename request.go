package steerway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
)

// A model request that gives no sign of life for this long is tried again.
const stallAfter = 5 * time.Minute

var errStalled = fmt.Errorf("the model sent nothing for %v", stallAfter)

// A request is the life of one request to a model.
type request struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	stall  *time.Timer
	reportedUsage
}

// reportedUsage keeps the latest usage that a model has emitted.
type reportedUsage struct {
	latest atomic.Pointer[event.Usage]
	// spoke says that the model has begun its reply, which is paid for.
	spoke atomic.Bool
}

func (r *reportedUsage) note(chunk Chunk) {
	if chunk.Usage != nil {
		r.latest.Store(new(*chunk.Usage))
	}
	if !r.spoke.Load() && (chunk.Text != "" || chunk.Reasoning != "" || chunk.Call != nil) {
		r.spoke.Store(true)
	}
}

// usage returns what a request has spent that gave no whole reply.
func (r *reportedUsage) usage() event.Usage { return *cmp.Or(r.latest.Load(), &event.Usage{}) }

// spent returns the usage of a request, given how it ended.
func (r *reportedUsage) spent(reply event.Reply, err error) event.Usage {
	u := cmp.Or(reply.Usage, r.usage())
	brokeOff := err != nil && !errors.Is(err, ErrOverflow) && (u.Input > 0 || r.spoke.Load())
	u.Incomplete = u.Incomplete || brokeOff
	return u
}

// newRequest begins the request of a step. With step 0 it begins a request for a summary,
// which no steer cuts.
func (t *Turn) newRequest(step int) *request {
	r := &request{}
	r.ctx, r.cancel = t.watch.RequestContext(t.session.rt.draining, step)
	r.stall = time.AfterFunc(stallAfter, func() { r.cancel(errStalled) })
	return r
}

// heard notes a sign of life from the model.
func (r *request) heard(chunk Chunk) {
	r.note(chunk)
	if r.ctx.Err() == nil {
		r.stall.Reset(stallAfter)
	}
}

func (r *request) end() {
	r.cancel(nil)
	r.stall.Stop()
}

// explain gives the real cause of an error that a stall led to.
func (r *request) explain(err error) error {
	if err != nil && errors.Is(context.Cause(r.ctx), errStalled) {
		return &RetryError{Err: errStalled}
	}
	return err
}
