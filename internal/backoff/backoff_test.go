package backoff_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/backoff"
)

var full = flag.Bool("full", false, "run the rate limit with 500 sessions, and the outage with 200")

// sized returns how many sessions a test runs.
func sized(usually, whenFull int) int {
	if *full {
		return whenFull
	}
	return usually
}

// perSecond admits so many requests in each second of the clock.
func perSecond(limit int) func(request) response {
	admitted := map[time.Duration]int{}
	return func(r request) response {
		second := r.at.Truncate(time.Second)
		if admitted[second]++; admitted[second] > limit {
			return tooSoon
		}
		return reply
	}
}

// tokenBucket admits so many requests a second, and saves up for one second.
func tokenBucket(limit float64) func(request) response {
	tokens, filled := limit, time.Duration(0)
	return func(r request) response {
		tokens, filled = min(limit, tokens+limit*(r.at-filled).Seconds()), r.at
		if tokens < 1 {
			return tooSoon
		}
		tokens--
		return reply
	}
}

func downUntil(end time.Duration, failure response) func(request) response {
	return func(r request) response {
		if r.at < end {
			return failure
		}
		return reply
	}
}

// refusing fails the requests that hold a text.
func refusing(text string, failure response) func(request) response {
	return func(r request) response {
		if strings.Contains(r.key+r.body, text) {
			return failure
		}
		return reply
	}
}

func (w *world) status() backoff.Status {
	return backoff.Statuses()[backoff.Name{Host: w.host, Model: "big"}]
}

// wantUnslowed starts sessions, and checks that the host gets all their requests at once.
func (w *world) wantUnslowed(text string, n int) {
	w.Helper()
	began := w.now()
	w.ended(w.start("main", text, n), event.Completed)
	if sent := w.sent(text); len(sent) != n || sent[n-1].at-began > latency {
		w.Errorf("%d sessions made %d requests, the last after %v", n, len(sent), sent[len(sent)-1].at-began)
	}
}

func TestSessionsShareARateLimit(t *testing.T) {
	for name, host := range map[string]func(request) response{"per second": perSecond(20), "token bucket": tokenBucket(20)} {
		t.Run(name, func(t *testing.T) {
			run(t, host, func(w *world) {
				n := sized(160, 500)
				w.ended(append(w.start("main", "go", n/2), w.start("twin", "go", n/2)...), event.Completed)
				w.Logf("%d requests in %v", len(w.sent("")), w.now())
				if most := n * 5 / 2; len(w.sent("")) > most || w.now() > 45*time.Second {
					w.Errorf("want at most %d requests in 45 s", most)
				}
			})
		})
	}
}

func TestATenantsBacklogAtARateLimitDelaysNoOtherTenant(t *testing.T) {
	run(t, perSecond(5), func(w *world) {
		w.startFor("a", "main", "backlog", 100)
		time.Sleep(5 * time.Second)
		before := len(w.sent("backlog"))
		w.ended(w.startFor("b", "main", "quiet", 1), event.Completed)
		if ahead := len(w.sent("backlog")) - before; ahead > 10 || w.status().Waiting < 40 {
			w.Errorf("%d requests of the backlog went first, and %d are left", ahead, w.status().Waiting)
		}
	})
}

func TestAnOutageIsProbedAndFailsNoTurn(t *testing.T) {
	const outage = 2 * time.Minute
	for name, test := range map[string]struct {
		failure response
		turns   int
	}{
		"503":               {unavailable, sized(20, 200)},
		"no connection":     {response{}, 12},
		"error in a stream": {response{status: 200, body: `data: {"error":{"message":"Overloaded"}}` + "\n\n"}, 12},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, downUntil(outage, test.failure), func(w *world) {
				sessions := w.start("main", "go", test.turns)
				time.Sleep(outage / 2)
				// The latest probes' sessions are waiting to retry, and have no place in the queue.
				if got := w.status(); !got.Slowed || got.Waiting > test.turns || got.Waiting < test.turns-8 {
					w.Errorf("the status is %+v with %d turns", got, test.turns)
				}
				w.ended(sessions, event.Completed)
				probes := w.sentBetween(0, outage) - test.turns
				back := w.sent("")[test.turns+probes].at
				first := w.sentBetween(back, back+2*time.Second)
				w.Logf("%d probes, %d requests in the first 2 s after them, all done after %v", probes, first, w.now())
				if probes > 40 || first > 10 || w.now() > outage+time.Minute {
					w.Error("want at most 40 probes, then at most 10 requests in 2 s, and all done within a minute")
				}

				time.Sleep(time.Minute)
				if got := w.status(); got != (backoff.Status{}) {
					w.Errorf("the status is still %+v", got)
				}
				w.wantUnslowed("later", 10)
			})
		})
	}
}

func TestAnOutageLongerThanRetryForFailsTheTurns(t *testing.T) {
	run(t, downUntil(time.Hour, unavailable), func(w *world) {
		reason := w.ended(w.start("main", "go", 6), event.Failed)
		if !strings.Contains(reason, "retry_for is 10m") || !strings.Contains(reason, w.host) || (w.now()-10*time.Minute).Abs() > 20*time.Second {
			w.Errorf("failed after %v: %s", w.now(), reason)
		}
	})
}

