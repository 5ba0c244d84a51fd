package backoff

import (
	"maps"
	"math/rand/v2"
	"time"
)

// Rates are in requests a second.
const (
	// troubleAfter is how many sessions must fail, with no answer in between, before the
	// fault is taken to be the host's.
	troubleAfter = 5
	firstRate    = 2.0
	// probeEvery is the time between requests at the lowest rate.
	probeEvery = 5 * time.Second
	// rateGain is added for each answer, so a rate that is used in full doubles in 1.4 s.
	rateGain = 0.5
	// The rate is multiplied by outageFactor while all requests fail, and by limitFactor
	// when the host answers some and limits the rate of others.
	outageFactor = 0.5
	limitFactor  = 0.8
	// longestPause bounds how long a Retry-After holds back the sessions that did not get it.
	longestPause = 30 * time.Second
	// calmAfter is how long after the last failure a back-off may end.
	calmAfter = 30 * time.Second
	// ownFaultAfter is how often a session must fail again, although the host has answered
	// others meanwhile, before the fault is taken to be its own.
	ownFaultAfter = 2
	// keepFailure is longer than the longest wait between two tries that a turn chooses itself.
	keepFailure = 2 * time.Minute
	// timerSlack is how late a timer may fire without lowering the rate.
	timerSlack = 10 * time.Millisecond
)

// Failure is a request that met a passing error.
type Failure struct {
	Session string
	Sent    time.Time
	// After is the wait that the host asked for, or 0.
	After time.Duration
	// RateLimited says that the host refused the request for coming too soon.
	RateLimited bool
}

// pace decides how fast requests may go, from what became of earlier ones.
type pace struct {
	// rate is 0 while the host is healthy, which means no limit.
	rate float64
	// lastSent is when a request last left the queue. The gap after it is multiplied by jitter.
	lastSent time.Time
	jitter   float64
	// lastProbe is when takeProbe last let a request go, or a session last had its first failure.
	// An answer to prober, which is the session that takeProbe let go, clears it.
	lastProbe   time.Time
	prober      string
	pausedUntil time.Time
	lastSlowed  time.Time
	lastFailed  time.Time
	rateLimited bool

	// streak counts the sessions that have failed since the last answer, and leastAfter is the
	// shortest wait that they were asked for. Each streak has a new streakID.
	streak     int
	leastAfter time.Duration
	streakID   int64
	// failing has the sessions whose latest request failed.
	failing map[string]failingSession
}

type failingSession struct {
	at       time.Time
	streakID int64
	// repeats counts the session's failures that had an answer to another session before them.
	repeats int
}

func (p *pace) isSlowed() bool { return p.rate > 0 }

func (p *pace) hasFailed(session string) bool {
	_, found := p.failing[session]
	return found
}

// due returns when the next request may leave the queue.
func (p *pace) due() time.Time {
	return later(p.pausedUntil, p.lastSent.Add(seconds(p.jitter/p.rate)))
}

// take reports whether a request may leave the queue now, and counts it if so.
func (p *pace) take(now time.Time) bool {
	due := p.due()
	if now.Before(due) {
		return false
	}
	p.startGap(later(due, now.Add(-timerSlack)))
	return true
}

func (p *pace) startGap(at time.Time) { p.lastSent, p.jitter = at, 0.75+rand.Float64()/2 }

// takeProbe reports whether a request may skip the queue, and counts it if so. Failures may
// be the fault of the sessions that had them, so one that has not failed may try at once.
func (p *pace) takeProbe(session string, now time.Time) bool {
	// A host that answers some and limits the rate of others has no room for one more.
	limited := p.rateLimited && p.streak < troubleAfter
	if limited || p.hasFailed(session) || now.Before(p.pausedUntil) || now.Sub(p.lastProbe) < probeEvery {
		return false
	}
	p.lastProbe, p.prober = now, session
	return true
}

// timeFor returns how long so many requests would take to leave at the present rate.
func (p *pace) timeFor(requests int, now time.Time) time.Duration {
	return max(p.pausedUntil.Sub(now), 0) + seconds(float64(requests)/p.rate)
}

func (p *pace) answered(session string) {
	delete(p.failing, session)
	p.streak = 0
	p.streakID++
	if session == p.prober {
		p.lastProbe, p.prober = time.Time{}, ""
	}
	if p.isSlowed() {
		p.rate += rateGain
	}
}

func (p *pace) failed(f Failure, now time.Time) {
	if !p.count(f, now) {
		return
	}
	p.lastFailed, p.rateLimited = now, f.RateLimited
	allFail := p.streak >= troubleAfter
	switch {
	case !p.isSlowed() && allFail:
		p.rate = firstRate
	case !p.isSlowed(), !allFail && !f.RateLimited:
		return
	case !f.Sent.After(p.lastSlowed):
		// The request left before the rate was last lowered, so it says nothing of the new rate.
		return
	case allFail:
		p.rate *= outageFactor
	default:
		p.rate *= limitFactor
	}
	p.rate, p.lastSlowed = max(p.rate, 1/probeEvery.Seconds()), now
	p.startGap(now)
	if allFail {
		pause := min(p.leastAfter, longestPause)
		p.pausedUntil = now.Add(pause + rand.N(pause/10+1))
		p.leastAfter = f.After
	}
}

// count adds a failure to its session's record and to the streak. It reports false if
// the fault is the session's own, which says nothing of the host.
func (p *pace) count(f Failure, now time.Time) bool {
	s, again := p.failing[f.Session]
	inStreak := again && s.streakID == p.streakID
	if !again {
		p.lastProbe = now
	} else if !inStreak {
		s.repeats++
	}
	s.at, s.streakID = now, p.streakID
	p.failing[f.Session] = s
	if s.repeats >= ownFaultAfter {
		return false
	}
	if p.streak == 0 || f.After < p.leastAfter {
		p.leastAfter = f.After
	}
	if !inStreak {
		p.streak++
	}
	return true
}

// forget drops the sessions whose failure is old, unless they still have a place in the queue.
func (p *pace) forget(now time.Time, places map[string]place) {
	maps.DeleteFunc(p.failing, func(session string, s failingSession) bool {
		_, queued := places[session]
		return !queued && now.Sub(s.at) > keepFailure
	})
}

// endIfCalm ends the back-off and the streak if nothing has failed for a while.
func (p *pace) endIfCalm(now time.Time) {
	if now.Sub(later(p.lastFailed, p.pausedUntil)) >= calmAfter {
		p.rate, p.streak = 0, 0
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
