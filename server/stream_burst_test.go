package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/server"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
)

// heldHeads holds the reads of sessions whose ids begin with "held" until release is closed.
type heldHeads struct {
	*sqlite.Store
	reads   atomic.Int64
	release chan struct{}
}

func (h *heldHeads) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	if len(q.IDs) > 0 && strings.HasPrefix(q.IDs[0], "held") {
		h.reads.Add(1)
		<-h.release
	}
	return h.Store.Heads(ctx, q)
}

func TestABurstOfStreamsReadsTwoSessionsAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := serveInBubble(t, steerway.Agent{External: true})
		equal(t, x.rt.Close(), nil)
		db := &heldHeads{Store: must(sqlite.Open(t.Context(), x.file)), release: make(chan struct{})}
		x.rt = must(steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{x.agent}, Logger: slog.New(slog.DiscardHandler)}))
		x.options(server.Options{Token: secret, Streams: 8})
		x.send(`{"text":"Go."}`)

		greedy, statuses := x.tenantToken("ana", "acme"), make(chan int, 10)
		for i := range cap(statuses) {
			go func() {
				status, _ := x.do(x.request(fmt.Sprintf("GET /v1/sessions/held%d/%s", i, []string{"events", "view"}[i%2]), "", greedy...))
				statuses <- status
			}()
		}
		synctest.Wait()
		reads, refused := db.reads.Load(), len(statuses)
		x.listen("", x.tenantToken("bo", "other")...)
		close(db.release)

		got := map[int]int{}
		for range cap(statuses) {
			got[<-statuses]++
		}
		equal(t, reads, 2)
		equal(t, refused, 2)
		equal(t, got, map[int]int{404: 8, 429: 2})
	})
}
