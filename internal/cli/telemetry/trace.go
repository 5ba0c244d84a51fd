package telemetry

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/steerway/steerway/event"
)

// maxOpen bounds the starts that are remembered, since another server may see the end.
const maxOpen = 50_000

// spanKey names a turn, or a step or call in a session.
type spanKey struct {
	session    string
	turn, step int
	call       string
}

// id is the same on every server.
func (k spanKey) id(size int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %s", k.session, k.turn, k.step, k.call))
	return hex.EncodeToString(sum[:size])
}

// Observe records the span that e starts or ends.
func (t *Tracer) Observe(session string, e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	start := func(key spanKey) {
		if _, known := t.open[key]; known {
			return
		}
		for other := range t.open {
			if len(t.open) < maxOpen {
				break
			}
			delete(t.open, other)
		}
		t.open[key] = e.Time
	}
	end := func(name string, key spanKey, turn int, outcome string) {
		began, known := t.open[key]
		if !known {
			began = e.Time
		}
		delete(t.open, key)
		root := spanKey{session: session, turn: turn}
		span := object{
			"traceId": root.id(16), "spanId": key.id(8), "name": name, "kind": 1,
			"startTimeUnixNano": nanos(began), "endTimeUnixNano": nanos(e.Time),
			"attributes": []object{
				attribute("steerway.session", session), attribute("steerway.turn", strconv.Itoa(turn)), attribute("steerway.outcome", outcome),
			},
		}
		if key != root {
			span["parentSpanId"] = root.id(8)
		}
		if outcome == "failed" || outcome == string(event.CallUnknown) {
			span["status"] = object{"code": 2}
		}
		if len(t.ended) < maxEnded {
			t.ended = append(t.ended, span)
		} else {
			t.dropped++
		}
	}
	switch b := e.Body.(type) {
	case *event.TurnStarted:
		start(spanKey{session: session, turn: b.Turn})
	case *event.StepStarted:
		start(spanKey{session: session, turn: b.Turn}) // it may have begun on another server
		start(spanKey{session: session, turn: b.Turn, step: b.Step})
	case *event.CallStarted:
		start(spanKey{session: session, call: b.Call})
	case *event.StepReplied:
		end("step", spanKey{session: session, turn: b.Turn, step: b.Step}, b.Turn, "replied")
	case *event.StepFailed:
		end("step", spanKey{session: session, turn: b.Turn, step: b.Step}, b.Turn, "failed")
	case *event.CallFinished:
		end("call", spanKey{session: session, call: b.Call}, b.Turn, string(b.Status))
	case *event.TurnEnded:
		end("turn", spanKey{session: session, turn: b.Turn}, b.Turn, string(b.Outcome))
	}
}

func nanos(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }

func attribute(key, value string) object {
	return object{"key": key, "value": object{"stringValue": value}}
}
