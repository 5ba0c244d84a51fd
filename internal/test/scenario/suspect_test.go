package scenario

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

func TestTurnsThatCrashedRunFewAtATimeUntilTheyMakeProgress(t *testing.T) {
	for crashes, places := range map[int]int{1: 20, 2: 16, 3: 1} {
		runCase(t, fmt.Sprint(crashes, " crashes"), func(h *harness) {
			held, slow := h.holdTurns(), newHold()
			h.tool("work", event.Read, slow.Wait)
			model := h.agent.Model
			h.agent.Model = steerwaytest.ModelFunc(func(ctx context.Context, req steerway.Request, emit func(steerway.Chunk)) (event.Reply, error) {
				_, err := model.Generate(ctx, req, emit)
				return event.Reply{Calls: []event.Call{call("work")}}, err
			})
			h.open()
			h.wakeSessions(h.rt, "a", min(20, places+4))
			for range crashes {
				settle()
				h.crash()
			}
			settle()
			held.are(map[string]int{"a": places})

			h.wakeSessions(h.rt, "b", 1)
			held.end("a") // its turn goes on, in the call
			held.are(map[string]int{"a": min(places, 19), "b": 1})
			h.ran("work")
		})
	}
}

// doomedFile gives a child process the database of its node.
const doomedFile = "STEERWAY_TEST_DOOMED_DB"

func TestASessionThatKillsItsProcessFailsNoOtherTurn(t *testing.T) {
	if path := os.Getenv(doomedFile); path != "" {
		serveUntilKilled(&harness{T: t, ctx: t.Context()}, path)
		return
	}
	t.Parallel()
	h, path := &harness{T: t, ctx: t.Context()}, filepath.Join(t.TempDir(), "steerway.db")
	for life := 1; life <= 6; life++ {
		node := exec.CommandContext(h.ctx, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		node.Env = append(os.Environ(), doomedFile+"="+path)
		if out, err := node.CombinedOutput(); (err == nil) != (life == 6) || life < 6 && string(out) != "killed\n" {
			t.Fatalf("process %d ended with %v:\n%s", life, err, out)
		}
	}
}

// serveUntilKilled runs a killer's turn beside 40 others. These reply as late as they can:
// only when nothing else can happen, and the killer is not running.
func serveUntilKilled(h *harness, path string) {
	db, err := sqlite.Open(h.ctx, path)
	h.ok(err)
	var asking sync.Map // from a session to the channel that lets its model reply
	rt, err := steerway.New(steerway.Config{Store: db, Logger: slog.New(slog.DiscardHandler), Agents: []steerway.Agent{{
		Model: steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
			mayReply := make(chan struct{})
			asking.Store(req.Session, mayReply)
			<-mayReply
			return event.Reply{Text: "ok"}, nil
		}),
	}}})
	h.ok(err)
	want := map[string]event.Outcome{"killer": event.Failed}
	for i := range 40 {
		want[fmt.Sprint("other", i)] = event.Completed
	}
	for id := range want {
		h.must(rt.Session(id).Send(h.ctx, event.Message{ID: "task", Text: "task"}))
	}
	for open := len(want); open > 0; time.Sleep(time.Millisecond) {
		page, err := rt.Sessions(h.ctx, event.SessionQuery{Status: event.Running})
		h.ok(err)
		held := map[any]chan struct{}{}
		for id, mayReply := range asking.Range {
			held[id], _ = mayReply.(chan struct{})
		}
		if open = len(page.Sessions); len(held)+rt.WaitingTurns() != open {
			continue
		}
		if held["killer"] != nil {
			fmt.Println("killed")
			self, err := os.FindProcess(os.Getpid())
			h.ok(err)
			h.ok(self.Kill())
			select {}
		}
		for id, mayReply := range held {
			asking.Delete(id)
			close(mayReply)
		}
	}
	got := map[string]event.Outcome{}
	for id := range want {
		turn, err := rt.Session(id).Turn(h.ctx, 1)
		h.ok(err)
		got[id] = turn.Outcome
	}
	equal(h, "outcomes", got, want)
	h.ok(rt.Close())
}
