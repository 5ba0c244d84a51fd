package endpoint

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// maxIdleConnections bounds those that wait for another request, over all hosts.
	maxIdleConnections = 1024
	// After a reply's last event, its host has this long, and this many bytes, to end the response.
	drainTime, drainBytes = time.Second, 4 << 10
)

var standardTransport, _ = http.DefaultTransport.(*http.Transport)

// pool is made at the first request, so that it has what a program has set in the standard
// transport by then. That one keeps only two idle connections to a host.
var pool = sync.OnceValue(func() *http.Transport {
	t := standardTransport.Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = maxIdleConnections, maxIdleConnections
	return t
})

// transport respects a program that has replaced [http.DefaultTransport], as for tracing.
func transport() http.RoundTripper {
	if http.DefaultTransport != standardTransport {
		return http.DefaultTransport
	}
	return pool()
}

// exchange is the life of one request. It ends with the caller's context until that has done
// with the response, and may then go on a little, so that its connection is kept.
type exchange struct {
	ctx    context.Context
	cancel context.CancelFunc
	// detach frees the exchange from the caller's context. It reports false if that has ended.
	detach func() bool
	*http.Response
}

func newExchange(caller context.Context) *exchange {
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	if caller.Err() != nil {
		cancel() // or the request could be sent before AfterFunc has run
	}
	return &exchange{ctx: ctx, cancel: cancel, detach: context.AfterFunc(caller, cancel)}
}

func (x *exchange) Read(p []byte) (int, error) { return x.Body.Read(p) }

// Close does not wait. A reply's last event comes before the end of the response, and HTTP/1
// gives up a connection whose response was not read to its end.
func (x *exchange) Close() error {
	switch detached := x.detach(); {
	case x.Response == nil:
		x.cancel()
	case detached && x.ProtoMajor == 1:
		go x.drain()
	default:
		defer x.cancel()
		return x.Body.Close()
	}
	return nil
}

func (x *exchange) drain() {
	defer x.cancel()
	defer time.AfterFunc(drainTime, x.cancel).Stop()
	_, _ = io.CopyN(io.Discard, x.Body, drainBytes) // a failure costs only the connection
	_ = x.Body.Close()
}
