package telemetry

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestEveryRequestToAModelCountsItsTokensOnce(t *testing.T) {
	o, usage := New(slog.New(slog.DiscardHandler)), event.Usage{Input: 1}
	for _, body := range []event.Body{
		&event.StepReplied{Reply: event.Reply{Usage: usage}}, &event.StepFailed{Usage: usage}, &event.AsideEnded{Usage: usage},
		&event.CompactionFinished{Usage: usage}, &event.CompactionFailed{Usage: usage},
		&event.CallFinished{Usage: usage}, &event.TurnEnded{Usage: usage}, // these only add up others
	} {
		o.Observe("s", "default", event.Event{Body: body})
	}
	reply := httptest.NewRecorder()
	o.Metrics.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	_, rest, _ := strings.Cut(reply.Body.String(), `steerway_tokens_total{kind="input"} `)
	if count, _, _ := strings.Cut(rest, "\n"); count != "5" {
		t.Errorf("five requests of one token each count as %q", count)
	}
}
