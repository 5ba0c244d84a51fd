package workspace_test

import (
	"cmp"
	"context"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
	"github.com/steerway/steerway/store/sqlite"
)

// caller gives tests the calls of a real runtime, which file tools need. Each is the
// only call of a turn.
type caller struct {
	start   sync.Once
	runtime *steerway.Runtime
	// work holds a function for each session, which its next call runs.
	work  sync.Map
	calls atomic.Int64
}

func (c *caller) open(t *testing.T) {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	must(t, err)
	model := steerwaytest.ModelFunc(func(_ context.Context, req steerway.Request, _ func(steerway.Chunk)) (event.Reply, error) {
		if req.History[len(req.History)-1].Text != "Call." {
			return event.Reply{Text: "Done."}, nil
		}
		return event.Reply{Calls: []event.Call{steerwaytest.Call("work", args{})}}, nil
	})
	tool := steerway.Tool{Name: "work", Effect: event.Write, Run: func(_ context.Context, call *steerway.Call) (string, error) {
		work, _ := c.work.Load(call.Session)
		return work.(func(*steerway.Call) (string, error))(call)
	}}
	c.runtime, err = steerway.New(steerway.Config{Store: db, Agents: []steerway.Agent{{Model: model, Tools: []steerway.Tool{tool}}}})
	must(t, err)
	t.Cleanup(func() { must(t, c.runtime.Close()) })
}

// runFileTool approves a call that asks only if the session approves everything.
func (s session) runFileTool(ctx context.Context, tool steerway.Tool, input []byte) (out string, err error) {
	c, id := s.caller, cmp.Or(s.id, "s")
	c.start.Do(func() { c.open(s.t) })
	approved := s.approves && tool.Approval(steerway.Proposal{Input: input, Workspace: s.workspace})
	c.work.Store(id, func(call *steerway.Call) (string, error) {
		call.Input, call.Workspace, call.Approved = input, s.workspace, approved
		out, err = tool.Run(ctx, call)
		return out, err
	})
	message := event.Message{ID: "m" + strconv.FormatInt(c.calls.Add(1), 10), Text: "Call."}
	if _, err := c.runtime.Session(id).Send(s.t.Context(), message); err != nil {
		return "", err
	}
	if _, err := c.runtime.Session(id).Wait(s.t.Context(), message.ID, event.UntilDone); err != nil {
		return "", err
	}
	return out, err
}
