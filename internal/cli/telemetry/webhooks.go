package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/steerway/steerway"
)

// WatchWebhook adds the metrics of one webhook.
func (o *Observer) WatchWebhook(c *steerway.Consumer) {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Name: "steerway_webhook_" + name, Help: help, ConstLabels: prometheus.Labels{"webhook": c.Name()}}
	}
	o.registry.MustRegister(
		prometheus.NewCounterFunc(prometheus.CounterOpts(opts("deliveries_total", "Requests that the receiver accepted.")),
			func() float64 { return float64(c.Status().Handled) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts(opts("failures_total", "Requests that failed, and will be repeated.")),
			func() float64 { return float64(c.Status().Failed) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts(opts("expired_total", "Changes of any type and prefix that expired before this webhook read them.")),
			func() float64 { return float64(c.Status().Expired) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("lag_seconds", "The age of the oldest change that waits to be delivered.")),
			func() float64 { return c.Status().Lag.Seconds() }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("active", "1 on the server that delivers to this webhook.")), func() float64 {
			if c.Status().Active {
				return 1
			}
			return 0
		}),
	)
}
