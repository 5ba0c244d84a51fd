package telemetry_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/internal/backoff"
	"github.com/steerway/steerway/internal/cli/telemetry"
)

func TestMetricsShowAProvidersBackoff(t *testing.T) {
	name := backoff.Name{Host: "models.test", Model: "big"}
	troubled, healthy := backoff.For(name, "one key"), backoff.For(name, "another key")
	for session := range 5 {
		troubled.Failed(backoff.Failure{Session: fmt.Sprint(session), Sent: time.Now(), After: time.Minute})
	}
	page := httptest.NewRecorder()
	telemetry.New(slog.New(slog.DiscardHandler)).Metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, want := range []string{
		`steerway_provider_backoff{host="models.test",model="big"} 1`,
		`steerway_provider_waiting_sessions{host="models.test",model="big"} 0`,
	} {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("the metrics lack %s:\n%s", want, page.Body)
		}
	}
	runtime.KeepAlive(troubled)
	runtime.KeepAlive(healthy)
}
