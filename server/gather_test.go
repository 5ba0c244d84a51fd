package server_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestABusyServerGathersTextButNothingUrgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chunks := make(chan steerway.Chunk)
		x := serveInBubble(t, steerway.Agent{Model: steerwaytest.ModelFunc(func(_ context.Context, _ steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
			for chunk := range chunks {
				emit(chunk)
			}
			return event.Reply{Text: "Done."}, nil
		})})
		defer close(chunks)
		x.send(`{"text":"Go."}`)
		l := x.listen("")
		l.until("inbox.delivered")
		// next emits the chunks one by one, and returns the next delta's text and whether it had to wait.
		next := func(emitted ...steerway.Chunk) []any {
			began := time.Now()
			for _, chunk := range emitted {
				synctest.Wait()
				chunks <- chunk
			}
			events := l.until("delta")
			return []any{events[len(events)-1].Body.(*event.Delta).Text, time.Since(began) > 0}
		}

		// The clock stands still, so these use up the server's allowance.
		for range 501 {
			equal(t, next(steerway.Chunk{Text: "a"}), []any{"a", false})
		}
		equal(t, next(steerway.Chunk{Text: "b"}, steerway.Chunk{Text: "c"}), []any{"bc", true})
		equal(t, next(steerway.Chunk{Reasoning: "first"}), []any{"first", false})

		began := time.Now()
		chunks <- steerway.Chunk{Text: "d"}
		x.send(`{"text":"By the way.","mode":"followup"}`)
		l.until("inbox.accepted")
		equal(t, next(), []any{"d", false})
		equal(t, time.Since(began), 0)

		time.Sleep(time.Second)
		equal(t, next(steerway.Chunk{Text: "e"}), []any{"e", false})
		equal(t, next(steerway.Chunk{Text: "f"}), []any{"f", false})
	})
}
