package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/steerway/steerway"
)

// WatchMemory adds the metrics of a memory limit, and of the budgets that read returns by name.
func (o *Observer) WatchMemory(limit int64, read func() map[string]steerway.MemoryBudget) {
	o.registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "steerway_memory_limit_bytes", Help: "The memory that this server may use."},
		func() float64 { return float64(limit) }))
	for budget := range read() {
		opts := func(name, help string) prometheus.Opts {
			return prometheus.Opts{Name: "steerway_memory_" + name, Help: help, ConstLabels: prometheus.Labels{"budget": budget}}
		}
		o.registry.MustRegister(
			prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("budget_bytes", "The size of a memory budget.")),
				func() float64 { return float64(read()[budget].Size) }),
			prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("reserved_bytes", "What is reserved of a memory budget.")),
				func() float64 { return float64(read()[budget].Used) }),
			prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts("waiting", "Requests or turns that wait for room in a memory budget.")),
				func() float64 { return float64(read()[budget].Waiting) }),
			prometheus.NewCounterFunc(prometheus.CounterOpts(opts("refusals_total", "Requests that waited in vain for room in a memory budget.")),
				func() float64 { return float64(read()[budget].Refused) }),
		)
	}
}
