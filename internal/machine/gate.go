package machine

import (
	"slices"
	"time"

	"github.com/steerway/steerway/event"
)

// gates reports whether a call with this effect must wait until every steer is read.
func (d *decision) gates(s *State, effect event.Effect) bool {
	return slices.Contains(d.policy(s).Gated, effect)
}

// gateIsClosed reports whether an unread steer keeps a call from starting.
func (d *decision) gateIsClosed(s *State, c *Call) bool {
	if !d.gates(s, c.Effect) {
		return false
	}
	d.inheritLate(s)
	steer, _ := s.Inbox.newestSteers()
	return steer > c.ApprovedAt
}

// skipForSteer gives up a call for an unread steer, with the unstarted calls that
// were planned beside it.
func (d *decision) skipForSteer(s *State, c *Call, why string) {
	d.finishWithoutRunning(s, c, result{status: event.CallSkipped, why: why, steered: true})
	d.finishUnstarted(s, result{status: event.CallSkipped, why: whyGate, steered: true})
}

// BeginCall says that the reply being streamed has begun a call with this effect, so that a
// steer can cut the reply. It answers as GetStream does. Repeating it is harmless.
type BeginCall struct {
	Fence
	Step   int
	Effect event.Effect
}

func (c BeginCall) decide(d *decision, s *State) (int64, error) {
	effect, err := ParseEffect(c.Effect)
	if err != nil {
		return 0, err
	}
	openAt, err := GetStream{Fence: c.Fence, Step: c.Step}.decide(d, s)
	if t := s.Turn; openAt > 0 && t.Gated.IsZero() && t.Ending == nil && d.policy(s).CutOnSteer && d.gates(s, effect) {
		d.emit(s, &event.StepGated{Turn: t.Number, Step: t.Steps})
	}
	return openAt, err
}

// cutAt returns when an unread steer ends the reply being streamed, or zero if none
// will. Once the reply has begun a gated call, that call and all later ones would be
// skipped, so the rest is not worth waiting for.
func (s *State) cutAt() time.Time {
	t := s.Turn
	if !t.Requesting || t.Gated.IsZero() || t.Cutting || s.Inbox.counts[event.Steer] == 0 {
		return time.Time{}
	}
	first := slices.MinFunc(s.Inbox.where((*Pending).isSteer), func(a, b *Pending) int { return a.Placed.Compare(b.Placed) })
	return slices.MaxFunc([]time.Time{t.Gated, first.Placed}, time.Time.Compare).Add(SteerGrace)
}

func (d *decision) cutIfDue(s *State) {
	if at := s.cutAt(); !at.IsZero() && !d.now.Before(at) {
		d.emit(s, &event.StepCutting{Turn: s.Turn.Number, Step: s.Turn.Steps})
	}
}

// keepAheadOfGate trims the calls of a reply that a steer cut. It keeps the whole ones
// ahead of the first gated one, and names the others in Begun.
func (d *decision) keepAheadOfGate(s *State, reply *event.Reply) {
	first := slices.IndexFunc(reply.Calls, func(c event.Call) bool { return c.Malformed != "" || d.gates(s, c.Effect) })
	if first < 0 {
		return
	}
	var begun []string
	for _, c := range reply.Calls[first:] {
		begun = append(begun, c.Tool)
	}
	reply.Calls, reply.Begun = append([]event.Call(nil), reply.Calls[:first]...), append(begun, reply.Begun...)
}
