package steerway_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

// BenchmarkTurn runs a turn of ten steps in a new session on SQLite. Each step but the
// last has one call, and the model and the tool answer at once.
func BenchmarkTurn(b *testing.B) {
	const steps = 10
	db, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "steerway.db"))
	if err != nil {
		b.Fatal(err)
	}
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{
		Model: steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			if len(req.History) >= 2*steps-1 {
				return event.Reply{Text: "Done."}, nil
			}
			return event.Reply{Calls: []event.Call{{Tool: "work"}}}, nil
		}),
		Tools: []steerway.Tool{{Name: "work", Effect: event.Write, Run: func(context.Context, *steerway.Call) (string, error) { return "ok", nil }}},
	}}})
	if err != nil {
		b.Fatal(err)
	}
	defer rt.Close()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s := rt.Session(fmt.Sprint(i))
		receipt, err := s.Followup(b.Context(), "task")
		if err == nil {
			receipt, err = s.Wait(b.Context(), receipt.ID, event.UntilDone)
		}
		if err != nil || receipt.State != event.MessageCompleted {
			b.Fatalf("the message is %s: %v", receipt.State, err)
		}
	}
}
