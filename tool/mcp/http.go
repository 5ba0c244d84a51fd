package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An endpoint carries messages over streamable HTTP.
type endpoint struct {
	opts    Options
	url     *url.URL
	pool    *http.Transport
	version atomic.Value // of the protocol, once agreed
}

func newEndpoint(opts Options) (*endpoint, error) {
	u, err := url.Parse(opts.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its URL must look like https://host/path or http://host/path")
	}
	return &endpoint{opts: opts, url: u, pool: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second}}, nil
}

func (e *endpoint) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint: e.opts.URL, HTTPClient: &http.Client{Transport: e},
		DisableStandaloneSSE: true, // only replies to requests are of use
		MaxRetries:           2,    // of resuming a reply, never of sending a request
	}
}

// namesMethods is the first version in which a header repeats the method.
const namesMethods = "2026-07-28"

// noteVersion lets RoundTrip set the headers that depend on the protocol's
// version. The SDK tells it only to a connection of its own type, which an
// exactConnection is not.
func (e *endpoint) noteVersion(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if session, ok := req.GetSession().(*sdk.ClientSession); ok && session.InitializeResult() != nil {
			e.version.Store(session.InitializeResult().ProtocolVersion)
		}
		return next(ctx, method, req)
	}
}

// RoundTrip also sees each redirect, and so keeps every request to one host.
func (e *endpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != e.url.Scheme || !strings.EqualFold(req.URL.Host, e.url.Host) {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("it redirects to %s://%s: if you trust that host, put it in the URL", req.URL.Scheme, req.URL.Host)
	}
	req = req.Clone(req.Context())
	if version, ok := e.version.Load().(string); ok {
		req.Header.Set("Mcp-Protocol-Version", version)
		if method, ok := req.Context().Value(methodKey{}).(string); ok && req.Method == http.MethodPost && version >= namesMethods {
			req.Header.Set("Mcp-Method", method)
		}
	}
	for name, value := range e.opts.Headers {
		req.Header.Set(name, strings.TrimSpace(value))
	}
	resp, err := e.pool.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	challenges := strings.ToLower(strings.Join(resp.Header.Values("WWW-Authenticate"), ","))
	if req.Method == http.MethodPost && resp.StatusCode == http.StatusUnauthorized && strings.Contains(challenges, "bearer") {
		resp.Body.Close()
		if req.Header.Get("Authorization") != "" {
			return nil, fmt.Errorf("it did not accept the Authorization header, whose token may have expired: %w", errSignIn)
		}
		return nil, errSignIn
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	return resp, nil
}

var errSignIn = errors.New(`it wants an OAuth sign-in or a token (HTTP 401), and Steerway does not sign in. ` +
	`Get a token from the service and send it in the server's headers, as Authorization: {prefix: "Bearer ", env: NAME}, ` +
	`or replace the url with the command of a bridge that signs in, such as mcp-remote`)

// close lets the session's other calls end first.
func (e *endpoint) close(session *sdk.ClientSession) {
	if session != nil {
		_ = session.Close() // a server that cannot be told lets the session expire
	}
	e.pool.CloseIdleConnections()
}

func (e *endpoint) explain(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which may hold a key
	}
	return fmt.Errorf("%s: %s", e.url.Host, clip(e.opts.redact(err.Error()), maxRemark))
}