func TestOccasionalErrorsSlowNobody(t *testing.T) {
	count := 0
	run(t, func(request) response {
		if count++; count%5 == 0 {
			return unavailable
		}
		return reply
	}, func(w *world) {
		for round := range 10 {
			w.ended(w.start("main", fmt.Sprint("round", round), 10), event.Completed)
			if w.status().Slowed {
				w.Fatalf("slowed in round %d", round)
			}
		}
	})
}

func TestOneSessionsTroubleSlowsNoOther(t *testing.T) {
	for name, failure := range map[string]response{"500": {status: 500}, "429": tooSoon, "a long wait": {status: 429, retryAfter: "500"}} {
		t.Run(name, func(t *testing.T) {
			run(t, refusing("poison", failure), func(w *world) {
				w.start("main", "poison", 1)
				time.Sleep(time.Minute)
				w.wantUnslowed("healthy", 20)
			})
		})
	}
}

// With no other traffic, such sessions look like an outage.
func TestManyFailingSessionsDoNotKeepOthersOut(t *testing.T) {
	run(t, refusing("poison", response{status: 500}), func(w *world) {
		w.start("main", "poison", 10)
		time.Sleep(time.Minute)
		for i := range 40 {
			began := w.now()
			w.ended(w.start("main", fmt.Sprint("healthy", i), 1), event.Completed)
			if took := w.now() - began; took > 2*latency {
				w.Errorf("session %d took %v", i, took)
			}
			time.Sleep(3 * time.Second)
		}
		w.wantUnslowed("burst", 20)
	})
}

func TestTroubleWithOneKeyOrModelSlowsNoOther(t *testing.T) {
	for agent, mark := range map[string]string{"other-key": "second-key", "other-model": `"small"`} {
		t.Run(agent, func(t *testing.T) {
			run(t, refusing(mark, response{status: 429, retryAfter: "500"}), func(w *world) {
				w.start(agent, "limited", 10)
				time.Sleep(time.Second)
				w.wantUnslowed("healthy", 20)
			})
		})
	}
}

func TestAHugeRetryAfterHoldsOthersForHalfAMinute(t *testing.T) {
	run(t, refusing("limited", response{status: 429, retryAfter: "86400"}), func(w *world) {
		w.ended(w.start("main", "limited", 10), event.Failed)
		w.ended(w.start("twin", "healthy", 1), event.Completed)
		if at := w.sent("healthy")[0].at; at < 30*time.Second || at > 50*time.Second {
			w.Errorf("the request went after %v", at)
		}
	})
}

// pausing asks the first requests to wait for 20 s.
var pausing = downUntil(time.Second, response{status: 429, retryAfter: "20"})

func TestAStopEndsTheWaitForAPlace(t *testing.T) {
	run(t, pausing, func(w *world) {
		others := w.start("main", "go", 10)
		time.Sleep(time.Second)
		held := w.start("main", "held", 1)
		time.Sleep(time.Second)
		stopped := w.now()
		w.must(held[0].Interrupt(w.Context(), event.Stop{}))
		w.ended(held, event.Interrupted)
		if took := w.now() - stopped; took > 100*time.Millisecond {
			w.Errorf("the stop took %v", took)
		}
		w.ended(others, event.Completed)
		if sent := w.sent("held"); len(sent) > 0 {
			w.Errorf("the stopped request was sent: %v", sent)
		}
	})
}

func TestAHeldRequestTakesInASteer(t *testing.T) {
	run(t, pausing, func(w *world) {
		w.start("main", "go", 10)
		time.Sleep(time.Second)
		held := w.start("main", "held", 1)
		time.Sleep(time.Second)
		w.must(held[0].Steer(w.Context(), "To staging."))
		w.ended(held, event.Completed)
		if sent := w.sent("held"); len(sent) != 1 || !strings.Contains(sent[0].body, "To staging.") {
			w.Errorf("want one request, with the steer: %v", sent)
		}
	})
}

func TestASummaryWaitsForItsPlace(t *testing.T) {
	run(t, refusing("limited", response{status: 429, retryAfter: "20"}), func(w *world) {
		s := w.start("main", "long", 1)[0]
		for range 4 {
			receipt, err := s.Followup(w.Context(), strings.Repeat("Many words. ", 300))
			w.must(nil, err)
			w.must(s.Wait(w.Context(), receipt.ID, event.UntilDone))
		}
		before, paused := len(w.sent("Many words.")), w.now()
		w.start("main", "limited", 10)
		time.Sleep(time.Second)
		w.must(s.Compact(w.Context()))
		time.Sleep(30 * time.Second)
		if summaries := w.sent("Many words.")[before:]; len(summaries) == 0 || summaries[0].at < paused+20*time.Second {
			w.Errorf("want a summary after the pause, got %d", len(summaries))
		}
	})
}
