// Package speed_test measures a send and a step beside bare SQLite commits:
//
//	go test ./internal/speed -bench . -count 5
package speed_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

var text = strings.Repeat("x", 200)

// compare runs a measure for Steerway and for the floor, which makes the given
// number of bare commits in its place.
func compare(b *testing.B, commits int, measure func(b *testing.B, sessions int)) {
	for _, sessions := range []int{1, 64} {
		b.Run(fmt.Sprintf("sessions=%d/steerway", sessions), func(b *testing.B) { measure(b, sessions) })
		b.Run(fmt.Sprintf("sessions=%d/floor", sessions), func(b *testing.B) {
			f := newFloor(b, sessions)
			share(b, sessions, func(session int, _ int64) error {
				for range commits {
					if err := f.append(session); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
}

// share has each session's goroutine take operations until b.N are done.
func share(b *testing.B, sessions int, operation func(session int, n int64) error) {
	var taken atomic.Int64
	var wg sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for session := range sessions {
		wg.Go(func() {
			for n := taken.Add(1); n <= int64(b.N); n = taken.Add(1) {
				if err := operation(session, n); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	b.StopTimer()
}

func newRuntime(b *testing.B, agent steerway.Agent) *steerway.Runtime {
	db, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "speed.db"))
	check(b, err)
	rt, err := steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{agent}, Limits: steerway.Limits{Pending: 1 << 30, Steps: 1 << 30}})
	check(b, err)
	b.Cleanup(func() { check(b, rt.Close()) })
	return rt
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkSend accepts a message under the sender's own id.
func BenchmarkSend(b *testing.B) {
	compare(b, 1, func(b *testing.B, sessions int) {
		rt := newRuntime(b, steerway.Agent{Model: steerwaytest.NewModel()})
		share(b, sessions, func(session int, n int64) error {
			m := steerway.Message{ID: strconv.FormatInt(n, 10), Text: text, Mode: event.Inject}
			_, err := rt.Session(strconv.Itoa(session)).Send(b.Context(), m)
			return err
		})
	})
}

// BenchmarkStep runs steps of one empty irreversible call, with a model that
// takes no time.
func BenchmarkStep(b *testing.B) {
	compare(b, 2, func(b *testing.B, sessions int) {
		var steps atomic.Int64
		model := func(context.Context, steerway.Request, func(steerway.Chunk)) (event.Reply, error) {
			if n := steps.Add(1); n <= int64(b.N) {
				return event.Reply{Calls: []event.Call{{ID: strconv.FormatInt(n, 10), Tool: "act"}}}, nil
			}
			return event.Reply{Text: "Done."}, nil
		}
		act := steerway.Tool{Name: "act", Run: func(context.Context, *steerway.Call) (string, error) { return "", nil }}
		rt := newRuntime(b, steerway.Agent{Model: steerwaytest.Answer(model), Tools: []steerway.Tool{act}})

		var wg sync.WaitGroup
		b.ReportAllocs()
		b.ResetTimer()
		for session := range sessions {
			wg.Go(func() {
				s := rt.Session(strconv.Itoa(session))
				r, err := s.Followup(b.Context(), text)
				if err == nil {
					r, err = s.Wait(b.Context(), r.ID, event.UntilDone)
				}
				if r.State != event.MessageCompleted {
					b.Errorf("the task is %s: %v", r.State, err)
				}
			})
		}
		wg.Wait()
		b.StopTimer()
	})
}
