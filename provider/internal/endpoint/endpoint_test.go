package endpoint_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/provider/internal/encoded"
	"github.com/steerway/steerway/provider/internal/endpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// verdict is what a caller can tell from an error without reading it.
func verdict(err error) string {
	var found []string
	if errors.Is(err, steerway.ErrOverflow) {
		found = append(found, "overflow")
	}
	if _, passing := errors.AsType[*steerway.RetryError](err); passing {
		found = append(found, "retry")
	}
	var mendable interface{ Setting() string }
	if errors.As(err, &mendable) {
		found = append(found, mendable.Setting())
	}
	return strings.Join(found, " ")
}

func TestVerdictOnRefusals(t *testing.T) {
	host, err := endpoint.New(endpoint.Vendor{}, "http://host.invalid/v1", "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{400, `{"error":{"code":"context_length_exceeded"}}`, "overflow"},
		{0, `{"message":"Your input exceeds the context window"}`, "overflow"},
		{400, `{"error":{"message":"prompt is too long"}}`, "overflow"},
		{413, `{"error":{"type":"request_too_large"}}`, "overflow"},
		{400, `[{"error":{"message":"The input token count (9) exceeds the maximum"}}]`, "overflow"},
		{400, `{"message":"This model's maximum context length is 8"}`, "overflow"},
		{500, "request exceeds the available context size", "overflow"},
		{429, "prompt is too long for this minute", "retry"},
		{413, `{"error":{"code":"rate_limit_exceeded"}}`, "retry"},
		{0, `{"error":{"type":"rate_limit_error","message":"maximum context length per minute"}}`, "retry"},
		{529, `{"error":{"type":"overloaded_error"}}`, "retry"},
		{429, `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`, ""},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, ""},
		{400, `{"error":{"message":"dimensions exceed max allowed size for many-image requests: 2000 pixels"}}`, "overflow"},
		{500, `{"error":{"message":"image input is not supported - hint: provide the mmproj"}}`, ""},
		{404, `{"error":{"message":"No endpoints found that support image input"}}`, ""},
		{404, `<link rel="icon" type="image/png">`, "base_url"},
		{0, `{"code":"invalid_base64_image"}`, ""},
		{401, "", "api_key"},
		{403, "", "api_key"},
		{403, `{"error":{"message":"Your API key may not use this"}}`, "api_key"},
		{403, `{"error":{"code":403,"message":"Forbidden: your input was flagged"}}`, ""},
		{403, `{"error":{"message":"This region is not supported"}}`, ""},
		{0, `{"error":{"message":"Your input was flagged"}}`, ""},
		{200, `{"error":{"message":"Upstream overloaded"}}`, "retry"},
		{200, `{"object":"error","message":"Too many requests"}`, "retry"},
		{200, `{"error":{"type":"invalid_request_error"}}`, ""},
		{200, `{"error":"Unexpected endpoint or method"}`, "base_url"},
		{200, `{"choices":[{"message":{"content":"the maximum context length is 8"}}]}`, "base_url"},
		{404, `{"error":{"code":404,"message":"No endpoints found that support tool use."}}`, ""},
		{404, `{"error":{"message":"Invalid URL (POST /chat)"}}`, "base_url"},
		{404, `{"detail":"Not Found"}`, "base_url"},
		{404, `{"error":{"type":"not_found_error","message":"model: tiny"}}`, "model"},
		{404, `{"error":{"code":"model_not_found"}}`, "model"},
		{404, "no such page", "base_url"},
	} {
		if got := verdict(host.Refusal(test.status, nil, []byte(test.body))); got != test.want {
			t.Errorf("%d %s: got %q, want %q", test.status, test.body, got, test.want)
		}
	}
}

func TestOnlyTheVendorsOwnHostDemandsAKey(t *testing.T) {
	t.Setenv("ACME_API_KEY", " ")
	vendor := endpoint.Vendor{BaseURL: "https://acme.invalid/v1", KeyVariable: "ACME_API_KEY"}
	for _, base := range []string{"", "https://ACME.invalid/"} {
		if _, err := endpoint.New(vendor, base, "tiny", ""); verdict(err) != "api_key" || !strings.Contains(err.Error(), "ACME_API_KEY") {
			t.Errorf("at %q: %v", base, err)
		}
	}
	if _, err := endpoint.New(vendor, "http://own.invalid", "tiny", ""); err != nil {
		t.Error(err)
	}
}

