package endpoint

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/backoff"
)

// answeredAfter is how long a stream with no content yet must last to count as an answer.
// An overloaded host may open a stream only to send an error, and a healthy one may think
// in silence for minutes.
const answeredAfter = 2 * time.Second

// rateError is a host's refusal of a request for coming too soon.
type rateError struct{ error }

func (e *rateError) Unwrap() error { return e.error }

// sharedLimiter returns the limiter of all endpoints with this address, model and headers.
func (e *Endpoint) sharedLimiter() *backoff.Limiter {
	return backoff.For(backoff.Name{Host: e.base.Host, Model: e.model}, fmt.Sprint(e.base, e.header))
}

// awaitPlace returns once a request may go to the host, or with the reason why it may not yet.
// That reason does not quote the host, whose words were for another session.
func (e *Endpoint) awaitPlace(ctx context.Context, req steerway.Request) error {
	err := e.limiter.Wait(ctx, req.Tenant, req.Session, req.Compaction)
	deferred, found := errors.AsType[*backoff.DeferredError](err)
	if !found {
		return err
	}
	cause := "has been failing or unreachable"
	if deferred.RateLimited {
		cause = "is limiting the rate of requests"
	}
	return &steerway.RetryError{Err: e.Fatalf("%s, so this request was held back", cause), After: deferred.After}
}

// askAndReport runs ask, and tells the limiter whether the host took the request as soon as that is known.
func (e *Endpoint) askAndReport(ctx context.Context, req steerway.Request, emit func(steerway.Chunk), ask Ask) (event.Reply, error) {
	var report sync.Once
	answered := func() { report.Do(func() { e.limiter.Answered(req.Session) }) }
	var streaming *time.Timer
	sent := time.Now()
	reply, err := ask(ctx, req, func(chunk steerway.Chunk) {
		if chunk.Text != "" || chunk.Reasoning != "" || chunk.Call != nil {
			answered()
		} else if streaming == nil {
			streaming = time.AfterFunc(answeredAfter, answered)
		}
		emit(chunk)
	})
	if streaming != nil {
		streaming.Stop()
	}
	if err == nil {
		answered()
	} else if retry, passing := errors.AsType[*steerway.RetryError](err); passing && ctx.Err() == nil {
		_, limited := errors.AsType[*rateError](err)
		report.Do(func() {
			e.limiter.Failed(backoff.Failure{Session: req.Session, Sent: sent, After: retry.After, RateLimited: limited})
		})
	}
	return reply, err
}
