package scenario

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/store"
)

// Contexts end in no fixed order, so it takes many turns to meet every one.
func TestCloseLeavesEveryTurnOpen(t *testing.T) {
	runOn(t, newSQLite(t), func(h *harness) {
		const turns = 500
		var inCall sync.WaitGroup
		h.agent.Model = say("", call("look"))
		h.agent.Tools = []steerway.Tool{{Name: "look", Effect: event.Read, Run: func(ctx context.Context, _ *steerway.Call) (string, error) {
			inCall.Done()
			<-ctx.Done()
			return "", ctx.Err()
		}}}
		inCall.Add(turns)
		h.open()
		for i := range turns {
			h.must(h.rt.Session(fmt.Sprint(i)).Followup(h.ctx, "task"))
		}
		for range 3 {
			inCall.Wait()
			h.ok(h.rt.Close())
			db := h.openStore()
			running, err := db.Heads(h.ctx, store.Query{Status: string(event.Running)})
			h.ok(err)
			h.ok(db.Close())
			equal(h, "the open turns", len(running), turns)
			inCall.Add(turns)
			h.open()
		}
		inCall.Wait()
	})
}