func TestVendorChoosesTheHeaders(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "secret" || r.Header.Get("X-Version") != "1" || r.Header.Get("Authorization") != "" {
			t.Errorf("got %v", r.Header)
		}
	}))
	defer server.Close()
	host, err := endpoint.New(endpoint.Vendor{KeyHeader: "x-key", Headers: map[string]string{"x-version": "1"}}, server.URL, "tiny", "secret")
	if err != nil {
		t.Fatal(err)
	}
	stream, err := host.Stream(t.Context(), "messages", encoded.Of("hi"))
	if err != nil {
		t.Fatal(err)
	}
	_ = stream.Close()
}

func TestARedirectsQueryIsNotQuoted(t *testing.T) {
	host, err := endpoint.New(endpoint.Vendor{}, "http://host.invalid/v1?code=s3cret", "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	text := host.Refusal(http.StatusPermanentRedirect, http.Header{"Location": {"https://host.invalid/v1/messages?code=s3cret"}}, nil).Error()
	if strings.Contains(text, "s3cret") || !strings.Contains(text, "https://host.invalid/v1") {
		t.Error(text)
	}
}

func TestAPageThatQuotesTheAddressShowsNoSecretOfItsQuery(t *testing.T) {
	host, err := endpoint.New(endpoint.Vendor{}, "http://host.invalid/v1?api-version=2024-10-21&code=s3cret%2fs3cret==", "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range []string{"s3cret%2fs3cret==", "s3cret/s3cret==", "s3cret%2Fs3cret%3D%3D"} {
		page := `The document has moved <a href="https://host.invalid/v1/messages?api-version=2024-10-21&amp;code=` + code + `">here</a>.`
		for _, status := range []int{http.StatusMovedPermanently, http.StatusBadGateway} {
			if text := host.Refusal(status, nil, []byte(page)).Error(); !strings.Contains(text, `2024-10-21&amp;code=[query]"`) {
				t.Error(text)
			}
		}
	}
}

func TestAnEchoedPasswordOfTheAddressIsHidden(t *testing.T) {
	host, err := endpoint.New(endpoint.Vendor{}, "http://ana:s3cret-s3cret@host.invalid/v1", "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	if text := host.Refusal(http.StatusBadGateway, nil, []byte("Authorization: Basic YW5hOnMzY3JldC1zM2NyZXQ=, s3cret-s3cret")).Error(); !strings.Contains(text, "Basic [header], [header]") {
		t.Error(text)
	}
}

func TestAnEchoedTokenInThePlaceOfTheAddressesUserIsHidden(t *testing.T) {
	host, err := endpoint.New(endpoint.Vendor{}, "http://s3cret@host.invalid/v1", "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	if text := host.Refusal(http.StatusBadGateway, nil, []byte("Authorization: Basic czNjcmV0Og==")).Error(); !strings.Contains(text, "Basic [header]") {
		t.Error(text)
	}
}

// As with a real host, each response ends only after its reader has seen the last event and left.
func TestConnectionsAreKeptForTheNextRequests(t *testing.T) {
	const atOnce = 8
	var dialled atomic.Int32
	end, kept := make(chan struct{}), make(chan error, atOnce)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-end
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			dialled.Add(1)
		case http.StateClosed:
			select {
			case kept <- errors.New("a connection was closed"):
			default:
			}
		default:
		}
	}
	server.Start()
	defer server.Close()
	host, err := endpoint.New(endpoint.Vendor{}, server.URL, "tiny", "")
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		ctx, cancel := context.WithCancel(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) { kept <- err }}))
		var streams []io.Closer
		for range atOnce {
			stream, err := host.Stream(ctx, "messages", encoded.Of("hi"))
			if err != nil {
				t.Fatal(err)
			}
			streams = append(streams, stream)
		}
		for _, stream := range streams {
			_ = stream.Close()
		}
		cancel()
		for range atOnce {
			end <- struct{}{}
		}
		for range atOnce {
			if err := <-kept; err != nil {
				t.Error(err)
			}
		}
	}
	if n := dialled.Load(); n != atOnce {
		t.Errorf("two rounds of %d requests took %d connections", atOnce, n)
	}
}
