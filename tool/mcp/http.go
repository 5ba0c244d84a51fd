package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An endpoint carries messages over streamable HTTP.
type endpoint struct {
	opts Options
	url  *url.URL
	pool *http.Transport
}

func newEndpoint(opts Options) (*endpoint, error) {
	u, err := url.Parse(opts.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("its URL must look like https://host/path or http://host/path")
	}
	return &endpoint{opts, u, &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second}}, nil
}

func (e *endpoint) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint: e.opts.URL, HTTPClient: &http.Client{Transport: e},
		DisableStandaloneSSE: true, // only replies to requests are of use
		MaxRetries:           2,    // of resuming a reply, never of sending a request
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
	for name, value := range e.opts.Headers {
		req.Header.Set(name, strings.TrimSpace(value))
	}
	resp, err := e.pool.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	return resp, err
}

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

// minSecret keeps a value such as "1" from being blanked in every word.
const minSecret = 4

// redact hides the headers' values, and the credentials after a word such as
// Bearer, which a server may quote when it refuses them.
func (o Options) redact(text string) string {
	var secrets []string
	for _, value := range o.Headers {
		value = strings.TrimSpace(value)
		_, credentials, _ := strings.Cut(value, " ")
		secrets = append(secrets, value, credentials)
	}
	if u, err := url.Parse(o.URL); err == nil {
		secrets = append(secrets, u.RawQuery)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
