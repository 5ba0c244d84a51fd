package machine_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/steerway/steerway/event"
)

// steerAudit checks the promise across a whole tree: no gated call starts anywhere while
// a steer that it should have read is unread. It works out who should read a steer from
// the originals alone, so a copy that the machine forgets to make is missed by nobody.
type steerAudit struct {
	t     failer
	world *world
	// open has the sessions that are not closed.
	open map[string]bool
	// originals has every message that was sent to its own session.
	originals map[event.MessageRef]*auditedSteer
	// unread has, for each session, the originals that it has yet to read.
	unread map[string]map[*auditedSteer]bool
	// copiedAt is the seq at which a session's log last heard of an original.
	copiedAt map[string]map[*auditedSteer]int64
	// owedRetraction marks the sessions that have read words which were then taken back.
	owedRetraction map[string]map[*auditedSteer]bool
	calls          map[event.MessageRef]*gatedCall
	askers         map[event.MessageRef]*gatedCall
	standing       map[event.MessageRef]bool
}

type auditedSteer struct {
	event.MessageRef
	steer bool
	// onceDue is the mode of a message that is scheduled, and is empty for any other.
	onceDue event.Mode
	// seq and editor are those of its last change, and version counts changes of its words or mode.
	seq     int64
	editor  string
	version int
	readBy  map[string]bool
}

type gatedCall struct {
	event.Call
	// overrides has the version of each steer that the call's approver had seen.
	overrides map[*auditedSteer]int
}

func newSteerAudit(t failer, w *world) *steerAudit {
	return &steerAudit{
		t: t, world: w, open: map[string]bool{}, originals: map[event.MessageRef]*auditedSteer{},
		unread: map[string]map[*auditedSteer]bool{}, copiedAt: map[string]map[*auditedSteer]int64{},
		owedRetraction: map[string]map[*auditedSteer]bool{},
		calls:          map[event.MessageRef]*gatedCall{}, askers: map[event.MessageRef]*gatedCall{}, standing: map[event.MessageRef]bool{},
	}
}

func (a *steerAudit) add(at int, e logged) {
	ref := func(id string) event.MessageRef { return event.MessageRef{Session: e.session, ID: id} }
	switch b := e.Body.(type) {
	case *event.SessionCreated:
		a.open[e.session] = true
		a.unread[e.session], a.copiedAt[e.session], a.owedRetraction[e.session] = map[*auditedSteer]bool{}, map[*auditedSteer]int64{}, map[*auditedSteer]bool{}
		maps.Copy(a.unread[e.session], a.unread[b.Parent])
		maps.Copy(a.owedRetraction[e.session], a.owedRetraction[b.Parent])
		for _, m := range a.originals { // its task may rest on what its parent has read
			if m.readBy[b.Parent] {
				m.readBy[e.session] = true
			}
		}
	case *event.SessionClosed:
		a.open[e.session] = false
	case *event.InboxAccepted:
		if b.Original != nil {
			a.copiedAt[e.session][a.originals[*b.Original]] = e.Seq
			break
		}
		m := &auditedSteer{MessageRef: ref(b.ID), seq: e.Seq, editor: b.Sender}
		a.originals[m.MessageRef] = m
		if !b.DeliverAt.IsZero() {
			m.onceDue = b.Mode
		}
		a.change(m, b.Mode == event.Steer && m.onceDue == "")
	case *event.InboxDue:
		m := a.originals[ref(b.ID)]
		a.change(m, m.onceDue == event.Steer)
		m.seq, m.editor, m.onceDue = e.Seq, "", ""
	case *event.InboxReworded:
		m := a.originals[ref(b.ID)]
		m.seq, m.editor = e.Seq, b.Editor
		a.change(m, m.steer)
	case *event.InboxPlaced:
		if m := a.originals[ref(b.ID)]; m != nil && m.onceDue != "" {
			m.onceDue = b.Mode
		} else if m != nil {
			if m.seq, m.editor = e.Seq, b.Editor; m.steer != (b.Mode == event.Steer) {
				a.change(m, !m.steer)
			}
		}
	case *event.InboxCancelled:
		a.withdraw(a.originals[ref(b.ID)], e.Seq)
	case *event.InboxRejected:
		a.withdraw(a.originals[ref(b.ID)], e.Seq)
		delete(a.unread[e.session], a.originalOf(e.session, b.ID))
	case *event.InboxDelivered:
		a.read(e.session, b)
	case *event.HistoryRedacted:
		for _, unread := range a.unread {
			delete(unread, a.originals[ref(b.ID)])
		}
	default:
		a.addCall(at, e)
	}
}

