package telemetry

import "github.com/steerway/steerway/event"

// Refused is a server's Options.Refused.
func (o *Observer) Refused(code event.Code) { o.refusals.WithLabelValues(string(code)).Inc() }
