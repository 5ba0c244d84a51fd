package steerway

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A model request that gives no sign of life for this long is tried again.
const stallAfter = 5 * time.Minute

var errStalled = fmt.Errorf("the model sent nothing for %v", stallAfter)

// A request is the life of one request to a model.
type request struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	stall  *time.Timer
}

// newRequest begins that of a step, or with 0 one that no urgent steer cuts.
func (t *Turn) newRequest(step int) *request {
	r := &request{}
	r.ctx, r.cancel = t.watch.RequestContext(t.session.rt.draining, step)
	r.stall = time.AfterFunc(stallAfter, func() { r.cancel(errStalled) })
	return r
}

func (r *request) heard() {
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
