package machine

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// WorkerPrefix begins the id of each lease that a worker outside the runtime
// holds. Such a lease is its own owner.
const WorkerPrefix = "worker-"

// IsWorker reports whether a lease or an owner is that of a worker outside.
func IsWorker(id string) bool { return strings.HasPrefix(id, WorkerPrefix) }

// Leased is where a lease stands.
type Leased struct {
	Over
	Position
	Settings event.Settings
	// State is what the open turn's loop has saved, or nil.
	State json.RawMessage
}

// GetLease finds a lease that still holds or has ended in good order.
type GetLease struct{ Fence }

func (q GetLease) decide(d *decision, s *State) (Leased, error) {
	over, err := d.checkFence(s, q.Fence)
	return Leased{Over: over, Position: Position{Log: s.Log, Seq: s.Seq}, Settings: s.Settings, State: d.turnState(s)}, err
}

// GetSignal says what a worker must act on. With Wait it waits until there is
// something, and the log has grown past After.
type GetSignal struct {
	Fence
	After int64
	Wait  bool
}

func (q GetSignal) decide(d *decision, s *State) (event.Signal, error) {
	over, err := d.checkFence(s, q.Fence)
	if err != nil {
		return event.Signal{}, err
	}
	answer := event.Signal{Seq: s.Seq, Outcome: over.Outcome, Parked: over.Parked}
	if over.IsOver() {
		// A worker that was given up on may still be running something.
		if over.Outcome != "" && over.Outcome != event.Completed {
			answer.Signal = new(event.CutByStop)
		}
		return answer, nil
	}
	signal := s.Signal()
	switch answer.Cancel = signal.Cancel; {
	case signal.Stop:
		answer.Signal = new(event.CutByStop)
	case signal.Cut != "":
		answer.Signal, answer.Step = new(signal.Cut), signal.Step
	}
	if q.Wait && (answer.Signal == nil && answer.Cancel == nil || s.Seq <= q.After) {
		return event.Signal{}, ErrNotYet
	}
	return answer, nil
}

// GetStream says at which seq the reply of a step, or the output of one of its
// calls, was seen to be still coming. It answers 0 for one that has ended.
type GetStream struct {
	Fence
	Step int
	Call string
}

func (q GetStream) decide(d *decision, s *State) (int64, error) {
	over, err := d.checkFence(s, q.Fence)
	if err != nil || over.IsOver() {
		return 0, err
	}
	open := s.Turn.Requesting
	if q.Call != "" {
		c, _, err := d.findCallOf(s, q.Step, q.Call)
		if err != nil {
			return 0, err
		}
		open = c != nil && c.Phase == running
	} else if q.Step != s.Turn.Steps {
		return 0, errStepMismatch(q.Step)
	}
	if !open {
		return 0, nil
	}
	return s.Seq, nil
}

// Detach lets the turn go on beside a running call, whose result reaches the
// model later. It is harmless for an effect, and for a call that is detached, stopped or finished.
type Detach struct {
	Fence
	Step int
	Call string
}

func (cmd Detach) decide(d *decision, s *State) (None, error) {
	over, err := d.checkFence(s, cmd.Fence)
	if err != nil {
		return None{}, err
	}
	switch c, _, err := d.findCallOf(s, cmd.Step, cmd.Call); {
	case c == nil:
		return None{}, err
	case over.IsOver():
		return None{}, errStepMismatch(c.Step)
	case c.Phase != running:
		return None{}, errNotStarted(c)
	case !s.Turn.isDetached(c) && !c.IsEffect && c.Cancelling.IsZero() && s.Turn.Ending == nil:
		d.detach(s, c)
	}
	return None{}, nil
}

// waitsOnPerson reports whether c cannot start before some question is resolved.
func (t *Turn) waitsOnPerson(c *Call) bool {
	return slices.ContainsFunc(t.Calls[:slices.Index(t.Calls, c)+1], func(other *Call) bool { return other.Phase == asking })
}
