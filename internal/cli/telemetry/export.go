package telemetry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	maxEnded      = 8192
	exportEvery   = time.Second
	exportTimeout = 3 * time.Second
)

type object = map[string]any

// Tracer sends spans as OTLP/JSON, since OpenTelemetry's own exporter would
// compile gRPC into the command. Spans that cannot be sent are dropped, with a warning.
type Tracer struct {
	url        string
	logger     *slog.Logger
	stop, done chan struct{}

	mu      sync.Mutex
	open    map[spanKey]time.Time
	ended   []object
	dropped int
}

// NewTracer sends to the collector at endpoint until it is closed.
func NewTracer(endpoint string, logger *slog.Logger) (*Tracer, error) {
	base, err := url.Parse(endpoint)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("--otlp-endpoint or OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://127.0.0.1:4318")
	}
	t := &Tracer{
		url: base.JoinPath("v1/traces").String(), logger: logger,
		stop: make(chan struct{}), done: make(chan struct{}), open: map[spanKey]time.Time{},
	}
	go func() {
		defer close(t.done)
		for last := false; !last; t.flush() {
			select {
			case <-time.After(exportEvery):
			case <-t.stop:
				last = true
			}
		}
	}()
	return t, nil
}

// Close sends the spans that have ended. Call it once.
func (t *Tracer) Close() {
	close(t.stop)
	<-t.done
}

func (t *Tracer) flush() {
	t.mu.Lock()
	spans, dropped := t.ended, t.dropped
	t.ended, t.dropped = nil, 0
	t.mu.Unlock()
	if dropped > 0 {
		t.logger.Warn("dropped spans that ended faster than they could be sent", "count", dropped)
	}
	if len(spans) == 0 {
		return
	}
	if err := t.send(spans); err != nil {
		t.logger.Warn("could not send spans; check --otlp-endpoint", "count", len(spans), "error", err)
	}
}

func (t *Tracer) send(spans []object) error {
	body, err := json.Marshal(object{"resourceSpans": []object{{
		"resource":   object{"attributes": []object{attribute("service.name", "steerway")}},
		"scopeSpans": []object{{"spans": spans}},
	}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), exportTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return errors.New("the collector answered " + reply.Status)
	}
	return nil
}
