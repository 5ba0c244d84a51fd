package machine_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
)

// This file is the driver's part as clocks and other systems. The audits read only the logs,
// so it is here that the logs are held to what was asked for.

// A startedCall is what another system knows of a call that it was given.
type startedCall struct {
	session, id, key string
	// result is the one that was acknowledged, if any was.
	result   *event.Result
	disowned bool
}

// wait is a delay or a timeout in seconds.
func (d *driver) wait() float64 { return pick(d, 0.25, 1, 2, 5, 30) }

// timeout is wait, or none.
func (d *driver) timeout() float64 { return pick(d, 0, d.wait()) }

// schedule gives a message a time or a debounce.
func (d *driver) schedule(m *event.Message) {
	switch pick(d, "delay", "time", "debounce", "debounce", "both") {
	case "delay":
		m.Delay = d.wait()
	case "time":
		m.DeliverAt = d.now.Add(seconds(d.wait() - 1))
	case "both":
		m.Delay = d.wait()
		fallthrough
	case "debounce":
		m.Mode, m.Urgent, m.Debounce = event.Followup, false, pick(d, 0.25, 1, 2)
	}
}

// lastOf returns the body of the latest event of a type that a session's log has after a seq, or nil.
func lastOf[B event.Body](s *session, after int64) (body B) {
	for _, e := range s.log[after:] {
		if b, is := e.Body.(B); is {
			body = b
		}
	}
	return body
}

// requireTime demands that a time was stored as so many seconds from now, or as none for 0.
func (d *driver) requireTime(what string, stored time.Time, wait float64) {
	if wait > 0 && !stored.Equal(d.now.Add(seconds(wait))) || wait <= 0 && !stored.IsZero() {
		d.Fatalf("%s was stored as %v, and asked for as %v seconds after %v", what, stored, wait, d.now)
	}
}

func (d *driver) sendMessage(id string, m event.Message) {
	r, err := d.send(id, m)
	if err != nil || r.Repeat {
		return
	}
	if !m.DeliverAt.IsZero() {
		m.Delay = m.DeliverAt.Sub(d.now).Seconds()
	}
	d.requireTime("the time of "+m.ID, r.DeliverAt, m.Delay)
}

// typeQuickly sends debounced follow-ups, with less time between them than they wait.
func (d *driver) typeQuickly() {
	sender := pick(d, "", "ana")
	for range pick(d, 2, 3, 8) {
		d.messages++
		d.sendMessage(root, event.Message{ID: fmt.Sprint("m", d.messages), Text: "text", Sender: sender, Debounce: 1})
		d.now = d.now.Add(pick(d, 100*time.Millisecond, 900*time.Millisecond))
	}
}

func (d *driver) reschedule(id string) {
	message, delay := d.recentMessage(), d.timeout()
	if r, err := decide(d.world, id, machine.Edit{ID: message, Edit: event.Edit{Delay: &delay}}); err == nil {
		d.requireTime("the new time of "+message, r.DeliverAt, delay)
	}
}

// passTime may set the clock back, as when the next command is decided by a node whose
// clock is behind. A Tick need not come before that command.
func (d *driver) passTime(id string) {
	if wake := d.Session(id).WakeAt(); !wake.IsZero() && d.chance(2) {
		d.now = wake.Add(pick(d, -time.Microsecond, 0))
	} else {
		d.now = d.now.Add(pick(d, time.Second, machine.StopGrace, -300*time.Millisecond))
	}
	if !d.chance(3) {
		_, _ = decide(d.world, id, machine.Tick{Subagents: true})
	}
}

func (d *driver) start(id string, c *machine.Call) {
	started, _ := decide(d.world, id, machine.Start{Fence: d.session(id).fence, Step: c.Step, Call: c.ID})
	if started.Run && !slices.ContainsFunc(d.started, func(other *startedCall) bool { return other.key == started.Key }) {
		d.started = append(d.started, &startedCall{session: id, id: c.ID, key: started.Key})
	}
}

