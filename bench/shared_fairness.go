package main

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// tooManyStreams has one token open more streams than the server has descriptors.
func tooManyStreams(t *trial) {
	opened, allowed := sized(t, 4200, 8), sized(t, 1000, 5)
	s := t.serve(serverSetup{ulimit: "-n 4096", config: sized(t, "", "limits: {streams: 5}")})
	a, b := s.tenant("a"), s.tenant("b")
	a.inject("a:1", "m", "hello")

	// No reply is read or closed, so only the server can free a descriptor.
	responses := make([]*http.Response, opened)
	refused := t.count(opened, 64, func(i int) bool {
		responses[i] = a.open(t.ctx, "GET", sessionPath("a:1")+"/events") //nolint:bodyclose // The trial's end closes it.
		return responses[i].StatusCode == http.StatusTooManyRequests
	})
	t.exactly("streams that are open", t.count(opened, 1, func(i int) bool { return responses[i].StatusCode == http.StatusOK }), allowed)
	t.exactly("streams refused with 429", refused, opened-allowed)

	sharedClient.CloseIdleConnections()
	t.timedAtMost("/healthz on a new connection, ms", milliseconds(func() { s.must("GET", "/healthz", nil) }), 1000)
	t.timedAtMost("another tenant's turn, ms", milliseconds(func() { b.turn("b:1", "go") }), 1000)
}

// steerBesideABacklog times one tenant's urgent steers to idle sessions, while
// another has far more turns of a second each than the server runs at once.
func steerBesideABacklog(t *trial) {
	backlog, steers := sized(t, 1000, 20), sized(t, 10, 1)
	s := t.serve(serverSetup{flags: []string{"--concurrency", strconv.Itoa(sized(t, 50, 5))}})
	a, b := s.tenant("a"), s.tenant("b")
	var begun, steered atomic.Int64
	t.host.play(func(r modelRequest) modelAnswer {
		if r.has("backlog") {
			begun.Add(1)
			t.sleep(sized(t, time.Second, time.Hour))
		} else {
			steered.Add(1)
		}
		return modelAnswer{}
	})
	t.each(backlog, 64, func(i int) { a.wake(fmt.Sprint("a:", i), "backlog") })

	took, passed := make([]float64, steers), make([]float64, steers)
	t.each(steers, 1, func(i int) {
		t.sleep(sized(t, 330*time.Millisecond, 0))
		before := begun.Load()
		took[i] = milliseconds(func() {
			b.must("POST", sessionPath(fmt.Sprint("b:", i))+"/messages", object{"text": "now", "mode": "steer", "urgent": true})
			t.until(func() bool { return int(steered.Load()) > i })
		})
		passed[i] = float64(begun.Load() - before)
	})
	t.note("the median steer, from its send to the model, ms", middle(took))
	t.timedAtMost("the slowest steer, ms", slices.Max(took), 1000)
	t.note("the most turns of the backlog that began during a steer", slices.Max(passed))
	waiting := backlog - int(begun.Load())
	t.judge("turns of the backlog that still waited", float64(waiting), "> 0", waiting > 0)
}

// turnsAtOnce wakes many sessions, and returns the seconds until their turns have ended.
func turnsAtOnce(t *trial, s *serverProcess, sessions int) float64 {
	var completed int
	took := milliseconds(func() {
		t.each(sessions, 64, func(i int) { s.wake(fmt.Sprint("s", i), "go") })
		completed = t.count(sessions, 64, func(i int) bool { return s.completes(fmt.Sprint("s", i), "go") })
	})
	t.exactly("failed turns", sessions-completed, 0)
	return took / 1000
}

// rateLimitedHost admits 20 requests in each second.
func rateLimitedHost(t *trial) {
	sessions, rate := sized(t, 500, 2), sized(t, 20, 1)
	var mu sync.Mutex
	admitted := map[int64]int{}
	t.host.play(func(modelRequest) modelAnswer {
		mu.Lock()
		defer mu.Unlock()
		second := time.Now().Unix()
		if admitted[second]++; admitted[second] > rate {
			return modelAnswer{status: http.StatusTooManyRequests}
		}
		return modelAnswer{}
	})
	took := turnsAtOnce(t, t.serve(serverSetup{}), sessions)
	t.atMost("requests", float64(t.host.requests.Load()), 2.5*float64(sessions))
	t.timedAtMost("all done after, s", took, 45)
}

// hostOutage answers 503 for two minutes from its first request.
func hostOutage(t *trial) {
	end := sync.OnceValue(func() time.Time { return time.Now().Add(sized(t, 2*time.Minute, time.Millisecond)) })
	var refused atomic.Int64
	t.host.play(func(modelRequest) modelAnswer {
		if time.Now().Before(end()) {
			refused.Add(1)
			return modelAnswer{status: http.StatusServiceUnavailable}
		}
		return modelAnswer{}
	})
	took := turnsAtOnce(t, t.serve(serverSetup{}), sized(t, 200, 2))
	t.note("requests during the outage", float64(refused.Load()))
	t.note("all done after, s", took)
}

// manyDelegations has one reply start many subagents, whose model takes half a second.
func manyDelegations(t *trial) {
	calls := make([]object, sized(t, 60, 20))
	for i := range calls {
		calls[i] = object{"index": i, "id": fmt.Sprint("c", i), "type": "function",
			"function": object{"name": "delegate", "arguments": `{"task": "subtask"}`}}
	}
	var mu sync.Mutex
	var asked, open, most int
	change := func(by int) {
		mu.Lock()
		defer mu.Unlock()
		asked, open = asked+max(by, 0), open+by
		most = max(most, open)
	}
	t.host.play(func(r modelRequest) modelAnswer {
		switch {
		case !r.has("subtask"):
			return modelAnswer{calls: calls}
		case !r.has("fan-out"):
			change(1)
			t.sleep(sized(t, 500*time.Millisecond, 50*time.Millisecond))
			change(-1)
		}
		return modelAnswer{}
	})
	t.serve(serverSetup{}).tenant("a").turn("a:1", "fan-out")
	mu.Lock()
	defer mu.Unlock()
	t.exactly("subagents that asked the model", asked, len(calls))
	t.atMost("model requests at once", float64(most), 16)
}
