package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/steerway/steerway/internal/version"
)

// A carrier is what messages travel by: a process or an HTTP client.
type carrier interface {
	transport() sdk.Transport
	// close ends the session, which is nil if none began, and the carrier.
	close(*sdk.ClientSession)
	// explain returns err with what the carrier knows, and without its secrets.
	explain(err error) error
}

// A link is one session with the server.
type link struct {
	carrier
	session *sdk.ClientSession
	tools   listing         // as first listed
	life    context.Context // ends when the link is to take no more calls
	retire  context.CancelFunc
	// unsettled counts calls in flight, and those cancelled within cancelGrace.
	unsettled atomic.Int32
}

func (c *Conn) dial(ctx context.Context) (_ *link, err error) {
	l := &link{}
	if c.opts.URL != "" {
		l.carrier, err = newEndpoint(c.opts)
	} else {
		l.carrier, err = startCommand(c.opts)
	}
	if err != nil {
		return nil, err
	}
	options := &sdk.ClientOptions{
		Capabilities:                &sdk.ClientCapabilities{},
		MultiRoundTrip:              &sdk.MultiRoundTripOptions{Disabled: true},
		ProgressNotificationHandler: c.progress.report,
		Logger:                      c.opts.Logger,
	}
	if c.opts.URL == "" {
		options.ToolListChangedHandler = func(context.Context, *sdk.ToolListChangedRequest) { c.stale.Store(true) }
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "steerway", Version: version.String()}, options)
	if e, ok := l.carrier.(*endpoint); ok {
		client.AddSendingMiddleware(e.noteVersion)
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Every link lists the tools: the SDK takes some headers from their schemas.
	if l.session, err = client.Connect(limited, exactTransport{l.transport()}, nil); err == nil {
		l.tools, err = listTools(limited, l.session)
	}
	l.life, l.retire = context.WithCancel(c.life)
	c.links.Go(func() {
		<-l.life.Done()
		if l.unsettled.Load() > 0 {
			time.Sleep(cancelGrace)
		}
		l.close(l.session)
	})
	if err == nil {
		c.links.Go(func() {
			_ = l.session.Wait()
			l.retire()
		})
		return l, nil
	}
	defer l.retire()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if limited.Err() != nil {
		err = fmt.Errorf("no answer within %v", connectTimeout)
	}
	return nil, fmt.Errorf("could not connect: %w", l.explain(err))
}

// liveLink returns a link that has just shown itself to work, or a new one.
func (c *Conn) liveLink(ctx context.Context) (*link, error) {
	select {
	case c.linkLock <- struct{}{}:
		defer func() { <-c.linkLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.link.alive(ctx) {
		return c.link, nil
	}
	if err := errors.Join(ctx.Err(), c.life.Err()); err != nil {
		return nil, err
	}
	c.link.retire()
	c.opts.Logger.Warn("reconnecting to an MCP server", "server", c.opts.Name)
	l, err := c.dial(ctx)
	if err == nil {
		c.link = l
		c.adopt(l, l.tools)
	}
	return l, err
}

// alive asks the server before a call, because once a call has been sent it is
// too late to learn that the server was gone: it cannot be sent again.
func (l *link) alive(ctx context.Context) bool {
	if l.life.Err() != nil {
		return false
	}
	_, overHTTP := l.carrier.(*endpoint)
	if overHTTP && l.session.ID() == "" {
		return true // the server keeps nothing that a restart could lose
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := await(ctx, func() (any, error) { return nil, l.session.Ping(ctx, nil) })
	if err == nil || ctx.Err() != nil {
		return true // a busy server is not a dead one
	}
	// Over HTTP, an error is also how a server says that it lost the session.
	answer := answerIn(err)
	return answer != nil && (!overHTTP || answer.Code == jsonrpc.CodeMethodNotFound)
}

// cancelGrace lets a cancellation leave before its link closes. The SDK sends it
// in the background, and gives no sign of having done so.
const cancelGrace = 500 * time.Millisecond

func (l *link) call(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	l.unsettled.Add(1)
	result, err := await(ctx, func() (*sdk.CallToolResult, error) { return l.session.CallTool(ctx, params) })
	if ctx.Err() == nil {
		l.unsettled.Add(-1)
	} else {
		time.AfterFunc(cancelGrace, func() { l.unsettled.Add(-1) })
	}
	return result, err
}

// codeUndelivered is how the SDK marks a failure of its own transport.
const codeUndelivered = -32005

// answerIn returns the error that the server itself sent, if err is one.
func answerIn(err error) *jsonrpc.Error {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != codeUndelivered {
		return answer
	}
	return nil
}

// await returns when ctx ends even if request does not: the SDK's write to a
// process that has stopped reading lasts until the link closes.
func await[T any](ctx context.Context, request func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = request()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
