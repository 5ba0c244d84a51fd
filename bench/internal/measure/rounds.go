package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"time"
)

// patience is how long a trial may overrun before it counts as stuck.
const patience = 2 * time.Minute

// Peer is a system on a store.
type Peer struct {
	System
	Agent       *Agent
	Name, Store string
	// Only, unless nil, names the measures that it takes part in.
	Only []string
	// Suffix is added to the names of its measures.
	Suffix string
	// KeepsRepeats says that its sends are not idempotent.
	KeepsRepeats bool
}

// Result is the median of a measure's rounds.
type Result struct {
	Measure string  `json:"measure"`
	Store   string  `json:"store"`
	System  string  `json:"system"`
	Value   float64 `json:"value"`
	// Spread is the distance between the extreme rounds, as a share of Value.
	Spread float64 `json:"-"`
}

// Plan says what to time, and for how long.
type Plan struct {
	Measures []string
	Rounds   int
	Duration time.Duration
	// Progress is told of each trial.
	Progress io.Writer
}

func (p *Peer) takes(measure string) bool { return p.Only == nil || slices.Contains(p.Only, measure) }

func (p *Peer) time(ctx context.Context, m Measure, duration time.Duration) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, duration+patience)
	defer cancel()
	runtime.GC() // so that nobody collects another's garbage
	value, err := m.run(ctx, &trial{Peer: p, duration: duration})
	if err != nil {
		return 0, fmt.Errorf("%s%s of %s on %s: %w", m.Name, p.Suffix, p.Name, p.Store, err)
	}
	return value, nil
}

// Warm has a peer open its connections, prepare its statements and fill its caches.
func (plan Plan) Warm(ctx context.Context, p *Peer) error {
	fmt.Fprintf(plan.Progress, "warming %s on %s\n", p.Name, p.Store)
	for _, m := range All {
		if m.Name == "step_1" || m.Name == "step_64" {
			if _, err := p.time(ctx, m, plan.Duration/2); err != nil {
				return err
			}
		}
	}
	return nil
}

// Run times the peers of a measure one after another, so that they meet the
// same disk, and starts each round with another of them.
func (plan Plan) Run(ctx context.Context, peers []*Peer) (results []Result, err error) {
	values := map[Result][]float64{}
	for round := range plan.Rounds {
		for _, m := range All {
			for i := range peers {
				p := peers[(i+round)%len(peers)]
				if !slices.Contains(plan.Measures, m.Name) || !p.takes(m.Name) {
					continue
				}
				value, err := p.time(ctx, m, plan.Duration)
				if err != nil {
					return nil, err
				}
				r := Result{Measure: m.Name + p.Suffix, Store: p.Store, System: p.Name}
				if round == 0 {
					results = append(results, r)
				}
				values[r] = append(values[r], value)
				fmt.Fprintf(plan.Progress, "round %d: %s of %s on %s: %.0f %s\n", round+1, r.Measure, r.System, r.Store, value, m.Unit())
			}
		}
	}
	for i, r := range results {
		results[i].Value = Median(values[r])
		results[i].Spread = (slices.Max(values[r]) - slices.Min(values[r])) / results[i].Value
	}
	return results, nil
}

// WriteJSON writes a line for each result.
func WriteJSON(w io.Writer, results []Result) error {
	for _, r := range results {
		r.Value = math.Round(r.Value*100) / 100
		if err := json.NewEncoder(w).Encode(r); err != nil {
			return err
		}
	}
	return nil
}
