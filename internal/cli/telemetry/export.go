package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/steerway/steerway/internal/version"
)

// closeTimeout is how long a collector that is down can delay a shutdown.
const closeTimeout = 3 * time.Second

// TracesURL returns where spans go, or "" if tracing is off. The flag is the value of
// --otlp-endpoint, which wins over the endpoints in the environment.
func TracesURL(flag string) (string, error) {
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	if strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(env("OTEL_TRACES_EXPORTER"), "none") {
		return "", nil
	}
	flag, exact := strings.TrimSpace(flag), env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	given := cmp.Or(flag, exact, env("OTEL_EXPORTER_OTLP_ENDPOINT"))
	if given == "" {
		return "", nil
	}
	// The exporter would drop a password or a query, and send to its default address in place of a malformed one.
	u, err := url.Parse(given)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || u.RawQuery != "" {
		return "", errors.New("--otlp-endpoint, OTEL_EXPORTER_OTLP_ENDPOINT or OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be a URL such as " +
			"http://127.0.0.1:4318, with no password or query; credentials go in OTEL_EXPORTER_OTLP_HEADERS")
	}
	if flag == "" && exact != "" {
		return u.String(), nil
	}
	return u.JoinPath("v1/traces").String(), nil
}

// newProvider sets up the OpenTelemetry SDK, which reads the other OTEL_ variables itself.
func newProvider(tracesURL string, logger *slog.Logger) (*sdk.TracerProvider, error) {
	otel.SetLogger(logr.FromSlogHandler(logger.Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		logger.Warn("tracing failed; check --otlp-endpoint and the OTEL_ variables", "error", err)
	}))
	service, err := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "steerway"), attribute.String("service.version", version.String())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be a list such as team=payments,region=eu: %w", err)
	}
	exporter, err := otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(tracesURL))
	if err != nil {
		return nil, fmt.Errorf("cannot send traces; check the OTEL_ variables: %w", err)
	}
	return sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service), sdk.WithIDGenerator(stableIDs{})), nil
}

// Close sends the spans that have ended, and logs a warning if it cannot.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}
