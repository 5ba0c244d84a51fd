// Package worker serves the workers outside the process, which run external agents' turns.
// A worker's lease names its session and its turn, so any node can serve any of its requests.
//
// Begin with [Pool.Take], which hands out a turn, and [Lease], which has a method for each
// request. remote.go has what a node keeps in memory between two requests.
package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/runtime/engine"
	"github.com/steerway/steerway/internal/runtime/feed"
	"github.com/steerway/steerway/internal/runtime/scheduler"
	"github.com/steerway/steerway/store"
)

// Config is what a Pool is made of.
type Config struct {
	Engine    *engine.Engine
	Scheduler *scheduler.Scheduler
	// Draining ends when a shutdown begins, and Running when it stops the calls that are left.
	Draining, Running context.Context
	// NewTurn returns this node's share of a leased turn, or nil if it does not have the agent.
	NewTurn func(session string, taken machine.Take, watch *feed.LeaseWatch) Turn
}

// Turn is the share of an external agent's turn that the node does for the worker.
type Turn interface {
	// Cross crosses a boundary, with the hooks and the compaction that it asks for.
	Cross(ctx context.Context) (machine.Boundary, error)
	// Instructions returns the agent's instructions, followed by those of the settings.
	Instructions(event.Settings) string
}

// Pool is one node's side of all outside workers. It is safe for concurrent use.
type Pool struct {
	Config

	mu sync.Mutex
	// remotes has the leases whose workers have used this node lately.
	remotes map[Lease]*remoteLease
}

// NewPool makes a pool.
func NewPool(config Config) *Pool { return &Pool{Config: config, remotes: map[Lease]*remoteLease{}} }

// Take leases one of the due turns that q selects, or returns nil
// if there is none within q.Wait. q names its Agents.
func (p *Pool) Take(ctx context.Context, q event.WorkQuery) (work *event.Work, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.Draining, func() { cancel(engine.ErrClosed) })()
	err = p.Scheduler.Find(ctx, q, func(head store.Head, turn int) (bool, error) {
		// A lease that is stored after its worker has left must still be given back.
		var taken *event.Work
		err := engine.Outlast(ctx, func(whole context.Context) (err error) {
			taken, err = p.take(ctx, whole, head, turn)
			return err
		})
		if err != nil {
			return false, err
		}
		work = taken
		return work != nil, nil
	})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return work, err
}

// take tries to lease one turn. ctx is the worker's, and whole does not end with it.
func (p *Pool) take(ctx, whole context.Context, head store.Head, turn int) (*event.Work, error) {
	id := engine.NewID(machine.WorkerPrefix)
	l := Lease{pool: p, session: head.ID, fence: machine.Fence{Lease: id, Turn: turn}}
	// The owner must be alive before it is named, or a poll would find it dead.
	if err := p.renew(ctx, id); err != nil {
		return nil, err
	}
	taken, err := do(whole, l, machine.Take{Fence: l.fence, Log: head.Log, Agent: head.Agent, Owner: id})
	if errors.Is(err, event.ErrNotFound) {
		err = nil // it must not keep the worker from the other sessions
	}
	if !taken {
		return nil, err
	}
	r, err := l.enter(ctx)
	if err != nil {
		_ = l.Release(whole) // if this fails, the lease expires
		if errors.Is(err, event.ErrNotFound) || errors.Is(err, event.ErrLeaseLost) {
			err = nil // it was deleted meanwhile
		}
		return nil, err
	}
	defer r.leave()
	work := &event.Work{
		Lease: fmt.Sprintf("%s.%d.%s", id, turn, head.ID), Session: head.ID, Agent: head.Agent, Turn: turn,
		Metadata: map[string]string{}, Instructions: r.turn.Instructions(r.found.Settings),
		Workspace: r.found.Settings.Workspace, State: r.found.State, TTL: p.Scheduler.Lease.Seconds(),
	}
	maps.Copy(work.Metadata, r.found.Settings.Metadata)
	return work, nil
}

// Lease returns a handle on the lease that an [event.Work] names.
func (p *Pool) Lease(id string) (Lease, error) {
	lease, rest, _ := strings.Cut(id, ".")
	turn, session, _ := strings.Cut(rest, ".")
	number, badTurn := strconv.Atoi(turn)
	if _, badSession := machine.Root(session); badTurn != nil || badSession != nil || !machine.IsWorker(lease) || len(lease) > 64 {
		return Lease{}, event.ErrNotFound.Errorf("%.200q is not a lease; a worker gets one by asking for work", id)
	}
	return Lease{pool: p, session: session, fence: machine.Fence{Lease: lease, Turn: number}}, nil
}
