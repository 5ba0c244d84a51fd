package anthropic_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/anthropic"
	"github.com/steerway/steerway/provider/internal/providertest"
)

func TestTheDefaultOutputLimitGrowsWithTheEffort(t *testing.T) {
	limits := make(chan any, 1)
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		_ = json.NewDecoder(r.Body).Decode(&body) // the test finds no limit
		limits <- body["max_tokens"]
		w.WriteHeader(http.StatusBadRequest)
	})
	for _, c := range []struct {
		model, effort string
		given, want   int
	}{
		{"claude-opus-5-6", "high", 0, 32000}, {"claude-opus-5-6", "XHigh", 0, 64000}, {"claude-haiku-4-5", "max", 0, 64000},
		{"claude-opus-4-1@20250805", "max", 0, 32000}, {"claude-opus-5-6", "max", 9000, 9000},
	} {
		model := providertest.Must(anthropic.New(c.model, anthropic.Options{BaseURL: url, Effort: c.effort, MaxOutput: c.given}))
		_, _ = providertest.Generate(t, model, steerway.Request{History: []event.Entry{providertest.Says(event.UserRole, "Go.")}})
		if got := <-limits; got != float64(c.want) {
			t.Errorf("%+v: the limit is %v", c, got)
		}
	}
}
