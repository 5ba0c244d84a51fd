//go:build unix

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// worstSlowdown bounds what the greedy tenant may do to the quiet one's p99.
	worstSlowdown = 5
	trickleEvery  = 20 * time.Millisecond
)

type span struct{ from, to time.Time }

func since(from time.Time) span { return span{from, time.Now()} }

// latencies are the times from a message's first try to its receipt, in rising order.
type latencies []time.Duration

func (l latencies) percentile(p int) time.Duration {
	if len(l) == 0 {
		return 0
	}
	return l[(len(l)*p+99)/100-1]
}

func (l latencies) String() string {
	at := func(p int) time.Duration { return l.percentile(p).Round(100 * time.Microsecond) }
	return fmt.Sprintf("p50 %v, p99 %v, longest %v of %d", at(50), at(99), at(100), len(l))
}

// trickle sends count messages at a steady rate, and returns once all are acknowledged.
// No send waits for the one before, so a stall counts against every send that meets it.
func (l *traffic) trickle(count int) span {
	from := time.Now()
	for i := range count {
		_ = pause(l.ctx, time.Until(from.Add(time.Duration(i)*trickleEvery))) // finish reports the end of ctx
		m := message(l.offered)
		l.offered++
		l.running.Go(func() { l.send(fmt.Sprint(l.prefix, rand.N(l.sessions)), m) })
	}
	l.finish()
	return since(from)
}

// latencies returns those of the sends that began during a span.
func (l *traffic) latencies(during span) (all latencies) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, send := range l.sends {
		if !send.from.Before(during.from) && send.from.Before(during.to) {
			all = append(all, send.to.Sub(send.from))
		}
	}
	slices.Sort(all)
	return all
}

// compare reports what the greedy tenant did to the sends' p99. Only the full form
// fails on it, since the short one has too few sends and runs on busy machines.
func (l *traffic) compare(conditions string, alone, beside span) {
	before, after := l.latencies(alone), l.latencies(beside)
	ratio := float64(after.percentile(99)) / float64(before.percentile(99))
	l.t.Logf("quiet sends %s: alone %v; beside the greedy tenant %v; ratio of p99 %.1f", conditions, before, after, ratio)
	if *full && ratio > worstSlowdown {
		l.t.Errorf("%s, the greedy tenant made the quiet one's p99 %.1f times as long; the bound is %d", conditions, ratio, worstSlowdown)
	}
}
