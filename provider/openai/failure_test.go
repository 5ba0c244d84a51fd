package openai_test

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/provider/internal/providertest"
	"github.com/steerway/steerway/provider/openai"
)

type failure string

const (
	passing failure = "passing"
	fatal   failure = "fatal"
)

// wantFailure returns the wait that the error asks for.
func wantFailure(t *testing.T, err error, cause string, kind failure) time.Duration {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", cause)
	}
	text := err.Error()
	if !strings.Contains(text, cause) || strings.Contains(text, key[:5]) || len(text) > 1024 || strings.ContainsAny(text, "\n\x1b") {
		t.Errorf("got %q, want a short line with %q and no key", text, cause)
	}
	retry := &steerway.RetryError{}
	if errors.As(err, &retry) != (kind == passing) {
		t.Errorf("want a %s error, got %T: %v", kind, err, err)
	}
	return retry.After
}

func refused(t *testing.T, status int, header, body string) error {
	t.Helper()
	var requests atomic.Int32
	_, err := greet(t, modelAt(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		if name, value, found := strings.Cut(header, ": "); found {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})))
	if requests.Load() != 1 {
		t.Errorf("made %d requests", requests.Load())
	}
	return err
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for name, test := range map[string]struct {
		status              int
		header, body, cause string
		kind                failure
		wait                time.Duration
	}{
		"wrong key":       {401, "", `{"error":{"message":"bad key ` + key + `"}}`, "refused the API key", fatal, 0},
		"unknown model":   {404, "", `{"error":"model 'tiny' not found"}`, "model's name", fatal, 0},
		"no /v1":          {404, "", "404 page not found", "ends in /v1", fatal, 0},
		"a web page":      {200, "Content-Type: text/html", "<html>", "ends in /v1", fatal, 0},
		"overflow":        {400, "", `{"error":{"code":"context_length_exceeded"}}`, "context window", fatal, 0},
		"template":        {500, "", `{"error":{"message":"Jinja: no tools"}}`, "chat template", fatal, 0},
		"no quota":        {429, "", `{"error":{"type":"insufficient_quota"}}`, "quota", fatal, 0},
		"daily quota":     {429, "", `[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}]`, "quota", fatal, 0},
		"no credit":       {402, "", "", "credit", fatal, 0},
		"credit to come":  {402, "Retry-After: 2", "", "credit", passing, 2 * time.Second},
		"wait in seconds": {429, "Retry-After: 1.5", "", "rate", passing, 1500 * time.Millisecond},
		"wait in ms":      {503, "Retry-After-Ms: 20", "", "503", passing, 20 * time.Millisecond},
		"wait for a date": {503, "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT", "", "503", passing, 24 * time.Hour},
		"wait of no size": {408, "Retry-After: NaN", "", "408", passing, 0},
		"wait in body":    {429, "", `[{"error":{"message":"exceeded your current quota","details":[{},{"retryDelay":"58s"}]}}]`, "rate", passing, 58 * time.Second},
		"told to retry":   {400, "X-Should-Retry: true", "", "400", passing, 0},
		"told not to":     {500, "X-Should-Retry: false", "", "500", fatal, 0},
		"huge body":       {502, "", strings.Repeat("\x1b[0m\n"+key, 1<<14), "502", passing, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if wait := wantFailure(t, refused(t, test.status, test.header, test.body), test.cause, test.kind); wait != test.wait {
				t.Errorf("waits %v, want %v", wait, test.wait)
			}
		})
	}
}

func TestDroppedConnectionPassesAndHidesSecretsInTheURL(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := greet(t, providertest.Must(openai.Compatible("tiny", openai.Options{BaseURL: url + "/v1?key=" + key})))
	wantFailure(t, err, url+"/v1 cannot be reached", passing)
}

func TestUntrustedCertificateIsFatal(t *testing.T) {
	server := httptest.NewUnstartedServer(streaming(done))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := greet(t, modelAt(server.URL))
	wantFailure(t, err, "certificate", fatal)
}

func TestBadOptionsAreRefused(t *testing.T) {
	const url = "http://127.0.0.1:8080/v1"
	ollama := func(name string, opts openai.Options) (steerway.Model, error) {
		return openai.Preset("ollama", name, opts)
	}
	for cause, c := range map[string]struct {
		build func(string, openai.Options) (steerway.Model, error)
		name  string
		opts  openai.Options
	}{
		"base URL":   {openai.Compatible, "tiny", openai.Options{}},
		"http://":    {ollama, "tiny", openai.Options{BaseURL: "127.0.0.1:8080"}},
		"no name":    {openai.Compatible, "", openai.Options{BaseURL: url}},
		"xhigh":      {openai.New, "tiny", openai.Options{BaseURL: url, Effort: "lots"}},
		"limit -1":   {openai.New, "tiny", openai.Options{BaseURL: url, MaxOutput: -1}},
		"line break": {openai.Compatible, "tiny", openai.Options{BaseURL: url, APIKey: key + "\nmore"}},
	} {
		_, err := c.build(c.name, c.opts)
		wantFailure(t, err, cause, fatal)
	}
}
