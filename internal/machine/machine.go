// Package machine holds every rule of steering, as two pure functions: [Decide]
// turns a command into events or a refusal, and [State.Apply] turns events into
// state. It has no clock, I/O or goroutine, so every race is only an order of
// two commands.
//
// Events record outcomes and Apply never decides, so a change of rule cannot
// change what an old log means.
//
// Begin at [Decide], and then follow one message: send.go admits it, claim.go gives it
// to the model, reply.go records the reply, start.go and gate.go let a call start,
// result.go gives the call its result, and ending.go ends a turn that was stopped. The
// scripts in testdata show the same rules at work.
package machine

import (
	"errors"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
)

// ErrNotYet answers a command that must wait for some other command. It has
// changed nothing; decide it again once the tree has changed.
var ErrNotYet = errors.New("not yet")

// WakesLoops reports whether an event can end the wait of a loop's command that got
// ErrNotYet. It spares the engine from deciding such commands again after every event.
func WakesLoops(e event.Event) bool {
	switch e.Body.(type) {
	case *event.StepStarted, *event.StepGated, *event.StepReplied, *event.CallStarted, *event.FileSaved, *event.FileKnown:
		return false
	}
	return true
}

// WakesOthers is WakesLoops for commands that come from anyone but a loop. No event of
// an ordinary step can end their wait.
func WakesOthers(e event.Event) bool {
	_, isResult := e.Body.(*event.CallFinished)
	return WakesLoops(e) && !isResult
}

// World is what a decision can look up: one tree of sessions and their past.
// Lookups cannot fail here; a caller whose storage does abandons the decision.
type World interface {
	// Session returns the state of a session, whose Seq is 0 if it does not exist.
	Session(id string) *State
	// Peek is Session for a look that the commit need not check, so the state may be out
	// of date. A decision that changes it, or relies on it, must get it from Session.
	Peek(id string) *State
	// Record returns what RecordOf gave under a key for an earlier event, or nil.
	Record(s *State, key string) []byte
	// Value returns what an earlier decision put under a key, or nil.
	Value(s *State, key string) []byte
	// Event returns the body of an earlier event.
	Event(s *State, seq int64) event.Body
	// Policy returns an agent's policy, or the default agent's for "". For an
	// agent that it does not know, it returns a usable policy and false.
	Policy(agent string) (Policy, bool)
}

// Command is a request to one session, answered by an R. A query is a command
// that changes nothing. An answer to a user shares no memory with the log, which
// loops go on reading.
type Command[R any] interface {
	decide(d *decision, s *State) (R, error)
}

// Change is what a decision did to one session.
type Change struct {
	State  *State
	Events []event.Event
	// Records can be derived from the events again, so they may be stored later.
	Records []Record
	// Put holds values that no event has, so it must be stored in the events' commit.
	Put map[string][]byte
	// Delete erases the session and its descendants.
	Delete bool
}

// Record is a keyed value that RecordOf gave.
type Record struct {
	Key   string
	Value []byte
}

// Decide carries out a command. It advances the states of the world in place,
// by exactly the events that it returns, which must be stored in one commit. A
// refusal changes nothing.
func Decide[R any](w World, now time.Time, session string, cmd Command[R]) (R, []*Change, error) {
	d := &decision{World: w, now: now}
	d.changes, d.unsettled = d.room.changes[:0], d.room.unsettled[:0]
	s := w.Session(session)
	if _, mayCreate := cmd.(interface{ creates() }); s.Seq == 0 && !mayCreate {
		return *new(R), nil, noSession(s)
	}
	result, err := cmd.decide(d, s)
	if err != nil && len(d.changes) > 0 {
		panic("a command was refused after it changed a session: " + err.Error())
	}
	d.settle()
	return result, d.changes, err
}

// CreatorOf returns the tenant for which a send or a change of settings would create a session, or "".
func CreatorOf[R any](cmd Command[R]) string {
	switch c := any(cmd).(type) {
	case Send:
		return c.Creator
	case Configure:
		return c.Creator
	}
	return ""
}

