package telemetry

import "github.com/prometheus/client_golang/prometheus"

// ShowWaitingTurns adds the metric of the turns that wait for a worker. Call it once.
func (o *Observer) ShowWaitingTurns(count func() int) {
	o.registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "steerway_waiting_turns", Help: "Turns that wait for one of this server's workers, up to 10,000."},
		func() float64 { return float64(count()) },
	))
}
