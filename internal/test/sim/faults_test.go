package sim

import (
	"context"
	"time"
)

// weather is the chance of each fault. A seed leaves some out altogether, since
// a fault that is everywhere hides the others.
type weather struct {
	failedCommits, failedReads, lostNotes, slow, strikesAtCommit, failedRequests float64
	// outage is the share of calls that fail in one.
	outage float64
}

func (w *world) drawWeather() weather {
	return weather{
		failedCommits:   pick(w, 0, 0.03, 0.15, 0.4),
		failedReads:     pick(w, 0, 0, 0.02, 0.1),
		lostNotes:       pick(w, 0, 0.1, 0.5, 1),
		slow:            pick(w, 0, 0.01, 0.05),
		strikesAtCommit: pick(w, 0, 0.01, 0.04),
		failedRequests:  pick(w, 0, 0.05, 0.15),
		outage:          pick(w, 0.8, 1),
	}
}

// reach counts a situation that the seeds should not stop reaching.
func (w *world) reach(n *node, situation string) {
	w.reached[situation]++
	w.note(n, "  "+situation)
}

// strike does a node some harm, which passes by itself.
func (w *world) strike(n *node) {
	if n.rt == nil || n.leaving || n.frozen || w.healed {
		return
	}
	restart := func() { w.start(n.place) }
	switch w.dice.IntN(7) {
	case 0, 1:
		w.reach(n, "a crash")
		n.leaving = true
		n.crash(errCrashed)
		w.after(w.upTo(lease), nil, "restart", restart)
	case 2, 3:
		w.reach(n, "a freeze")
		n.frozen = true
		w.after(lease/2+w.upTo(2*lease), nil, "thaw "+n.name, func() { n.frozen = false })
	case 4, 5:
		w.reach(n, "an outage")
		n.cutOff = w.now() + w.upTo(3*lease)
	case 6:
		w.reach(n, "a shutdown")
		n.leaving = true
		grace, rt := w.upTo(time.Second), n.rt
		w.routines.Go(func() {
			ctx, cancel := context.WithTimeout(w.ctx, grace)
			defer cancel()
			_ = rt.Shutdown(ctx) // it fails if the store does
			n.crash(errCrashed)
			w.locked(func() { w.post(nil, "restart "+n.name, time.Second, restart) })
		})
	}
}

// heal ends the faults. The bus stays as lossy as it was, which it may.
func (w *world) heal() {
	w.note(nil, "HEALED")
	w.healed, w.healedAt, w.weather = true, w.now(), weather{lostNotes: w.weather.lostNotes}
}

func (n *node) isWell() bool { return n.rt != nil && !n.leaving && !n.frozen }
