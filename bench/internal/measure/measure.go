// Package measure defines the six measures once, for every system.
package measure

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// Text is every message.
var Text = strings.Repeat("Mind the migration. ", 10)

// System is a durable engine that runs an [Agent]. Each method returns once its
// change is on disk.
type System interface {
	// Create makes a session that waits for a message.
	Create(ctx context.Context, session string) error
	// Accept stores a message that starts no work, once for each id.
	Accept(ctx context.Context, session, id string) error
	// Start stores a message that starts a turn. Each step of a turn checks the
	// inbox, asks the model and, unless the model is done, runs the tool.
	Start(ctx context.Context, session, id string) error
	// Wait returns once the turn that id started has ended.
	Wait(ctx context.Context, session, id string) error
	// Stop records a stop, and then ends the context of the running tool.
	Stop(ctx context.Context, session string) error
	// Stored reads back what a session has committed.
	Stored(ctx context.Context, session string) (Tally, error)
	Close() error
}

// Tally is what a database holds of a session.
type Tally struct {
	Messages int // whose text is [Text]
	Calls    int // that ran to their end
	Stopped  bool
}

// Measure is one thing to time.
type Measure struct {
	Name, About string
	// PerSecond says that the value is a rate. Otherwise it is in microseconds.
	PerSecond bool
	// Targets say, by store, how many times as fast as DBOS Steerway aims to be.
	Targets map[string]float64

	run func(context.Context, *trial) (float64, error)
}

// All are the measures, in the order that they are shown.
var All = []Measure{
	{Name: "accept_1", About: "A send", Targets: targets(1.3, 1.5), run: acceptOne},
	{Name: "accept_64", About: "Sends, 64 sessions", PerSecond: true, Targets: targets(10, 7), run: acceptMany},
	{Name: "step_1", About: "A step", Targets: targets(4, 4), run: stepOne},
	{Name: "step_64", About: "Steps, 64 sessions", PerSecond: true, Targets: targets(20, 20), run: stepMany},
	{Name: "wake", About: "Send to model", Targets: targets(2, 2), run: wake},
	{Name: "stop", About: "Stop to tool", Targets: targets(1, 1), run: stop},
}

func targets(postgres, sqlite float64) map[string]float64 {
	return map[string]float64{"postgres": postgres, "sqlite": sqlite}
}

// Names returns those of [All].
func Names() (names []string) {
	for _, m := range All {
		names = append(names, m.Name)
	}
	return names
}

// Unit is that of the measure's values.
func (m Measure) Unit() string {
	if m.PerSecond {
		return "/s"
	}
	return "µs"
}

// Speedup says how many times as fast value is as other.
func (m Measure) Speedup(value, other float64) float64 {
	if m.PerSecond {
		return value / other
	}
	return other / value
}

// Quantile returns the least sample that a share q of the samples do not exceed.
func Quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[max(0, int(math.Ceil(q*float64(len(samples))))-1)]
}

// Median is the middle sample, or the mean of the middle two.
func Median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Micros gives d in microseconds.
func Micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