func (d *driver) ask(id string, c *machine.Call) {
	s, seq, timeout := d.session(id), d.Session(id).Seq, d.timeout()
	_, _ = decide(d.world, id, machine.Ask{Fence: s.fence, Step: c.Step, Call: c.ID, Answered: len(c.Answers), Text: "Which?", Timeout: timeout})
	if q := lastOf[*event.QuestionOpened](s, seq); q != nil {
		if timeout == 0 {
			timeout = d.policy.QuestionTimeout.Seconds()
		}
		d.requireTime("the deadline of "+q.ID, q.Expires, timeout)
	}
}

func (d *driver) deferCall(id string, c *machine.Call) {
	if d.chance(5) {
		d.complete() // a result can beat its defer
	}
	s, seq, deferral := d.session(id), d.Session(id).Seq, event.Deferral{Note: "note", Timeout: d.timeout()}
	_, _ = decide(d.world, id, machine.Defer{Fence: s.fence, Step: c.Step, Call: c.ID, Deferral: deferral})
	if opened := lastOf[*event.DeferralOpened](s, seq); opened != nil {
		d.requireTime("the timeout of "+c.ID, opened.Expires, deferral.Timeout)
	}
}

// complete sends a result for a call that has started, whatever has become of it since.
func (d *driver) complete() {
	if len(d.started) == 0 {
		return
	}
	c := pick(d, d.started[len(d.started)-1], pick(d, d.started...))
	if open := d.Session(rootOf(c.session)).Deferred; len(open) > 0 && d.chance(2) {
		key := pick(d, open...).Key
		c = d.started[slices.IndexFunc(d.started, func(c *startedCall) bool { return c.key == key })]
	}
	result := event.Result{Key: c.key, Output: pick(d, "paid", "paid", "bounced"), Sender: "bank"}
	r, err := decide(d.world, pick(d, rootOf(c.session), c.session), machine.Complete{Result: result})
	switch {
	case c.disowned && errors.Is(err, event.ErrNotFound):
	case c.result == nil && err == nil && !r.Repeat:
		c.result = &result
	case c.result != nil && *c.result == result && err == nil && r.Repeat:
	case c.result != nil && *c.result != result && errors.Is(err, event.ErrAlreadyAnswered):
	default:
		d.Fatalf("the result %v after %v got %s, %v", result, c.result, asJSON(r), err)
	}
}

// disown notes that a call's worker has said that it had not begun after all.
func (d *driver) disown(session, id string) {
	for _, c := range d.started {
		c.disowned = c.disowned || c.session == session && c.id == id
	}
}

// cancelDeferred gives up on a deferred call, in any session that lists it.
func (d *driver) cancelDeferred(id string) {
	if open := d.Session(id).Deferred; len(open) > 0 {
		_, _ = decide(d.world, id, machine.CancelCall{Call: pick(d, open...).ID})
	}
}

// checkResults demands, of a tree at rest, that each acknowledged result and each timeout was
// given to one model once, unless a hook rejected it.
func (d *driver) checkResults() {
	type news struct {
		session, call string
		timeout       bool
	}
	newsOf := func(of *event.ResultOf) news { return news{of.Session, of.Call, of.Status == event.CallUnknown} }
	owed, accepted := map[news]int{}, map[string]*event.ResultOf{}
	for _, c := range d.started {
		if c.result != nil {
			owed[news{c.session, c.id, false}]++
		}
	}
	for _, e := range d.order {
		switch b := e.Body.(type) {
		case *event.DeferralResolved:
			if b.Session == e.session && b.Status == event.CallUnknown {
				owed[newsOf(&b.ResultOf)]++
			}
		case *event.InboxAccepted:
			accepted[b.ID] = b.Result
		case *event.InboxRejected:
			if of := accepted[b.ID]; of != nil {
				owed[newsOf(of)]--
			}
		case *event.InboxDelivered:
			if b.Result != nil {
				owed[newsOf(b.Result)]--
			}
		}
	}
	for n, times := range owed {
		if times != 0 {
			d.Fatalf("the news %+v was delivered %d times too few", n, times)
		}
	}
}
