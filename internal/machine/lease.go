package machine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/steerway/steerway/event"
)

// Fence names a lease. Every command of a loop carries one, so an owner whose
// lease has passed on can change nothing.
type Fence struct {
	Lease string
	Turn  int
}

// Over says how a lease ended in good order: it was parked, or its turn ended. The zero
// value means that the lease still holds.
type Over struct {
	Parked  bool
	Outcome event.Outcome
}

// IsOver reports whether the lease has ended.
func (o Over) IsOver() bool { return o != Over{} }

func (d *decision) checkFence(s *State, f Fence) (Over, error) {
	if s.leasedTo(f.Lease) {
		return Over{}, nil
	}
	if turn := d.turnEnd(s, f.Turn); turn.Outcome != "" && turn.Lease == f.Lease {
		return Over{Outcome: turn.Outcome}, nil
	}
	if d.record(s, parkedKey(f.Lease)) != nil {
		return Over{Parked: true}, nil
	}
	return Over{}, event.ErrLeaseLost.Errorf("the lease on turn %d of session %q has run out or passed on; another worker continues it", f.Turn, s.ID)
}

// Take leases a turn that is due, and answers whether the taker has the lease. With
// Turn 0 it leases an idle session that is to be compacted or rewound. The command names the log,
// agent and turn that its taker expects, so that deciding it again after a conflict
// cannot lease some other turn. Repeating it is harmless.
type Take struct {
	Fence
	Log          int64
	Agent, Owner string
}

func (c Take) decide(d *decision, s *State) (bool, error) {
	meant := s.Log == c.Log && s.Settings.Agent == c.Agent && s.OpenTurn() == c.Turn
	if meant && s.Lease == nil && s.isBusy() && (s.Turn == nil || !d.now.Before(s.Turn.RetryAt)) {
		d.emit(s, &event.LeaseTaken{Lease: c.Lease, Owner: c.Owner, Model: cmp.Or(d.policy(s).Model, event.UnnamedModel)})
	}
	return s.leasedTo(c.Lease), nil
}

func (s *State) leasedTo(lease string) bool { return s.Lease != nil && s.Lease.ID == lease }

// Release gives a lease back, if it still holds, for the turn to go on elsewhere.
type Release struct{ Fence }

func (c Release) decide(d *decision, s *State) (None, error) {
	if s.leasedTo(c.Lease) {
		d.recover(s, event.LeaseReleased)
	}
	return None{}, nil
}

// Expire ends the lease, background work and side question of an owner that is no longer alive.
// With Seq it ends only a lease that a live owner had lost track of, if the log is still there.
// LostAside then says that the owner is answering no side question of the session either.
type Expire struct {
	Owner     string
	Seq       int64
	LostAside bool
}

func (c Expire) decide(d *decision, s *State) (None, error) {
	if c.Seq == 0 {
		d.abandonBackground(s, whyCrashed, func(work *Background) bool { return work.Owner == c.Owner })
	} else if c.Seq != s.Seq {
		return None{}, nil
	}
	switch {
	case s.Aside == nil || s.Aside.Owner != c.Owner:
	case c.Seq == 0:
		d.dropAside(s, event.MessageUnanswered, "the process that was answering it went away")
	case c.LostAside:
		d.dropAside(s, event.MessageUnanswered, "it was stored after its send had failed, so nothing took it up; ask again under a new id")
	}
	if s.Lease == nil || s.Lease.Owner != c.Owner {
		return None{}, nil
	}
	d.recover(s, event.LeaseExpired)
	switch {
	case s.Crashes() < MaxCrashes:
	case s.Turn != nil:
		d.fail(s, fmt.Sprintf("the turn was recovered from %d crashes in a row without getting further", MaxCrashes), false)
	case s.Rewind != nil:
		d.failRewind(s, fmt.Sprintf("the process that was carrying it out went away %d times", MaxCrashes))
	}
	return None{}, nil
}

// unreported is the usage of a request whose end nobody saw.
var unreported = event.Usage{Incomplete: true}

// recover ends the lease and accounts for what was in flight under it.
func (d *decision) recover(s *State, reason event.LeaseEnd) {
	t := s.Turn
	d.emit(s, &event.LeaseEnded{Reason: reason})
	if s.Context.Compacting {
		again := t != nil || s.Crashes() < MaxCrashes
		d.emit(s, &event.CompactionFailed{Reason: "the worker went away before the model replied", Again: again, Usage: unreported})
	}
	if t == nil {
		return
	}
	if t.Requesting {
		d.emit(s, &event.StepFailed{Turn: t.Number, Step: t.Steps, Reason: "the worker went away before the model replied", Usage: unreported})
	}
	for _, c := range t.open() {
		if c.Phase != running {
			continue
		}
		repeatable := c.Effect == event.Read || c.Effect == event.Idempotent
		if repeatable && c.Cancelling.IsZero() && !t.isDetached(c) && t.Ending == nil {
			d.emit(s, &event.CallRequeued{Call: c.ID})
		} else {
			d.abandon(s, c, whyCrashed)
		}
	}
}

// parkIfIdle ends a lease under which nothing runs and nothing can, so that a
// turn that waits costs no goroutine.
func (d *decision) parkIfIdle(s *State) {
	if t := s.Turn; s.Lease != nil && !t.inFlight() && !s.Context.Compacting && (!s.hasWork() || d.now.Before(t.RetryAt)) {
		d.emit(s, &event.LeaseEnded{Reason: event.LeaseParked})
	}
}

// Signal is what a lease's owner must act on.
type Signal struct {
	// Lease is the present one, if any.
	Lease string
	// Stop asks it to end the model request and every call.
	Stop bool
	// Cut, unless empty, asks it to end the model request of Step, and says why.
	Cut  event.Cut
	Step int
	// Cancel asks it to end these calls.
	Cancel []string
	// Deadline, unless zero, is when to send a Tick.
	Deadline time.Time
	// Aside is the ID of the open side question, which is no lease's concern. It keeps
	// the stream of its answer open.
	Aside string
	// Turn is the number of the open turn, even if that is parked, or 0.
	Turn int
}

// Signal says what the lease's owner must do now. It follows from the state and not from
// events, so an owner that has skipped some commits misses nothing.
func (s *State) Signal() Signal {
	signal := Signal{Turn: s.OpenTurn()}
	if s.Aside != nil {
		signal.Aside = s.Aside.ID
	}
	if s.Lease == nil {
		return signal
	}
	t := s.Turn
	if signal.Lease = s.Lease.ID; t == nil {
		return signal
	}
	tickAt := func(deadline time.Time) {
		if signal.Deadline.IsZero() || deadline.Before(signal.Deadline) {
			signal.Deadline = deadline
		}
	}
	if t.Ending != nil {
		signal.Stop = true
		tickAt(t.Ending.Since.Add(StopGrace))
		return signal
	}
	if _, urgent := s.Inbox.newestSteers(); urgent > 0 {
		signal.Cut, signal.Step = event.CutByUrgent, t.Steps
	} else if t.Requesting && t.Cutting {
		signal.Cut, signal.Step = event.CutBySteer, t.Steps
	}
	tickAt(s.cutAt())
	for _, c := range t.open() {
		if c.Phase == running && !c.Cancelling.IsZero() {
			signal.Cancel = append(signal.Cancel, c.ID)
			tickAt(c.Cancelling.Add(StopGrace))
		}
	}
	return signal
}
