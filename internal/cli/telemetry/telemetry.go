// Package telemetry turns a runtime's events into logs, metrics and traces, for the
// command alone. None of them holds the text of a message, a reply or a tool's output.
//
// Begin with [Observer.Observe] for logs and metrics, and [Tracer.Observe] for traces.
package telemetry

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/steerway/steerway/event"
)

// Observer logs and counts the events of one runtime. It is safe for concurrent use.
type Observer struct {
	// Metrics serves the metrics to Prometheus, and checks no token.
	Metrics http.Handler

	registry                                                *prometheus.Registry
	logger                                                  *slog.Logger
	delivery                                                *prometheus.HistogramVec
	messages, turns, calls, tokens, recoveries, compactions *prometheus.CounterVec
	refusals                                                *prometheus.CounterVec
}

// New returns an observer that has counted nothing yet.
func New(logger *slog.Logger) *Observer {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "steerway_" + name + "_total", Help: help}, labels)
		registry.MustRegister(c)
		return c
	}
	o := &Observer{
		Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), logger: logger, registry: registry,
		delivery: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "steerway_delivery_seconds", Help: "Time from a message's acceptance to its delivery.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 15),
		}, []string{"mode"}),
		messages:    counter("messages", "Messages accepted.", "mode"),
		refusals:    counter("refusals", "Errors sent to clients.", "code"),
		turns:       counter("turns", "Turns ended.", "outcome"),
		calls:       counter("calls", "Calls finished.", "status"),
		tokens:      counter("tokens", "Tokens used. Input includes cached.", "kind"),
		recoveries:  counter("recoveries", "Sessions taken from a server that crashed or froze."),
		compactions: counter("compactions", "Attempts to summarise history.", "outcome"),
	}
	o.recoveries.WithLabelValues()
	registry.MustRegister(backoffCollector{})
	registry.MustRegister(o.delivery, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return o
}

// Observe is a runtime's Config.Observe.
func (o *Observer) Observe(session, agent string, e event.Event) {
	switch b := e.Body.(type) {
	case *event.InboxAccepted:
		o.messages.WithLabelValues(string(b.Mode)).Inc()
	case *event.InboxDelivered:
		// The two times may be from two servers' clocks.
		o.delivery.WithLabelValues(string(b.Mode)).Observe(max(0, e.Time.Sub(b.Accepted).Seconds()))
	case *event.StepReplied:
		o.countTokens(b.Usage)
	case *event.StepFailed:
		o.countTokens(b.Usage)
	case *event.AsideEnded:
		o.countTokens(b.Usage)
	case *event.CallFinished:
		o.calls.WithLabelValues(string(b.Status)).Inc()
	case *event.CompactionFinished:
		o.compactions.WithLabelValues("completed").Inc()
		o.countTokens(b.Usage)
	case *event.CompactionFailed:
		o.compactions.WithLabelValues("failed").Inc()
		o.countTokens(b.Usage)
	case *event.TurnEnded:
		o.turns.WithLabelValues(string(b.Outcome)).Inc()
		o.logger.Info("turn ended", "session", session, "agent", agent, "turn", b.Turn, "outcome", string(b.Outcome))
	case *event.LeaseEnded:
		if b.Reason == event.LeaseExpired {
			o.recoveries.WithLabelValues().Inc()
			o.logger.Info("session recovered", "session", session, "agent", agent, "seq", e.Seq)
		}
	}
}

// countTokens ignores a provider's negative count, on which a counter would panic.
func (o *Observer) countTokens(usage event.Usage) {
	o.tokens.WithLabelValues("input").Add(float64(max(0, usage.Input)))
	o.tokens.WithLabelValues("output").Add(float64(max(0, usage.Output)))
	o.tokens.WithLabelValues("cached").Add(float64(max(0, usage.Cached)))
}
