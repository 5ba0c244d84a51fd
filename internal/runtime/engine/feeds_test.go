package engine

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A burst of other sessions can come between a loop's first claim and its lease watch. No
// caller of the runtime can be held there, so this takes the loop's steps itself.
func TestALeaseWatchOutlastsItsSessionLeavingMemory(t *testing.T) {
	ctx := t.Context()
	db := sure(sqlite.Open(ctx, filepath.Join(t.TempDir(), "db")))
	defer func() { _ = db.Close() }()
	e := New(Config{
		Store: db, OutboxGrew: func() {},
		Policy: func(string) (machine.Policy, bool) {
			return machine.Policy{Agent: "a", MaxPending: 1, MaxSteps: 1}, true
		},
		Committed: func(store.Head, []event.Event) {},
		Runnable:  func(store.Head) bool { return false },
	})
	defer e.Close()

	draft := sure(machine.NewDraft(event.Message{Text: "task"}, "m", machine.Limits{TextBytes: 10}))
	sure(Do(ctx, e, "s", machine.Send{Draft: draft}, Stored))
	at := sure(Do(ctx, e, "s", machine.GetPosition{}, Stored))
	take := machine.Take{Fence: machine.Fence{Lease: "l", Turn: 1}, Log: at.Log, Agent: "a", Owner: "node"}
	sure(Do(ctx, e, "s", take, Stored))
	sure(Do(ctx, e, "s", machine.Next{Fence: take.Fence}, Stored))
	for i := range maxIdleTrees + 1 {
		_, _ = Do(ctx, e, fmt.Sprint("other-", i), machine.GetPosition{}, Stored)
	}

	watch := sure(e.WatchLease(ctx, "s", take))
	defer watch.Close()
	if watch.IsOver() {
		t.Error("the watch is over, and the lease is not")
	}
}
