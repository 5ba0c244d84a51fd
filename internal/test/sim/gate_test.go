package sim

import (
	"bytes"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// This file checks the gate across a tree. It works out which sessions must read a
// steer from the log that the steer was sent to, and never from the copies that the
// machine made, so a missing copy cannot hide.

// A steer is one wording of a message, for as long as that message is a steer.
type steer struct {
	*message
	home *book
	text string
	// void says that it was reworded, withdrawn, held, redacted or given another mode.
	void bool
}

func (s *steer) ref() event.MessageRef { return event.MessageRef{Session: s.home.id, ID: s.id} }

// A reading is the delivery of a steer, or of its copy, to one session's model.
type reading struct {
	text string
	seq  int64
}

// An approval is a person's answer, as the client gave it.
type approval struct {
	event.Answer
	// through is the session that it was sent to, and saw is the commit that Seen
	// belongs to.
	through *book
	saw     int
	// stored is when it reached the log of the session that asked.
	stored moment
}

// covers reports whether the approval overrides a steer that was sent to home.
func (a *approval) covers(home *book, m *message) bool {
	switch {
	case a == nil:
		return false
	case a.Sender != "" && a.Sender == m.changedBy && m.changed.commit <= a.stored.commit:
		return true
	}
	return (home == a.through || home.isAbove(a.through)) && m.changed.commit <= a.saw
}

func (b *book) isAbove(other *book) bool { return strings.HasPrefix(other.id, b.id+"~") }

// hadRead reports whether the model was given the steer before the event seq.
func (b *book) hadRead(s *steer, seq int64) bool {
	r := b.read[s.ref()]
	return r.text == s.text && r.seq < seq
}

// unread returns the steers that the session had yet to read at the event seq.
func (b *book) unread(seq int64) (steers []*steer) {
	for _, s := range b.owed {
		if !s.void && !b.hadRead(s, seq) {
			steers = append(steers, s)
		}
	}
	return steers
}

// afterCommit defers a check until every log of the transaction has been booked.
// The logs of one transaction have no order among them, so such a check leaves out
// the steers that the transaction itself changed.
func (w *world) afterCommit(check func()) { w.deferred = append(w.deferred, check) }

// trackSteer notes what an event has made of a message that was sent to b itself.
func (w *world) trackSteer(b *book, m *message) {
	stands := isSteer(m) && !m.Held && m.state != event.MessageCancelled
	if m.Original != nil || m.steer != nil && stands && m.steer.text == m.text() {
		return
	}
	if old := m.steer; old != nil {
		old.void, m.steer, m.voided = true, nil, w.commits
		w.afterCommit(func() { w.checkTakenBack(old) })
	}
	if !stands {
		return
	}
	m.steer = &steer{message: m, home: b, text: m.text()}
	w.newSteers = append(w.newSteers, m.steer)
}

// spreadSteers makes each steer of this transaction one that its session and every
// open descendant must read.
func (w *world) spreadSteers() {
	for _, s := range w.newSteers {
		for _, b := range w.books {
			if b == s.home || s.home.isAbove(b) && !b.closed {
				b.owed = append(b.owed, s)
			}
		}
	}
	w.newSteers = nil
}

// checkTakenBack demands that a subagent which has read a steer is told when that
// steer no longer stands.
func (w *world) checkTakenBack(old *steer) {
	if now := old.steer; now != nil && now.text == old.text {
		return // one transaction changed it and changed it back
	}
	for _, b := range w.books {
		if !old.home.isAbove(b) || b.closed || b.read[old.ref()].text != old.text {
			continue
		}
		w.reached["a steer taken back after a subagent read it"]++
		w.require(b.pending(func(m *message) bool { return m.Original != nil && *m.Original == old.ref() }),
			"%s: it has read steer %s, and is not told that this no longer stands", b.id, old.id)
	}
}

func (w *world) auditGate(b *book, at moment, body event.Body) {
	switch e := body.(type) {
	case *event.CallDelegated:
		w.afterCommit(func() {
			child := w.book(e.Session)
			for _, s := range b.unread(at.seq) {
				child.owed = append(child.owed, s)
				w.reached["a subagent made over an unread steer"]++
			}
		})
	case *event.InboxDelivered:
		w.auditReading(b, at, e)
	case *event.HistoryRedacted:
		b.redacted[e.ID] = e.Text
		if m := b.messages[e.ID]; m != nil && m.Original == nil {
			w.auditRedaction(b, m)
		}
	case *event.StepStarted:
		b.gated, b.cutting = false, false
		w.afterCommit(func() {
			for _, s := range b.unread(b.head.Seq + 1) {
				w.require(false, "%s: step %d opened without steer %s of %s", b.id, e.Step, s.id, s.home.id)
			}
		})
	case *event.StepGated:
		b.gated = true
	case *event.StepCutting:
		w.require(b.gated && b.pending(isSteer), "%s: step %d is being cut without a gated call and an unread steer", b.id, e.Step)
		b.cutting = true
	case *event.StepReplied:
		if e.Cut == event.CutBySteer {
			w.require(b.cutting, "%s: step %d was cut by a steer, and nothing had asked for that", b.id, e.Step)
			for _, c := range e.Calls {
				w.require(c.Effect == event.Read, "%s: a reply that a steer cut kept the %s call %s", b.id, c.Effect, c.ID)
				w.reached["a call kept by a cut reply"]++
			}
		}
	case *event.ApprovalGranted:
		w.afterCommit(func() {
			given := w.approvals[e.Reason]
			w.require(given != nil && given.Always && *given.Approve, "%s: nobody gave the standing approval %s", b.id, e.ID)
		})
		b.standing[e.ID] = e.Approval
	case *event.ApprovalCleared:
		w.afterCommit(func() {
			for _, id := range e.IDs {
				delete(b.standing, id)
			}
		})
	case *event.CallStarted:
		c := b.calls[e.Call]
		if c.Approval && c.approval == nil {
			w.checkStanding(b, c, e.Approval)
		}
		if c.Effect != event.Read {
			w.checkGate(b, at, c)
		}
	}
}

func isSteer(m *message) bool { return m.Mode == event.Steer && !m.isScheduled() }

// auditRedaction excuses the subagents that have not read a steer, and demands that
// it is hidden from those that have.
func (w *world) auditRedaction(home *book, m *message) {
	if m.steer != nil {
		m.steer.void, m.steer, m.voided = true, nil, w.commits
	}
	ref := event.MessageRef{Session: home.id, ID: m.id}
	w.afterCommit(func() {
		for _, b := range w.books {
			for _, c := range b.accepted {
				if c.Original != nil && *c.Original == ref && c.Author != event.AuthorRuntime && c.state != event.MessageCancelled {
					w.require(b.redacted[c.id] != "", "%s: the copy %s outlives the redaction of its original", b.id, c.id)
					w.reached["a copy redacted"]++
				}
			}
		}
	})
}

func (w *world) auditReading(b *book, at moment, e *event.InboxDelivered) {
	switch {
	case e.Original == nil:
		b.read[event.MessageRef{Session: b.id, ID: e.ID}] = reading{e.Text, at.seq}
		if e.Author == event.AuthorLead {
			w.reached["a lead's steer read"]++
		}
	case e.Author == event.AuthorRuntime:
		delete(b.read, *e.Original)
	default:
		b.read[*e.Original] = reading{e.Text, at.seq}
		w.afterCommit(func() { w.checkCopy(b, at, e) })
	}
}

// checkCopy demands that a copy which was read has its original's present words.
func (w *world) checkCopy(b *book, at moment, e *event.InboxDelivered) {
	original := w.book(e.Original.Session).messages[e.Original.ID]
	if !w.require(original != nil, "%s: it read a copy of %v, which is not stored", b.id, *e.Original) {
		return
	}
	w.require(original.voided == at.commit || original.steer != nil && original.steer.text == e.Text,
		"%s: it read %q, which steer %s no longer says", b.id, e.Text, original.id)
	for situation, is := range map[string]bool{
		"a copy read after its original":       original.state == event.MessageDelivered,
		"a copy read two levels down":          b.head.Parent != e.Original.Session,
		"a copy read by an external subagent":  b.head.Agent == outside,
		"a copy read that came during a pause": b.messages[e.ID].camePaused,
		"a copy read by a detached subagent":   slices.Contains(w.book(b.head.Parent).detachedChildren(), b.id),
		"a copy read of a steer once reworded": len(original.wordings) > 1,
	} {
		if is {
			w.reached[situation]++
		}
	}
}

func (b *book) detachedChildren() (children []string) {
	for _, c := range b.calls {
		if c.detached && c.child != "" {
			children = append(children, c.child)
		}
	}
	return children
}

// checkGate is the promise: a gated call starts only if its session has read every
// steer that it should have, or the person who approved the call had seen it.
func (w *world) checkGate(b *book, at moment, c *call) {
	// The session's own log orders what came in this transaction.
	w.require(!b.pending(func(m *message) bool {
		if m.Original != nil {
			return isSteer(m) && (c.approval == nil || m.seq > c.approval.stored.seq)
		}
		return isSteer(m) && !c.approval.covers(b, m)
	}), "%s: the %s call %s started over an unread steer", b.id, c.Effect, c.ID)

	w.afterCommit(func() {
		for _, s := range b.unread(at.seq) {
			w.require(s.changed.commit == at.commit || c.approval.covers(s.home, s.message),
				"%s: the %s call %s started over the unread steer %s of %s", b.id, c.Effect, c.ID, s.id, s.home.id)
			w.reached["an approval that overrode a steer"]++
		}
	})
}

// checkStanding demands a standing approval for a call that nobody approved.
func (w *world) checkStanding(b *book, c *call, id string) {
	w.reached["a call under a standing approval"]++
	// Another log of this transaction may have granted it.
	find := func() bool {
		for _, holder := range w.books {
			a, has := holder.standing[id]
			if has && (holder == b || holder.isAbove(b)) && a.Agent == b.head.Agent && a.Tool == c.Tool && bytes.Equal(a.Input, c.Input) {
				return true
			}
		}
		return false
	}
	if !find() {
		w.afterCommit(func() { w.require(find(), "%s: call %s started without approval", b.id, c.ID) })
	}
}
