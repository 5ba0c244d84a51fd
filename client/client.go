// Package client talks to a Steerway server. Begin at [New] and [Client.Session]. A
// [Session] has the methods of the library's, and its refusals are the same [*event.Error].
//
// A request that is safe to repeat is tried again for a few seconds when the
// server cannot be reached or is unavailable; any other, only while no
// connection was made. After that the error has the code event.ErrUnavailable,
// and says whether the change may have been stored.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/steerway/steerway/event"
)

// Client is safe for concurrent use, and needs no closing.
type Client struct {
	base, token string
	http        http.Client
	// silence is how long a reply may bring nothing before its connection counts
	// as lost. A server is never quiet for over 30 s.
	silence time.Duration
	// firstPause doubles with each try.
	firstPause time.Duration
}

// sharedTransport keeps the connections of every client that is given no HTTP client.
var sharedTransport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
	TLSHandshakeTimeout: 5 * time.Second,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     30 * time.Second,
}

// WithHTTPClient returns a copy of c that makes its requests with yours, as for a proxy, TLS
// settings or tracing. It follows no redirect, since that can turn a send into a GET. A
// Timeout also ends streams and waits, which then connect again.
func (c *Client) WithHTTPClient(yours *http.Client) *Client {
	copied := *c
	copied.http = *yours
	copied.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &copied
}

// New makes a client, without contacting the server. The URL may have a path, and
// is http if it has no scheme.
func New(baseURL, token string) (*Client, error) {
	address := strings.TrimSpace(baseURL)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%q is not a server's address; give one like http://127.0.0.1:7420", baseURL)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("the address of %s has a user, a query or a fragment; leave that out, and give the token by itself", u.Host)
	}
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token has a line break or another control character; give it as one line")
	}
	c := &Client{
		base: u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), token: token,
		silence: 45 * time.Second, firstPause: 50 * time.Millisecond,
	}
	return c.WithHTTPClient(&http.Client{Transport: sharedTransport}), nil
}

// Session returns a handle on a session, which need not exist yet.
func (c *Client) Session(id string) *Session { return &Session{client: c, id: id} }

// Sessions lists root sessions.
func (c *Client) Sessions(ctx context.Context, q event.SessionQuery) (event.SessionPage, error) {
	query := url.Values{"order": {string(q.Order)}, "status": {string(q.Status)}, "prefix": {q.Prefix}, "after": {q.After}, "limit": number(q.Limit)}
	if q.Attention {
		query.Set("attention", "true")
	}
	if q.Search != "" {
		query.Set("q", q.Search)
	}
	page, _, err := call[event.SessionPage](ctx, c, request{method: http.MethodGet, query: query})
	return page, err
}

// number leaves a zero out of a query.
func number[N int | int64](n N) []string {
	if n == 0 {
		return nil
	}
	return []string{strconv.FormatInt(int64(n), 10)}
}

// Agents lists the server's agents, the default first. It needs the server's own token.
func (c *Client) Agents(ctx context.Context) (event.Agents, error) {
	agents, _, err := call[event.Agents](ctx, c, request{method: http.MethodGet, root: "/v1/agents"})
	return agents, err
}
