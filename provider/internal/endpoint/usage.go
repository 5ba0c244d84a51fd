package endpoint

import (
	"strings"
	"unicode"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

const maxModelName = 200 // bytes

// Meter holds what a host has reported of one request's usage.
type Meter struct {
	key   string
	emit  func(steerway.Chunk)
	usage event.Usage
}

// Meter starts with no usage, under the model's configured name.
func (e *Endpoint) Meter(emit func(steerway.Chunk)) *Meter {
	return &Meter{key: e.key, emit: emit, usage: event.Usage{Model: e.model}}
}

// Name takes the host's own name for the model, if that is fit to be stored and shown.
func (m *Meter) Name(model string) {
	if model == "" || model == m.usage.Model || len(model) > maxModelName || m.key != "" && strings.Contains(model, m.key) {
		return
	}
	if !strings.ContainsFunc(model, func(r rune) bool { return !unicode.IsPrint(r) }) {
		m.usage.Model = strings.Clone(model)
	}
}

// Report takes running totals and emits them, so that they outlast a stop or a failure.
// A zero leaves the earlier count: hosts fill in zeros for what they do not know yet.
func (m *Meter) Report(input, output, cached int) {
	next := m.usage
	for total, n := range map[*int]int{&next.Input: input, &next.Output: output, &next.Cached: cached} {
		if n > 0 {
			*total = n
		}
	}
	if next != m.usage {
		m.usage = next
		m.emit(steerway.Chunk{Usage: &next})
	}
}

// Total returns the usage of a whole reply.
func (m *Meter) Total() event.Usage {
	total := m.usage
	total.Incomplete = total.Input == 0 && total.Output == 0
	return total
}
