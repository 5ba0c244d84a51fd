// Package endpoint is what providers share in talking to a model's host: it
// keeps the key to that host, reads its stream within limits, and tells passing
// failures from lasting ones.
package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"strings"
	"unicode"

	"github.com/steerway/steerway"
)

const (
	maxRedirects = 5
	maxErrorBody = 64 << 10
)

// Vendor is what differs between the companies that host models. The zero value
// suits a host that only the user knows.
type Vendor struct {
	// BaseURL is the vendor's own, which takes no request without a key if
	// there is a KeyVariable.
	BaseURL string
	// KeyVariable names the environment variable that stands in for an empty key.
	KeyVariable string
	// KeyHeader carries the bare key. If it is empty, the key is a bearer token.
	KeyHeader string
	// Headers go with every request.
	Headers map[string]string
}

// Endpoint is one model at one host. Its errors never contain the key.
type Endpoint struct {
	vendor Vendor
	base   *url.URL
	model  string
	key    string
	window window
}

// New checks a provider's settings. An empty base URL or key is the vendor's.
func New(vendor Vendor, baseURL, model, key string) (*Endpoint, error) {
	// The URL is not quoted: one that is malformed may be a misplaced key.
	base, err := url.Parse(cmp.Or(strings.TrimSpace(baseURL), vendor.BaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, mend(settingBaseURL, errors.New("the model's base URL must start with http:// or https:// and a host, as in http://127.0.0.1:8080/v1"))
	}
	if strings.TrimSpace(model) == "" {
		return nil, mend(settingModel, errors.New("the model has no name: give the one that its host knows it by"))
	}
	key = strings.TrimSpace(key)
	if key == "" && vendor.KeyVariable != "" {
		key = strings.TrimSpace(os.Getenv(vendor.KeyVariable))
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return nil, mend(settingKey, errors.New("the API key has a line break or another control character in it: copy it again"))
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	e := &Endpoint{vendor: vendor, base: base, model: model, key: key}
	if key == "" && vendor.KeyVariable != "" && e.atVendor() {
		return nil, mend(settingKey, e.Fatalf("needs an API key; set %s", vendor.KeyVariable))
	}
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
func (e *Endpoint) Stream(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, e.Fatalf("cannot be sent a request: %v", withoutURL(err))
	}
	resp, err := e.send(req)
	if err != nil {
		return nil, e.unreachable(err)
	}
	e.recognise(resp.Header)
	// Some hosts label a stream as plain text, so only these two rule one out.
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode == http.StatusOK && mediaType != "text/html" && mediaType != "application/json" {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	// The status says enough if the body breaks off.
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	return nil, nameTool(e.Refusal(resp.StatusCode, resp.Header, answer), body)
}

// send makes a request with the model's headers.
func (e *Endpoint) send(req *http.Request) (*http.Response, error) {
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	for name, value := range e.vendor.Headers {
		req.Header.Set(name, value)
	}
	if e.key != "" && e.vendor.KeyHeader != "" {
		req.Header.Set(e.vendor.KeyHeader, e.key)
	} else if e.key != "" {
		req.Header.Set("Authorization", "Bearer "+e.key)
	}
	client := http.Client{CheckRedirect: stayOnHost}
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
