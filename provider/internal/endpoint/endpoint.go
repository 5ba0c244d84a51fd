// Package endpoint is what providers share in talking to a model's host: it
// keeps the key to that host, and tells passing failures from lasting ones.
package endpoint

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/steerway/steerway"
)

const (
	maxRedirects = 5
	maxErrorBody = 64 << 10
	maxErrorText = 1000 // bytes
)

// Endpoint is one model at one host. Its errors never contain the key.
type Endpoint struct {
	base  *url.URL
	model string
	key   string
}

// New checks a provider's settings. The key may be empty.
func New(baseURL, model, key string) (*Endpoint, error) {
	// The URL is not quoted: one that is malformed may be a misplaced key.
	base, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the model's base URL must start with http:// or https:// and a host, as in http://127.0.0.1:8080/v1")
	}
	if strings.TrimSpace(model) == "" {
		return nil, errors.New("the model has no name: give the one that its host knows it by")
	}
	key = strings.TrimSpace(key)
	if strings.ContainsFunc(key, unicode.IsControl) {
		return nil, errors.New("the API key has a line break or another control character in it: copy it again")
	}
	base.Path, base.RawPath = strings.TrimRight(base.Path, "/"), ""
	return &Endpoint{base: base, model: model, key: key}, nil
}

// Stream posts JSON to a path under the base URL, once, with the key as a
// bearer token. The caller closes the event stream that it returns.
func (e *Endpoint) Stream(ctx context.Context, path string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, e.Fatalf("cannot be sent a request: %v", withoutURL(err))
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	if e.key != "" {
		req.Header.Set("Authorization", "Bearer "+e.key)
	}
	client := http.Client{CheckRedirect: stayOnHost}
	resp, err := client.Do(req)
	if err != nil {
		return nil, e.unreachable(err)
	}
	// Some hosts label a stream as plain text, so only these two rule one out.
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if resp.StatusCode == http.StatusOK && mediaType != "text/html" && mediaType != "application/json" {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	// The status says enough if the body breaks off.
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	return nil, e.Refusal(resp.StatusCode, resp.Header, answer)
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
		return e.Fatalf("has no secure connection; check the base URL and the host's certificate: %v", err)
	}
	return e.Passingf("cannot be reached; check the base URL and that the server is running: %v", err)
}

// withoutURL drops the address from an error, since its query may be a secret.
func withoutURL(err error) error {
	if failure, found := errors.AsType[*url.Error](err); found {
		return failure.Err
	}
	return err
}

// Fatalf returns an error that trying again will not mend. The text continues a
// sentence whose subject is the model and its host.
func (e *Endpoint) Fatalf(format string, args ...any) error {
	text := fmt.Sprintf("model %q at %s://%s%s ", e.model, e.base.Scheme, e.base.Host, e.base.Path) + fmt.Sprintf(format, args...)
	// The key goes before the cut, which could leave half of it.
	if e.key != "" {
		text = strings.NewReplacer(e.key, "[key]", url.QueryEscape(e.key), "[key]").Replace(text)
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return errors.New(strings.ToValidUTF8(text, ""))
}

// Passingf is like [Endpoint.Fatalf], for a failure that is worth another try.
func (e *Endpoint) Passingf(format string, args ...any) error {
	return &steerway.RetryError{Err: e.Fatalf(format, args...)}
}
