package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/plainjson"
)

const (
	maxTries    = 7
	retryWindow = 4 * time.Second // no try is planned this long after the first failure
	maxProblem  = 64 << 20        // it can hold a receipt
)

type request struct {
	method string
	// root is /v1/sessions if empty, and path holds the segments after it.
	root  string
	path  []string
	query url.Values
	body  any
	// unrepeatable marks a change whose repeat could undo someone else's, or be refused
	// although the first succeeded.
	unrepeatable bool
	// id names the message or the stop, so that the server stores a repeat only once.
	id string
}

// outage is a passing failure, of the network or the server, that is worth another try.
type outage struct {
	cause error
	// reached says that the request may have arrived.
	reached bool
}

func (o *outage) Error() string { return o.cause.Error() }

// reply is a successful response, read whole.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func call[T any](ctx context.Context, c *Client, req request) (value T, r reply, err error) {
	if r, err = c.fetch(ctx, req); err != nil {
		return value, r, err
	}
	if err := json.Unmarshal(r.body, &value); err != nil {
		return value, r, c.errForeign(err.Error())
	}
	return value, r, nil
}

func (c *Client) fetch(ctx context.Context, req request) (r reply, err error) {
	err = c.retry(ctx, req, func() error {
		resp, err := c.open(ctx, req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		r = reply{status: resp.StatusCode, header: resp.Header}
		if r.body, err = io.ReadAll(resp.Body); err != nil {
			return &outage{cause: err, reached: true}
		}
		return nil
	})
	return r, err
}

// retry calls try until it returns anything but an outage, within bounds.
func (c *Client) retry(ctx context.Context, req request, try func() error) error {
	var reached bool
	var giveUp time.Time
	for n := 0; ; n++ {
		err := try()
		out, passing := errors.AsType[*outage](err)
		if !passing {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if n == 0 {
			giveUp = time.Now().Add(retryWindow)
		}
		reached = reached || out.reached
		if n+1 == maxTries || reached && req.unrepeatable || time.Now().After(giveUp) {
			return c.errUnavailable(req, out.cause, reached)
		}
		if err := sleep(ctx, c.firstPause<<n); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) errUnavailable(req request, cause error, reached bool) error {
	advice := "Check that it is running, and at that address"
	switch {
	case req.method == http.MethodGet, req.root != "": // only sessions are stored
	case !reached:
		advice = "Nothing was stored. " + advice
	case req.id != "":
		advice = fmt.Sprintf("The change may have been stored: repeat it under the id %q", req.id)
	default:
		advice = "The change may have been stored: read the session to see"
	}
	return event.ErrUnavailable.Errorf("the server at %s is unavailable (%v). %s", c.base, cause, advice)
}

func (c *Client) errForeign(what string) error {
	return fmt.Errorf("the reply from %s is not Steerway's (%s); check the address", c.base, what)
}

// open makes one try, and returns a successful response whose body is unread.
func (c *Client) open(ctx context.Context, req request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	var connected atomic.Bool
	watch := &watchedBody{cancel: cancel, silence: c.silence}
	httpReq, err := c.build(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), req)
	if err != nil {
		cancel()
		return nil, err
	}
	// A server gives a body a minute to arrive.
	silenceLimit := c.silence
	if httpReq.ContentLength > 1<<20 {
		silenceLimit += time.Minute
	}
	watch.timer = time.AfterFunc(silenceLimit, cancel)
	resp, err := c.http.Do(httpReq)
	if err = watch.explain(err); err != nil {
		cancel()
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return nil, &outage{cause: err, reached: connected.Load()}
	}
	watch.body, resp.Body = resp.Body, watch
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	return nil, c.refusal(resp)
}

func (c *Client) build(ctx context.Context, req request) (*http.Request, error) {
	var target strings.Builder
	target.WriteString(c.base + cmp.Or(req.root, "/v1/sessions"))
	for _, segment := range req.path {
		// Any of these would make the path name something else.
		if segment == "" || segment == "." || segment == ".." {
			return nil, event.ErrInvalid.Errorf(`%q is not a valid id: use 1 to 128 letters, digits and "._:@-", other than "." and ".."`, segment)
		}
		target.WriteString("/" + url.PathEscape(segment))
	}
	if query := req.query.Encode(); query != "" {
		target.WriteString("?" + query)
	}
	var body bytes.Buffer
	if req.body != nil {
		if err := plainjson.Write(&body, req.body); err != nil {
			return nil, event.ErrInvalid.Errorf("the request cannot be written as JSON: %v", err)
		}
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target.String(), &body)
	if err != nil {
		return nil, err
	}
	httpReq.Header.Set("Authorization", "Bearer "+c.token)
	if req.body != nil {
		httpReq.Header.Set("Content-Type", "application/json")
	}
	return httpReq, nil
}

func (c *Client) refusal(resp *http.Response) error {
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxProblem))
	if err != nil {
		return &outage{cause: err, reached: true}
	}
	problem := problemIn(data)
	switch resp.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		if problem == nil {
			problem = errors.New(resp.Status)
		}
		return &outage{cause: problem, reached: true}
	}
	if problem == nil {
		return &foreignStatus{error: c.errForeign("HTTP " + resp.Status), status: resp.StatusCode}
	}
	return problem
}

// foreignStatus is a refusal by something other than Steerway, such as a proxy.
type foreignStatus struct {
	error
	status int
}

// problemIn returns the *event.Error that data holds, or nil.
func problemIn(data []byte) error {
	var problem event.Error
	if json.Unmarshal(data, &problem) != nil || problem.Code == "" || problem.Detail == "" {
		return nil
	}
	return &problem
}

// watchedBody gives up on a connection that has gone silent. Only the time spent
// waiting for the server counts, not that which the caller takes.
type watchedBody struct {
	body    io.ReadCloser
	cancel  context.CancelFunc
	timer   *time.Timer
	silence time.Duration
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.silence)
	n, err := w.body.Read(p)
	return n, w.explain(err)
}

// explain stops the timer, and names it if it was the cause of err.
func (w *watchedBody) explain(err error) error {
	if fired := !w.timer.Stop(); fired && err != nil {
		return fmt.Errorf("it sent nothing for %v", w.silence)
	}
	return err
}

func (w *watchedBody) Close() error {
	defer w.cancel()
	return w.body.Close()
}
