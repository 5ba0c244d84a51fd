package telemetry

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/steerway/steerway/internal/backoff"
)

var (
	backoffActive = prometheus.NewDesc("steerway_provider_backoff",
		"1 while requests to a model are paced because its host is in trouble.", []string{"host", "model"}, nil)
	backoffWaiting = prometheus.NewDesc("steerway_provider_waiting_sessions",
		"Sessions whose request to a model is held back.", []string{"host", "model"}, nil)
)

// backoffCollector reads the state of each provider's back-off at every scrape.
type backoffCollector struct{}

func (backoffCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- backoffActive
	descs <- backoffWaiting
}

func (backoffCollector) Collect(metrics chan<- prometheus.Metric) {
	for name, status := range backoff.Statuses() {
		active := 0.0
		if status.Slowed {
			active = 1
		}
		// A label that is not UTF-8 would panic.
		labels := []string{strings.ToValidUTF8(name.Host, "?"), strings.ToValidUTF8(name.Model, "?")}
		metrics <- prometheus.MustNewConstMetric(backoffActive, prometheus.GaugeValue, active, labels...)
		metrics <- prometheus.MustNewConstMetric(backoffWaiting, prometheus.GaugeValue, float64(status.Waiting), labels...)
	}
}