// change begins a new version of a message: everyone must read it again, or learn that it is gone.
func (a *steerAudit) change(m *auditedSteer, isSteer bool) {
	for session, unread := range a.unread {
		if delete(unread, m); m.readBy[session] {
			a.owedRetraction[session][m] = true
		}
		if isSteer && a.open[session] && (session == m.Session || strings.HasPrefix(session, m.Session+"~")) {
			unread[m] = true
		}
	}
	m.steer, m.version, m.readBy = isSteer, m.version+1, map[string]bool{}
}

func (a *steerAudit) withdraw(m *auditedSteer, seq int64) {
	if m != nil {
		m.seq, m.editor = seq, ""
		a.change(m, false)
	}
}

func (a *steerAudit) originalOf(session, id string) *auditedSteer {
	for _, e := range a.world.session(session).log {
		if b, is := e.Body.(*event.InboxAccepted); is && b.ID == id && b.Original != nil {
			return a.originals[*b.Original]
		}
	}
	return nil
}

func (a *steerAudit) read(session string, b *event.InboxDelivered) {
	if b.Original == nil {
		delete(a.unread[session], a.originals[event.MessageRef{Session: session, ID: b.ID}])
		return
	}
	m := a.originals[*b.Original]
	if b.Author == event.AuthorRuntime {
		delete(a.owedRetraction[session], m)
		return
	}
	if !a.unread[session][m] {
		a.t.Fatalf("%s read %s, which was withdrawn, out of date or not meant for it", session, b.ID)
	}
	delete(a.unread[session], m)
	m.readBy[session] = true
}

func (a *steerAudit) addCall(at int, e logged) {
	ref := func(id string) event.MessageRef { return event.MessageRef{Session: e.session, ID: id} }
	switch b := e.Body.(type) {
	case *event.StepReplied:
		for _, c := range b.Calls {
			a.calls[ref(c.ID)] = &gatedCall{Call: c, overrides: map[*auditedSteer]int{}}
		}
	case *event.EffectProposed:
		a.calls[ref(b.Call.ID)] = &gatedCall{Call: b.Call, overrides: map[*auditedSteer]int{}}
	case *event.QuestionOpened:
		if b.Session == e.session {
			a.askers[ref(b.ID)] = a.calls[ref(b.Call)]
		}
	case *event.QuestionClosed:
		if c := a.askers[ref(b.ID)]; c != nil && b.Approve != nil && *b.Approve {
			for _, m := range a.waiting(e.session) {
				if a.hasSeen(a.world.causedIn[at], b.Answer, m) {
					c.overrides[m] = m.version
				}
			}
		}
	case *event.ApprovalGranted:
		a.standing[ref(b.ID)] = true
	case *event.ApprovalCleared:
		for _, id := range b.IDs {
			delete(a.standing, ref(id))
		}
	case *event.CallStarted:
		a.checkStart(e.session, a.calls[ref(b.Call)], b.Approval)
	}
}

func (a *steerAudit) waiting(session string) []*auditedSteer {
	return slices.AppendSeq(slices.Collect(maps.Keys(a.unread[session])), maps.Keys(a.owedRetraction[session]))
}

func (a *steerAudit) hasSeen(viewer string, answer event.Answer, m *auditedSteer) bool {
	shownAt := a.copiedAt[viewer][m]
	if m.Session == viewer {
		shownAt = m.seq
	}
	return shownAt > 0 && shownAt <= answer.Seen || answer.Sender != "" && answer.Sender == m.editor
}

func (a *steerAudit) checkStart(session string, c *gatedCall, approval string) {
	stands := approval == ""
	for holder := range a.standing {
		stands = stands || holder.ID == approval && c.OffersAlways && strings.HasPrefix(session+"~", holder.Session+"~")
	}
	if !stands {
		a.t.Fatalf("call %s of %s started on the approval %s, which does not stand there", c.ID, session, approval)
	}
	if !slices.Contains(a.world.policy.Gated, c.Effect) {
		return
	}
	for _, m := range a.waiting(session) {
		if c.overrides[m] != m.version {
			a.t.Fatalf("call %s of %s started over the unread steer %s of %s", c.ID, session, m.ID, m.Session)
		}
	}
}
