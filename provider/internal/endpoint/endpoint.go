// Package endpoint is what providers share in talking to a model's host: it
// keeps the key to that host, reads its stream within limits, and tells passing
// failures from lasting ones.
package endpoint

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/internal/backoff"
	"github.com/steerway/steerway/provider/internal/encoded"
)

const (
	maxRedirects = 5
	maxErrorBody = 64 << 10
)

// Vendor is what differs between the companies that host models. The zero value
// suits a host that only the user knows.
type Vendor struct {
	// BaseURL is the vendor's own, which takes no request without a key if
	// there is a KeyVariable, unless KeyOptional is set.
	BaseURL     string
	KeyOptional bool
	// KeyHeader carries the bare key. If it is empty, the key is a bearer token.
	KeyHeader string
	// Headers go with every request.
	Headers map[string]string

	// The rest name the environment variables that the vendor's own SDK reads.

	// BaseURLVariable stands in for an empty base URL, through ExpandBaseURL if that is set.
	BaseURLVariable string
	ExpandBaseURL   func(value string) string
	// KeyVariable stands in for an empty key, and TokenVariable, a bearer token, for both.
	KeyVariable, TokenVariable string
	// HeadersVariable holds a "Name: value" on each line.
	HeadersVariable string
	// HeaderVariables maps a header to the variable that holds its value.
	HeaderVariables map[string]string

	userHeaders map[string]string
	// NoPDFs says that none of the vendor's models reads a PDF.
	NoPDFs bool
}

// Endpoint is one model at one host. Its errors never contain the key,
// or the value of a user's header.
type Endpoint struct {
	vendor Vendor
	base   *url.URL
	model  string
	key    string
	window window
	header http.Header
	// secrets are the values of the user's headers.
	secrets []string
	limiter *backoff.Limiter
}

// New checks a provider's settings. An empty base URL or key comes from the vendor's variable.
func New(vendor Vendor, baseURL, model, key string) (*Endpoint, error) {
	base, err := vendor.baseURL(baseURL)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(model) == "" {
		return nil, mend(settingModel, errors.New("the model has no name: give the one that its host knows it by"))
	}
	e := &Endpoint{vendor: vendor, base: base, model: model}
	if err := e.setHeaders(key); err != nil {
		return nil, err
	}
	if !e.hasCredential() && vendor.KeyVariable != "" && !vendor.KeyOptional && e.atVendor() {
		return nil, mend(settingKey, e.Fatalf("needs an API key; set %s", vendor.KeyVariable))
	}
	e.limiter = e.sharedLimiter()
	return e, nil
}

func (e *Endpoint) atVendor() bool {
	own, err := url.Parse(e.vendor.BaseURL)
	return err == nil && strings.EqualFold(own.Hostname(), e.base.Hostname())
}

// BasePath returns the path of the base URL, with no slash at its end.
func (e *Endpoint) BasePath() string { return e.base.Path }

// Stream posts JSON to a path under the base URL, once. The caller closes the
// event stream that it returns.
func (e *Endpoint) Stream(ctx context.Context, path string, body *encoded.JSON) (_ io.ReadCloser, err error) {
	if err := body.Err(); err != nil {
		return nil, e.Fatalf("cannot be sent this request: %v", err)
	}
	x := newExchange(ctx)
	defer func() {
		if err != nil {
			_ = x.Close()
		}
	}()
	req, err := http.NewRequestWithContext(x.ctx, http.MethodPost, e.base.JoinPath(path).String(), body.Reader())
	if err != nil {
		return nil, e.Fatalf("cannot be sent a request: %v", withoutURL(err))
	}
	req.ContentLength = int64(body.Len())
	// The body is sent again after a redirect, or if an idle connection turns out to be closed.
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(body.Reader()), nil }
	resp, err := e.send(req) //nolint:bodyclose // the exchange closes it
	if err != nil {
		return nil, e.unreachable(err)
	}
	x.Response = resp
	e.recognise(resp.Header)
	// Some hosts label a stream as plain text, so only these two rule one out.
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode == http.StatusOK && mediaType != "text/html" && mediaType != "application/json" {
		return x, nil
	}
	// The status says enough if the body breaks off.
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	return nil, nameTool(e.Refusal(resp.StatusCode, resp.Header, answer), body)
}

// send makes a request with the model's headers.
func (e *Endpoint) send(req *http.Request) (*http.Response, error) {
	req.Header = e.header.Clone()
	client := http.Client{Transport: transport(), CheckRedirect: stayOnHost}
	return client.Do(req)
}

// stayOnHost follows only redirects that keep the host and the request's body.
func stayOnHost(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects || next.Method != first.Method ||
		next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host) {
		return http.ErrUseLastResponse
	}
	return nil
}

func (e *Endpoint) unreachable(err error) error {
	err = withoutURL(err)
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) || errors.Is(err, http.ErrSchemeMismatch) {
		return mend(settingBaseURL, e.Fatalf("has no secure connection; check the base URL and the host's certificate: %v", err))
	}
	err = e.Fatalf("cannot be reached; check the base URL and that the server is running: %v", err)
	return &steerway.RetryError{Err: mend(settingBaseURL, err)}
}

// withoutURL drops the address from an error, since its query may be a secret.
func withoutURL(err error) error {
	if failure, found := errors.AsType[*url.Error](err); found {
		return failure.Err
	}
	return err
}
