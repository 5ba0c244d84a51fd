package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
)

// outside is the external agent. Only subagents are of it.
const outside = "outside"

// takeWork runs the external turns that this node is offered, until it crashes.
func (n *node) takeWork(rt *steerway.Runtime) {
	for n.life.Err() == nil {
		work, err := rt.Take(n.life, event.WorkQuery{Agents: []string{outside}, Wait: time.Minute})
		if err != nil {
			time.Sleep(lease / 3)
		}
		if work == nil {
			continue
		}
		n.routines.Go(func() {
			// A worker that meets a fault gives up, and its lease runs out.
			err := n.runTurn(rt, work)
			n.locked(func() {
				n.require(err == nil || slices.ContainsFunc(workerFaults, func(fault error) bool { return errors.Is(err, fault) }),
					"%s: a worker was refused: %v", work.Session, err)
			})
		})
	}
}

var workerFaults = []error{event.ErrUnavailable, event.ErrLeaseLost, event.ErrStepMismatch, context.Canceled, errCrashed}

func (n *node) runTurn(rt *steerway.Runtime, work *event.Work) error {
	l, err := rt.Lease(work.Lease)
	if err != nil {
		return err
	}
	for {
		next, err := l.Next(n.life, 0)
		if err != nil || next.Step == 0 {
			return err
		}
		if next.Reply == nil {
			n.locked(func() { n.checkRequest(steerway.Request{Session: work.Session, History: next.History}) })
			if next.Reply, err = n.replyAsWorker(l, next.Step); err != nil {
				return err
			}
		}
		for _, c := range next.Reply.Calls {
			parked, err := n.callAsWorker(l, next.Step, c)
			if err != nil {
				return err
			}
			if parked {
				break
			}
		}
	}
}

// replyAsWorker streams a reply, heeds the signals, and returns what was kept of it.
func (n *node) replyAsWorker(l *steerway.Lease, step int) (*event.Reply, error) {
	session := l.Session().ID()
	reply, err := await(n.life, n, "worker's model "+session, 100*time.Millisecond, func(answer func(event.Reply, error)) {
		answer(n.compose(n.book(session)), nil)
	})
	if err != nil {
		return nil, err
	}
	for i, c := range reply.Calls {
		if err := l.Emit(n.life, step, event.Piece{Tool: c.Tool, Index: i, Effect: c.Effect, Text: string(c.Input), Offset: new(0)}); err != nil {
			return nil, err
		}
		for more := true; more && reply.Cut == ""; {
			if more, err = n.keepsWriting(n.life, session, c); err != nil {
				return nil, err
			}
			signal, err := l.Heartbeat(n.life, 0, 0)
			if err != nil || signal.Outcome != "" || signal.Parked {
				return &event.Reply{}, err
			}
			if signal.Signal != nil {
				reply.Cut = *signal.Signal
			}
		}
		if reply.Cut != "" {
			reply.Calls, reply.Begun = reply.Calls[:i], []string{c.Tool}
			break
		}
	}
	if reply.Cut != event.CutBySteer {
		reply.Begun = nil
	}
	ids, err := l.Reply(n.life, step, reply)
	reply.Calls = reply.Calls[:len(ids)]
	return &reply, err
}

// callAsWorker starts a call late, so that steers fall between the reply and the start.
func (n *node) callAsWorker(l *steerway.Lease, step int, c event.Call) (parked bool, err error) {
	if err := n.wait(n.life, "worker starts "+c.ID, 200*time.Millisecond); err != nil {
		return false, err
	}
	start, err := l.Start(n.life, step, c.ID)
	if err != nil || !start.Run {
		return start.Parked, err
	}
	n.locked(func() { n.checkRun(l.Session().ID(), c.ID, start.Key) })
	if c.Tool == "refund" {
		timeout, err := n.handOver(n.life, l.Session().ID(), c.ID)
		if err != nil {
			return false, err
		}
		return false, l.Defer(n.life, step, c.ID, event.Deferral{Note: "The bank has it.", Timeout: timeout.Seconds()})
	}
	if err := n.wait(n.life, "tool "+c.ID, 300*time.Millisecond); err != nil {
		return false, err
	}
	return false, l.Finish(n.life, step, c.ID, event.CallCompleted, "done "+c.ID)
}
