// Package webhook posts the changes of a runtime's sessions to a URL, and verifies them at
// the receiver. Requests are signed as the Standard Webhooks specification says.
//
// A sender calls [Start], and a receiver [Verify].
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/runtime/changes"
)

const (
	requestTimeout = 15 * time.Second
	// maxBody bounds what is read of a request or a response, and a response's headers.
	maxBody = 64 << 10
)

// Endpoint is a receiver, and the changes that it wants.
type Endpoint struct {
	// URL is an http or https address. No log or error shows more of it than the host.
	URL string
	// Secret is "whsec_" and the base64 of 24 to 64 random bytes. To replace one without a
	// gap, give both with a space between them: each request is then signed with both.
	Secret string
	// Types, unless empty, keeps the changes of these types. See [event.FleetTypes].
	Types []string
	// Prefix keeps the sessions whose id begins with it.
	Prefix string
	// Name identifies the endpoint in the store and in logs, so that its URL can change
	// without a loss. It has up to 300 letters, digits and "._:-". The default is the URL's
	// host and a hash of the whole URL.
	Name string
}

// Start posts each change to the endpoint until it answers with a 2xx status, for as long
// as the runtime is open. [steerway.Runtime.Consume] has the guarantees: at least once, in
// order for each session, across restarts, and by one runtime at a time. A new endpoint
// gets the changes that follow this call. ctx bounds only the start.
func Start(ctx context.Context, rt *steerway.Runtime, endpoint Endpoint) (*steerway.Consumer, error) {
	s, err := newSender(endpoint)
	if err != nil {
		return nil, fmt.Errorf("webhook: %w", err)
	}
	return rt.Consume(ctx, steerway.ConsumerConfig{Name: s.name, Prefix: endpoint.Prefix, Types: endpoint.Types, Handle: s.post})
}

// Check returns the endpoint's name, or the fault for which [Start] would refuse it.
func (e Endpoint) Check() (name string, _ error) {
	s, err := newSender(e)
	return s.name, err
}

// A sender makes the requests to one endpoint.
type sender struct {
	name, url string
	keys      []*standard.Webhook
	client    *http.Client
}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9._:-]`)
	idPrefix  = regexp.MustCompile(`^[A-Za-z0-9._:@~-]*$`)
)

const maxName = 300

func newSender(e Endpoint) (sender, error) {
	address, err := url.Parse(strings.TrimSpace(e.URL))
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return sender{}, errors.New("the url must start with http:// or https:// and a host")
	}
	if len(e.Name) > maxName || notInName.MatchString(e.Name) {
		return sender{}, fmt.Errorf(`the name must have at most %d letters, digits and "._:-"`, maxName)
	}
	if !idPrefix.MatchString(e.Prefix) {
		return sender{}, fmt.Errorf("no session's id can begin with %.40q; a prefix is plain text, not a pattern", e.Prefix)
	}
	if _, err := changes.ParseTypes(e.Types); err != nil {
		return sender{}, err
	}
	keys, err := parseSecrets(e.Secret)
	if err != nil {
		return sender{}, err
	}
	hash := sha256.Sum256([]byte(address.String()))
	return sender{
		name: cmp.Or(e.Name, fmt.Sprintf("%.253s-%x", notInName.ReplaceAllString(address.Hostname(), "_"), hash[:4])),
		url:  address.String(), keys: keys,
		client: &http.Client{
			Timeout:       requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: changes.Parallel, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxBody,
			},
		},
	}, nil
}

// post makes one attempt to deliver a change.
func (s sender) post(ctx context.Context, change event.FleetChange) error {
	request, err := s.newRequest(ctx, change)
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		return failure.Err // without the URL, whose path or query may be a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxBody) // only so that the connection can be used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusalError{status: response.StatusCode, retryAfter: response.Header.Get("Retry-After")}
}

func (s sender) newRequest(ctx context.Context, change event.FleetChange) (*http.Request, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	id, now := fmt.Sprintf("msg_%s_%d", change.Log, change.Seq), time.Now()
	signatures := make([]string, len(s.keys))
	for i, key := range s.keys {
		if signatures[i], err = key.Sign(id, now, body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "steerway")
	request.Header.Set(standard.HeaderWebhookID, id)
	request.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	return request, nil
}

// A refusalError is a response whose status is not 2xx.
type refusalError struct {
	status     int
	retryAfter string
}

func (e *refusalError) Error() string {
	if e.status/100 == 3 {
		return fmt.Sprintf("the receiver answered %d, and redirects are not followed; use its final URL", e.status)
	}
	return fmt.Sprintf("the receiver answered %d", e.status)
}

// RetryAfter returns the wait that the receiver asked for, or zero.
func (e *refusalError) RetryAfter() time.Duration {
	if at, err := http.ParseTime(e.retryAfter); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(e.retryAfter, 10, 32) // anything else asks for no wait
	return time.Duration(seconds) * time.Second
}