// None answers a command that has nothing to say.
type None struct{}

// decision collects what one command does to a tree of sessions.
type decision struct {
	World
	now       time.Time
	changes   []*Change
	unsettled []*State
	// room spares allocations in the usual decision, which changes one session.
	room struct {
		changes   [1]*Change
		unsettled [2]*State
	}
}

func (d *decision) change(s *State) *Change {
	if c := d.changed(s); c != nil {
		return c
	}
	c := &Change{State: s}
	d.changes = append(d.changes, c)
	return c
}

func (d *decision) changed(s *State) *Change {
	for _, c := range d.changes {
		if c.State == s {
			return c
		}
	}
	return nil
}

// emit appends an event to a session and applies it at once, so the rest of the decision
// sees its effect.
func (d *decision) emit(s *State, body event.Body) {
	c := d.change(s)
	e := event.Event{Seq: s.Seq + 1, Time: d.now, Body: body}
	c.Events = append(c.Events, e)
	if key, value := RecordOf(s, e); key != "" {
		c.Records = append(c.Records, Record{key, value})
	}
	s.Apply(e)
	d.unsettle(s)
}

func (d *decision) put(s *State, key string, value []byte) {
	c := d.change(s)
	if c.Put == nil {
		c.Put = map[string][]byte{}
	}
	c.Put[key] = value
}

func (d *decision) record(s *State, key string) []byte {
	if c := d.changed(s); c != nil {
		for _, r := range slices.Backward(c.Records) {
			if r.Key == key {
				return r.Value
			}
		}
	}
	return d.Record(s, key)
}

func (d *decision) event(s *State, seq int64) event.Body {
	if c := d.changed(s); c != nil && len(c.Events) > 0 && seq >= c.Events[0].Seq {
		return c.Events[seq-c.Events[0].Seq].Body
	}
	return d.Event(s, seq)
}

// eventAs returns the event at a seq that the state or a record points to. The pointer's
// place fixes the event's type, so any other type means that the log is damaged.
func eventAs[B event.Body](d *decision, s *State, seq int64) B {
	body, ok := d.event(s, seq).(B)
	if !ok {
		panic("a kept seq points to an event of another type")
	}
	return body
}

func (d *decision) policy(s *State) Policy {
	policy, _ := d.Policy(s.Settings.Agent)
	return policy
}

// unsettle marks a session for settle to look at.
func (d *decision) unsettle(s *State) {
	if !slices.Contains(d.unsettled, s) {
		d.unsettled = append(d.unsettled, s)
	}
}

// settle draws the consequences of what was emitted, across the tree, until
// there are no more. They share the commit of their cause, so no crash can fall
// between the two.
func (d *decision) settle() {
	for len(d.unsettled) > 0 {
		s := d.unsettled[0]
		d.unsettled = slices.Delete(d.unsettled, 0, 1)
		d.abandonBackground(s, whyIgnoredStop, d.ignoresStop)
		d.fireTimers(s)
		switch t := s.Turn; {
		case s.Lease != nil && s.Lease.ForRewind:
		case s.Lease != nil && s.Lease.ForCompaction:
			d.settleCompactionLease(s)
		case t == nil && s.runnable():
			d.emit(s, &event.TurnStarted{Turn: s.Turns + 1})
		case t == nil:
			d.endDelegation(s)
		case t.Ending != nil:
			d.finishEnding(s)
		default:
			d.abandonCancelled(s)
			d.yieldToUrgent(s)
			d.cutIfDue(s)
			d.parkIfIdle(s)
		}
	}
}

func noSession(s *State) error {
	if IsChildID(s.ID) {
		return event.ErrNotFound.Errorf("there is no session %q; its parent lists its delegations", s.ID)
	}
	return event.ErrNotFound.Errorf("there is no session %q; sending it a message creates it", s.ID)
}
